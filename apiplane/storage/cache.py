"""Current records and their recent history, in memory. Every bundled store reads from here."""

import asyncio
import heapq
import logging
from bisect import bisect_right
from collections import Counter, deque
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import islice
from operator import attrgetter

from sortedcontainers import SortedDict, SortedSet

from apiplane.api.errors import Expired
from apiplane.storage.contract import ABSENT, EVERYTHING, Change, Page, Progress, Scope, Storage
from apiplane.storage.record import Key, Record

log = logging.getLogger(__name__)

HISTORY_BYTES = 48 * 1024 * 1024
_CHANGE_OVERHEAD = 400
_CHANGES_PER_TURN = 500
_AFTER_ALL_TEXT = "\U0010ffff"
_version_of = attrgetter("version")


class Timeline:
    """The versions that some caches share, and one bound on the history that they keep."""

    def __init__(self, max_bytes: int = HISTORY_BYTES) -> None:
        self.version = 0
        """Every cache holds each change up to here."""
        self.start = 0
        """No history reaches back beyond this."""
        self.forgotten = 0
        """Changes up to here may have been dropped, with the cache that they were in."""
        self._max_bytes = max_bytes
        self._bytes = 0
        self._owners: deque[CachedStorage] = deque()
        self._sizes: deque[int] = deque()

    def restart(self, version: int) -> None:
        """Forget all history. Each cache must then be `refill`ed."""
        self.version = self.start = self.forgotten = version
        self._bytes = 0
        self._owners.clear()
        self._sizes.clear()

    def charge(self, owner: "CachedStorage", change: Change) -> None:
        # `after` is either current or the `before` of a later change, so it is not counted.
        size = _CHANGE_OVERHEAD + (len(change.before.body) if change.before else 0)
        self._owners.append(owner)
        self._sizes.append(size)
        self._bytes += size

    def advance(self, version: int) -> None:
        """Call once the changes up to `version` are published, before the event loop turns."""
        self.version = version
        if self._bytes <= self._max_bytes:
            return
        dropped: Counter[CachedStorage] = Counter()
        while self._bytes > self._max_bytes * 0.98:
            self._bytes -= self._sizes.popleft()
            dropped[self._owners.popleft()] += 1
        for owner, count in dropped.items():
            self.forgotten = max(self.forgotten, owner.forget(count))


class CachedStorage(Storage):
    """The reading half of a store. A subclass writes, and calls `publish` for each change."""

    def __init__(self, timeline: Timeline) -> None:
        self.timeline = timeline
        self._records: SortedDict[str, Record] = SortedDict()
        self._uninitialized: SortedSet[str] = SortedSet()
        self._history: list[Change] = []
        self._floor = timeline.forgotten
        self._sleepers: dict[tuple[str, str], set[asyncio.Future[int]]] = {}
        self._subscribers: list[Callable[[Change], None]] = []
        self._endings = 0

    async def fence(self) -> None:
        """Wait until the cache holds every write that finished before this call."""

    def peek(self, key: Key) -> Record | None:
        """What the cache holds now, with no fence."""
        return self._records.get(str(key))

    def peek_all(self, scope: Scope = EVERYTHING) -> list[Record]:
        span = _span(self._records, scope, None)
        return [self._records[name] for name in self._records.islice(*span)]

    def count(self) -> int:
        return len(self._records)

    def is_at(self, key: Key, expected: int) -> bool:
        record = self.peek(key)
        return (record.version if record else ABSENT) == expected

    def subscribe(
        self, subscriber: Callable[[Change], None], *, uninitialized: bool = False
    ) -> None:
        """Report each present record now, then each change before any reader can see it.

        For indexes that must never lag the cache. A subscriber is quick and does not wait.
        Unless it asks for them, an `uninitialized` object does not yet exist for it.
        """
        if not uninitialized:
            subscriber = partial(_pass_initialized, subscriber)
        self._subscribers.append(subscriber)
        for record in self.peek_all():
            _report(subscriber, Change(record.key, record.version, None, record))

    async def guess(self, key: Key) -> Record | None:
        return self.peek(key)

    async def get(self, key: Key) -> Record | None:
        await self.fence()
        return self.peek(key)

    async def scan(
        self, scope: Scope, *, limit: int, after: Key | None = None, at: int | None = None
    ) -> Page:
        if at is None or at > self.timeline.version:
            await self.fence()
        version = self.timeline.version if at is None else min(at, self.timeline.version)
        first, end = _span(self._records, scope, after)
        undone = self._undo(scope, version, str(after or ""))
        current = self._records.islice(first, min(end, first + limit + len(undone)))
        records: Iterable[Record] = map(self._records.__getitem__, current)
        total = end - first
        if undone:
            restored = [record for _, record in sorted(undone.items()) if record]
            kept = (record for record in records if str(record.key) not in undone)
            records = heapq.merge(kept, restored, key=lambda record: str(record.key))
            total += len(restored) - sum(name in self._records for name in undone)
        page = list(islice(records, limit))
        remaining = total - len(page)
        if not remaining:
            return Page(page, version, 0)
        last = page[-1].key if page else after
        return Page(page, version, remaining, self._count_uninitialized(scope, last, undone))

    def _count_uninitialized(
        self, scope: Scope, after: Key | None, undone: Mapping[str, Record | None]
    ) -> int:
        first, end = _span(self._uninitialized, scope, after)
        passed = str(after or "")
        return (end - first) + sum(
            bool(record and record.uninitialized) - (name in self._uninitialized)
            for name, record in undone.items()
            if name > passed
        )

    async def changes(
        self, scope: Scope, since: int, idle: float
    ) -> AsyncGenerator[Progress, None]:
        cursor, endings = since, self._endings
        while True:
            start = self._position_after(cursor)
            if unseen := self._history[start : start + _CHANGES_PER_TURN]:
                cursor = unseen[-1].version
                if scope != EVERYTHING:
                    unseen = [change for change in unseen if scope.holds(change.key)]
                if unseen:
                    yield Progress(unseen, cursor)
                await asyncio.sleep(0)
                continue
            if endings != self._endings:
                return
            cursor = max(cursor, await self._sleep(scope, idle))
            if cursor >= self.timeline.version and endings == self._endings:
                yield Progress((), cursor)

    def publish(self, key: Key, version: int, after: Record | None) -> None:
        """Apply one change. The caller then advances the timeline."""
        before = self._records.get(name := str(key))
        if after is not None:
            self._records[name] = after
        elif before is not None:
            del self._records[name]
        else:
            return
        if after is not None and after.uninitialized:
            self._uninitialized.add(name)
        elif before is not None and before.uninitialized:
            self._uninitialized.discard(name)
        change = Change(key, version, before, after)
        self._history.append(change)
        self.timeline.charge(self, change)
        for subscriber in self._subscribers:
            _report(subscriber, change)
        if self._sleepers:
            for scope in (EVERYTHING, (key.namespace, ""), key):
                _wake(self._sleepers.pop(scope, ()), version - 1)

    def refill(self, records: Mapping[str, Record]) -> None:
        """Replace the content after the timeline restarted. Watches from before then expire."""
        previous, self._records = self._records, SortedDict(records)
        self._uninitialized = SortedSet(name for name in records if records[name].uninitialized)
        self._history = []
        self._floor = self.timeline.start
        for subscriber in self._subscribers:
            for change in _differences(previous, records, self._floor):
                _report(subscriber, change)
        self._wake_all()

    def end_watches(self) -> None:
        """Let each present watch finish once it has reported all changes so far."""
        self._endings += 1
        self._wake_all()

    def _wake_all(self) -> None:
        while self._sleepers:
            _wake(self._sleepers.popitem()[1], 0)

    def forget(self, count: int) -> int:
        """Drop the oldest changes. Returns the version of the last one dropped."""
        self._floor = self._history[count - 1].version
        del self._history[:count]
        return self._floor

    def _position_after(self, version: int) -> int:
        if version < self._floor:
            raise Expired(f"too old resource version: {version} ({self._floor})")
        return bisect_right(self._history, version, key=_version_of)

    def _undo(self, scope: Scope, version: int, after: str) -> dict[str, Record | None]:
        """What each key that changed since `version` held then."""
        later = self._history[self._position_after(version) :]
        return {
            name: change.before
            for change in reversed(later)
            if scope.holds(change.key) and (name := str(change.key)) > after
        }

    async def _sleep(self, scope: Scope, idle: float) -> int:
        """Wait for a change in the scope. Returns a version up to which there was none."""
        loop = asyncio.get_running_loop()
        woken: asyncio.Future[int] = loop.create_future()
        sleepers = self._sleepers.setdefault(scope, set())
        sleepers.add(woken)
        timer = loop.call_later(idle, lambda: _wake([woken], self.timeline.version))
        try:
            return await woken
        finally:
            timer.cancel()
            sleepers.discard(woken)
            if not sleepers and self._sleepers.get(scope) is sleepers:
                del self._sleepers[scope]


def _span(
    names: "SortedDict[str, Record] | SortedSet[str]", scope: Scope, after: Key | None
) -> tuple[int, int]:
    """The positions of the scope's first name beyond `after`, and past its last."""
    lowest = str(Key(*scope))
    highest = lowest if scope.name else lowest + _AFTER_ALL_TEXT
    first = names.bisect_left(lowest)
    if after is not None:
        first = max(first, names.bisect_right(str(after)))
    return first, max(first, names.bisect_right(highest))


def _pass_initialized(subscriber: Callable[[Change], None], change: Change) -> None:
    if change.after is not None and change.after.uninitialized:
        change = change._replace(after=None)
    if change.before is not None and change.before.uninitialized:
        change = change._replace(before=None)
    if change.before is not None or change.after is not None:
        subscriber(change)


def _wake(sleepers: Iterable[asyncio.Future[int]], quiet_until: int) -> None:
    for sleeper in sleepers:
        if not sleeper.done():
            sleeper.set_result(quiet_until)


def _report(subscriber: Callable[[Change], None], change: Change) -> None:
    try:
        subscriber(change)
    except Exception:
        # One object that an index cannot digest must not stop the cache for all others.
        log.exception("could not index %s", change.key)


def _differences(
    before: Mapping[str, Record], after: Mapping[str, Record], version: int
) -> Iterator[Change]:
    for name in before.keys() - after.keys():
        yield Change(before[name].key, version, before[name], None)
    for name, record in after.items():
        old = before.get(name)
        if old is None or (old.version, old.body) != (record.version, record.body):
            yield Change(record.key, record.version, old, record)
