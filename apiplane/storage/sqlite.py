"""A store in one SQLite file, with a copy of every object in memory."""

import asyncio
import os
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from apiplane.api.errors import SetupError
from apiplane.storage.cache import HISTORY_BYTES, CachedStorage, Timeline
from apiplane.storage.contract import ABSENT, Stale
from apiplane.storage.record import Key, Record

FORMAT = 1

_TABLES = """
CREATE TABLE IF NOT EXISTS objects (
    namespace TEXT, name TEXT, version INTEGER NOT NULL, document TEXT NOT NULL,
    PRIMARY KEY (namespace, name));
CREATE TABLE IF NOT EXISTS clock (version INTEGER NOT NULL);
INSERT INTO clock SELECT 0 WHERE NOT EXISTS (SELECT * FROM clock);
"""
_WHERE_KEY = "WHERE namespace = ? AND name = ?"


class SqliteStorage(CachedStorage):
    """Holds one kind, for one process at a time: the file stays locked while it is open."""

    _db: sqlite3.Connection

    def __init__(self, path: str | os.PathLike[str], history_bytes: int = HISTORY_BYTES) -> None:
        super().__init__(Timeline(history_bytes))
        self._path = Path(path)
        self._thread = ThreadPoolExecutor(1, "sqlite")

    async def open(self) -> None:
        self._loop = asyncio.get_running_loop()
        try:
            version, records = await self._loop.run_in_executor(self._thread, self._load)
        except (OSError, sqlite3.Error) as error:
            hint = "; another process or kind is using it" if "locked" in str(error) else ""
            raise SetupError(f"cannot open {self._path}: {error}{hint}") from None
        self.timeline.restart(version)
        self.refill({str(record.key): record for record in records})

    async def close(self) -> None:
        await self._loop.run_in_executor(self._thread, self._db.close)
        self._thread.shutdown()

    async def put(self, key: Key, document: bytes, expected: int) -> Record:
        version = await self._loop.run_in_executor(
            self._thread, self._write, key, document, expected
        )
        return Record.of(key, version, document)

    async def delete(self, key: Key, expected: int) -> int:
        return await self._loop.run_in_executor(self._thread, self._write, key, None, expected)

    def _load(self) -> tuple[int, list[Record]]:
        self._path.touch(0o600)
        self._db = db = sqlite3.connect(self._path, timeout=1)
        db.execute("PRAGMA locking_mode = EXCLUSIVE")
        if (found := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
            raise sqlite3.DatabaseError(f"its format {found} is newer than this release's")
        db.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
            f"BEGIN; {_TABLES} PRAGMA user_version = {FORMAT}; COMMIT;"
        )
        with db:
            # Catching up with the clock keeps a file restored from a backup from reusing versions.
            db.execute("UPDATE clock SET version = max(version, ?)", [time.time_ns() // 1000])
        rows = db.execute("SELECT namespace, name, version, document FROM objects")
        records = [Record.of(Key(*key), version, text.encode()) for *key, version, text in rows]
        return db.execute("SELECT version FROM clock").fetchone()[0], records

    def _write(self, key: Key, document: bytes | None, expected: int) -> int:
        with self._db as db:
            row = db.execute(f"SELECT version FROM objects {_WHERE_KEY}", key).fetchone()
            if (row[0] if row else ABSENT) != expected:
                raise Stale
            db.execute("UPDATE clock SET version = version + 1")
            version: int = db.execute("SELECT version FROM clock").fetchone()[0]
            if document is None:
                db.execute(f"DELETE FROM objects {_WHERE_KEY}", key)
            else:
                values = (*key, version, document.decode())
                db.execute("REPLACE INTO objects VALUES (?, ?, ?, ?)", values)
        # Published from here, so that the cache follows the file even if the caller is cancelled.
        self._loop.call_soon_threadsafe(self._publish, key, version, document)
        return version

    def _publish(self, key: Key, version: int, document: bytes | None) -> None:
        self.publish(key, version, None if document is None else Record.of(key, version, document))
        self.timeline.advance(version)
