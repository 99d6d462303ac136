"""Keeps a mirror current: loads it, follows one watch, and moves between members."""

import asyncio
import itertools
import logging
import math
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

import grpc
from aetcd import rpc

from apiplane.api.errors import Unavailable
from apiplane.storage.etcd.layout import LAST_SLOT, version_at
from apiplane.storage.etcd.members import (
    READ_TIMEOUT,
    REQUIRE_LEADER,
    Cluster,
    Lost,
    Member,
    problem_in,
    unless_cancelled,
)
from apiplane.storage.etcd.mirror import Gap, Mirror, Rollback
from apiplane.storage.etcd.snapshot import head_in, take_snapshot

log = logging.getLogger(__name__)

_PROOF_TIMEOUT = 10.0
_SHORTEST_WAIT = 1.0
"""A process that was itself suspended has heard nothing for long, and still gets time to look."""


class Follower:
    def __init__(self, cluster: Cluster, mirror: Mirror[Any], patience: float) -> None:
        self.loading = False
        self.reloaded = asyncio.Event()
        self._cluster = cluster
        self._mirror = mirror
        self._patience = patience
        self._member: Member | None = None
        self._connected = asyncio.Event()
        self._term = 0
        self._heard_at = 0.0
        self._give_up_at = math.inf
        self._watch: Any = None
        self._transaction: Any = None
        self._gap: Gap | None = None
        self._waiting: list[tuple[int, asyncio.Future[bool]]] = []

    @property
    def is_cut_off(self) -> bool:
        """No member has been usable for longer than an election would explain."""
        return time.monotonic() > self._give_up_at

    async def run(self) -> None:
        member = None
        while True:
            member = await self._cluster.first_to_answer(self._mirror.layout.head_key, after=member)
            try:
                await self._follow(member)
            except Gap as gap:
                log.warning("reloading from etcd: %s", gap)
                member.problem = "it is being read again"
                # A rollback still needs its new versions if something else goes wrong first.
                self._gap = self._gap if isinstance(self._gap, Rollback) else gap
            except grpc.aio.AioRpcError as error:
                self.abandon(member, problem_in(error))
            except (TimeoutError, asyncio.InvalidStateError):
                self.abandon(member, "its watch did not start")
            except Lost as lost:
                if not self._watch.cancelled():
                    self.abandon(member, str(lost))
            finally:
                self._disconnect()

    async def connected(self) -> Member:
        """The member being followed. Its history has been checked against the mirror's."""
        while self._member is None:
            await self._connected.wait()
        return self._member

    async def usable(self) -> Member:
        """`connected` for a request: raises Unavailable once the replica is cut off."""
        if self._member is not None:
            return self._member
        try:
            async with asyncio.timeout(min(self._give_up_at - time.monotonic(), self._patience)):
                return await self.connected()
        except TimeoutError:
            raise self.unavailable() from None

    def unavailable(self) -> Unavailable:
        return Unavailable(f"etcd is unavailable ({self._cluster.problem})", retry_after=1)

    def abandon(self, member: Member, problem: str) -> None:
        """Move on from a member that failed."""
        member.problem = problem
        if self._member is member:
            log.warning("leaving etcd member %s: %s", member.endpoint, problem)
            self._disconnect()

    async def transact(self, member: Member, request: Any) -> Any:
        """Raises Lost if there is a new connection before there is an answer.

        etcd says nothing about a proposal that went down with its leader.
        """
        self._transaction = member.kv.Txn(request, timeout=self._patience, metadata=REQUIRE_LEADER)
        return await member.timed("txn", unless_cancelled(self._transaction))

    async def catch_up(self, member: Member) -> bool:
        """Wait for the mirror to hold all that etcd does now. False if the member was lost."""
        known, watch = self._mirror.head, self._watch
        try:
            response = await unless_cancelled(member.read(self._mirror.layout.head_key))
        except Lost:
            return False
        except grpc.aio.AioRpcError as error:
            if self._watch is watch:
                self.abandon(member, problem_in(error))
            return False
        self._heard_at, head = time.monotonic(), head_in(response)
        if head.revision <= known.revision and head != known:
            self.abandon(member, "it went back in time")
        elif response.header.raft_term > self._term:
            self.abandon(member, "it has a new leader")
        return await self.reached(member, head.revision)

    async def reached(self, member: Member, revision: int) -> bool:
        """Wait for the mirror to hold a revision. False if the member was lost first."""
        if self._member is not member or revision <= self._mirror.revision:
            return self._member is member
        waiter: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._waiting.append((revision, waiter))
        timer = self._expect_progress(member, waiter)
        try:
            return await waiter
        finally:
            timer.cancel()

    def _expect_progress(self, member: Member, waiter: asyncio.Future[bool]) -> asyncio.Handle:
        def look(before: int) -> None:
            if waiter.done():
                return
            if self._mirror.revision == before:
                self.abandon(member, "its watch stalled")
            else:
                self._expect_progress(member, waiter)

        return asyncio.get_running_loop().call_later(READ_TIMEOUT, look, self._mirror.revision)

    async def _follow(self, member: Member) -> None:
        mirror = self._mirror
        handed_out = mirror.mark.version
        response = await member.read(mirror.layout.head_key)
        head = head_in(response)
        if self._gap or not mirror.revision:
            await self._load(member)
            head = mirror.head
        if head.revision <= mirror.head.revision and head != mirror.head:
            raise Rollback("its head is behind ours")
        if version_at(mirror.base, head.revision, LAST_SLOT) < handed_out:
            raise Gap("its head is below a version that was served")
        # A later head proves nothing until ours is found in the history that leads to it.
        # Only a load from a full etcd stands at a revision with no head to look for.
        proven = head == mirror.head or mirror.revision > mirror.head.revision
        await self._start_watch(member, mirror.revision + 1 if proven else mirror.revision)
        async with aclosing(self._revisions()) as revisions:
            if not proven:
                async with asyncio.timeout(_PROOF_TIMEOUT):
                    if mirror.head_among(await anext(revisions)) != mirror.head:
                        raise Rollback("its history differs from ours")
            self._connect(member, response.header.raft_term)
            async for events in revisions:
                mirror.apply(events)
                self._release(mirror.revision, True)

    async def _load(self, member: Member) -> None:
        mirror = self._mirror
        self.loading = True
        try:
            snapshot = await take_snapshot(
                member,
                mirror.layout,
                handed_out=mirror.mark.version,
                spoiled_base=mirror.base if isinstance(self._gap, Rollback) else None,
                new_head=self._gap is not None,
            )
        finally:
            self.loading = False
        mirror.install(snapshot)
        self._gap = None
        self.reloaded.set()

    async def _start_watch(self, member: Member, revision: int) -> None:
        layout = self._mirror.layout
        create = rpc.WatchCreateRequest(
            key=layout.start, range_end=layout.end, start_revision=revision, fragment=True
        )
        self._watch = member.watch.Watch(metadata=REQUIRE_LEADER)
        async with asyncio.timeout(READ_TIMEOUT):
            await self._watch.write(rpc.WatchRequest(create_request=create))
            await self._read_watch()

    async def _revisions(self) -> AsyncGenerator[list[Any], None]:
        """The events of each revision. Only a fragment may end in the middle of one."""
        events: list[Any] = []
        while True:
            response = await self._read_watch()
            events += response.events
            if not response.fragment:
                for _, group in itertools.groupby(events, lambda event: event.kv.mod_revision):
                    yield list(group)
                events = []

    async def _read_watch(self) -> Any:
        response = await unless_cancelled(self._watch.read())
        if response is grpc.aio.EOF:
            raise Lost("it ended the watch")
        if response.compact_revision:
            raise Gap("it compacted revisions that we had not seen")
        if response.canceled:
            raise Lost(f"it cancelled the watch: {response.cancel_reason}")
        return response

    def _connect(self, member: Member, term: int) -> None:
        if self._give_up_at < math.inf:
            log.info("following etcd member %s", member.endpoint)
        if self._transaction is not None:
            self._transaction.cancel()
        self._member, self._term = member, term
        self._heard_at, self._give_up_at = time.monotonic(), math.inf
        self._connected.set()

    def _disconnect(self) -> None:
        if self._member is not None:
            soonest = time.monotonic() + min(_SHORTEST_WAIT, self._patience)
            self._give_up_at = max(self._heard_at + self._patience, soonest)
        self._member = None
        self._connected.clear()
        if self._watch is not None:
            self._watch.cancel()
        self._release(float("inf"), False)

    def _release(self, up_to: float, outcome: bool) -> None:
        for revision, waiter in self._waiting:
            if revision <= up_to and not waiter.done():
                waiter.set_result(outcome)
        self._waiting = [entry for entry in self._waiting if not entry[1].done()]
