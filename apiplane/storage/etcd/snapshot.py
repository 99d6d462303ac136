"""Reads the whole prefix at one revision, first making sure that no version can be reused."""

import logging
import secrets
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Any

import grpc
import msgspec
from aetcd import rpc

from apiplane.storage.etcd.layout import LAST_SLOT, SLOTS, Head, Layout, Settings, version_at
from apiplane.storage.etcd.members import REQUIRE_LEADER, Member, is_full
from apiplane.storage.record import Record

log = logging.getLogger(__name__)

_TIMEOUT = 10
_PAGE_TIMEOUT = 30
_PAGE_BYTES = 4 * 1024 * 1024
_MAX_PAGE_KEYS = 1000
_REVISIONS_PER_SECOND = 100_000
"""More than any etcd makes, so a base taken from the clock is above all earlier versions."""


@dataclass
class Snapshot:
    base: int
    head: Head
    revision: int
    """The watch goes on after this."""
    resources: dict[str, dict[str, Record]] = field(default_factory=lambda: defaultdict(dict))


def head_write(layout: Layout) -> Any:
    token = secrets.token_hex(8).encode()
    return rpc.RequestOp(request_put=rpc.PutRequest(key=layout.head_key, value=token))


def head_in(response: Any) -> Head:
    return next((Head(kv.mod_revision, kv.value) for kv in response.kvs), Head())


def base_above(handed_out: int, revision: int) -> int:
    """A base that puts `revision` above `handed_out`, and above versions that left no trace."""
    return max(int(time.time() * _REVISIONS_PER_SECOND), handed_out // SLOTS + 1) - revision


async def take_snapshot(
    member: Member, layout: Layout, *, handed_out: int, spoiled_base: int | None, new_head: bool
) -> Snapshot:
    """`handed_out` is the highest version known to have been served.

    `spoiled_base` is one under which etcd was seen to reuse revisions. `new_head` asks for a
    version of its own for a state that changed, or may have, without one.
    """
    while True:
        # Not one transaction: a full etcd refuses even those that only read.
        latest = await read_at(member, layout.head_key)
        head, revision = head_in(latest), latest.header.revision
        stored = await read_at(member, layout.settings_key, revision)
        base = layout.settings(stored.kvs[0].value).base if stored.kvs else 0
        went_back = version_at(base, head.revision, LAST_SLOT) < handed_out or base == spoiled_base
        if went_back:
            log.warning("etcd is behind versions that were served; raising every resourceVersion")
            base = base_above(max(handed_out, version_at(base, revision, 0)), revision)
        if went_back or not stored.kvs:
            await write_settings(member, layout, Settings(base=base), stored)
            new_head = False
            continue
        if new_head and await _write_head(member, layout):
            new_head = False
            continue
        snapshot = Snapshot(base, head, revision if new_head else head.revision)
        newest = await _read_records(member, layout, snapshot, revision)
        if newest <= snapshot.revision:
            return snapshot
        new_head = True


async def read_at(member: Member, key: bytes, revision: int = 0) -> Any:
    return await member.kv.Range(rpc.RangeRequest(key=key, revision=revision), timeout=_TIMEOUT)


async def transact(member: Member, **parts: Any) -> Any:
    return await member.kv.Txn(rpc.TxnRequest(**parts), timeout=_TIMEOUT, metadata=REQUIRE_LEADER)


async def write_settings(member: Member, layout: Layout, settings: Settings, seen: Any) -> None:
    """Loses quietly to a replica that is doing the same."""
    key = layout.settings_key
    unchanged = rpc.Compare(key=key, target=rpc.Compare.MOD, mod_revision=head_in(seen).revision)
    put = rpc.RequestOp(request_put=rpc.PutRequest(key=key, value=msgspec.json.encode(settings)))
    await transact(member, compare=[unchanged], success=[put, head_write(layout)])


async def _write_head(member: Member, layout: Layout) -> bool:
    """False if etcd is full: it can still be read."""
    try:
        await transact(member, success=[head_write(layout)])
    except grpc.aio.AioRpcError as error:
        if not is_full(error):
            raise
        return False
    return True


async def _read_records(member: Member, layout: Layout, into: Snapshot, revision: int) -> int:
    """Returns the newest revision among them."""
    newest = 0
    async for page in pages(member, layout, revision):
        for kv in page:
            if located := layout.parse_key(kv.key):
                resource, key = located
                record = layout.record(key, kv.key, kv.value, into.base, kv.mod_revision)
                into.resources[resource][str(key)] = record
                newest = max(newest, kv.mod_revision)
    return newest


async def pages(member: Member, layout: Layout, revision: int) -> AsyncIterator[Any]:
    """etcd limits a page by count alone, so the count follows the sizes seen."""
    start, limit = layout.start, 32
    while True:
        request = rpc.RangeRequest(key=start, range_end=layout.end, limit=limit, revision=revision)
        try:
            response = await member.kv.Range(request, timeout=_PAGE_TIMEOUT)
        except grpc.aio.AioRpcError as error:
            if error.code() != grpc.StatusCode.RESOURCE_EXHAUSTED or limit == 1:
                raise
            limit = max(1, limit // 16)
            continue
        yield response.kvs
        if not response.more:
            return
        start = response.kvs[-1].key + b"\0"
        limit = max(1, min(limit * 4, _MAX_PAGE_KEYS, limit * _PAGE_BYTES // response.ByteSize()))
