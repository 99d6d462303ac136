"""Members that die or hang, data that goes back in time, and writers that are not us."""

import asyncio
import shutil
import signal
from contextlib import suppress

import grpc
import pytest
from aetcd import rpc

from apiplane.api.errors import ApiError, Expired, SetupError, Unavailable
from apiplane.storage.contract import ABSENT, EVERYTHING, Stale
from apiplane.storage.record import Key
from tests.support.records import document, next_changes, version_of
from tests.support.waiting import eventually_async

KEY, OTHER = Key("a", "one"), Key("a", "two")


def things(store):
    return store.storage("test.example.com", "things")


async def settle(storage, key, **fields):
    """Write through whatever failures there are, as a client that retries does."""

    async def attempt():
        with suppress(ApiError, Stale):
            current = await storage.get(key)
            return await storage.put(
                key, document(key, **fields), current.version if current else 0
            )

    return await eventually_async(attempt)


def roll_back(member, backup):
    member.kill()
    shutil.rmtree(member.data_dir)
    if backup:
        shutil.copytree(backup, member.data_dir)
    member.start()


def overtake(etcd, prefix):
    """Take etcd a few revisions on, as a replica that had just started would."""
    with grpc.insecure_channel(etcd.target) as channel:
        for number in range(5):
            put = rpc.PutRequest(key=f"{prefix}/head".encode(), value=b"%d" % number)
            rpc.KVStub(channel).Put(put, wait_for_ready=True)


def back_up(member, folder):
    member.stop()
    shutil.copytree(member.data_dir, folder)
    member.start()
    return folder


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
async def test_fails_over_and_the_watch_goes_on(start_etcd, connect, fault):
    etcd = start_etcd(members=3, tls=True)
    async with connect(etcd, urls=etcd.urls[1:]) as other, connect(etcd) as store:
        before = await settle(things(store), KEY)
        etcd.members[0].process.send_signal(fault)
        meanwhile = await settle(things(other), OTHER)
        after = await settle(things(store), KEY, n=1)
        changes = await next_changes(things(store), before.version, 2)
        assert {meanwhile.version, after.version} <= {change.version for change in changes}


async def test_without_etcd_nothing_passes_as_current(start_etcd, connect):
    etcd = start_etcd()
    async with connect(etcd, patience=0.5) as store:
        record = await settle(things(store), KEY)
        etcd.kill()
        with pytest.raises(Unavailable):
            await things(store).get(KEY)
        with pytest.raises(Unavailable) as refusal:
            await things(store).put(OTHER, document(OTHER), ABSENT)
        assert refusal.value.retry_after
        await asyncio.to_thread(etcd.start)
        await settle(things(store), OTHER)
        assert [c.key for c in await next_changes(things(store), record.version, 1)] == [OTHER]


@pytest.mark.parametrize("overtaken", [False, True])
async def test_a_rollback_ends_watches_and_reuses_no_version(
    start_etcd, connect, etcd_prefix, tmp_path, overtaken
):
    etcd = start_etcd()
    (member,) = etcd.members
    async with connect(etcd) as store:
        await settle(things(store), KEY, n="kept")
        backup = back_up(member, tmp_path / "backup")
        lost = await settle(things(store), KEY, n="lost")
        roll_back(member, backup)
        if overtaken:
            # This blocks the event loop, so the store sees etcd only once it is ahead again.
            overtake(etcd, etcd_prefix)
        await settle(things(store), OTHER)
        current = await things(store).get(KEY)
        assert current.load()["n"] == "kept"
        assert current.version > lost.version
        with pytest.raises(Stale):
            await things(store).put(KEY, document(KEY), lost.version)
        with pytest.raises(Expired):
            await next_changes(things(store), lost.version, 1)


@pytest.mark.parametrize("wiped", [False, True])
async def test_a_rollback_while_stopped_is_noticed(start_etcd, connect, tmp_path, wiped):
    etcd = start_etcd()
    (member,) = etcd.members
    async with connect(etcd, mark_file=tmp_path / "mark") as store:
        backup = None if wiped else back_up(member, tmp_path / "backup")
        lost = await settle(things(store), KEY)
    roll_back(member, backup)
    async with connect(etcd, mark_file=tmp_path / "mark") as store:
        assert await things(store).get(KEY) is None
        assert (await settle(things(store), KEY)).version > lost.version


async def test_changes_from_outside_are_loaded_and_end_watches(etcd, connect, raw, etcd_prefix):
    folder = f"{etcd_prefix}/test.example.com/things/a".encode()
    async with connect(etcd) as store:
        storage = things(store)
        record = await settle(storage, KEY)
        await raw(etcd).DeleteRange(rpc.DeleteRangeRequest(key=folder + b"/one"))
        await raw(etcd).Put(rpc.PutRequest(key=folder + b"/two", value=b"\xffjunk"))
        damaged = await eventually_async(lambda: storage.get(OTHER))
        assert await storage.get(KEY) is None
        with pytest.raises(Expired):
            await next_changes(storage, record.version, 1)
        with pytest.raises(ApiError, match="a/two"):
            damaged.load()
        await storage.delete(OTHER, damaged.version)
        assert not (await storage.scan(EVERYTHING, limit=5)).records


async def test_other_tenants_move_nothing(etcd, connect, raw, etcd_prefix):
    async with connect(etcd) as store:
        before = await version_of(things(store))
        for key in (f"{etcd_prefix}-next/core/things/a", f"{etcd_prefix}/note"):
            await raw(etcd).Put(rpc.PutRequest(key=key.encode(), value=b"x"))
        assert await version_of(things(store)) == before
        await settle(things(store), KEY)
        assert len(await next_changes(things(store), before, 1)) == 1


async def test_a_newer_format_is_refused_untouched(etcd, connect, raw, etcd_prefix):
    put = rpc.PutRequest(key=f"{etcd_prefix}/settings".encode(), value=b'{"format":2}')
    await raw(etcd).Put(put)
    with pytest.raises(SetupError, match="format 2"):
        async with connect(etcd):
            pass
    everything = rpc.RangeRequest(
        key=f"{etcd_prefix}/".encode(), range_end=f"{etcd_prefix}0".encode()
    )
    assert [kv.value for kv in (await raw(etcd).Range(everything)).kvs] == [put.value]
