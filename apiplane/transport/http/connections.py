"""Accepts TLS connections, and keeps any client from holding more than its share of them."""

import asyncio
import errno
import logging
import resource
import socket
import ssl
from collections import OrderedDict
from dataclasses import dataclass, field
from functools import partial
from typing import cast

from aiohttp import web
from aiohttp.streams import EMPTY_PAYLOAD, StreamReader

from apiplane.api.errors import BadRequest
from apiplane.transport.http.responses import error_response

log = logging.getLogger(__name__)

MAX_LINE_BYTES = 64 * 1024
MAX_HEAD_BYTES = 512 * 1024
_MAX_HEADERS = 2048
"""The proxy sends one for each of a user's groups."""
_MAX_CONNECTIONS = 50_000
_ACCEPTS_PER_TURN = 64
_HANDSHAKES_PER_TURN = 16
_ACCEPT_PAUSE = 0.05
_SHORTAGES = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM)


def connection_limit() -> int:
    """Leaves descriptors for etcd, extensions, webhooks and files."""
    descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    if descriptors == resource.RLIM_INFINITY:
        return _MAX_CONNECTIONS
    return max(1, min(descriptors - max(descriptors // 8, 48), _MAX_CONNECTIONS))


@dataclass(frozen=True)
class Limits:
    """Times are in seconds."""

    handshake: float = 30
    idle: float = 120
    """Until the next request's headers are complete. Go clients drop a connection after 90."""
    request: float = 60
    unread: float = 60
    """For which a client may leave a reply or a watch unread."""
    connections: int = field(default_factory=connection_limit)


class Connection(web.RequestHandler):
    def __init__(self, server: web.Server, pool: "Connections") -> None:
        super().__init__(
            server,
            loop=asyncio.get_running_loop(),
            access_log=None,  # type: ignore[arg-type]
            auto_decompress=False,
            keepalive_timeout=pool.limits.idle,
            max_headers=_MAX_HEADERS,
            max_line_size=MAX_LINE_BYTES,
            max_field_size=MAX_LINE_BYTES,
        )
        self.limits = pool.limits
        self.handshake: asyncio.Task[None] | None = None
        self._pool = pool
        self._wire: asyncio.Transport | None = None
        """Unlike `transport`, this stays until the connection is really gone."""
        self._body: StreamReader = EMPTY_PAYLOAD
        self._received = 0
        """Bytes since the last request's headers."""
        self._may_pause = False
        self._unread_timer: asyncio.TimerHandle | None = None

    def begin(self, *, may_pause: bool) -> None:
        """`may_pause` lets the client stop reading this reply, as a pager does with a log."""
        self._may_pause = may_pause
        self._pool.spare.pop(self, None)

    def end(self) -> None:
        self._may_pause = False
        if self._wire:
            self._pool.spare[self] = None

    def abort(self) -> None:
        if self._wire:
            self._wire.abort()
        elif self.handshake:
            self.handshake.cancel()
        self._pool.forget(self)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._wire = cast(asyncio.Transport, transport)
        super().connection_made(transport)

    def connection_lost(self, exc: BaseException | None) -> None:
        self._wire = None
        self._stop_unread_timer()
        self._pool.forget(self)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        """The parser bounds each header and chunk, but not their sum."""
        before = self._request_count
        super().data_received(data)
        if self._request_count != before:
            self._body, self._received = self._messages[-1][1], 0
        elif not self._upgraded and self._payload_parser is None:
            self._received += len(data)
            if self._received > MAX_HEAD_BYTES + 2 * self._body.total_bytes:
                self.abort()

    def pause_writing(self) -> None:
        super().pause_writing()
        if not self._may_pause:
            self._unread_timer = self._loop.call_later(self.limits.unread, self.abort)

    def resume_writing(self) -> None:
        self._stop_unread_timer()
        super().resume_writing()

    def _stop_unread_timer(self) -> None:
        if self._unread_timer:
            self._unread_timer.cancel()

    def handle_error(
        self,
        request: web.BaseRequest,
        status: int = 500,
        exc: BaseException | None = None,
        message: str | None = None,
    ) -> web.StreamResponse:
        if status != BadRequest.code:
            return super().handle_error(request, status, exc, message)
        # The parser's own message quotes the line at fault, which may hold a token.
        problem = f"the request is not valid HTTP/1.1, or has a line over {MAX_LINE_BYTES} bytes"
        log.debug("%s: %s", request.remote, problem)
        response = error_response(request, None, BadRequest(problem))
        response.force_close()
        return response


class Connections:
    """When they are too many, the one that has been without a request for longest makes room."""

    def __init__(self, server: web.Server, tls: ssl.SSLContext, limits: Limits) -> None:
        self.limits = limits
        self.spare: OrderedDict[Connection, None] = OrderedDict()
        self._open: set[Connection] = set()
        self._server, self._tls = server, tls
        self._loop = asyncio.get_running_loop()
        self._turnstile = asyncio.Semaphore(_HANDSHAKES_PER_TURN)
        self._resumption: asyncio.TimerHandle | None = None

    def accept_from(self, listener: socket.socket) -> None:
        listener.setblocking(False)
        self._loop.add_reader(listener.fileno(), self._accept, listener)

    def stop_accepting(self, listener: socket.socket) -> None:
        if self._resumption:
            self._resumption.cancel()
        self._loop.remove_reader(listener.fileno())
        listener.close()

    def abort_all(self) -> None:
        for connection in list(self._open):
            connection.abort()

    def forget(self, connection: Connection) -> None:
        self._open.discard(connection)
        self.spare.pop(connection, None)

    def _accept(self, listener: socket.socket) -> None:
        for _ in range(_ACCEPTS_PER_TURN):
            try:
                peer, _address = listener.accept()
            except OSError as error:
                if error.errno in _SHORTAGES:
                    self._pause(listener, error)
                return
            if len(self._open) >= self.limits.connections and not self._make_room():
                log.warning("refusing connections: all %d are in use", len(self._open))
                peer.close()
                continue
            connection = Connection(self._server, self)
            self._open.add(connection)
            self.spare[connection] = None
            connection.handshake = self._loop.create_task(self._shake_hands(connection, peer))
            # A task that is cancelled before it starts runs no clean-up of its own.
            connection.handshake.add_done_callback(partial(_close, peer))

    def _make_room(self) -> bool:
        if oldest := next(iter(self.spare), None):
            oldest.abort()
        return oldest is not None

    def _pause(self, listener: socket.socket, error: OSError) -> None:
        log.warning("cannot accept connections: %s", error.strerror)
        self._make_room()
        self._loop.remove_reader(listener.fileno())
        self._resumption = self._loop.call_later(_ACCEPT_PAUSE, self.accept_from, listener)

    async def _shake_hands(self, connection: Connection, peer: socket.socket) -> None:
        try:
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await self._hello_from(peer)
            # A handshake takes about a millisecond, and thousands of hellos can arrive together.
            async with self._turnstile:
                await asyncio.sleep(0)
            await self._loop.connect_accepted_socket(
                lambda: connection,
                socket.socket(fileno=peer.detach()),
                ssl=self._tls,
                ssl_handshake_timeout=self.limits.handshake,
            )
        except OSError as error:
            log.debug("a TLS handshake failed: %s", error)
            self.forget(connection)
        finally:
            connection.handshake = None

    async def _hello_from(self, peer: socket.socket) -> None:
        readable = asyncio.Event()
        self._loop.add_reader(peer.fileno(), readable.set)
        try:
            async with asyncio.timeout(self.limits.handshake):
                await readable.wait()
        finally:
            self._loop.remove_reader(peer.fileno())


def _close(peer: socket.socket, _handshake: object) -> None:
    peer.close()
