"""Exec over WebSocket, in Kubernetes' channel protocols v5 and v4.

Each message starts with the number of its channel. v5 adds a way to close stdin. Some clients
send text messages, which count as their bytes.
"""

import asyncio
import contextlib
import logging
from functools import partial

import msgspec
from aiohttp import WSMsgType, hdrs, web

from apiplane.api.channels import PROTOCOLS, Channel, Size, exit_status
from apiplane.api.errors import ApiError, BadRequest
from apiplane.api.objects import encode
from apiplane.api.replies import Command, Exec
from apiplane.api.request import Request
from apiplane.api.tasks import background
from apiplane.transport.streams import Output, Pipe, Resizes

_KEEPALIVE_SECONDS = 2
_MAX_MESSAGE_SIZE = 4 * 1024 * 1024

logger = logging.getLogger(__name__)


async def serve_command(
    http: web.BaseRequest, request: Request, command: Command
) -> web.StreamResponse:
    """Upgrade the connection and run the command. Raises ApiError only before the upgrade."""
    socket = web.WebSocketResponse(
        protocols=PROTOCOLS, compress=False, max_msg_size=_MAX_MESSAGE_SIZE, decode_text=False
    )
    offers = http.headers.get(hdrs.SEC_WEBSOCKET_PROTOCOL, "").split(",")
    # aiohttp logs the offers if it can take none of them, and one may be a token.
    if set(PROTOCOLS).isdisjoint(map(str.strip, offers)) or not socket.can_prepare(http):
        raise BadRequest(f"exec needs a WebSocket with the protocol {' or '.join(PROTOCOLS)}")
    await socket.prepare(http)

    async def send(channel: Channel, data: bytes) -> None:
        if channel is Channel.STATUS or request.flag(channel.name.lower()):
            await socket.send_bytes(bytes([channel]) + data)

    tty = request.flag("tty")
    stdin, resizes = Pipe(), Resizes()
    if not request.flag("stdin"):
        stdin.close()
    session = Exec(
        command=[value for name, value in request.parameters if name == "command"],
        tty=tty,
        stdin=stdin,
        stdout=Output(partial(send, Channel.STDOUT)),
        stderr=Output(partial(send, Channel.STDOUT if tty else Channel.STDERR)),
        resizes=resizes,
    )
    try:
        async with background(_receive(socket, stdin, resizes)):
            status = exit_status(await command.run(session))
    except ApiError as error:
        status = error.to_status()
    except Exception:
        if not socket.closed:
            logger.exception("an exec in %s failed", request.subject)
        status = ApiError("the command failed; its server's log has the cause").to_status()
    with contextlib.suppress(ConnectionError):
        await send(Channel.STATUS, encode(status))
    await socket.close()
    return socket


async def _receive(socket: web.WebSocketResponse, stdin: Pipe, resizes: Resizes) -> None:
    async for message in socket:
        if message.type not in (WSMsgType.BINARY, WSMsgType.TEXT) or not message.data:
            continue
        channel, data = message.data[0], message.data[1:]
        if channel == Channel.STDIN:
            await _write_patiently(socket, stdin, data)
        elif channel == Channel.CLOSE and data == bytes([Channel.STDIN]):
            stdin.close()
        elif channel == Channel.RESIZE:
            try:
                size = msgspec.json.decode(data, type=Size)
            except msgspec.DecodeError as error:
                raise BadRequest(f"a terminal size cannot be read: {error}") from None
            resizes.add(size.width, size.height)
    raise ConnectionResetError("the caller hung up")


async def _write_patiently(socket: web.WebSocketResponse, stdin: Pipe, data: bytes) -> None:
    """While nothing is read, the caller's pings go unanswered and its hang-up unseen.

    An unasked pong keeps it waiting, and fails if it has gone.
    """
    while True:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_KEEPALIVE_SECONDS):
                return await stdin.write(data)
        await socket.pong()
