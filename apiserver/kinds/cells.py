"""The cells that the tables of built-in kinds are made of."""

from collections.abc import Callable, Sequence
from typing import Any

from apiplane.api.objects import Json, dig
from apiplane.rest.resource import Column
from apiplane.rest.tables import NAME

NONE = "<none>"
UNSET = "<unset>"

CREATED_AT = Column("Created At", lambda obj: obj["metadata"]["creationTimestamp"], type="date")
PLAIN_COLUMNS = (NAME, CREATED_AT)
"""For kinds that have no columns of their own."""


def at(path: str, otherwise: Any = "") -> Callable[[Json], Any]:
    """Reads the value at a dotted path."""
    names = path.split(".")
    return lambda obj: otherwise if (value := dig(obj, *names)) is None else value


def count(path: str) -> Callable[[Json], int]:
    items = at(path, ())
    return lambda obj: len(items(obj))


def labels_text(path: str) -> Callable[[Json], str]:
    labels = at(path, {})
    return lambda obj: ",".join(sorted(map("=".join, labels(obj).items()))) or NONE


def abridged(items: Sequence[str], total: int | None = None) -> str:
    """The first three of `total` items, and how many are left out."""
    more = (len(items) if total is None else total) - 3
    return ",".join(items[:3]) + (f" + {more} more..." if more > 0 else "")
