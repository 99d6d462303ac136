"""A command in a container, with its streams connected to a caller."""

import asyncio
import fcntl
import struct
import termios
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, suppress
from io import FileIO

from aggregator.servers.runner.sandbox.containers import Container, pipe
from aggregator.servers.runner.sandbox.descriptors import read_now, ready, write_all
from aggregator.servers.runner.sandbox.steps import Step
from apiplane import Exec, background

Send = Callable[[bytes], Awaitable[None]]

_FIRST_SIZE_SECONDS = 0.25
_LEFT_IN_A_PIPE = 32
"""In reads. It bounds the wait for a background process that goes on writing."""


async def attend(container: Container, session: Exec) -> int:
    """Run the session's command to its end. Cancelling kills it."""
    if session.tty:
        size = _winsize(80, 24)
        # Clients send a size at once, and a program may ask for it at once too.
        with suppress(TimeoutError, StopAsyncIteration):
            size = _winsize(*await asyncio.wait_for(anext(session.resizes), _FIRST_SIZE_SECONDS))
        async with container.start(session.command, terminal=size) as process:
            (master,) = process.descriptors
            async with background(_resize(session, master), _type(session, master)):
                return await relay(process, {master: session.stdout.send})
    async with AsyncExitStack() as stack:
        (its_input, stdin), (stdout, its_output), (stderr, its_errors) = map(pipe, [stack] * 3)
        with its_input, its_output, its_errors:
            streams = (its_input.fileno(), its_output.fileno(), its_errors.fileno())
            process = await stack.enter_async_context(container.start(session.command, streams))
        outputs = {stdout.fileno(): session.stdout.send, stderr.fileno(): session.stderr.send}
        async with background(_feed(session, stdin)):
            return await relay(process, outputs)


async def relay(process: Step, outputs: Mapping[int, Send]) -> int:
    """Pass on all that the process writes, and return its exit code."""

    async def copy(descriptor: int, send: Send) -> None:
        while not process.ended.done():
            await ready(descriptor, unless=process.ended)
            if (data := read_now(descriptor)) == b"":
                return
            if data:
                await send(data)
        for _ in range(_LEFT_IN_A_PIPE):
            if not (data := read_now(descriptor)):
                return
            await send(data)

    async with asyncio.TaskGroup() as copies:
        for descriptor, send in outputs.items():
            copies.create_task(copy(descriptor, send))
    return await process.wait()


async def _type(session: Exec, descriptor: int) -> None:
    async for data in session.stdin:
        # Input that the command no longer takes is dropped.
        with suppress(OSError):
            await write_all(descriptor, data)


async def _feed(session: Exec, stdin: FileIO) -> None:
    with stdin:
        await _type(session, stdin.fileno())


async def _resize(session: Exec, master: int) -> None:
    async for width, height in session.resizes:
        fcntl.ioctl(master, termios.TIOCSWINSZ, _winsize(width, height))


def _winsize(width: int, height: int) -> bytes:
    return struct.pack("4H", *(max(0, min(side, 0xFFFF)) for side in (height, width)), 0, 0)
