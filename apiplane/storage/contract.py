"""What a store must do. Dry run, patches, finalizers and selectors are built on top of it."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Sequence
from typing import NamedTuple

from apiplane.storage.record import Key, Record

ABSENT = 0
"""The version expected of a key that must not exist."""


class Stale(Exception):
    """A key was not at the expected version, and nothing was written."""


class Scope(NamedTuple):
    """The part of a store that a reader wants: one key, one namespace, or everything."""

    namespace: str = ""
    name: str = ""

    def holds(self, key: Key) -> bool:
        if self.name:
            return self.name == key.name and self.namespace == key.namespace
        return self.namespace in ("", key.namespace)


EVERYTHING = Scope()


class Page(NamedTuple):
    records: Sequence[Record]
    version: int
    """The version of the store that the page shows."""
    remaining: int
    """How many records of the scope follow the page."""
    uninitialized: int = 0
    """How many of those are uninitialized."""


class Change(NamedTuple):
    """A creation has no `before` and a deletion no `after`."""

    key: Key
    version: int
    before: Record | None
    after: Record | None


class Progress(NamedTuple):
    changes: Sequence[Change]
    version: int
    """Every change up to this version has now been reported."""


class Step(NamedTuple):
    """One part of an atomic write: a condition on a key, and perhaps a change to it."""

    storage: "Storage"
    key: Key
    expected: int
    document: bytes | None = None
    """What to store, from `encode_document`."""
    delete: bool = False
    shared: bool = False
    """For a step along: writes that store this key on the same condition may commit together.

    The last of their documents is kept, even if that write fails on another of its conditions.
    """


class Storage(ABC):
    """The objects of one resource.

    Every change gets a version of its own, above all that the store ever gave out, restarts
    included. Reads see each write that finished before they began. A write is durable when it
    returns; one that is cancelled, or fails with anything but `Stale`, may have been applied.
    """

    @abstractmethod
    async def get(self, key: Key) -> Record | None: ...

    @abstractmethod
    async def scan(
        self, scope: Scope, *, limit: int, after: Key | None = None, at: int | None = None
    ) -> Page:
        """Up to `limit` records beyond `after`, in the order of `str(key)`.

        `at` asks for the store as it was at that version. Raises Expired if that is forgotten.
        A version that the store has yet to reach gives its present state.
        """

    @abstractmethod
    async def put(self, key: Key, document: bytes, expected: int) -> Record:
        """Store the document if the key is at version `expected`, or raise Stale."""

    @abstractmethod
    async def delete(self, key: Key, expected: int) -> int:
        """Remove the key if it is at `expected`, or raise Stale. Returns the deletion's version."""

    def changes(self, scope: Scope, since: int, idle: float) -> AsyncGenerator[Progress, None]:
        """Every change in the scope after `since`, in order, for as long as the store likes.

        Yields with no changes after `idle` quiet seconds. Raises Expired rather than skip
        a change. A store that leaves this out is served without watch.
        """
        raise NotImplementedError

    @property
    def can_watch(self) -> bool:
        return type(self).changes is not Storage.changes

    async def guess(self, key: Key) -> Record | None:
        """Like `get`, but may be out of date where that is cheaper."""
        return await self.get(key)

    def is_outdated(self, record: Record) -> bool:
        """Whether storing the same document again would store it differently."""
        return False

    async def commit(self, step: Step, along: Sequence[Step] = ()) -> Record | int:
        """`put` or `delete`. Only stores that share a transaction can take steps `along`."""
        if along:
            raise NotImplementedError(f"{type(self).__name__} cannot write several keys at once")
        if step.document is None:
            return await self.delete(step.key, step.expected)
        return await self.put(step.key, step.document, step.expected)

    async def open(self) -> None:  # noqa: B027
        """Called once before any other method."""

    async def close(self) -> None:  # noqa: B027
        """Called once after the last."""
