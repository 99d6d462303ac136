"""The traps of grouping writes into one transaction."""

import asyncio

import grpc
import pytest
from aetcd import rpc

from apiplane.api.errors import ApiError, Expired, TooLarge
from apiplane.storage.contract import ABSENT, EVERYTHING, Stale, Step
from apiplane.storage.etcd.layout import SLOTS
from apiplane.storage.record import Key
from tests.support.records import document, next_changes, version_of
from tests.support.waiting import eventually_async

KEYS = [Key("a", f"n{number:03}") for number in range(300)]


def things(store):
    return store.storage("test.example.com", "things")


async def test_writes_share_revisions_and_replicas_agree_on_versions(etcd, connect):
    async with connect(etcd) as first, connect(etcd) as second:
        ours, theirs = things(first), things(second)
        since = await version_of(theirs)
        made = await asyncio.gather(*(ours.put(key, document(key), ABSENT) for key in KEYS))
        assert len({record.version // SLOTS for record in made}) < 10

        async def change(index, record):
            if index % 3 == 0:
                return (await ours.put(record.key, document(record.key), record.version)).version
            return await ours.delete(record.key, record.version)

        changed = await asyncio.gather(*map(change, range(len(made)), made))
        seen = await next_changes(theirs, since, 2 * len(KEYS))
        assert [c.version for c in seen] == sorted({*(r.version for r in made), *changed})
    async with connect(etcd) as restarted:
        page = await things(restarted).scan(EVERYTHING, limit=1000)
        assert [record.version for record in page.records] == changed[::3]


async def test_a_read_sees_what_another_replica_acknowledged(etcd, connect):
    async with connect(etcd) as first, connect(etcd) as second:
        version, key = ABSENT, KEYS[0]
        for _ in range(100):
            version = (await things(first).put(key, document(key), version)).version
            assert (await things(second).get(key)).version == version


async def test_replicas_lose_no_increment(etcd, connect):
    key = KEYS[0]

    async def increment(storage):
        while True:
            record = await storage.guess(key)
            try:
                return await storage.put(
                    key, document(key, n=record.load()["n"] + 1), record.version
                )
            except Stale:
                continue

    async with connect(etcd) as first, connect(etcd) as second:
        await things(first).put(key, document(key, n=0), ABSENT)
        await things(second).fence()
        await asyncio.gather(*(increment(things(store)) for store in [first, second] * 30))
        assert (await things(first).get(key)).load()["n"] == 60


async def test_a_guard_sees_a_write_earlier_in_its_batch(etcd, connect):
    async with connect(etcd) as store:
        storage, (parent, child) = things(store), KEYS[:2]
        version = (await storage.put(parent, document(parent), ABSENT)).version
        create = Step(storage, child, ABSENT, document(child))
        _, outcome = await asyncio.gather(
            storage.delete(parent, version),
            storage.commit(create, [Step(storage, parent, version)]),
            return_exceptions=True,
        )
        assert isinstance(outcome, Stale)
        assert await storage.get(child) is None


async def test_a_guard_that_another_replica_broke_fails_only_its_own_writes(
    etcd, connect, monkeypatch
):
    async with connect(etcd) as store, connect(etcd) as other:
        storage, (kept, broken, *children) = things(store), KEYS[:22]
        guards = [
            Step(storage, key, (await storage.put(key, document(key), ABSENT)).version)
            for key in (kept, broken)
        ]
        await things(other).fence()
        await things(other).delete(broken, guards[1].expected)
        # As if this replica's cache had yet to hear of it.
        monkeypatch.setattr(storage, "is_at", lambda key, expected: True)
        creates = (
            storage.commit(Step(storage, key, ABSENT, document(key)), [guards[index % 2]])
            for index, key in enumerate(children)
        )
        results = await asyncio.gather(*creates, return_exceptions=True)
        assert [isinstance(result, Stale) for result in results] == [False, True] * 10
        page = await storage.scan(EVERYTHING, limit=100)
        assert [record.key for record in page.records] == [kept, *children[::2]]


async def test_steps_along_commit_together_however_wide(etcd, connect):
    async with connect(etcd) as store:
        storage = things(store)
        steps = [Step(storage, key, ABSENT, document(key)) for key in KEYS]
        singles = [storage.commit(step) for step in steps[100:]]
        await asyncio.gather(*singles[:50], storage.commit(steps[0], steps[1:100]), *singles[50:])
        records = (await storage.scan(EVERYTHING, limit=1000)).records
        assert len({record.version for record in records}) == len(KEYS)
        assert len({record.version // SLOTS for record in records[:100]}) == 1


async def test_large_values_do_not_fail_their_neighbours(etcd, connect):
    async with connect(etcd) as store:
        sizes = [10, 1_560_000, 2_000_000, 900_000, 900_000, 1_500_000, 10]
        puts = map(
            lambda key, size: things(store).put(key, document(key, pad="x" * size), ABSENT),
            KEYS,
            sizes,
        )
        results = await asyncio.gather(*puts, return_exceptions=True)
        assert [isinstance(r, Exception) for r in results] == [size > 1_570_000 for size in sizes]
        assert isinstance(results[2], TooLarge)
    async with connect(etcd) as restarted:
        assert len((await things(restarted).scan(EVERYTHING, limit=10)).records) == 6


async def test_a_full_etcd_says_so_and_can_still_be_read(start_etcd, connect):
    etcd = start_etcd("--quota-backend-bytes=2000000")

    async def fill(storage):
        for key in KEYS:
            await storage.put(key, document(key, pad="x" * 200_000), ABSENT)

    async with connect(etcd) as store:
        with pytest.raises(ApiError, match=r"may or may not have been applied.*space exceeded"):
            await fill(things(store))
    async with connect(etcd) as restarted:
        assert await things(restarted).get(KEYS[0])


async def test_keys_are_readable_and_old_revisions_are_compacted(
    start_etcd, connect, raw, etcd_prefix
):
    etcd = start_etcd()
    key = f"{etcd_prefix}/test.example.com/things/a/n000".encode()

    async def is_compacted(revision):
        try:
            await raw(etcd).Range(rpc.RangeRequest(key=key, revision=revision))
        except grpc.aio.AioRpcError as error:
            return "compacted" in error.details()
        return False

    async with connect(etcd, compaction_interval=0.05) as store:
        first = await things(store).put(KEYS[0], document(KEYS[0]), ABSENT)
        await things(store).put(KEYS[0], document(KEYS[0]), first.version)
        (stored,) = (await raw(etcd).Range(rpc.RangeRequest(key=key))).kvs
        assert stored.value == b"1:000:" + document(KEYS[0])
        await eventually_async(lambda: is_compacted(stored.create_revision))
        assert len(await next_changes(things(store), first.version, 1)) == 1


async def test_writes_that_share_a_step_commit_together_and_only_once(etcd, connect):
    async with connect(etcd) as first, connect(etcd) as second:
        total = Key("b", "total")
        since = (await things(first).put(total, document(total), ABSENT)).version
        await things(second).fence()

        def charge(store, key):
            storage = things(store)
            along = Step(storage, total, since, document(total), shared=True)
            return storage.commit(Step(storage, key, ABSENT, document(key)), [along])

        writes = [charge((first, second)[n % 2], key) for n, key in enumerate(KEYS[:20])]
        results = await asyncio.gather(*writes, return_exceptions=True)
        made = [result for result in results if not isinstance(result, Stale)]
        assert [record.key for record in made] in (KEYS[0:20:2], KEYS[1:20:2])
        *seen, last = await next_changes(things(second), since, 11)
        assert [change.version for change in seen] == [record.version for record in made]
        assert (last.key, last.version) == (total, made[-1].version + 1)


async def test_a_revision_with_a_deletion_is_not_where_etcd_is_compacted(etcd, connect):
    async with connect(etcd) as store:
        record = await things(store).put(KEYS[0], document(KEYS[0]), ABSENT)
        await things(store).delete(KEYS[0], record.version)
        assert store._mirror.compactable == record.version // SLOTS


async def test_an_emptied_cache_goes_with_its_history(etcd, connect):
    async with connect(etcd, history_bytes=2000) as store:
        record = await things(store).put(KEYS[0], document(KEYS[0]), ABSENT)
        await things(store).delete(KEYS[0], record.version)
        seen = []
        store.storage("", "followed").subscribe(seen.append)
        for key in KEYS[:10]:
            await store.storage("", "others").put(key, document(key), ABSENT)
        assert store.object_counts() == {"core/followed": 0, "core/others": 10}
        with pytest.raises(Expired):
            await next_changes(things(store), record.version, 1)
        await store.storage("", "followed").put(KEYS[0], document(KEYS[0]), ABSENT)
        assert len(seen) == 1
