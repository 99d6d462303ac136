"""The output of one run of a container, on disk and bounded.

It is a series of numbered files, of which the last two are kept. Each holds chunks of output as
they were read, each after its time and its length.
"""

import asyncio
import io
import struct
import time
from collections.abc import AsyncIterator, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

SEGMENT_BYTES = 2 * 1024 * 1024
_HEADER = struct.Struct("<QI")
_BATCH = 256


class Chunk(NamedTuple):
    nanoseconds: int
    data: bytes


class Log:
    def __init__(self, folder: Path, segment_bytes: int = SEGMENT_BYTES) -> None:
        self.folder = folder
        self._limit = segment_bytes
        self._segment = max((int(file.name) for file in folder.glob("[0-9]*")), default=0)
        self._open = False
        self._grown = asyncio.Event()

    def open(self) -> None:
        """The folder must exist. Followers wait for more until `close`."""
        self._open = True

    def close(self) -> None:
        self._open = False
        self._wake()

    def append(self, data: bytes) -> None:
        with self._file(self._segment).open("ab") as file:
            file.write(_HEADER.pack(time.time_ns(), len(data)) + data)
            if file.tell() >= self._limit:
                self._file(self._segment - 1).unlink(missing_ok=True)
                self._segment += 1
        self._wake()

    def _wake(self) -> None:
        self._grown.set()
        self._grown = asyncio.Event()

    def _file(self, segment: int) -> Path:
        return self.folder / str(segment)

    def _since(self, segment: int, offset: int) -> tuple[list[Chunk], tuple[int, int]]:
        """What is kept after a position, and the position after that."""
        chunks: list[Chunk] = []
        end = 0
        for number in range(max(segment, self._segment - 1), self._segment + 1):
            try:
                with self._file(number).open("rb") as file:
                    file.seek(offset if number == segment else 0)
                    chunks += _parse(file.read())
                    end = file.tell()
            except FileNotFoundError:
                end = 0
        return chunks, (self._segment, end)

    def last_lines(self, count: int) -> bytes:
        return b"".join(chunk.data for chunk in _tail(self._since(0, 0)[0], count))

    async def read(
        self,
        *,
        follow: bool = False,
        tail_lines: int | None = None,
        since: datetime | None = None,
        timestamps: bool = False,
    ) -> AsyncIterator[bytes]:
        """A follower that falls behind by more than is kept misses the rest."""
        earliest = since.timestamp() * 1e9 if since else 0
        position, at_line_start = (0, 0), True
        while True:
            grown, more = self._grown, follow and self._open
            chunks, position = self._since(*position)
            if tail_lines is not None:
                chunks, tail_lines = _tail(chunks, tail_lines), None
            batch = []
            for chunk in chunks:
                if chunk.nanoseconds >= earliest:
                    batch.append(_stamped(chunk, at_line_start) if timestamps else chunk.data)
                    at_line_start = chunk.data.endswith(b"\n")
                if len(batch) >= _BATCH or (batch and timestamps and len(chunk.data) > _BATCH):
                    yield b"".join(batch)
                    batch = []
            if batch:
                yield b"".join(batch)
            if not more:
                return
            await grown.wait()


def _parse(data: bytes) -> Iterator[Chunk]:
    """A chunk that a crash cut short is left out."""
    at = 0
    while (start := at + _HEADER.size) <= len(data):
        nanoseconds, size = _HEADER.unpack_from(data, at)
        if (at := start + size) <= len(data) and size:
            yield Chunk(nanoseconds, data[start:at])


def _tail(chunks: list[Chunk], lines: int) -> list[Chunk]:
    if not chunks or not lines:
        return []
    # The newlines to keep: an unfinished last line has none.
    wanted = lines - (not chunks[-1].data.endswith(b"\n"))
    for index in reversed(range(len(chunks))):
        nanoseconds, data = chunks[index]
        if (found := data.count(b"\n")) > wanted:
            rest = data.split(b"\n", found - wanted)[-1]
            return [*([Chunk(nanoseconds, rest)] if rest else []), *chunks[index + 1 :]]
        wanted -= found
    return chunks


def _stamped(chunk: Chunk, at_line_start: bool) -> bytes:
    seconds, fraction = divmod(chunk.nanoseconds, 10**9)
    stamp = f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%S}.{fraction:09}Z ".encode()
    return (stamp if at_line_start else b"") + stamp.join(io.BytesIO(chunk.data))
