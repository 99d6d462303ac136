"""The samples of every series, in one SQLite file. All its work is done off the event loop."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from apiplane import SetupError, Unavailable

Result = TypeVar("Result")
Point = tuple[int, float]
"""Microseconds since the epoch, and a value."""

END_OF_TIME = 2**63 - 1
_FORMAT = 1
_READERS = 4
_ROWS_PER_DELETE = 20_000
# The samples of a series lie together in the order of time, so a range is one run of pages.
# An id is never given out again, and a series that is made anew has another uid.
_TABLES = """
CREATE TABLE IF NOT EXISTS series (id INTEGER PRIMARY KEY AUTOINCREMENT, uid TEXT NOT NULL UNIQUE);
CREATE TABLE IF NOT EXISTS samples (
    series INTEGER NOT NULL, time INTEGER NOT NULL, value REAL NOT NULL,
    PRIMARY KEY (series, time)) WITHOUT ROWID;
"""
_RANGE = "FROM samples WHERE series = ? AND time >= ? AND time < ?"
_AGGREGATES = {
    **{name: f"SELECT {name}(value) {_RANGE}" for name in ("avg", "min", "max", "sum")},
    "count": f"SELECT count(*) {_RANGE}",
    "first": f"SELECT value {_RANGE} ORDER BY time LIMIT 1",
    "last": f"SELECT value {_RANGE} ORDER BY time DESC LIMIT 1",
}


class Query(NamedTuple):
    start: int
    end: int
    limit: int
    aggregate: str | None = None
    """None for the samples as they are."""
    step: int | None = None
    """None for one value of the whole range."""


class Found(NamedTuple):
    points: list[Point]
    next: int | None
    """The time of the first sample that the limit left out."""


class Samples:
    _db: sqlite3.Connection

    def __init__(self, path: Path) -> None:
        self._path = path
        self._writer = ThreadPoolExecutor(1, "samples-writer")
        self._readers = ThreadPoolExecutor(_READERS, "samples-reader")

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        with self._writer, self._readers:
            try:
                await self._on(self._writer, self._open)
            except (OSError, Unavailable) as error:
                raise SetupError(f"cannot open {self._path}: {error}") from None
            try:
                yield
            finally:
                await self._on(self._writer, self._db.close)

    async def append(self, uid: str, points: Sequence[Point]) -> None:
        """Durable when it returns."""
        await self._on(self._writer, self._append, uid, points)

    async def find(self, uid: str, query: Query) -> Found:
        return await self._on(self._readers, self._find, uid, query)

    async def oldest(self) -> dict[str, int]:
        """By uid, the time of the first sample of each series that may have any."""
        return await self._on(self._readers, self._oldest)

    async def drop(self, uid: str, before: int) -> None:
        """In short transactions, between which appends get their turn."""
        while await self._on(self._writer, self._drop_some, uid, before):
            pass

    async def _on(
        self, threads: ThreadPoolExecutor, function: Callable[..., Result], *arguments: Any
    ) -> Result:
        try:
            return await asyncio.get_running_loop().run_in_executor(threads, function, *arguments)
        except sqlite3.DatabaseError as error:
            raise Unavailable(f"the samples cannot be used: {error}") from None

    def _open(self) -> None:
        self._path.touch(0o600)
        self._db = db = sqlite3.connect(self._path)
        if (found := db.execute("PRAGMA user_version").fetchone()[0]) > _FORMAT:
            raise sqlite3.DatabaseError(f"their format {found} is newer than this release's")
        db.executescript(
            "PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
            f"BEGIN; {_TABLES} PRAGMA user_version = {_FORMAT}; COMMIT;"
        )

    def _append(self, uid: str, points: Sequence[Point]) -> None:
        with self._db as db:
            series = _id_of(db, uid)
            if series is None:
                series = db.execute("INSERT INTO series (uid) VALUES (?)", [uid]).lastrowid
            rows = ((series, *point) for point in points)
            db.executemany("REPLACE INTO samples VALUES (?, ?, ?)", rows)

    def _drop_some(self, uid: str, before: int) -> bool:
        """Whether there are more."""
        with self._db as db:
            series = _id_of(db, uid)
            beyond = db.execute(
                "SELECT time FROM samples WHERE series = ? AND time < ? ORDER BY time LIMIT ?, 1",
                (series, before, _ROWS_PER_DELETE),
            ).fetchone()
            until = beyond[0] if beyond else before
            db.execute("DELETE FROM samples WHERE series = ? AND time < ?", (series, until))
            db.execute(
                "DELETE FROM series WHERE id = ? "
                "AND NOT EXISTS (SELECT * FROM samples WHERE series = id)",
                [series],
            )
        return beyond is not None

    def _oldest(self) -> dict[str, int]:
        with closing(sqlite3.connect(self._path)) as db:
            first = "SELECT min(time) FROM samples WHERE series = id"
            return dict(db.execute(f"SELECT uid, ({first}) FROM series"))

    def _find(self, uid: str, query: Query) -> Found:
        with closing(sqlite3.connect(self._path)) as db:
            # One snapshot for all the statements that follow.
            db.execute("BEGIN")
            series = _id_of(db, uid)
            if query.aggregate is not None:
                return _downsampled(db, series, query, _AGGREGATES[query.aggregate])
            wanted = (series, query.start, query.end, query.limit + 1)
            points = db.execute(f"SELECT time, value {_RANGE} ORDER BY time LIMIT ?", wanted)
            found = points.fetchall()
            return Found(found, found.pop()[0] if len(found) > query.limit else None)


def _id_of(db: sqlite3.Connection, uid: str) -> int | None:
    row = db.execute("SELECT id FROM series WHERE uid = ?", [uid]).fetchone()
    return row[0] if row else None


def _downsampled(db: sqlite3.Connection, series: int | None, query: Query, statement: str) -> Found:
    """A statement for each step that has samples. GROUP BY would sort them all first."""
    points: list[Point] = []
    start = query.start
    while row := db.execute(
        f"SELECT time {_RANGE} ORDER BY time LIMIT 1", (series, start, query.end)
    ).fetchone():
        (first,) = row
        if len(points) == query.limit:
            return Found(points, first)
        label = first - first % query.step if query.step else first
        start = min(label + query.step, query.end) if query.step else query.end
        points.append((label, db.execute(statement, (series, first, start)).fetchone()[0]))
    return Found(points, None)
