"""What every store promises, tried on each. And that the trial catches broken ones."""

import asyncio
from contextlib import aclosing

import pytest

from apiplane import (
    ABSENT,
    EtcdStorage,
    Expired,
    Key,
    MemoryStorage,
    Progress,
    Record,
    Scope,
    SqliteStorage,
    Stale,
)
from apiplane.storage.contract import EVERYTHING
from apiplane.testing import StorageContract
from tests.support.records import document, next_changes, version_of
from tests.support.row_storage import RowStorage

HISTORY_BYTES = 200_000
KEY = Key("a", "one")


class Bundled(StorageContract):
    keeps_history = True

    async def test_history_is_bounded_and_a_quiet_watcher_outlives_it(self, tmp_path):
        async with self.opened(tmp_path) as storage:
            quiet, since, version = Key("quiet", "one"), await version_of(storage), ABSENT
            async with aclosing(storage.changes(Scope("quiet"), since, 600)) as changes:
                waiting = asyncio.ensure_future(anext(changes))
                await asyncio.sleep(0)
                large = document(KEY, pad="x" * 60_000)
                for _ in range(7):
                    version = (await storage.put(KEY, large, version)).version
                await storage.put(quiet, document(quiet), ABSENT)
                assert [change.key for change in (await waiting).changes] == [quiet]
            with pytest.raises(Expired):
                await next_changes(storage, since, 1)
            with pytest.raises(Expired):
                await storage.scan(EVERYTHING, limit=1, at=since)


class TestMemory(Bundled):
    durable = False

    def make(self, folder):
        return MemoryStorage(HISTORY_BYTES)


class TestSqlite(Bundled):
    def make(self, folder):
        return SqliteStorage(folder / "things.db", HISTORY_BYTES)


class TestEtcd(Bundled):
    @pytest.fixture(autouse=True)
    def _place(self, etcd, etcd_prefix):
        self.place = etcd.urls, etcd_prefix

    def make(self, folder):
        return EtcdStorage(*self.place, compaction_interval=0, history_bytes=HISTORY_BYTES)


class TestRows(StorageContract):
    def make(self, folder):
        return RowStorage(folder / "rows.db")


class Unconditional(MemoryStorage):
    def is_at(self, key, expected):
        return True


class Racy(MemoryStorage):
    async def put(self, key, document, expected):
        if not self.is_at(key, expected):
            raise Stale
        await asyncio.sleep(0)
        return await super().put(key, document, getattr(self.peek(key), "version", ABSENT))


class IgnoresThePast(MemoryStorage):
    async def scan(self, scope, *, limit, after=None, at=None):
        return await super().scan(scope, limit=limit, after=after)


class SortsByTuple(MemoryStorage):
    async def scan(self, scope, **options):
        page = await super().scan(scope, **options)
        return page._replace(records=sorted(page.records, key=lambda record: record.key))


class DropsFinalizers(MemoryStorage):
    async def get(self, key):
        if (record := await super().get(key)) is None:
            return None
        obj = record.load()
        obj["metadata"].pop("finalizers", None)
        return Record.from_object(obj, record.version)


class HidesDeletions(MemoryStorage):
    async def changes(self, scope, since, idle):
        async for changes, version in super().changes(scope, since, idle):
            yield Progress([change for change in changes if change.after], version)


class SkipsAhead(MemoryStorage):
    def __init__(self):
        super().__init__(HISTORY_BYTES)

    def changes(self, scope, since, idle):
        return super().changes(scope, max(since, self._floor), idle)


class CountsFromOne(MemoryStorage):
    async def open(self):
        self.timeline.restart(1)
        self.refill({})


@pytest.mark.parametrize(
    ("broken", "check"),
    [
        (Unconditional, "test_writes_are_conditional"),
        (Racy, "test_one_of_many_racing_writers_wins"),
        (IgnoresThePast, "test_pages_show_one_version_in_order"),
        (SortsByTuple, "test_pages_show_one_version_in_order"),
        (DropsFinalizers, "test_an_object_comes_back_whole"),
        (HidesDeletions, "test_watchers_see_every_change_once_in_order"),
        (SkipsAhead, "test_an_overtaken_watcher_expires_rather_than_skip"),
        (CountsFromOne, "test_a_restart_keeps_objects_and_reuses_no_version"),
    ],
)
def test_a_broken_store_is_caught(broken, check, tmp_path):
    contract = TestMemory()
    contract.make = lambda folder: broken()
    with pytest.raises((AssertionError, pytest.fail.Exception)):
        getattr(contract, check)(tmp_path)
