"""Waiting on raw file descriptors: pipes, terminals and handles of processes."""

import asyncio
import errno
import os
from collections.abc import AsyncIterator

_CHUNK = 64 * 1024


async def ready(
    descriptor: int, *, writing: bool = False, unless: "asyncio.Future[int] | None" = None
) -> None:
    """One task at a time may wait on a descriptor in each direction. `unless` ends the wait."""
    loop = asyncio.get_running_loop()
    event = asyncio.Event()

    def wake(*_: object) -> None:
        event.set()

    (loop.add_writer if writing else loop.add_reader)(descriptor, wake)
    if unless:
        unless.add_done_callback(wake)
    try:
        await event.wait()
    finally:
        (loop.remove_writer if writing else loop.remove_reader)(descriptor)
        if unless:
            unless.remove_done_callback(wake)


def read_now(descriptor: int) -> bytes | None:
    """None if nothing waits to be read, and empty at the end."""
    os.set_blocking(descriptor, False)
    try:
        return os.read(descriptor, _CHUNK)
    except BlockingIOError:
        return None
    except OSError as error:
        # That is how a terminal says that its other side is closed.
        if error.errno == errno.EIO:
            return b""
        raise


async def chunks(descriptor: int) -> AsyncIterator[bytes]:
    while True:
        await ready(descriptor)
        if (data := read_now(descriptor)) == b"":
            return
        if data:
            yield data


async def read_all(descriptor: int) -> bytes:
    return b"".join([data async for data in chunks(descriptor)])


async def write_all(descriptor: int, data: bytes) -> None:
    os.set_blocking(descriptor, False)
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(descriptor, rest) :]
        except BlockingIOError:
            await ready(descriptor, writing=True)
