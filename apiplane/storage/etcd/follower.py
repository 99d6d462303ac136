"""Keeps a mirror current: loads it, follows one watch, and moves between members."""

import asyncio
import itertools
import logging
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import Any

import grpc
from aetcd import rpc

from apiplane.api.errors import Unavailable
from apiplane.storage.etcd.layout import Head
from apiplane.storage.etcd.members import REQUIRE_LEADER, Member
from apiplane.storage.etcd.mirror import Gap, Mirror, Rollback
from apiplane.storage.etcd.snapshot import head_in, take_snapshot

log = logging.getLogger(__name__)

PATIENCE = 5.0
"""Seconds that a request waits for a usable member."""
_READ_TIMEOUT = 2.0
_CATCH_UP_TIMEOUT = 10.0
_RETRY_DELAY = 0.05


class Lost(Exception):
    """The member that was being followed is no longer to be relied on."""


class Follower:
    def __init__(self, members: Sequence[Member], mirror: Mirror[Any]) -> None:
        self.loading = False
        self._members = members
        self._mirror = mirror
        self._problems: dict[str, str] = {}
        self._member: Member | None = None
        self._connected = asyncio.Event()
        self._watch: Any = None
        self._gap: Gap | None = None
        self._waiting: list[tuple[int, asyncio.Future[bool]]] = []

    @property
    def problem(self) -> str:
        """What last went wrong with each member."""
        endpoints = (member.endpoint for member in self._members)
        return "; ".join(f"{name}: {self._problems.get(name, 'no answer')}" for name in endpoints)

    async def run(self) -> None:
        for member in itertools.cycle(self._members):
            try:
                await self._follow(member)
            except Gap as gap:
                log.warning("reloading from etcd: %s", gap)
                self._gap = gap
            except grpc.aio.AioRpcError as error:
                self.abandon(member, error.details() or error.code().name)
            except (Lost, TimeoutError, asyncio.InvalidStateError) as error:
                self.abandon(member, str(error) or "its watch did not start")
            finally:
                self._disconnect()
            await asyncio.sleep(_RETRY_DELAY)

    async def connected(self, deadline: float | None) -> Member:
        """The member being followed. Its history has been checked against the mirror's."""
        try:
            while self._member is None:
                async with asyncio.timeout_at(deadline):
                    await self._connected.wait()
        except TimeoutError:
            raise self.unavailable() from None
        return self._member

    def unavailable(self) -> Unavailable:
        return Unavailable(f"etcd is unavailable ({self.problem})", retry_after=1)

    def abandon(self, member: Member, problem: str) -> None:
        """Move on from a member that failed."""
        self._problems[member.endpoint] = problem
        if self._member is member:
            log.warning("leaving etcd member %s: %s", member.endpoint, problem)
            self._disconnect()

    async def catch_up(self, member: Member) -> bool:
        """Wait for the mirror to hold all that etcd does now. False if the member was lost."""
        known = self._mirror.head
        try:
            head = await self._read_head(member)
        except grpc.aio.AioRpcError as error:
            self.abandon(member, error.details() or error.code().name)
            return False
        if head.revision <= known.revision and head != known:
            self.abandon(member, "it went back in time")
        return await self.reached(member, head.revision)

    async def reached(self, member: Member, revision: int) -> bool:
        """Wait for the mirror to hold a revision. False if the member was lost first."""
        if self._member is not member or revision <= self._mirror.revision:
            return self._member is member
        loop = asyncio.get_running_loop()
        waiter: asyncio.Future[bool] = loop.create_future()
        self._waiting.append((revision, waiter))
        timer = loop.call_later(_CATCH_UP_TIMEOUT, self.abandon, member, "its watch fell behind")
        try:
            return await waiter
        finally:
            timer.cancel()

    async def _read_head(self, member: Member) -> Head:
        request = rpc.RangeRequest(key=self._mirror.layout.head_key)
        return head_in(await member.timed("get", member.kv.Range(request, timeout=_READ_TIMEOUT)))

    async def _follow(self, member: Member) -> None:
        mirror = self._mirror
        head = await self._read_head(member)
        if self._gap or not mirror.revision:
            await self._load(member)
            head = mirror.head
        if head.revision <= mirror.head.revision and head != mirror.head:
            raise Rollback("its head is behind ours")
        # A later head proves nothing until ours is found in the history that leads to it.
        # Only a load from a full etcd stands at a revision with no head to look for.
        proven = head == mirror.head or mirror.revision > mirror.head.revision
        await self._start_watch(member, mirror.revision + 1 if proven else mirror.revision)
        async with aclosing(self._revisions()) as revisions:
            if not proven:
                async with asyncio.timeout(_CATCH_UP_TIMEOUT):
                    if mirror.head_among(await anext(revisions)) != mirror.head:
                        raise Rollback("its history differs from ours")
            self._member = member
            self._connected.set()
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

    async def _start_watch(self, member: Member, revision: int) -> None:
        layout = self._mirror.layout
        create = rpc.WatchCreateRequest(
            key=layout.start, range_end=layout.end, start_revision=revision, fragment=True
        )
        self._watch = member.watch.Watch(metadata=REQUIRE_LEADER)
        async with asyncio.timeout(_READ_TIMEOUT):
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
        try:
            response = await self._watch.read()
        except asyncio.CancelledError:
            # gRPC raises this in the reader of a call that `abandon` cancelled.
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            raise Lost("it failed a call") from None
        if response is grpc.aio.EOF:
            raise Lost("it ended the watch")
        if response.compact_revision:
            raise Gap("it compacted revisions that we had not seen")
        if response.canceled:
            raise Lost(f"it cancelled the watch: {response.cancel_reason}")
        return response

    def _disconnect(self) -> None:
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
