"""Listens with TLS, turns errors into Status replies, and drains when it stops."""

import asyncio
import logging
import socket
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

from aiohttp import web

from apiplane.api.encoding import MAX_BODY_BYTES
from apiplane.api.errors import ApiError, SetupError, Timeout
from apiplane.api.request import Request
from apiplane.transport.http.requests import parse_request
from apiplane.transport.http.responses import STREAM, error_response

log = logging.getLogger(__name__)

Handler = Callable[[web.BaseRequest, Request], Awaitable[web.StreamResponse]]

REQUEST_TIMEOUT = 60.0
_DRAIN_TIMEOUT = 15.0
_IDLE_TIMEOUT = 120.0
_BACKLOG = 4096
_MAX_LINE_BYTES = 64 * 1024


def listen(address: str, port: int) -> socket.socket:
    """Take a port. Do this first, so that a server that cannot have it touches nothing else."""
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    try:
        return socket.create_server(
            (address, port), family=family, backlog=_BACKLOG, dualstack_ipv6=address == "::"
        )
    except OSError as error:
        reason = (error.strerror or str(error)).partition(" (while")[0]
        raise SetupError(f"cannot listen on {address} port {port}: {reason}") from None


class HttpServer:
    def __init__(self, handler: Handler) -> None:
        self.draining = False
        self._handler = handler
        self._streams: set[asyncio.Timeout] = set()
        self._in_flight = 0
        self._drained = asyncio.Event()

    @asynccontextmanager
    async def serving(self, listener: socket.socket, tls: ssl.SSLContext) -> AsyncIterator[None]:
        """On leaving, streams are ended and other requests in flight get to finish."""
        loop = asyncio.get_running_loop()

        def make_request(*parts: Any) -> web.BaseRequest:
            return web.BaseRequest(*parts, loop, client_max_size=MAX_BODY_BYTES + 1)  # type: ignore[arg-type, misc]

        server = web.Server(
            self._count,
            request_factory=make_request,
            handler_cancellation=True,
            access_log=None,
            auto_decompress=False,
            keepalive_timeout=_IDLE_TIMEOUT,
            max_line_size=_MAX_LINE_BYTES,
            max_field_size=_MAX_LINE_BYTES,
        )
        runner = web.ServerRunner(server, shutdown_timeout=1)
        await runner.setup()
        site = web.SockSite(runner, listener, ssl_context=tls, backlog=_BACKLOG)
        await site.start()
        try:
            yield
        finally:
            self.draining = True
            await site.stop()
            for stream in self._streams:
                stream.reschedule(0)
            # aiohttp stops reading as it shuts down, which would strand a body still on its way.
            with suppress(TimeoutError):
                if self._in_flight:
                    await asyncio.wait_for(self._drained.wait(), _DRAIN_TIMEOUT)
            await runner.cleanup()

    async def _count(self, http: web.BaseRequest) -> web.StreamResponse:
        self._in_flight += 1
        try:
            response = await self._handle(http)
        finally:
            self._in_flight -= 1
            if self.draining and not self._in_flight:
                self._drained.set()
        if self.draining:
            response.force_close()
        return response

    async def _handle(self, http: web.BaseRequest) -> web.StreamResponse:
        request = None
        try:
            request = parse_request(http)
            if request.is_long_running:
                return await self._handle_stream(http, request)
            async with asyncio.timeout(REQUEST_TIMEOUT):
                return await self._handler(http, request)
        except ApiError as refusal:
            error = refusal
        except TimeoutError:
            error = Timeout("the request took too long; a write may still have been applied")
        except web.HTTPException:
            raise
        except Exception as fault:
            if not (isinstance(fault, ConnectionError) and http.writer.output_size):
                log.exception("%s %s failed", http.method, http.rel_url.raw_path)
            error = ApiError("the server failed; its log has the details")
        if http.writer.output_size and http.transport:
            # Half a reply is out, and only a broken connection can tell the client.
            http.transport.abort()
        return error_response(http, request, error)

    async def _handle_stream(self, http: web.BaseRequest, request: Request) -> web.StreamResponse:
        try:
            async with asyncio.timeout(0 if self.draining else None) as stream:
                self._streams.add(stream)
                try:
                    return await self._handler(http, request)
                finally:
                    self._streams.discard(stream)
        except TimeoutError:
            if stream.expired() and STREAM in http:
                return http[STREAM]
            raise
