"""A store that lasts as long as its process."""

import time

from apiplane.storage.cache import HISTORY_BYTES, CachedStorage, Timeline
from apiplane.storage.contract import Stale
from apiplane.storage.record import Key, Record


class MemoryStorage(CachedStorage):
    def __init__(self, history_bytes: int = HISTORY_BYTES) -> None:
        timeline = Timeline(history_bytes)
        # Starting from the clock keeps a restarted process from reusing versions.
        timeline.restart(time.time_ns() // 1000)
        super().__init__(timeline)

    async def put(self, key: Key, document: bytes, expected: int) -> Record:
        record = Record.of(key, self.timeline.version + 1, document)
        self._replace(key, expected, record)
        return record

    async def delete(self, key: Key, expected: int) -> int:
        return self._replace(key, expected, None)

    def _replace(self, key: Key, expected: int, record: Record | None) -> int:
        if not self.is_at(key, expected):
            raise Stale
        version = self.timeline.version + 1
        self.publish(key, version, record)
        self.timeline.advance(version)
        return version
