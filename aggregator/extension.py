"""One routed group version: its connections, its health, and what it last said it serves."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from functools import partial

from aiohttp import web

from aggregator.availability import NO_ADDRESS, PASSED, Availability, failed
from aggregator.backend import Backend, Discovery, Endpoint
from apiplane.api.encoding import load_json
from apiplane.api.errors import ApiError, TooManyRequests, Unavailable
from apiplane.api.objects import Json, decode
from apiplane.api.replies import Reply
from apiplane.api.request import Request
from apiplane.api.tasks import background, weighed
from apiplane.pki import KeyPair
from apiplane.rest.bodies import require_object
from apiplane.rest.published import Published

log = logging.getLogger(__name__)

MAX_IN_FLIGHT = 400
"""Requests other than streams. More would only let a slow extension fill this server's memory."""
_CHECK_EVERY = 5.0
_CHECK_TIMEOUT = 5.0
_FIRST_RETRY, _LAST_RETRY = 0.05, 1.0
_LOST_AFTER = 8.0
"""Seconds without a good check, after which its connections are given up and its streams end."""
_OPENAPI_EVERY = 60.0


class Extension:
    def __init__(
        self,
        service: Json,
        proxy: KeyPair,
        report: Callable[[Json, Availability], Awaitable[bool]],
    ) -> None:
        """`report` gets the result of each check, and returns whether that is on record."""
        self.group, self.version = service["spec"]["group"], service["spec"]["version"]
        self.service = service
        self.endpoint = Endpoint.of(service)
        self.published: Published | None = None
        """The last good description. It stays while the extension is down."""
        self.checked = asyncio.Event()
        """The present endpoint has been tried."""
        self._proxy, self._report = proxy, report
        self._changed = asyncio.Event()
        self._suspected = asyncio.Event()
        self._backend: Backend | None = None
        self._former_backends: list[Backend] = []
        self._availability: Availability | None = None
        self._discovery: Discovery | None = None
        self._openapi = b""
        self._openapi_due = 0.0
        self._in_flight = 0

    @property
    def is_available(self) -> bool:
        return self._availability is PASSED

    def follow(self, service: Json) -> None:
        """Take a newer version of the APIService."""
        self.service = service
        if (endpoint := Endpoint.of(service)) != self.endpoint:
            self.endpoint = endpoint
            self.checked.clear()
            self._changed.set()
        elif self.published:
            self._publish(self.published)

    def present(self, proxy: KeyPair) -> None:
        """Use a renewed certificate. Calls under way keep their connections."""
        self._proxy = proxy
        if (former := self._backend) and self.endpoint:
            # This fails only for an endpoint that has just changed, whose check will report it.
            with contextlib.suppress(ApiError):
                self._backend = _connect(self.endpoint, proxy)
                self._former_backends.append(former)

    async def serve(self, request: Request) -> Reply:
        backend = await self._available()
        with self._counted(request):
            return await backend.serve(request)

    async def respond(self, http: web.BaseRequest, request: Request) -> web.StreamResponse:
        backend = await self._available()
        with self._counted(request):
            return await backend.respond(http, request)

    async def run(self) -> None:
        """Check the extension until cancelled."""
        while True:
            self._changed.clear()
            try:
                async with background(self._keep_checking(self.endpoint)):
                    await self._changed.wait()
            finally:
                await self._disconnect()

    async def _available(self) -> Backend:
        await self.checked.wait()
        if self._backend is None or self._availability is not PASSED:
            why = self._availability.message if self._availability else "it has moved"
            raise Unavailable(f"{self.group}/{self.version} is unavailable: {why}")
        return self._backend

    @contextlib.contextmanager
    def _counted(self, request: Request) -> Iterator[None]:
        weight = int(not request.is_long_running)
        if self._in_flight + weight > MAX_IN_FLIGHT:
            message = f"too many requests are waiting for {self.group}/{self.version}"
            raise TooManyRequests(message, retry_after=1)
        self._in_flight += weight
        try:
            yield
        except Unavailable:
            self._suspected.set()
            raise
        finally:
            self._in_flight -= weight

    async def _keep_checking(self, endpoint: Endpoint | None) -> None:
        last_good, retry = time.monotonic(), _FIRST_RETRY
        while True:
            self._suspected.clear()
            availability = await self._check(endpoint) if endpoint else NO_ADDRESS
            if availability is not PASSED and self._availability is PASSED:
                log.warning("%s/%s is down: %s", self.group, self.version, availability.message)
            self._availability = availability
            self.checked.set()
            if availability is PASSED:
                last_good = time.monotonic()
            elif time.monotonic() - last_good > _LOST_AFTER:
                await self._disconnect()
            settled = availability in (PASSED, NO_ADDRESS)
            if await self._report(self.service, availability) and settled:
                retry = _FIRST_RETRY
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_CHECK_EVERY):
                        await self._suspected.wait()
            await asyncio.sleep(retry)
            retry = min(2 * retry, _LAST_RETRY)

    async def _check(self, endpoint: Endpoint) -> Availability:
        try:
            self._backend = backend = self._backend or _connect(endpoint, self._proxy)
            async with asyncio.timeout(_CHECK_TIMEOUT):
                discovery = await backend.discover(self.group, self.version)
            await self._describe(backend, discovery)
        except ApiError as error:
            return failed(error.message)
        except TimeoutError:
            return failed(f"{endpoint.address} did not answer in {_CHECK_TIMEOUT:g} seconds")
        except Exception:
            log.exception("checking %s/%s failed", self.group, self.version)
            return failed("the check failed; the main server's log has the details")
        return PASSED

    async def _describe(self, backend: Backend, discovery: Discovery) -> None:
        changed = discovery != self._discovery
        if changed or self._availability is not PASSED or time.monotonic() > self._openapi_due:
            self._openapi_due = time.monotonic() + _OPENAPI_EVERY
            # OpenAPI is optional, so no failure here is worth a line in the log.
            with contextlib.suppress(ApiError, TimeoutError):
                async with asyncio.timeout(_CHECK_TIMEOUT):
                    document = await backend.openapi(self.group, self.version)
                if document != self._openapi:
                    require_object(await weighed(len(document), load_json, document))
                    self._openapi, changed = document, True
        if changed:
            self._discovery = discovery
            openapi = partial(decode, self._openapi) if self._openapi else None
            self._publish(Published(self.group, self.version, discovery.resources, openapi))

    def _publish(self, entry: Published) -> None:
        spec = self.service["spec"]
        group, version = spec["groupPriorityMinimum"], spec["versionPriority"]
        if (entry.group_priority, entry.version_priority) != (group, version):
            entry = replace(entry, group_priority=group, version_priority=version)
        self.published = entry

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
