"""What every store promises, tried on each."""

import asyncio
import random
from contextlib import aclosing, asynccontextmanager

import pytest

from apiplane.api.errors import Expired
from apiplane.storage.contract import ABSENT, EVERYTHING, Scope, Stale
from apiplane.storage.memory import MemoryStorage
from apiplane.storage.record import Key
from apiplane.storage.sqlite import SqliteStorage
from tests.support.records import document, next_changes, version_of

HISTORY_BYTES = 200_000
KEY = Key("a", "one")


@pytest.fixture(params=["memory", "sqlite", "etcd"])
def opened(request, tmp_path, connect):
    """A context manager, because a store on etcd lives in the task that opened it."""
    etcd = request.getfixturevalue("etcd") if request.param == "etcd" else None

    @asynccontextmanager
    async def open_storage():
        if etcd:
            async with connect(etcd, history_bytes=HISTORY_BYTES) as store:
                yield store.storage("test.example.com", "things")
            return
        storage = (
            SqliteStorage(tmp_path / "things.db", HISTORY_BYTES)
            if request.param == "sqlite"
            else MemoryStorage(HISTORY_BYTES)
        )
        await storage.open()
        yield storage
        await storage.close()

    return open_storage()


async def test_writes_are_conditional(opened):
    async with opened as storage:
        first = await storage.put(KEY, document(KEY, n=1), ABSENT)
        assert first.load()["metadata"]["resourceVersion"] == str(first.version)
        with pytest.raises(Stale):
            await storage.put(KEY, document(KEY, n=2), ABSENT)
        second = await storage.put(KEY, document(KEY, n=3), first.version)
        with pytest.raises(Stale):
            await storage.put(KEY, document(KEY, n=4), first.version)
        with pytest.raises(Stale):
            await storage.delete(KEY, first.version)
        assert (await storage.get(KEY)).load()["n"] == 3
        assert await storage.delete(KEY, second.version) > second.version
        assert await storage.get(KEY) is None


async def test_one_of_many_racing_writers_wins(opened):
    async with opened as storage:
        record = await storage.put(KEY, document(KEY), ABSENT)
        puts = [storage.put(KEY, document(KEY, n=n), record.version) for n in range(20)]
        deletes = [storage.delete(KEY, record.version) for _ in range(5)]
        results = await asyncio.gather(*puts, *deletes, return_exceptions=True)
        assert sum(not isinstance(result, Stale) for result in results) == 1


@pytest.mark.parametrize("seed", range(3))
async def test_pages_and_watches_agree_with_a_model(opened, seed):
    rng = random.Random(seed)
    keys = [Key(namespace, name) for namespace in ("a", "a-b", "ab") for name in "pqrst"]
    async with opened as storage:
        state, log = {}, []
        states = {await version_of(storage): {}}

        async def toggle(key):
            if key in state and rng.random() < 0.4:
                return await storage.delete(key, state[key]), key, False
            return (
                (await storage.put(key, document(key), state.get(key, ABSENT))).version,
                key,
                True,
            )

        for _ in range(20):
            for version, key, present in sorted(
                await asyncio.gather(*map(toggle, rng.sample(keys, 6)))
            ):
                state = {k: v for k, v in (state | {key: version}).items() if present or k != key}
                states[version] = state
                log.append((version, key, present))
        assert len(states) == len(log) + 1, "every change has a version of its own"

        for at in rng.sample(sorted(states), 25):
            scope = rng.choice([EVERYTHING, Scope("a"), Scope("ab", "q")])
            expected = sorted((str(k), v) for k, v in states[at].items() if scope.holds(k))
            found, after = [], None
            while True:
                page = await storage.scan(scope, limit=rng.randint(1, 5), after=after, at=at)
                found += [(str(record.key), record.version) for record in page.records]
                assert page.remaining == len(expected) - len(found)
                if not page.remaining:
                    break
                after = page.records[-1].key
            assert found == expected

            later = [entry for entry in log if entry[0] > at and scope.holds(entry[1])]
            changes = await next_changes(storage, at, len(later), scope)
            assert [(c.version, c.key, c.after is not None) for c in changes] == later


async def test_an_overtaken_reader_expires_and_never_skips(opened):
    async with opened as storage:
        record = await storage.put(KEY, document(KEY), ABSENT)
        since = record.version
        for _ in range(6):
            record = await storage.put(KEY, document(KEY, pad="x" * 60_000), record.version)
        with pytest.raises(Expired):
            await next_changes(storage, since, 1)
        with pytest.raises(Expired):
            await storage.scan(EVERYTHING, limit=1, at=since)


async def test_a_quiet_watcher_outlives_the_history(opened):
    async with opened as storage:
        quiet = Key("quiet", "one")
        since = await version_of(storage)
        async with aclosing(storage.changes(Scope("quiet"), since, 600)) as changes:
            waiting = asyncio.ensure_future(anext(changes))
            await asyncio.sleep(0)
            version = ABSENT
            for _ in range(6):
                version = (await storage.put(KEY, document(KEY, pad="x" * 60_000), version)).version
            await storage.put(quiet, document(quiet), ABSENT)
            assert [change.key for change in (await waiting).changes] == [quiet]


async def test_an_idle_watch_reports_how_far_it_is(opened):
    async with opened as storage:
        since = await version_of(storage)
        record = await storage.put(KEY, document(KEY), ABSENT)
        async with aclosing(storage.changes(Scope("other"), since, 0.01)) as changes:
            progress = await anext(changes)
        assert not progress.changes
        assert progress.version >= record.version
