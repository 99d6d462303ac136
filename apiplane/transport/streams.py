"""The streams of execs, watches and logs, as any transport feeds and drains them."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from typing import Self, TypeVar

from apiplane.api.replies import TerminalSize

CHUNK_SIZE = 64 * 1024
_PENDING_CHUNKS = 4

T = TypeVar("T")


class Pipe:
    """Chunks of bytes on their way from one task to another."""

    def __init__(self) -> None:
        self._chunks: asyncio.Queue[bytes] = asyncio.Queue(_PENDING_CHUNKS)
        self._closed = False

    async def write(self, data: bytes) -> None:
        """Waits while the reader is behind. If cancelled, nothing was written."""
        if data and not self._closed:
            await self._chunks.put(data)

    def close(self) -> None:
        self._closed = True
        if self._chunks.empty():
            self._chunks.put_nowait(b"")

    async def read(self) -> bytes:
        """Empty at the end. If cancelled, nothing was read."""
        return b"" if self._closed and self._chunks.empty() else await self._chunks.get()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> bytes:
        if chunk := await self.read():
            return chunk
        raise StopAsyncIteration


class Resizes:
    """The sizes of a terminal. Only the latest matters, so adding one never waits."""

    def __init__(self) -> None:
        self._latest: asyncio.Queue[TerminalSize] = asyncio.Queue(1)

    def add(self, width: int, height: int) -> None:
        if self._latest.full():
            self._latest.get_nowait()
        self._latest.put_nowait(TerminalSize(width, height))

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> TerminalSize:
        return await self._latest.get()


class Output:
    """A Sink that hands on chunks of a bounded size."""

    def __init__(self, write: Callable[[bytes], Awaitable[None]]) -> None:
        self._write = write

    async def send(self, data: bytes | str, /) -> None:
        data = data.encode() if isinstance(data, str) else data
        for start in range(0, len(data), CHUNK_SIZE):
            await self._write(data[start : start + CHUNK_SIZE])


async def started(stream: AsyncGenerator[T, None]) -> AsyncGenerator[T, None]:
    """Run a stream up to its first item, which is dropped.

    So a refusal is raised before any answer is begun, and closing the stream runs its clean-up.
    """
    await anext(stream)
    return stream
