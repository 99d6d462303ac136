import asyncio
import sqlite3
from contextlib import asynccontextmanager, closing
from unittest.mock import Mock

import pytest

from apiplane.api.errors import SetupError, Unavailable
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


async def test_versions_keep_rising_when_the_clock_goes_back(tmp_path, monkeypatch):
    async with opened(tmp_path / "a.db") as storage:
        last = await storage.delete(KEY, (await storage.put(KEY, document(KEY), ABSENT)).version)
    monkeypatch.setattr("time.time_ns", lambda: 0)
    async with opened(tmp_path / "a.db") as storage:
        assert (await storage.put(KEY, document(KEY), ABSENT)).version > last


async def test_writes_that_wait_share_a_transaction_and_outlast_a_cancelled_caller(tmp_path):
    keys = [Key("a", f"n{number}") for number in range(50)]
    async with opened(tmp_path / "a.db") as storage:
        storage.save = Mock(wraps=storage.save)
        writes = [asyncio.create_task(storage.put(key, document(key), ABSENT)) for key in keys]
        await asyncio.sleep(0)
        writes[0].cancel()
        await asyncio.wait(writes)
        assert [len(call.args[0]) for call in storage.save.call_args_list] == [1, 49]
        assert await storage.get(keys[0])


async def test_a_full_disk_refuses_a_write_and_loses_nothing(tmp_path):
    async with opened(tmp_path / "a.db") as storage:
        kept = await storage.put(KEY, document(KEY), ABSENT)
        storage._thread.submit(storage._db.execute, "PRAGMA max_page_count = 1").result()
        with pytest.raises(Unavailable, match="full"):
            await storage.put(KEY, document(KEY, pad="x" * 100_000), kept.version)
        assert await storage.get(KEY) is kept
        await storage.put(OTHER, document(OTHER), ABSENT)


async def test_a_file_in_use_is_refused(tmp_path):
    async with opened(tmp_path / "a.db"):
        with pytest.raises(SetupError, match="another process"):
            await SqliteStorage(tmp_path / "a.db").open()


async def test_a_newer_format_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as db:
        db.execute(f"PRAGMA user_version = {FORMAT + 1}")
    with pytest.raises(SetupError, match="newer"):
        await SqliteStorage(tmp_path / "a.db").open()
