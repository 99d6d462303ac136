"""What a check finds, before it is known where it lies and whether it is to be reported.

A check is told no path and no old value, so that a valid object pays for neither. Faults gain
their places as the checks return, and only then are they ratcheted and put into words.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import Enum, auto
from itertools import islice
from typing import Any, NamedTuple

from apiplane.api import causes
from apiplane.api.causes import Cause
from apiplane.api.errors import MAX_CAUSES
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


class Later(NamedTuple):
    """The faults of a collection after its first, looked for only as far as they are wanted."""

    find: Callable[[], Iterable["Fault"]]


Fault = Flaw | Within | Mismatch | Later
Faults = Sequence[Fault]
Check = Callable[[Any], Faults]


def flaw(cause: Callable[..., Cause], *details: Any, concern: Concern = Concern.VALUE) -> Flaw:
    return Flaw(lambda path: cause(path, *details), concern)


def explain(
    faults: Iterable[Fault], concern: Concern, base: str = "", path: str = ""
) -> Iterator[Cause]:
    """The causes of one concern, for a value that lies at `base`."""
    for fault in faults:
        if isinstance(fault, Within):
            yield from explain(fault.faults, concern, base, path + _step(fault, concern))
        elif isinstance(fault, Later):
            yield from explain(fault.find(), concern, base, path)
        elif isinstance(fault, Flaw):
            if fault.concern is concern:
                yield fault.describe(_field(base, path, concern))
        elif concern is Concern.VALUE:
            subject = _field(base, path, concern)
            yield causes.invalid(base or NO_FIELD, "", f'"{subject}" {fault.expectation}')
            yield from explain(fault.details(), concern, base, path)


def first_causes(found: Iterable[Cause]) -> list[Cause]:
    """As many as an error shows, without repeats. The rest are never looked for."""
    return list(dict.fromkeys(islice(found, MAX_CAUSES)))


# Kubernetes spells the same place in two ways, depending on which of its validators speaks.
def _step(fault: Within, concern: Concern) -> str:
    bracketed = type(fault.step) is int or (fault.is_map_key and concern is not Concern.VALUE)
    return f"[{fault.step}]" if bracketed else f".{fault.step}"


def _field(base: str, path: str, concern: Concern) -> str:
    if path.startswith("[") and concern is Concern.VALUE:
        path = "." + path
    return base + path if base else path.removeprefix(".") or NO_FIELD


def ratchet(faults: Faults, node: Node, value: Any, old: Any, changed: set[int]) -> Faults:
    """The faults that are left once those in values that an update did not touch are forgiven."""
    if unchanged(node, value, old, changed):
        return ()
    pasts = _pasts(node, value, old)

    def held(fault: Fault) -> Fault:
        if isinstance(fault, Later):
            return Later(lambda: map(held, fault.find()))
        if isinstance(fault, Within) and fault.step in pasts:
            return fault._replace(faults=ratchet(fault.faults, *pasts[fault.step], changed))
        return fault

    return list(map(held, faults))


def _pasts(node: Node, value: Any, old: Any) -> dict[str | int, tuple[Node, Any, Any]]:
    """For each part of a value that was there before: its schema, itself, and what it was."""
    if type(value) is list and node.items:
        pairs = enumerate(zip(value, old_items(node, value, old), strict=True))
        return {index: (node.items, item, was) for index, (item, was) in pairs if was is not None}
    if type(value) is dict and type(old) is dict:
        return {
            name: (child, value[name], old[name])
            for name in value.keys() & old.keys()
            if (child := node.properties.get(name, node.additional))
        }
    return {}
