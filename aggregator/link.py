"""The way to one extension: a backend at each of its addresses, and how well each answers."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from aiohttp import web

from aggregator.availability import PASSED, Availability, failed
from aggregator.backend import Backend, Endpoint
from apiplane.api.errors import ApiError, TooManyRequests, Unavailable
from apiplane.api.replies import Reply
from apiplane.api.request import Request
from apiplane.api.tasks import background, run_each
from apiplane.pki import KeyPair

log = logging.getLogger(__name__)

T = TypeVar("T")
Examine = Callable[[Backend, bool], Awaitable[None]]
"""Raises ApiError or TimeoutError for an unfit backend. Told if that one speaks for them all."""

MAX_IN_FLIGHT = 400
"""Requests other than streams. More would only let a slow extension fill this server's memory."""
CHECK_TIMEOUT = 5.0
_CHECK_EVERY = 5.0
_FIRST_RETRY, _LAST_RETRY = 0.05, 1.0
_LOST_AFTER = 8.0
"""Seconds without a good check, after which its connections are given up and its streams end."""


class NotSent(Unavailable):
    """The extension is known to be down, so it was not asked."""


class Link:
    def __init__(
        self,
        name: str,
        proxy: KeyPair,
        examine: Examine,
        report: Callable[[Availability], Awaitable[bool]],
    ) -> None:
        """`report` gets the result of each check, and returns whether that is on record."""
        self.name, self.proxy, self.examine = name, proxy, examine
        self.availability: Availability | None = None
        """None until the present addresses have been tried."""
        self.checked = asyncio.Event()
        self.up = asyncio.Event()
        self.healthy: list[_Member] = []
        self._report = report
        self._members: dict[Endpoint, _Member] = {}
        self._nowhere = failed("it is no longer registered")
        self._moved, self._to_report = asyncio.Event(), asyncio.Event()
        self._in_flight = self._turn = 0

    def point_at(self, where: Sequence[Endpoint] | Availability) -> None:
        """Takes the endpoints, or why there are none. Those that stay keep their connections."""
        if isinstance(where, Availability):
            self._nowhere, where = where, ()
        if not where or self._members.keys() != set(where):
            self._members = {each: self._members.get(each) or _Member(self, each) for each in where}
            self._moved.set()
            self.sum_up()

    def present(self, proxy: KeyPair) -> None:
        """Use a renewed certificate. Calls under way keep their connections."""
        self.proxy = proxy
        for member in self._members.values():
            member.reconnect()

    def check_now(self) -> None:
        for member in self._members.values():
            member.suspected.set()

    def sum_up(self) -> None:
        results = [member.availability for member in self._members.values()] or [self._nowhere]
        self.healthy = [each for each in self._members.values() if each.availability is PASSED]
        now = PASSED if self.healthy else None if None in results else results[0]
        if now and not now.available and self.availability is PASSED:
            log.warning("%s is down: %s", self.name, now.message)
        self.availability = now
        (self.up.set if self.healthy else self.up.clear)()
        if now is None:
            self.checked.clear()
        else:
            self.checked.set()
            self._to_report.set()

    async def require_up(self) -> None:
        await self.checked.wait()
        if not self.healthy:
            why = self.availability.message if self.availability else "it has moved"
            raise NotSent(f"{self.name} is unavailable: {why}")

    async def serve(self, request: Request) -> Reply:
        return await self._forward(request, lambda backend: backend.serve(request))

    async def respond(self, http: web.BaseRequest, request: Request) -> web.StreamResponse:
        return await self._forward(request, lambda backend: backend.respond(http, request))

    async def run(self) -> None:
        """Check the extension until cancelled."""
        try:
            async with background(self._keep_reporting()):
                await run_each(lambda: self._members.values(), self._moved)
        finally:
            self.checked.set()

    async def _forward(self, request: Request, call: Callable[[Backend], Awaitable[T]]) -> T:
        weight = int(not request.is_long_running)
        if self._in_flight + weight > MAX_IN_FLIGHT:
            raise TooManyRequests(f"too many requests are waiting for {self.name}", retry_after=1)
        self._in_flight += weight
        try:
            if not self.healthy:
                await self.require_up()
            self._turn += 1
            return await self.healthy[self._turn % len(self.healthy)].call(call, weight)
        finally:
            self._in_flight -= weight

    async def _keep_reporting(self) -> None:
        retry = _FIRST_RETRY
        while True:
            await self._to_report.wait()
            self._to_report.clear()
            if self.availability is None or await self._report(self.availability):
                retry = _FIRST_RETRY
            else:
                await asyncio.sleep(retry)
                retry = min(2 * retry, _LAST_RETRY)
                self._to_report.set()


class _Member:
    def __init__(self, link: Link, endpoint: Endpoint) -> None:
        self.availability: Availability | None = None
        self._link, self._endpoint = link, endpoint
        self._backend: Backend | None = None
        self._former_backends: list[Backend] = []
        self.suspected = asyncio.Event()
        self._in_flight = 0

    def reconnect(self) -> None:
        if self._backend:
            self._former_backends.append(self._backend)
            self._backend = _connect(self._endpoint, self._link.proxy)

    async def call(self, call: Callable[[Backend], Awaitable[T]], weight: int) -> T:
        if self._backend is None:
            raise NotSent(f"{self._link.name} is no longer registered")
        self._in_flight += weight
        try:
            return await call(self._backend)
        except Unavailable:
            self.suspected.set()
            raise
        finally:
            self._in_flight -= weight

    async def run(self) -> None:
        try:
            await self._keep_checking()
        finally:
            # An address that is withdrawn gets to finish what it was asked.
            until = time.monotonic() + _LOST_AFTER
            while self._in_flight and time.monotonic() < until:  # noqa: ASYNC110
                await asyncio.sleep(_FIRST_RETRY)
            await self._disconnect()

    async def _keep_checking(self) -> None:
        last_good, retry = time.monotonic(), _FIRST_RETRY
        while True:
            self.suspected.clear()
            self.availability = await self._check()
            self._link.sum_up()
            if self.availability is PASSED:
                last_good, retry = time.monotonic(), _FIRST_RETRY
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_CHECK_EVERY):
                        await self.suspected.wait()
            elif time.monotonic() - last_good > _LOST_AFTER:
                await self._disconnect()
            await asyncio.sleep(retry)
            retry = min(2 * retry, _LAST_RETRY)

    async def _check(self) -> Availability:
        link = self._link
        try:
            self._backend = self._backend or _connect(self._endpoint, link.proxy)
            await link.examine(self._backend, link.healthy[:1] in ([], [self]))
        except ApiError as error:
            return failed(error.message)
        except TimeoutError:
            return failed(f"{self._endpoint.address} did not answer in {CHECK_TIMEOUT:g} seconds")
        except Exception:
            log.exception("checking %s failed", link.name)
            return failed("the check failed; the main server's log has the details")
        return PASSED

    async def _disconnect(self) -> None:
        backends = [self._backend, *self._former_backends]
        self._backend, self._former_backends = None, []
        for backend in filter(None, backends):
            await backend.close()


def _connect(endpoint: Endpoint, proxy: KeyPair) -> Backend:
    if endpoint.address.scheme == "grpcs":
        from aggregator.grpc_backend import GrpcBackend

        return GrpcBackend(endpoint, proxy)
    from aggregator.http_backend import HttpBackend

    return HttpBackend(endpoint, proxy)
