"""What a run records. Nothing here is judged until the run is over."""

from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec import Struct

CONFIGMAPS, WIDGETS, PARROTS = KINDS = ("configmaps", "widgets", "parrots")
STORE_OF = {CONFIGMAPS: "etcd", WIDGETS: "etcd", PARROTS: "extension"}
"""The kinds of one store share one order of versions."""

OK = 200
REFUSED = 1
"""The server said to try again, which it may only if it did nothing."""
UNKNOWN = 0
"""No answer, or one that leaves open whether a write was applied."""


class State(NamedTuple):
    """An object at one version. Every write stores a value of its own."""

    version: int
    value: str | None
    """None for an object that does not exist."""


class Change(NamedTuple):
    kind: str
    name: str
    state: State


class Operation(Struct, gc=False):
    verb: str
    kind: str
    name: str
    began: float
    ended: float
    outcome: int
    """OK, REFUSED, UNKNOWN or an HTTP status."""
    value: str | None = None
    """What it wrote or read."""
    version: int = 0
    """That of the reply."""
    expected: int = 0
    """The precondition of an update or a delete."""
    items: dict[str, State] | None = None


class Event(NamedTuple):
    type: str
    name: str
    state: State


@dataclass
class Watch:
    kind: str
    name: str
    """Empty for a watch of all names."""
    since: int
    events: list[Event] = field(default_factory=list)
    expired_at: float | None = None


class Reload(NamedTuple):
    """A fault after which a server may have forgotten the history before `version`."""

    store: str
    began: float
    version: int


@dataclass
class History:
    operations: list[Operation] = field(default_factory=list)
    watches: list[Watch] = field(default_factory=list)
    reloads: list[Reload] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    """What etcd and SQLite themselves say that they did, each in its order."""
    stored: dict[str, dict[str, State]] = field(default_factory=dict)
    """What they held at the end, by kind."""
    cached: list[tuple[str, dict[str, State]]] = field(default_factory=list)
    """What each replica listed at the end."""
