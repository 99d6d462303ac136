"""Drops etcd's old revisions. Watches are served from memory, so only replicas that are
reconnecting need any."""

import asyncio
import logging
from typing import Any

import grpc
from aetcd import rpc

from apiplane.storage.etcd.follower import Follower
from apiplane.storage.etcd.mirror import Mirror

log = logging.getLogger(__name__)

_BYTES_BETWEEN = 256 * 1024 * 1024
"""Heavy writing brings the next compaction forward."""
_TIMEOUT = 30


async def compact_for_ever(follower: Follower, mirror: Mirror[Any], interval: float) -> None:
    """Each round compacts up to the revision at which the round before it ended."""
    loop = asyncio.get_running_loop()
    compacted = None
    while True:
        await follower.connected(None)
        target = (mirror.base, mirror.head.revision)
        due, enough = loop.time() + interval, mirror.bytes_seen + _BYTES_BETWEEN
        while loop.time() < due and mirror.bytes_seen < enough:  # noqa: ASYNC110
            await asyncio.sleep(min(interval, 1))
        member = await follower.connected(None)
        if target == compacted or target[0] != mirror.base:
            continue
        try:
            await member.kv.Compact(rpc.CompactionRequest(revision=target[1]), timeout=_TIMEOUT)
        except grpc.aio.AioRpcError as error:
            # Out of range means that another replica was first.
            if error.code() != grpc.StatusCode.OUT_OF_RANGE:
                log.warning("could not compact etcd: %s", error.details())
                continue
        compacted = target
