"""A store in one SQLite file, with a copy of every object in memory."""

import os
import sqlite3
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from apiplane.api.errors import SetupError, Unavailable
from apiplane.storage.cache import HISTORY_BYTES
from apiplane.storage.contract import Change
from apiplane.storage.mirrored import MirroredStorage
from apiplane.storage.record import Key, Record

FORMAT = 1

_TABLES = """
CREATE TABLE IF NOT EXISTS objects (
    namespace TEXT, name TEXT, version INTEGER NOT NULL, document TEXT NOT NULL,
    PRIMARY KEY (namespace, name));
CREATE TABLE IF NOT EXISTS clock (version INTEGER NOT NULL);
INSERT INTO clock SELECT 0 WHERE NOT EXISTS (SELECT * FROM clock);
"""


class SqliteStorage(MirroredStorage):
    """Holds one kind, for one process at a time: the file stays locked while it is open."""

    _db: sqlite3.Connection

    def __init__(self, path: str | os.PathLike[str], history_bytes: int = HISTORY_BYTES) -> None:
        super().__init__(history_bytes)
        self._path = Path(path)

    def load(self) -> list[Record]:
        try:
            with ExitStack() as on_failure:
                # Closing any descriptor of the file would drop this process's locks on it.
                if not self._path.exists():
                    self._path.touch(0o600)
                self._db = sqlite3.connect(self._path, timeout=1)
                on_failure.callback(self._db.close)
                records = self._read()
                on_failure.pop_all()
                return records
        except (OSError, sqlite3.Error) as error:
            hint = "; another process or kind is using it" if "locked" in str(error) else ""
            raise SetupError(f"cannot open {self._path}: {error}{hint}") from None

    def saved_version(self) -> int:
        version: int = self._db.execute("SELECT version FROM clock").fetchone()[0]
        return version

    def save(self, changes: Sequence[Change]) -> None:
        try:
            with self._db as db:
                for key, version, _, after in changes:
                    if after is None:
                        db.execute("DELETE FROM objects WHERE namespace = ? AND name = ?", key)
                    else:
                        values = (*key, version, after.document.decode())
                        db.execute("REPLACE INTO objects VALUES (?, ?, ?, ?)", values)
                db.execute("UPDATE clock SET version = ?", [changes[-1].version])
        except sqlite3.DatabaseError as error:
            raise Unavailable(f"the store cannot be written: {error}") from None

    def unload(self) -> None:
        self._db.close()

    def _read(self) -> list[Record]:
        db = self._db
        db.execute("PRAGMA locking_mode = EXCLUSIVE")
        if (found := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
            raise sqlite3.DatabaseError(f"its format {found} is newer than this release's")
        db.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
            f"BEGIN; {_TABLES} PRAGMA user_version = {FORMAT}; COMMIT;"
        )
        rows = db.execute("SELECT namespace, name, version, document FROM objects")
        return [Record.of(Key(*key), version, text.encode()) for *key, version, text in rows]
