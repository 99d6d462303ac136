"""Drops etcd's old revisions. Watches are served from memory, so only replicas that are
reconnecting need any."""

import asyncio
import logging
from typing import Any

import grpc
from aetcd import rpc

from apiplane.storage.etcd.follower import Follower
from apiplane.storage.etcd.members import Lost, Member, problem_in, unless_cancelled
from apiplane.storage.etcd.mirror import Mirror

log = logging.getLogger(__name__)

_BYTES_BETWEEN = 256 * 1024 * 1024
"""Heavy writing brings the next compaction forward."""
_TIMEOUT = 300


async def compact_for_ever(follower: Follower, mirror: Mirror[Any], interval: float) -> None:
    """Each round compacts up to the revision at which the round before it ended."""
    loop = asyncio.get_running_loop()
    compacted = None
    while True:
        await follower.connected()
        target = (mirror.base, mirror.compactable)
        due, enough = loop.time() + interval, mirror.bytes_seen + _BYTES_BETWEEN
        while loop.time() < due and mirror.bytes_seen < enough:  # noqa: ASYNC110
            await asyncio.sleep(min(interval, 1))
        member = await follower.connected()
        if target == compacted or not target[1] or target[0] != mirror.base:
            continue
        try:
            await compact(member, target[1])
            compacted = target
        except (grpc.aio.AioRpcError, Lost) as error:
            log.warning("could not compact etcd: %s", problem_in(error))


async def compact(member: Member, revision: int, *, physical: bool = False) -> None:
    """`physical` waits until the member has freed the space."""
    request = rpc.CompactionRequest(revision=revision, physical=physical)
    try:
        await unless_cancelled(member.kv.Compact(request, timeout=_TIMEOUT))
    except grpc.aio.AioRpcError as error:
        # Out of range means that another replica was first.
        if error.code() != grpc.StatusCode.OUT_OF_RANGE:
            raise
