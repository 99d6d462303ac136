"""Runs the steps of `inside`, each as a child process."""

import asyncio
import marshal
import os
import signal
import socket
import subprocess
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path

from aggregator.servers.runner.sandbox import syscalls
from aggregator.servers.runner.sandbox.descriptors import ready

_PROGRAM = (sys.executable, "-I", "-S", str(Path(__file__).with_name("inside.py")))
NOWHERE = subprocess.DEVNULL
Streams = tuple[int, int, int]


class SandboxError(Exception):
    """Something could not be set up or started. The message is for the user."""


class Step:
    def __init__(self, process: subprocess.Popen[bytes], ended: "asyncio.Task[int]") -> None:
        self.pid = process.pid
        self.send_signal = process.send_signal
        self.ended = ended
        """Gives the exit code. Do not cancel it."""
        self.descriptors: list[int] = []
        """What the step handed back. They are closed with it."""

    async def wait(self) -> int:
        return await asyncio.shield(self.ended)


@asynccontextmanager
async def step(
    name: str,
    inherited: Sequence[int] = (),
    streams: Streams = (NOWHERE, NOWHERE, NOWHERE),
    /,
    **arguments: object,
) -> AsyncIterator[Step]:
    """Enters once the step has succeeded. Its process is gone on leaving."""
    with ExitStack() as stack:
        ours, theirs = socket.socketpair()
        stack.enter_context(ours)
        with theirs, os.fdopen(syscalls.memfd_create("order"), "w+b") as order:
            marshal.dump((name, arguments), order)
            order.seek(0)
            extra = (order.fileno(), theirs.fileno())
            # Popen returns in a moment, and unlike the event loop's own it copies no memory.
            process = subprocess.Popen(  # noqa: ASYNC220
                [*_PROGRAM, *map(str, extra)],
                stdin=streams[0],
                stdout=streams[1],
                stderr=streams[2],
                pass_fds=(*extra, *inherited),
                env={},
                cwd="/",
                start_new_session=True,
            )
        running = Step(process, asyncio.create_task(_exit_code(process)))
        try:
            said = b""
            while True:
                await ready(ours.fileno())
                data, descriptors, _, _ = socket.recv_fds(ours, 4096, 1)
                for descriptor in descriptors:
                    stack.callback(os.close, descriptor)
                    running.descriptors.append(descriptor)
                if not data:
                    break
                said += data.strip(b"\0")
            if said:
                raise SandboxError(said.decode(errors="replace"))
            yield running
        finally:
            process.send_signal(signal.SIGHUP)
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await running.wait()
            process.kill()
            await running.wait()


async def _exit_code(process: subprocess.Popen[bytes]) -> int:
    if process.returncode is None:
        handle = syscalls.pidfd_open(process.pid)
        try:
            await ready(handle)
        finally:
            os.close(handle)
    code = process.wait()
    return code if code >= 0 else 128 - code
