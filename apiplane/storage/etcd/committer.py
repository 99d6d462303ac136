"""Group commit: the writes that wait while a transaction is in flight go out together."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import grpc
from aetcd import rpc

from apiplane.api.errors import ApiError, Timeout, TooLarge, Unavailable
from apiplane.storage.contract import ABSENT, Stale
from apiplane.storage.etcd.follower import Follower
from apiplane.storage.etcd.layout import LAST_SLOT, revision_of, version_at
from apiplane.storage.etcd.members import Lost, Member, is_full, problem_in
from apiplane.storage.etcd.mirror import Mirror
from apiplane.storage.etcd.snapshot import head_write

MAX_WRITE_BYTES = 1536 * 1024 - 4096
"""etcd's default limit on a request, less room for the head and for framing."""
_MAX_OPERATIONS = 128
"""etcd's default limit on a transaction's operations plus those of its widest nested one."""
_FRAMING_BYTES = 64
_NOT_PROPOSED = ("etcdserver: no leader", "etcdserver: too many requests")
"""etcd gives these before it passes a request on, so the writes can wait for another member."""
_UNCERTAIN = "the write may or may not have been applied"
_MOD = rpc.Compare.MOD


class Operation(NamedTuple):
    """A Step, in etcd's terms."""

    key: bytes
    expected: int
    payload: bytes | None
    delete: bool
    shared: bool = False


@dataclass(slots=True)
class _Pending:
    operations: Sequence[Operation]
    size: int
    may_hold: Callable[[], bool]
    outcome: asyncio.Future[int]
    shared: Sequence[Operation] = ()
    """Puts that are made once for the whole batch. `operations` has only their conditions."""
    sent_before: bool = False


class Committer:
    def __init__(self, follower: Follower, mirror: Mirror[Any]) -> None:
        self.found_full = asyncio.Event()
        self._follower = follower
        self._mirror = mirror
        self._queue: deque[_Pending] = deque()
        self._wanted = asyncio.Event()

    def commit(
        self, operations: Sequence[Operation], may_hold: Callable[[], bool]
    ) -> asyncio.Future[int]:
        """Apply all the operations or none, and give the version of the first.

        `may_hold` says whether the cache, which the conditions were read from, still agrees
        with them. When the outcome is known, success or Stale, the cache shows it too.
        """
        size = sum(2 * len(op.key) + len(op.payload or b"") + _FRAMING_BYTES for op in operations)
        if size > MAX_WRITE_BYTES:
            raise TooLarge(f"the object takes {size} bytes to store, over {MAX_WRITE_BYTES}")
        shared = [op for op in operations if op.shared]
        if len(operations) + len(shared) > _MAX_OPERATIONS - 2:
            raise TooLarge(f"the write touches {len(operations)} objects, more than etcd allows")
        outcome: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        if shared:
            operations = [op._replace(payload=None) if op.shared else op for op in operations]
        self._queue.append(_Pending(operations, size, may_hold, outcome, shared))
        self._wanted.set()
        return outcome

    async def run(self) -> None:
        while True:
            await self._wanted.wait()
            self._wanted.clear()
            while self._queue:
                await self._send_batch()

    async def _send_batch(self) -> None:
        follower = self._follower
        try:
            member = await follower.usable()
        except Unavailable:
            _fail(self._queue, follower.unavailable)
            return self._queue.clear()
        if not (batch := self._take_batch()):
            return None
        base = self._mirror.base
        try:
            response = await follower.transact(member, self._transaction(batch, base))
        except Lost:
            return _fail(batch, partial(Timeout, f"{_UNCERTAIN}: {member.problem}"))
        except grpc.aio.AioRpcError as error:
            return self._handle_refusal(member, batch, error)
        version = version_at(base, response.header.revision, 0)
        # Writers wait for the watch, so it can never fall behind them.
        if not await follower.reached(member, response.header.revision):
            self._mirror.mark.raise_to(version + LAST_SLOT)
        if response.succeeded:
            return _settle(batch, response, version)
        for pending in batch:
            pending.sent_before = True
        return self._queue.extendleft(reversed(batch))

    def _handle_refusal(
        self, member: Member, batch: Sequence[_Pending], error: grpc.aio.AioRpcError
    ) -> None:
        problem = problem_in(error)
        if is_full(error):
            self.found_full.set()
            message = f"etcd is full, and {_UNCERTAIN}: {problem}; see `apiplane reclaim --help`"
            return _fail(batch, partial(ApiError, message))
        if error.code() == grpc.StatusCode.INVALID_ARGUMENT:
            return _fail(batch, partial(ApiError, f"etcd refused the write: {problem}"))
        self._follower.abandon(member, problem)
        if problem in _NOT_PROPOSED:
            return self._queue.extendleft(reversed(batch))
        return _fail(batch, partial(Timeout, f"{_UNCERTAIN}: {problem}"))

    def _take_batch(self) -> list[_Pending]:
        batch: list[_Pending] = []
        held_back: list[_Pending] = []
        written: set[bytes] = set()
        shared: dict[bytes, Operation] = {}
        size = widest = slots = 0
        while self._queue:
            pending = self._queue[0]
            size += pending.size
            slots += len(pending.operations)
            widest = max(widest, len(pending.operations))
            count = len(batch) + len(shared) + len(pending.shared)
            too_many = count + 2 + widest > _MAX_OPERATIONS or slots >= LAST_SLOT
            if batch and (too_many or size > MAX_WRITE_BYTES):
                break
            self._queue.popleft()
            if pending.outcome.done():
                continue
            if not pending.may_hold():
                pending.outcome.set_exception(Stale())
            # Every compare sees the state before the transaction, not earlier writes in it.
            elif any(
                op.key in written or (op.key in shared and not op.shared)
                for op in pending.operations
            ):
                held_back.append(pending)
            else:
                written.update(op.key for op in pending.operations if op.payload or op.delete)
                for op in pending.shared:
                    shared[op.key] = op
                batch.append(pending)
        self._queue.extendleft(reversed(held_back))
        return [*batch, *map(_unawaited, shared.values())]

    def _transaction(self, batch: Sequence[_Pending], base: int) -> Any:
        layout = self._mirror.layout
        request = rpc.TxnRequest()
        common = _common_guards(batch)
        for key, expected in common.items():
            request.compare.add(key=key, target=_MOD, mod_revision=_revision(base, expected))
        slot = 0
        for pending in batch:
            nested = request.success.add().request_txn
            for key, expected, payload, delete, _ in pending.operations:
                if key not in common:
                    nested.compare.add(key=key, target=_MOD, mod_revision=_revision(base, expected))
                if payload:
                    put = nested.success.add().request_put
                    put.key, put.value = key, layout.value(slot, payload)
                elif delete:
                    nested.success.add().request_delete_range.key = key
                slot += bool(payload or delete)
        request.success.append(head := head_write(layout))
        if common:
            request.failure.append(head)
        return request


def _revision(base: int, expected: int) -> int:
    return 0 if expected == ABSENT else revision_of(base, expected)


def _common_guards(batch: Sequence[_Pending]) -> dict[bytes, int]:
    """The keys that the batch only reads, such as a namespace's, to be compared once for all.

    etcd decodes the whole value for each compare. If one of these fails, nothing is written, and
    the writes go again with compares of their own.
    """
    operations = [operation for pending in batch for operation in pending.operations]
    written = {key for key, _, payload, delete, _ in operations if payload or delete}
    guards = {key: expected for key, expected, *_ in operations if key not in written}
    is_worth_it = len(guards) < len(batch) and not any(pending.sent_before for pending in batch)
    return guards if is_worth_it else {}


def _unawaited(operation: Operation) -> _Pending:
    outcome: asyncio.Future[int] = asyncio.get_running_loop().create_future()
    outcome.cancel()
    return _Pending([operation], 0, lambda: True, outcome)


def _settle(batch: Sequence[_Pending], response: Any, first_version: int) -> None:
    """Give each write the version that every replica derives for it from the watch."""
    position, slot = 0, -1
    for pending, result in zip(batch, response.responses, strict=False):
        succeeded = result.response_txn.succeeded
        for operation in pending.operations:
            if succeeded and operation.payload:
                slot = position
            elif succeeded and operation.delete and operation.expected != ABSENT:
                slot += 1
            position += bool(operation.payload or operation.delete)
            if pending.outcome.done():
                continue
            if succeeded:
                pending.outcome.set_result(first_version + slot)
            else:
                pending.outcome.set_exception(Stale())


def _fail(batch: Sequence[_Pending], make_error: Callable[[], ApiError]) -> None:
    for pending in batch:
        if not pending.outcome.done():
            pending.outcome.set_exception(make_error())
