"""What a check finds, before it is known where it lies and whether it is to be reported.

A check is told no path and no old value, so that a valid object pays for neither. Faults gain
their places as the checks return, and only then are they ratcheted and put into words.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from apiplane.api import causes
from apiplane.api.causes import Cause
from apiplane.schema.correlate import old_items, unchanged
from apiplane.schema.node import Node

NO_FIELD = "<nil>"
"""What Kubernetes blames when it blames no field."""


class Concern(Enum):
    """Faults of each concern are forgiven on terms of their own."""

    VALUE = auto()
    LIST_TYPE = auto()
    EMBEDDED = auto()


class Flaw(NamedTuple):
    describe: Callable[[str], Cause]
    """Takes the path."""
    concern: Concern = Concern.VALUE


class Within(NamedTuple):
    step: str | int
    faults: "Faults"
    is_map_key: bool = False


class Mismatch(NamedTuple):
    """An allOf, anyOf, oneOf or not that does not hold."""

    expectation: str
    details: Callable[[], "Faults"]


Fault = Flaw | Within | Mismatch
Faults = Sequence[Fault]
Check = Callable[[Any], Faults]


def flaw(cause: Callable[..., Cause], *details: Any, concern: Concern = Concern.VALUE) -> Flaw:
    return Flaw(lambda path: cause(path, *details), concern)


def explain(faults: Faults, concern: Concern, base: str = "", path: str = "") -> Iterator[Cause]:
    """The causes of one concern, for a value that lies at `base`."""
    for fault in faults:
        if isinstance(fault, Within):
            yield from explain(fault.faults, concern, base, path + _step(fault, concern))
        elif isinstance(fault, Flaw):
            if fault.concern is concern:
                yield fault.describe(_field(base, path, concern))
        elif concern is Concern.VALUE:
            subject = _field(base, path, concern)
            yield causes.invalid(base or NO_FIELD, "", f'"{subject}" {fault.expectation}')
            yield from explain(fault.details(), concern, base, path)


# Kubernetes spells the same place in two ways, depending on which of its validators speaks.
def _step(fault: Within, concern: Concern) -> str:
    bracketed = type(fault.step) is int or (fault.is_map_key and concern is not Concern.VALUE)
    return f"[{fault.step}]" if bracketed else f".{fault.step}"


def _field(base: str, path: str, concern: Concern) -> str:
    if path.startswith("[") and concern is Concern.VALUE:
        path = "." + path
    return base + path if base else path.removeprefix(".") or NO_FIELD


def ratchet(faults: Iterable[Fault], node: Node, value: Any, old: Any) -> Faults:
    """The faults that are left once those in values that an update did not touch are forgiven."""
    if unchanged(node, value, old):
        return ()
    if type(value) is list:
        paired = enumerate(old_items(node, value, old))
        before = {index: item for index, item in paired if item is not None}
    else:
        before = old if type(old) is dict else {}
    kept: list[Fault] = []
    for fault in faults:
        if isinstance(fault, Within) and fault.step in before:
            step = fault.step
            child = node.properties.get(step, node.additional) if type(step) is str else node.items
            if child and (type(value) is list or step in value):
                inner = ratchet(fault.faults, child, value[step], before[step])  # type: ignore[index]
                fault = fault._replace(faults=inner)
        kept.append(fault)
    return kept
