"""Exec over WebSocket, in Kubernetes' channel protocols v5 and v4.

Each binary message starts with the number of its channel. v5 adds a way to close stdin.
"""

import asyncio
import contextlib
import logging
from functools import partial

import msgspec
from aiohttp import WSMsgType, web

from apiplane.api.channels import PROTOCOLS, Channel, Size, exit_status
from apiplane.api.errors import ApiError, BadRequest
from apiplane.api.objects import Json, encode
from apiplane.api.replies import Command, Exec, TerminalSize
from apiplane.api.request import Request
from apiplane.transport.streams import Input, Output, attend

_KEEPALIVE_SECONDS = 5
_MAX_MESSAGE_SIZE = 4 * 1024 * 1024

logger = logging.getLogger(__name__)


async def serve_command(
    http: web.BaseRequest, request: Request, command: Command
) -> web.StreamResponse:
    """Upgrade the connection and run the command. Raises ApiError only before the upgrade."""
    socket = web.WebSocketResponse(
        protocols=PROTOCOLS, compress=False, max_msg_size=_MAX_MESSAGE_SIZE
    )
    if socket.can_prepare(http).protocol is None:
        raise BadRequest(f"exec needs a WebSocket with the protocol {' or '.join(PROTOCOLS)}")
    await socket.prepare(http)

    async def send(channel: Channel, data: bytes) -> None:
        if channel is Channel.STATUS or request.flag(channel.name.lower()):
            await socket.send_bytes(bytes([channel]) + data)

    tty = request.flag("tty")
    received = Input()
    if not request.flag("stdin"):
        received.close()
    session = Exec(
        command=[value for name, value in request.parameters if name == "command"],
        tty=tty,
        stdin=received.stdin(),
        stdout=Output(partial(send, Channel.STDOUT)),
        stderr=Output(partial(send, Channel.STDOUT if tty else Channel.STDERR)),
        resizes=received.resizes(),
    )
    with contextlib.suppress(ConnectionError):
        await send(Channel.STATUS, encode(await _run(command, session, socket, received)))
    await socket.close()
    return socket


async def _run(
    command: Command, session: Exec, socket: web.WebSocketResponse, received: Input
) -> Json:
    try:
        return exit_status(await attend(command.run(session), _receive(socket, received)))
    except ApiError as error:
        return error.to_status()
    except Exception:
        if socket.closed:
            raise ConnectionResetError from None
        logger.exception("an exec failed")
        return ApiError("the command failed; its server's log has the cause").to_status()


async def _receive(socket: web.WebSocketResponse, received: Input) -> None:
    async for message in socket:
        if message.type is not WSMsgType.BINARY or not message.data:
            continue
        channel, data = message.data[0], message.data[1:]
        if channel == Channel.STDIN:
            await _write_patiently(socket, received, data)
        elif channel == Channel.CLOSE and data == bytes([Channel.STDIN]):
            received.close()
        elif channel == Channel.RESIZE:
            try:
                size = msgspec.json.decode(data, type=Size)
            except msgspec.DecodeError as error:
                raise BadRequest(f"a terminal size cannot be read: {error}") from None
            received.resize(TerminalSize(size.width, size.height))
    raise ConnectionResetError("the caller hung up")


async def _write_patiently(socket: web.WebSocketResponse, received: Input, data: bytes) -> None:
    """While nothing is read, the caller's pings go unanswered and its hang-up unseen.

    An unasked pong keeps it waiting, and fails if it has gone.
    """
    while True:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_KEEPALIVE_SECONDS):
                return await received.write(data)
        await socket.pong()
