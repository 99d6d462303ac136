"""Kept-alive HTTP/1.1 connections to one address, with no more to them than a proxy needs.

A general client's work for each request would be most of what proxying costs.
"""

import asyncio
import ssl
import time
from collections import deque
from typing import cast

import httptools
from multidict import CIMultiDict

from apiplane.api.apiservice import Address
from apiplane.api.errors import ApiError, BadGateway, Unavailable

_MAX_BUFFERED_BYTES = 256 * 1024
_MAX_HEAD_BYTES = 1024 * 1024
_MAX_IDLE, _IDLE_SECONDS = 256, 15.0
_SWITCHING = 101


class Connection(asyncio.Protocol):
    """One exchange at a time. After a 101, `read` and `write` carry raw bytes."""

    def __init__(self, address: Address, everyone: set["Connection"]) -> None:
        self.status = 0
        self.headers: CIMultiDict[str] = CIMultiDict()
        self.is_complete = True
        """The whole answer has arrived, though it may not have been read."""
        self.is_reusable = False
        self.idle_since = 0.0
        self._address, self._everyone = address, everyone
        self._parser = httptools.HttpResponseParser(self)
        self._chunks: deque[bytes] = deque()
        self._buffered = self._since_progress = 0
        self._has_body, self._paused = True, False
        self._failure: ApiError | None = None
        self._waiter: asyncio.Future[None] | None = None
        self._writable = asyncio.Event()
        self._writable.set()

    async def ask(self, request: bytes, *, has_body: bool) -> None:
        """Returns once `status` and `headers` are known."""
        self.status, self.headers, self._has_body = 0, CIMultiDict(), has_body
        self.is_complete = self.is_reusable = False
        if self._failure is None:
            self._transport.write(request)
        while not self.status:
            await self._news()

    def take(self) -> bytes:
        """What has arrived of the body since the last read."""
        data = b"".join(self._chunks)
        self._chunks.clear()
        self._buffered = 0
        if self._paused and self._failure is None:
            self._paused = False
            self._transport.resume_reading()
        return data

    async def read(self) -> bytes:
        """Empty at the end of the body."""
        while not self._chunks and not self.is_complete:
            await self._news()
        return self.take()

    async def write(self, data: bytes) -> None:
        """Waits while the other end is behind."""
        if self._failure:
            raise self._failure
        self._transport.write(data)
        await self._writable.wait()

    def close(self, failure: ApiError | None = None) -> None:
        """At once: an orderly close would wait behind input that is not being read."""
        self._failure = self._failure or failure or self._lost("the connection was closed")
        self.is_reusable = False
        self._transport.abort()
        self._writable.set()
        self._wake()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._everyone.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._everyone.discard(self)
        is_framed = "Content-Length" in self.headers or "Transfer-Encoding" in self.headers
        if self.status and not is_framed and self._failure is None:
            self.is_complete = True
        self.close(self._lost(exc or "it closed the connection"))

    def pause_writing(self) -> None:
        self._writable.clear()

    def resume_writing(self) -> None:
        self._writable.set()

    def data_received(self, data: bytes) -> None:
        if self.status == _SWITCHING:
            return self.on_body(data)
        self._since_progress += len(data)
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            self.on_body(data[upgrade.args[0] :])
        except httptools.HttpParserError as error:
            self.close(BadGateway(f"the extension's answer is not HTTP: {error}"))
        if self._since_progress > _MAX_HEAD_BYTES:
            self.close(BadGateway(f"the extension's headers are over {_MAX_HEAD_BYTES} bytes"))
        return None

    def on_message_begin(self) -> None:
        if self.is_complete:
            # It would be taken for the answer to the next caller's request.
            raise httptools.HttpParserError("an answer came unasked")

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self.status:
            self.headers.add(name.decode(), value.decode(errors="replace"))

    def on_headers_complete(self) -> None:
        status = self._parser.get_status_code()
        if 100 <= status < 200 and status != _SWITCHING:
            self.headers.clear()
            return
        self.status, self._since_progress = status or -1, 0
        self.is_complete = not self._has_body
        self._wake()

    def on_body(self, data: bytes) -> None:
        if data and not self.is_complete:
            self._chunks.append(data)
            self._buffered += len(data)
            self._since_progress = 0
            if self._buffered > _MAX_BUFFERED_BYTES and not self._paused:
                self._paused = True
                self._transport.pause_reading()
            self._wake()

    def on_message_complete(self) -> None:
        if self.status not in (0, _SWITCHING):
            self.is_complete = True
            # An answer can come before the whole request has left.
            is_sent = self._writable.is_set() and self._failure is None
            self.is_reusable = is_sent and self._parser.should_keep_alive()
            self._wake()

    async def _news(self) -> None:
        if self._failure:
            raise self._failure
        self._waiter = asyncio.get_running_loop().create_future()
        await self._waiter

    def _wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    def _lost(self, why: object) -> Unavailable:
        return Unavailable(f"cannot reach {self._address}: {why}")


class Pool:
    """Has no limit: watches hold their connections, and would starve other requests."""

    def __init__(self, address: Address, tls: ssl.SSLContext, server_name: str) -> None:
        self._address, self._tls, self._server_name = address, tls, server_name
        self._idle: deque[Connection] = deque()
        self._open: set[Connection] = set()
        self._closed = False

    async def ask(self, method: str, request: bytes) -> Connection:
        """Gives the connection that has the answer. `release` it afterwards."""
        while True:
            kept = self._take_idle()
            connection = kept or await self._connect()
            try:
                await connection.ask(request, has_body=method != "HEAD")
            except BaseException as error:
                connection.close()
                # The other end may have been closing a kept one. Only a read can be repeated.
                if not (kept and method == "GET" and isinstance(error, Unavailable)):
                    raise
                self._drop_idle()
            else:
                return connection

    def release(self, connection: Connection) -> None:
        if not connection.is_reusable:
            return connection.close()
        connection.take()
        now = connection.idle_since = time.monotonic()
        self._idle.append(connection)
        while len(self._idle) > _MAX_IDLE or self._idle[0].idle_since < now - _IDLE_SECONDS:
            self._idle.popleft().close()
        return None

    def close(self) -> None:
        """Ends the exchanges under way."""
        self._closed = True
        for connection in list(self._open):
            connection.close()

    def _take_idle(self) -> Connection | None:
        while self._idle:
            if (connection := self._idle.pop()).is_reusable:
                return connection
        return None

    def _drop_idle(self) -> None:
        while self._idle:
            self._idle.pop().close()

    async def _connect(self) -> Connection:
        try:
            _, connection = await asyncio.get_running_loop().create_connection(
                lambda: Connection(self._address, self._open),
                self._address.host,
                self._address.port,
                ssl=self._tls,
                server_hostname=self._server_name,
            )
        except (OSError, UnicodeError) as error:
            raise Unavailable(
                f"cannot reach {self._address}: {str(error) or 'it hung up'}"
            ) from None
        if self._closed:
            connection.close()
        return connection
