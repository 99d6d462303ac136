import sqlite3
from contextlib import asynccontextmanager, closing

import pytest

from apiplane.api.errors import SetupError
from apiplane.storage.contract import ABSENT
from apiplane.storage.record import Key
from apiplane.storage.sqlite import FORMAT, SqliteStorage
from tests.support.records import document

KEY, OTHER = Key("a", "one"), Key("a", "two")


@asynccontextmanager
async def opened(path):
    storage = SqliteStorage(path)
    await storage.open()
    yield storage
    await storage.close()


async def test_objects_outlive_the_process_and_versions_keep_rising(tmp_path):
    async with opened(tmp_path / "a.db") as storage:
        kept = await storage.put(KEY, document(KEY, text="é"), ABSENT)
        last = await storage.delete(OTHER, (await storage.put(OTHER, document(OTHER), 0)).version)
    async with opened(tmp_path / "a.db") as storage:
        assert (await storage.get(KEY)).body == kept.body
        assert (await storage.put(OTHER, document(OTHER), ABSENT)).version > last


async def test_a_file_in_use_is_refused(tmp_path):
    async with opened(tmp_path / "a.db"):
        with pytest.raises(SetupError, match="another process"):
            await SqliteStorage(tmp_path / "a.db").open()


async def test_a_newer_format_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as db:
        db.execute(f"PRAGMA user_version = {FORMAT + 1}")
    with pytest.raises(SetupError, match="newer"):
        await SqliteStorage(tmp_path / "a.db").open()
