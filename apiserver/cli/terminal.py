"""This process's standard streams and terminal, for an event loop."""

import asyncio
import os
import signal
import sys
import termios
import tty
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import TextIO

from apiplane.transport.streams import CHUNK_SIZE, Output, Resizes


def sink(file: TextIO) -> Output:
    async def write(data: bytes) -> None:
        file.buffer.write(data)
        file.buffer.flush()

    return Output(write)


async def read_stdin() -> AsyncIterator[bytes]:
    """Leaves the descriptor blocking: the shell that started this program shares that setting."""
    descriptor = sys.stdin.fileno()
    while True:
        await _readable(descriptor)
        if not (data := os.read(descriptor, CHUNK_SIZE)):
            return
        yield data


async def _readable(descriptor: int) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    try:
        loop.add_reader(descriptor, ready.set)
    except OSError:
        # Files and /dev/null cannot be waited for, and need not be.
        return await asyncio.sleep(0)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(descriptor)


@contextmanager
def raw_mode() -> Iterator[None]:
    """Every key goes to the command, Ctrl-C included."""
    before = termios.tcgetattr(sys.stdin)
    tty.setraw(sys.stdin, termios.TCSANOW)
    try:
        yield
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSADRAIN, before)


@contextmanager
def terminal_sizes() -> Iterator[Resizes]:
    """The present size, and each later one."""
    loop, sizes = asyncio.get_running_loop(), Resizes()

    def measure() -> None:
        sizes.add(*os.get_terminal_size(sys.stdin.fileno()))

    loop.add_signal_handler(signal.SIGWINCH, measure)
    measure()
    try:
        yield sizes
    finally:
        loop.remove_signal_handler(signal.SIGWINCH)
