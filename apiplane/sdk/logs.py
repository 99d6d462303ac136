"""The /log subresource, as its handler sees it."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Awaitable, Callable
from datetime import UTC, datetime, timedelta

from apiplane.api.errors import BadRequest
from apiplane.api.replies import Text
from apiplane.api.request import Request
from apiplane.transport.streams import Output, Pipe, started

_SECONDS_TO_REFUSE = 1


class Logs(Output):
    """Where a handler sends its text, and what the caller asked for."""

    def __init__(self, request: Request, write: Callable[[bytes], Awaitable[None]]) -> None:
        super().__init__(write)
        self.user = request.user
        self.follow = request.flag("follow")
        """Keep sending. The handler is cancelled when the caller leaves."""
        self.container = dict(request.parameters).get("container", "")
        self.previous = request.flag("previous")
        self.limit_bytes = _count(request, "limitBytes")
        self.timestamps = request.flag("timestamps")
        self.tail_lines = _count(request, "tailLines")
        self.since = _since(request)


def _count(request: Request, name: str) -> int | None:
    text = dict(request.parameters).get(name)
    if text is not None and not (text.isdecimal() and len(text) <= 10):
        raise BadRequest(f"{name} must be a whole number of at most 10 digits")
    return None if text is None else int(text)


def _since(request: Request) -> datetime | None:
    if (seconds := _count(request, "sinceSeconds")) is not None:
        return datetime.now(UTC) - timedelta(seconds=seconds)
    text = dict(request.parameters).get("sinceTime")
    try:
        return datetime.fromisoformat(text).astimezone(UTC) if text else None
    except (ValueError, OverflowError):
        raise BadRequest("sinceTime must be a time such as 2030-01-31T12:00:00Z") from None


async def serve_logs(request: Request, handle: Callable[[Logs], Awaitable[None]]) -> Text:
    """An error that the handler raises promptly, before any text, is the request's answer."""
    pipe = Pipe()
    return Text(await started(_chunks(handle, Logs(request, pipe.write), pipe)))


async def _chunks(
    handle: Callable[[Logs], Awaitable[None]], logs: Logs, pipe: Pipe
) -> AsyncGenerator[bytes, None]:
    handler = asyncio.ensure_future(handle(logs))
    handler.add_done_callback(lambda _: pipe.close())
    try:
        first = b""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_SECONDS_TO_REFUSE):
                if not (first := await pipe.read()):
                    await handler
        yield b""
        if first:
            yield first
        async for chunk in pipe:
            yield chunk
        await handler
    finally:
        handler.cancel()
        await asyncio.gather(handler, return_exceptions=True)
