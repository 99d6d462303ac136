"""Copies the objects of a prefix out as they are stored, and into an empty prefix."""

from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import grpc
import msgspec
from aetcd import rpc

from apiplane.api.errors import SetupError
from apiplane.storage.etcd.layout import LAST_SLOT, Layout, Settings, version_at
from apiplane.storage.etcd.members import Member
from apiplane.storage.etcd.snapshot import base_above, head_in, head_write, pages, read_at, transact

_BATCH_BYTES = 1024 * 1024
_BATCH_KEYS = 100


class Entry(NamedTuple):
    key: bytes
    """Without the prefix."""
    value: bytes


class Export(NamedTuple):
    """The prefix at one revision."""

    member: Member
    layout: Layout
    revision: int
    version: int

    @classmethod
    async def begin(cls, member: Member, layout: Layout) -> Self:
        stored = await read_at(member, layout.settings_key)
        if not stored.kvs:
            raise SetupError(f"etcd has no data under {layout.start.decode()}; check --etcd-prefix")
        base, revision = layout.settings(stored.kvs[0].value).base, stored.header.revision
        return cls(member, layout, revision, version_at(base, revision, LAST_SLOT))

    async def entries(self) -> AsyncIterator[Entry]:
        try:
            async for page in pages(self.member, self.layout, self.revision):
                for kv in page:
                    if self.layout.parse_key(kv.key):
                        yield Entry(kv.key.removeprefix(self.layout.start), kv.value)
        except grpc.aio.AioRpcError as error:
            if error.code() != grpc.StatusCode.OUT_OF_RANGE:
                raise
            raise SetupError(
                "etcd was compacted before the copy was complete; "
                "write to a faster place, or raise the servers' --etcd-compaction-interval"
            ) from None


class Import:
    """The settings say `restoring` from `begin` to `finish`, and no server starts on those.

    Each write compares them, so of two imports at once only the later one goes on.
    """

    def __init__(self, member: Member, layout: Layout) -> None:
        self._member, self._layout = member, layout
        self._claim = 0

    async def begin(self) -> None:
        """Take a prefix that is empty, or that holds only what an unfinished import left."""
        layout = self._layout
        whole = {"key": layout.start, "range_end": layout.end}
        stored = await read_at(self._member, layout.settings_key)
        if stored.kvs and layout.any_settings(stored.kvs[0].value).restoring:
            self._claim = head_in(stored).revision
            condition = self._still_ours()
        else:
            condition = rpc.Compare(**whole, target=rpc.Compare.MOD, mod_revision=0)
        claim = [self._put_settings(Settings(restoring=True))]
        response = await transact(self._member, compare=[condition], success=claim)
        if not response.succeeded:
            raise SetupError(
                f"etcd already has data under {layout.start.decode()}; "
                "restore needs a deployment whose server has never started"
            )
        self._claim = response.header.revision
        around = [(layout.start, layout.settings_key), (layout.settings_key + b"\0", layout.end)]
        await self._write(
            [rpc.RequestOp(request_delete_range={"key": a, "range_end": b}) for a, b in around]
        )

    async def add(self, entries: Iterable[Entry]) -> None:
        layout = self._layout
        for batch in _batches(entries):
            await self._write(
                [
                    _put(layout.start + key, layout.moved(value, slot))
                    for slot, (key, value) in enumerate(batch)
                ]
            )

    async def finish(self, handed_out: int) -> None:
        """Every object gets a version above `handed_out`."""
        settings = Settings(base=base_above(handed_out, self._claim))
        await self._write([self._put_settings(settings), head_write(self._layout)])

    def _put_settings(self, settings: Settings) -> Any:
        return _put(self._layout.settings_key, msgspec.json.encode(settings))

    def _still_ours(self) -> Any:
        key = self._layout.settings_key
        return rpc.Compare(key=key, target=rpc.Compare.MOD, mod_revision=self._claim)

    async def _write(self, operations: Sequence[Any]) -> None:
        response = await transact(self._member, compare=[self._still_ours()], success=operations)
        if not response.succeeded:
            raise SetupError("another restore has taken over")


def _put(key: bytes, value: bytes) -> Any:
    return rpc.RequestOp(request_put=rpc.PutRequest(key=key, value=value))


def _batches(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    batch: list[Entry] = []
    size = 0
    for entry in entries:
        weight = len(entry.key) + len(entry.value)
        if batch and (size + weight > _BATCH_BYTES or len(batch) == _BATCH_KEYS):
            yield batch
            batch, size = [], 0
        batch.append(entry)
        size += weight
    if batch:
        yield batch
