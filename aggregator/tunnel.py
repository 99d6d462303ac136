"""Relays an upgraded connection, such as an exec's, as raw bytes."""

import asyncio
import contextlib
from collections.abc import Iterable
from email.parser import BytesHeaderParser
from typing import NamedTuple

from aiohttp import web
from multidict import CIMultiDict

from apiplane.api.errors import BadGateway
from apiplane.api.tasks import background
from apiplane.transport.streams import CHUNK_SIZE


class Answer(NamedTuple):
    status: int
    headers: CIMultiDict[str]
    body: bytes
    """Of a refusal, if it is short and states its length."""


async def ask_upgrade(
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
    method: str,
    target: str,
    headers: Iterable[tuple[str, str]],
    sent: bytes,
) -> Answer:
    lines = [f"{method} {target} HTTP/1.1", *(f"{name}: {value}" for name, value in headers)]
    lines += [f"Content-Length: {len(sent)}"] if sent else []
    writer.write("\r\n".join([*lines, "", ""]).encode(errors="surrogateescape") + sent)
    try:
        status_line, _, rest = (await reader.readuntil(b"\r\n\r\n")).partition(b"\r\n")
        status = int(status_line.split()[1])
        fields = BytesHeaderParser().parsebytes(rest).items()
        answered = CIMultiDict((name, " ".join(str(value).split())) for name, value in fields)
        length = 0 if status == 101 else int(answered.get("Content-Length", 0))
        body = await reader.readexactly(length) if length <= CHUNK_SIZE else b""
    except (ValueError, IndexError, EOFError, asyncio.LimitOverrunError):
        raise BadGateway("the extension did not answer the upgrade in HTTP") from None
    return Answer(status, answered, body)


class _Borrowed(asyncio.StreamReaderProtocol):
    """Stands in for the HTTP server on its connection, and tells it when that ends."""

    def __init__(self, reader: asyncio.StreamReader, owner: asyncio.BaseProtocol) -> None:
        super().__init__(reader)
        self._owner = owner

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._owner.connection_lost(exc)


async def splice(
    http: web.BaseRequest,
    response: web.StreamResponse,
    far_reader: asyncio.StreamReader,
    far_writer: asyncio.StreamWriter,
) -> None:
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
        async with background(_copy(reader, far_writer)):
            await _copy(far_reader, writer)


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.suppress(OSError), contextlib.closing(writer):
        while not writer.is_closing() and (data := await reader.read(CHUNK_SIZE)):
            writer.write(data)
            await writer.drain()
