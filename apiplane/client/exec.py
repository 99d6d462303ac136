"""The caller's end of an exec, over WebSocket."""

from collections.abc import AsyncIterable, AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

from aiohttp import ClientWebSocketResponse, WSMsgType

from apiplane.api.channels import PROTOCOLS, Channel, Size, exit_code
from apiplane.api.objects import encode
from apiplane.api.replies import Sink, TerminalSize
from apiplane.client.session import Client, NoAnswer, Query, decode_reply


class ExecSession:
    """Sending stops quietly if the command has ended. `receive` tells how it did."""

    def __init__(self, socket: ClientWebSocketResponse) -> None:
        self._socket = socket

    async def send_input(self, chunks: AsyncIterable[bytes]) -> None:
        with suppress(ConnectionResetError):
            async for chunk in chunks:
                await self._send(Channel.STDIN, chunk)
            if self._socket.protocol == PROTOCOLS[0]:
                await self._send(Channel.CLOSE, bytes([Channel.STDIN]))

    async def send_sizes(self, sizes: AsyncIterable[TerminalSize]) -> None:
        with suppress(ConnectionResetError):
            async for size in sizes:
                await self._send(Channel.RESIZE, encode(Size(*size)))

    async def receive(self, stdout: Sink, stderr: Sink) -> int:
        """Pass on the output, and return the exit code."""
        sinks: dict[int, Sink] = {Channel.STDOUT: stdout, Channel.STDERR: stderr}
        async for message in self._socket:
            # Kubernetes opens with a message that has a channel and nothing else.
            if message.type is not WSMsgType.BINARY or len(message.data) < 2:
                continue
            channel, data = message.data[0], message.data[1:]
            if channel == Channel.STATUS:
                return exit_code(decode_reply(data))
            if channel in sinks:
                await sinks[channel].send(data)
        raise NoAnswer("the connection ended before the command did")

    async def _send(self, channel: Channel, data: bytes) -> None:
        await self._socket.send_bytes(bytes([channel]) + data)


@asynccontextmanager
async def open_exec(
    client: Client,
    path: str,
    command: Sequence[str],
    *,
    stdin: bool = False,
    tty: bool = False,
    container: str | None = None,
) -> AsyncIterator[ExecSession]:
    """Leaving hangs up, which stops the command."""
    query: Query = {
        "command": command,
        "container": container,
        "stdin": stdin,
        "stdout": True,
        "stderr": not tty,
        "tty": tty,
    }
    async with client.websocket(path, query, PROTOCOLS) as socket:
        yield ExecSession(socket)
