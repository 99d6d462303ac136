"""The streams of execs, watches and logs, as any transport feeds and drains them."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from apiplane.api.errors import ApiError
from apiplane.api.replies import TerminalSize

CHUNK_SIZE = 64 * 1024
_PENDING_CHUNKS = 4

T = TypeVar("T")


class Input:
    """What the caller sends, waiting for the command to take it."""

    def __init__(self) -> None:
        self._chunks: asyncio.Queue[bytes | None] = asyncio.Queue(_PENDING_CHUNKS)
        self._sizes: asyncio.Queue[TerminalSize] = asyncio.Queue(1)
        self._closed = False

    async def write(self, data: bytes) -> None:
        """Waits while the command is behind. If cancelled, nothing was written."""
        if data and not self._closed:
            await self._chunks.put(data)

    def close(self) -> None:
        self._closed = True
        if self._chunks.empty():
            self._chunks.put_nowait(None)

    def resize(self, size: TerminalSize) -> None:
        """Only the latest size matters, so this never waits."""
        if self._sizes.full():
            self._sizes.get_nowait()
        self._sizes.put_nowait(size)

    async def stdin(self) -> AsyncIterator[bytes]:
        while not (self._closed and self._chunks.empty()) and (chunk := await self._chunks.get()):
            yield chunk

    async def resizes(self) -> AsyncIterator[TerminalSize]:
        while True:
            yield await self._sizes.get()


class Output:
    """A Sink that hands on chunks of a bounded size."""

    def __init__(self, write: Callable[[bytes], Awaitable[None]]) -> None:
        self._write = write

    async def send(self, data: bytes | str, /) -> None:
        data = data.encode() if isinstance(data, str) else data
        for start in range(0, len(data), CHUNK_SIZE):
            await self._write(data[start : start + CHUNK_SIZE])


async def attend(command: Awaitable[int], *feeders: Coroutine[Any, Any, None]) -> int:
    """The command's exit code. The feeders run beside it, and a failure of any ends them all."""
    try:
        async with asyncio.TaskGroup() as group:
            feeding = [group.create_task(feeder) for feeder in feeders]
            code = await command
            for task in feeding:
                task.cancel()
    except* (ApiError, ConnectionError) as failures:
        raise failures.exceptions[0] from None
    return code


async def started(stream: AsyncGenerator[T, None]) -> AsyncGenerator[T, None]:
    """Run a stream up to its first item, which is dropped.

    So a refusal is raised before any answer is begun, and closing the stream runs its clean-up.
    """
    await anext(stream)
    return stream
