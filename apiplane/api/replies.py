"""What serving a request gives. Objects are encoded JSON; a transport may recode them."""

from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from apiplane.api.objects import Json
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


@dataclass(slots=True)
class Command:
    """An exec that was accepted. `run` returns the exit code, and is cancelled on hang-up."""

    run: Callable[[Exec], Awaitable[int]]


Reply = Document | Listing | Events | Text | Command


class Service(Protocol):
    """Serves resource requests: in this process, or by calling another."""

    async def serve(self, request: Request) -> Reply:
        """Raises ApiError. The caller closes a reply's generator."""
