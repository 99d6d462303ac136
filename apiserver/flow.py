"""Bounds the requests in flight, so that no user's flood can shut out another.

Nothing queues here. A request that waits on another, as one does on a webhook that calls back,
can therefore be refused but never deadlocked.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from aiohttp import web

from apiplane.api.encoding import MAX_BODY_BYTES
from apiplane.api.errors import TooManyRequests
from apiplane.api.request import MASTERS, Request
from apiplane.api.tasks import work_for
from apiplane.transport.http.connections import connection_limit

_READS = frozenset(("get", "list", "head", "options"))
_SERVICE_ACCOUNT = "system:serviceaccount:"
_SMALL_BODY_BYTES = 16 * 1024
"""The limits on requests bound these well enough."""

_Holder = tuple[str, bool]


@dataclass(frozen=True)
class FlowLimits:
    """0 is no limit."""

    reads: int = 4000
    writes: int = 2000
    streams: int = field(default_factory=lambda: connection_limit() * 9 // 10)
    body_bytes: int = 256 * 1024 * 1024


class Pool:
    """A holder may take no more than it leaves free. That is half the pool, if it is alone."""

    def __init__(self, what: str, size: int) -> None:
        self.used = 0
        self._what, self._size = what, size
        self._held: dict[_Holder, int] = {}

    def take(self, holder: _Holder, amount: int, request: Request) -> None:
        held = self._held.get(holder, 0)
        over = self._size and held + amount > self._size - self.used
        # However many others fill the pool, an admin can get in to stop them.
        if over and (held or MASTERS not in request.user.groups):
            message = f"Too many requests: your share of the {self._what} in flight is used up"
            raise TooManyRequests(message, retry_after=1)
        self._held[holder] = held + amount
        self.used += amount

    def give_back(self, holder: _Holder, amount: int) -> None:
        self.used -= amount
        if rest := self._held.pop(holder) - amount:
            self._held[holder] = rest


class Seat:
    """Gives back what a request took, as the request ends."""

    __slots__ = ("_bodies", "_holder", "_pool", "_size")

    def __init__(self, holder: _Holder, pool: Pool, bodies: Pool, size: int) -> None:
        self._holder, self._pool, self._bodies, self._size = holder, pool, bodies, size

    def move_to(self, pool: Pool, request: Request) -> None:
        """It stays where it is if the holder has no room there."""
        with suppress(TooManyRequests):
            pool.take(self._holder, 1, request)
            self._pool.give_back(self._holder, 1)
            self._pool = pool

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        self._pool.give_back(self._holder, 1)
        if self._size:
            self._bodies.give_back(self._holder, self._size)


class FlowControl:
    def __init__(self, limits: FlowLimits) -> None:
        self.reads = Pool("reads", limits.reads)
        self.writes = Pool("writes", limits.writes)
        self.streams = Pool("watches and other streams", limits.streams)
        self.bodies = Pool("bytes of request bodies", limits.body_bytes)

    def admit(self, http: web.BaseRequest, request: Request) -> Seat:
        """Raises TooManyRequests."""
        party = request.user.name
        if party.startswith(_SERVICE_ACCOUNT):
            # Whoever has a namespace can make any number of accounts in it.
            party = party.rpartition(":")[0]
        work_for(party)
        # Creates have a share of their own: they may be waiting for the same user's updates.
        holder = party, request.verb == "create"
        if request.is_long_running:
            pool = self.streams
        else:
            pool = self.reads if request.verb in _READS else self.writes
        pool.take(holder, 1, request)
        size = min(http.content_length or MAX_BODY_BYTES, MAX_BODY_BYTES) if http.body_exists else 0
        if size <= _SMALL_BODY_BYTES:
            size = 0
        else:
            try:
                self.bodies.take(holder, size, request)
            except TooManyRequests:
                pool.give_back(holder, 1)
                raise
        seat = Seat(holder, pool, self.bodies, size)
        if pool is self.writes:
            request.step_aside = partial(seat.move_to, self.streams)
        return seat
