"""A store as an author might write it on a database: no cache, no history, and so no watch."""

import json
import sqlite3

from apiplane import ABSENT, Expired, Page, Record, Stale, Storage


class RowStorage(Storage):
    def __init__(self, path):
        self.path = path

    async def open(self):
        self.db = sqlite3.connect(self.path)
        self.db.executescript(
            "PRAGMA synchronous = OFF;"
            "CREATE TABLE IF NOT EXISTS things (key TEXT PRIMARY KEY, version, object);"
            "CREATE TABLE IF NOT EXISTS clock AS SELECT 1 AS version;"
        )

    async def close(self):
        self.db.close()

    async def get(self, key):
        return next(iter(self._select("key = ?", str(key))), None)

    async def scan(self, scope, *, limit, after=None, at=None):
        (version,) = self.db.execute("SELECT version FROM clock").fetchone()
        if at is not None and at < version:
            raise Expired("the past is not kept")
        records = [r for r in self._select("key > ?", str(after or "")) if scope.holds(r.key)]
        return Page(records[:limit], version, len(records[limit:]))

    async def put(self, key, document, expected):
        with self.db:
            version = await self._advance(key, expected)
            self.db.execute("REPLACE INTO things VALUES (?, ?, ?)", (str(key), version, document))
        return Record.of(key, version, document)

    async def delete(self, key, expected):
        with self.db:
            version = await self._advance(key, expected)
            self.db.execute("DELETE FROM things WHERE key = ?", [str(key)])
        return version

    async def _advance(self, key, expected):
        if getattr(await self.get(key), "version", ABSENT) != expected:
            raise Stale
        self.db.execute("UPDATE clock SET version = version + 1")
        return self.db.execute("SELECT version FROM clock").fetchone()[0]

    def _select(self, condition, value):
        query = f"SELECT object, version FROM things WHERE {condition} ORDER BY key"
        rows = self.db.execute(query, [value])
        return [Record.from_object(json.loads(text), version) for text, version in rows]
