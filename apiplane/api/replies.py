"""What serving a request gives. Objects are encoded JSON; a transport may recode them."""

from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from apiplane.api.objects import Json, encode
from apiplane.api.request import Request


@dataclass(slots=True)
class Document:
    """One object, Table or successful Status."""

    body: bytes
    code: int = 200


@dataclass(slots=True)
class Listing:
    """A list, kept in pieces so that it can be sent without being joined."""

    envelope: Json
    """Everything but the items: apiVersion, kind, metadata."""
    items: Sequence[bytes]
    items_field: str = "items"
    """`rows` for a Table."""
    implied_prefix: int = 0
    """How many bytes each item spends on its apiVersion and kind, if the list leaves them out."""

    def pieces(self, size: int) -> Iterator[bytes]:
        """The list as JSON, in pieces of roughly `size` bytes."""
        items, skip = self.items, self.implied_prefix
        opening = b'%b,"%b":[' % (encode(self.envelope)[:-1], self.items_field.encode())
        start = 0
        while True:
            end, room = start, size
            while room > 0 and end < len(items):
                room -= len(items[end])
                end += 1
            group = (
                [b"{" + item[skip:] for item in items[start:end]] if skip else [*items[start:end]]
            )
            if end == len(items):
                yield b"".join((opening, b",".join(group), b"]}"))
                return
            group[0] = opening + group[0]
            yield b",".join(group)
            opening, start = b",", end


class WatchEvent(NamedTuple):
    type: str
    body: bytes


@dataclass(slots=True)
class Events:
    """A watch that was accepted. An ApiError from `batches` becomes its last, ERROR, event."""

    batches: AsyncGenerator[Sequence[WatchEvent], None]


@dataclass(slots=True)
class Text:
    """Plain output, such as logs, sent as it comes."""

    chunks: AsyncGenerator[bytes, None]


class TerminalSize(NamedTuple):
    width: int
    height: int


class Sink(Protocol):
    async def send(self, data: bytes | str, /) -> None:
        """Waits while the reader is behind."""


@dataclass(slots=True)
class Exec:
    """The streams of one exec. `stdin` ends when the caller closes it, or never opened it."""

    command: Sequence[str]
    tty: bool
    stdin: AsyncIterator[bytes]
    stdout: Sink
    stderr: Sink
    resizes: AsyncIterator[TerminalSize]
    container: str = ""


@dataclass(slots=True)
class Command:
    """An exec that was accepted. `run` returns the exit code, and is cancelled on hang-up."""

    run: Callable[[Exec], Awaitable[int]]


Reply = Document | Listing | Events | Text | Command


class Service(Protocol):
    """Serves resource requests: in this process, or by calling another."""

    async def serve(self, request: Request) -> Reply:
        """Raises ApiError. The caller closes a reply's generator."""
