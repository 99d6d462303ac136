"""Listens with TLS, turns errors into Status replies, and drains when it stops."""

import asyncio
import logging
import math
import socket
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, cast

from aiohttp import web

from apiplane.api.encoding import MAX_BODY_BYTES
from apiplane.api.errors import ApiError, BadRequest, SetupError, Timeout
from apiplane.api.request import Request
from apiplane.transport.http.connections import Connection, Connections, Limits
from apiplane.transport.http.exchange import Answer, Exchange, Observer
from apiplane.transport.http.requests import parse_request
from apiplane.transport.http.responses import STREAM, error_response

log = logging.getLogger(__name__)

Handler = Callable[[Exchange, Request], Awaitable[web.StreamResponse]]

_DRAIN_TIMEOUT = 15.0
_BACKLOG = 4096


def listen(address: str, port: int, *, shared: bool = False) -> socket.socket:
    """Take a port. Do this first, so that a server that cannot have it touches nothing else.

    Linux spreads new connections over the `shared` sockets of one port.
    """
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    try:
        return socket.create_server(
            (address, port),
            family=family,
            backlog=_BACKLOG,
            reuse_port=shared,
            dualstack_ipv6=address == "::",
        )
    except OSError as error:
        reason = (error.strerror or str(error)).partition(" (while")[0]
        raise SetupError(f"cannot listen on {address} port {port}: {reason}") from None


class HttpServer:
    def __init__(
        self, handler: Handler, observers: Sequence[Observer] = (), limits: Limits | None = None
    ) -> None:
        """`observers` see every request, the last of them first."""
        self.leaving = False
        """Each reply closes its connection, so that clients move to another replica."""
        self.draining = False
        self._handler = handler
        self._limits = limits or Limits()
        self._answer: Answer = self._handle
        for observe in observers:
            self._answer = observe(self._answer)
        self._streams: set[asyncio.Timeout] = set()
        self._in_flight = 0
        self._drained = asyncio.Event()

    @asynccontextmanager
    async def serving(self, listener: socket.socket, tls: ssl.SSLContext) -> AsyncIterator[None]:
        """On leaving, streams are ended and other requests in flight get to finish."""
        loop = asyncio.get_running_loop()

        def make_request(*parts: Any) -> Exchange:
            return Exchange(*parts, loop, client_max_size=MAX_BODY_BYTES + 1)  # type: ignore[arg-type, misc]

        server = web.Server(
            cast(Any, self._count), request_factory=make_request, handler_cancellation=True
        )
        connections = Connections(server, tls, self._limits)
        listener.listen(_BACKLOG)
        connections.accept_from(listener)
        try:
            yield
        finally:
            self.leaving = self.draining = True
            connections.stop_accepting(listener)
            for stream in self._streams:
                stream.reschedule(0)
            # aiohttp stops reading as it shuts down, which would strand a body still on its way.
            with suppress(TimeoutError):
                if self._in_flight:
                    await asyncio.wait_for(self._drained.wait(), _DRAIN_TIMEOUT)
            server.pre_shutdown()
            await server.shutdown(1)
            connections.abort_all()

    async def _count(self, http: Exchange) -> web.StreamResponse:
        try:
            request = parse_request(http)
        except BadRequest as error:
            request, http.error = Request(http.method.lower(), path=http.rel_url.raw_path), error
        connection: Connection = http.protocol  # type: ignore[assignment]
        connection.begin(may_pause=request.is_long_running and request.verb != "watch")
        self._in_flight += 1
        try:
            response = await self._answer(http, request)
        finally:
            connection.end()
            self._in_flight -= 1
            if self.draining and not self._in_flight:
                self._drained.set()
        if self.leaving:
            response.force_close()
        return response

    async def _handle(self, http: Exchange, request: Request) -> web.StreamResponse:
        if http.error is None:
            try:
                if request.is_long_running:
                    response = await self._handle_stream(http, request)
                else:
                    async with asyncio.timeout(self._limits.request) as limit:
                        request.deadline = min(limit.when() or math.inf, request.deadline)
                        response = await self._handler(http, request)
            except Exception as fault:
                http.error = _explain(http, fault)
            else:
                http.status = response.status
                return response
        if not http.writer.output_size:
            http.status = http.error.code
        elif http.transport:
            # Half a reply is out, and only a broken connection can tell the client.
            http.transport.abort()
        return error_response(http, request, http.error)

    async def _handle_stream(self, http: Exchange, request: Request) -> web.StreamResponse:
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


def _explain(http: Exchange, fault: Exception) -> ApiError:
    if isinstance(fault, ApiError):
        # The traceback would keep the request's decoded objects until the next collection.
        fault.__context__ = None
        return fault.with_traceback(None)
    if isinstance(fault, TimeoutError):
        return Timeout("the request took too long; a write may still have been applied")
    if isinstance(fault, web.HTTPClientError):
        return BadRequest(fault.reason)
    transport = http.transport
    hung_up = http.writer.output_size or transport is None or transport.is_closing()
    if not (isinstance(fault, ConnectionError) and hung_up):
        http.crashed = True
        log.error("%s %s failed", http.method, http.rel_url.raw_path, exc_info=fault)
    return ApiError("the server failed; its log has the details")
