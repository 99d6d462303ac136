"""The easy way to write a store: say how to load and to save, and the rest is done in memory."""

import asyncio
import time
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

from apiplane.storage.cache import HISTORY_BYTES, CachedStorage, Timeline
from apiplane.storage.contract import Change, Stale
from apiplane.storage.record import Key, Record


class _Waiting(NamedTuple):
    key: Key
    document: bytes | None
    expected: int
    outcome: asyncio.Future[Change]


class MirroredStorage(CachedStorage):
    """For data that fits in memory, and that nothing else changes while the store is open.

    A subclass's methods may block: they all run on one thread, of the store's own. Writes that
    arrive during a `save` go together into the next.
    """

    def __init__(self, history_bytes: int = HISTORY_BYTES) -> None:
        super().__init__(Timeline(history_bytes))
        self._thread = ThreadPoolExecutor(1, "store")
        self._waiting: list[_Waiting] = []
        self._saving: asyncio.Future[None] | None = None
        self._last_version = 0

    @abstractmethod
    def load(self) -> Iterable[Record]:
        """Connect, and give every object as it was saved."""

    @abstractmethod
    def save(self, changes: Sequence[Change]) -> None:
        """Make all the changes durable, or raise having made none. No two have the same key."""

    def saved_version(self) -> int:
        """That of the last change saved, for a store that must not trust the clock to rise."""
        return 0

    def unload(self) -> None:
        """Let go of what `load` opened."""

    async def open(self) -> None:
        def read() -> tuple[list[Record], int]:
            return list(self.load()), self.saved_version()

        records, saved = await asyncio.get_running_loop().run_in_executor(self._thread, read)
        # The clock keeps data that was restored from a backup from reusing versions.
        versions = (saved, time.time_ns() // 1000, *(record.version for record in records))
        self._last_version = max(versions)
        self.timeline.restart(self._last_version)
        self.refill({str(record.key): record for record in records})

    async def close(self) -> None:
        while self._saving:
            await asyncio.wait([self._saving])
        await asyncio.get_running_loop().run_in_executor(self._thread, self.unload)

    async def put(self, key: Key, document: bytes, expected: int) -> Record:
        record = (await self._enqueue(key, document, expected)).after
        assert record is not None
        return record

    async def delete(self, key: Key, expected: int) -> int:
        return (await self._enqueue(key, None, expected)).version

    def _enqueue(self, key: Key, document: bytes | None, expected: int) -> asyncio.Future[Change]:
        outcome: asyncio.Future[Change] = asyncio.get_running_loop().create_future()
        self._waiting.append(_Waiting(key, document, expected, outcome))
        if self._saving is None:
            self._save_waiting()
        return outcome

    def _save_waiting(self) -> None:
        batch: dict[Key, tuple[Change, asyncio.Future[Change]]] = {}
        waiting, self._waiting = self._waiting, []
        for write in waiting:
            key, document, expected, outcome = write
            if outcome.cancelled():
                continue
            if key in batch:
                self._waiting.append(write)
            elif not self.is_at(key, expected):
                outcome.set_exception(Stale())
            else:
                version = self._last_version = self._last_version + 1
                after = None if document is None else Record.of(key, version, document)
                batch[key] = Change(key, version, self.peek(key), after), outcome
        if batch:
            changes = [change for change, _ in batch.values()]
            loop = asyncio.get_running_loop()
            self._saving = loop.run_in_executor(self._thread, self.save, changes)
            self._saving.add_done_callback(partial(self._finish, batch.values()))

    def _finish(
        self, batch: Iterable[tuple[Change, asyncio.Future[Change]]], saving: asyncio.Future[None]
    ) -> None:
        """A callback, so that the cache follows what was saved even if its writer was cancelled."""
        error = saving.exception()
        for change, outcome in batch:
            if error is None:
                self.publish(change.key, change.version, change.after)
                self.timeline.advance(change.version)
            if outcome.cancelled():
                continue
            if error is None:
                outcome.set_result(change)
            else:
                outcome.set_exception(error)
        self._saving = None
        self._save_waiting()
