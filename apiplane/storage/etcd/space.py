"""Gets a full etcd to take writes again. Nothing here needs a write until there is room."""

import asyncio
import logging
import time
from collections.abc import Sequence
from typing import NamedTuple

import grpc
from aetcd import rpc

from apiplane.api.errors import SetupError
from apiplane.storage.etcd.compactor import compact
from apiplane.storage.etcd.layout import Layout
from apiplane.storage.etcd.members import Cluster, EtcdConfig, Member, is_full, problem_in
from apiplane.storage.etcd.snapshot import head_write, read_at, transact, write_settings

log = logging.getLogger(__name__)

_TIMEOUT = 300
_ROUNDS = 3
"""Only the member that was asked is known to have finished compacting when a round goes on."""
_SHORTEST_PAUSE = 5.0
_PAUSE_PER_SECOND_TAKEN = 20
"""A member does not serve while it is defragmented, and one that stays full must still be read."""


class Reclaimed(NamedTuple):
    deleted: int
    bytes_before: int
    bytes_after: int
    has_room: bool


async def reclaim_when_full(config: EtcdConfig, found_full: asyncio.Event) -> None:
    while True:
        await found_full.wait()
        began = time.monotonic()
        try:
            outcome = await reclaim(config, rounds=1)
        except SetupError as error:
            log.error("etcd is full, and could not be freed: %s", error)
        else:
            verdict = "it takes writes again" if outcome.has_room else "see `apiplane reclaim`"
            sizes = outcome.bytes_before, outcome.bytes_after
            log.warning("etcd was full at %d bytes, and now takes %d: %s", *sizes, verdict)
        found_full.clear()
        taken = time.monotonic() - began
        await asyncio.sleep(max(_SHORTEST_PAUSE, taken * _PAUSE_PER_SECOND_TAKEN))


async def reclaim(
    config: EtcdConfig, doomed: Sequence[str] = (), rounds: int = _ROUNDS
) -> Reclaimed:
    """Drop all old revisions, shrink each member's file, and lift the alarm.

    First deletes the objects at or below each `doomed` path, such as `core/events/default`.
    """
    layout = Layout(config.prefix)
    async with Cluster.opened(config) as cluster, cluster.any_member(layout.head_key) as member:
        stored = await read_at(member, layout.settings_key)
        settings = layout.any_settings(stored.kvs[0].value) if stored.kvs else None
        before = await _size(member)
        deleted = sum([await _delete(member, layout, path) for path in doomed if settings])
        for _ in range(rounds):
            await _shrink(cluster, member, layout)
            if has_room := await _has_room(member, layout):
                break
        if settings and deleted and has_room:
            # Makes replicas reload and clients list again, even those that missed the deletion.
            await write_settings(member, layout, settings, stored)
        return Reclaimed(deleted, before, await _size(member), has_room)


async def _size(member: Member) -> int:
    status = await member.maintenance.Status(rpc.StatusRequest(), timeout=_TIMEOUT)
    return int(status.dbSize)


async def _delete(member: Member, layout: Layout, path: str) -> int:
    """A full etcd refuses every transaction, but not a plain deletion."""
    key = layout.start + path.encode()
    requests = [rpc.DeleteRangeRequest(key=key + b"/", range_end=key + b"0")]
    if layout.parse_key(key):
        requests.append(rpc.DeleteRangeRequest(key=key))
    return sum([(await member.kv.DeleteRange(each, timeout=_TIMEOUT)).deleted for each in requests])


async def _shrink(cluster: Cluster, member: Member, layout: Layout) -> None:
    await compact(member, (await read_at(member, layout.head_key)).header.revision, physical=True)
    # One at a time, so that the others keep a quorum.
    for each in cluster.members:
        try:
            await each.read(layout.head_key)
            await each.maintenance.Defragment(rpc.DefragmentRequest(), timeout=_TIMEOUT)
        except grpc.aio.AioRpcError as error:
            log.warning("could not defragment %s: %s", each.endpoint, problem_in(error))
    raised = await member.maintenance.Alarm(rpc.AlarmRequest(action="GET"), timeout=_TIMEOUT)
    for alarm in raised.alarms:
        if alarm.alarm == rpc.NOSPACE:
            lift = rpc.AlarmRequest(action="DEACTIVATE", memberID=alarm.memberID, alarm=alarm.alarm)
            await member.maintenance.Alarm(lift, timeout=_TIMEOUT)


async def _has_room(member: Member, layout: Layout) -> bool:
    """etcd weighs a transaction's writes even if its condition keeps them from being made."""
    never = rpc.Compare(key=layout.head_key, target=rpc.Compare.MOD, mod_revision=-1)
    try:
        await transact(member, compare=[never], success=[head_write(layout)])
    except grpc.aio.AioRpcError as error:
        if not is_full(error):
            raise
        return False
    return True
