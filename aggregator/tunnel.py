"""Relays an upgraded connection, such as an exec's, as raw bytes."""

import asyncio
import contextlib

from aiohttp import web

from aggregator.http_pool import Connection
from apiplane.api.errors import ApiError
from apiplane.api.tasks import background
from apiplane.transport.streams import CHUNK_SIZE


class _Borrowed(asyncio.StreamReaderProtocol):
    """Stands in for the HTTP server on its connection, and tells it when that ends."""

    def __init__(self, reader: asyncio.StreamReader, owner: asyncio.BaseProtocol) -> None:
        super().__init__(reader)
        self._owner = owner

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._owner.connection_lost(exc)


async def splice(http: web.BaseRequest, response: web.StreamResponse, far: Connection) -> None:
    """Send the 101, then copy both ways until either side ends."""
    transport = http.transport
    if transport is None:
        return
    reader = asyncio.StreamReader()
    protocol = _Borrowed(reader, transport.get_protocol())
    transport.set_protocol(protocol)
    protocol.connection_made(transport)
    writer = asyncio.StreamWriter(transport, protocol, reader, asyncio.get_running_loop())
    with contextlib.closing(writer):
        await response.prepare(http)
        async with background(_send(reader, far)):
            with contextlib.suppress(OSError, ApiError):
                while not writer.is_closing() and (data := await far.read()):
                    writer.write(data)
                    await writer.drain()


async def _send(reader: asyncio.StreamReader, far: Connection) -> None:
    with contextlib.suppress(OSError, ApiError), contextlib.closing(far):
        while data := await reader.read(CHUNK_SIZE):
            await far.write(data)
