"""Serves a parsed request through a Service, and writes its reply."""

import asyncio
from collections.abc import AsyncGenerator, Iterable, Sequence
from contextlib import aclosing
from itertools import chain, islice

from aiohttp import hdrs, web
from isal import isal_zlib
from multidict import CIMultiDict

from apiplane.api.errors import ApiError, MethodNotAllowed, NotAcceptable, NotFound
from apiplane.api.objects import encode
from apiplane.api.replies import (
    Command,
    Document,
    Events,
    Listing,
    Reply,
    Service,
    Text,
    WatchEvent,
)
from apiplane.api.request import JSON, PROTOBUF, Request
from apiplane.rest.documents import Documents
from apiplane.transport.http.negotiation import negotiate
from apiplane.transport.http.recoding import formatted, formatted_list, protobuf_frame, recode
from apiplane.transport.http.requests import read_body

STREAM = web.RequestKey("stream", web.StreamResponse)
"""Where a request keeps the response that it has begun to send."""
REPLY: web.RequestKey[Reply] = web.RequestKey("reply")
"""And what its Service gave."""

_PIECE_BYTES = 256 * 1024
_WRITE_BYTES = 2 * _PIECE_BYTES
_GZIP_ABOVE = 128 * 1024
_GZIP_FORMAT = 31
_MAX_WARNINGS = 90
"""Python's HTTP client fails on a reply with more than 100 headers."""
_MAX_WARNING_LENGTH = 256
_MAX_WARNINGS_LENGTH = 4096
_EVENT_OPENINGS = {
    name: b'{"type":"%b","object":' % name.encode()
    for name in ("ADDED", "MODIFIED", "DELETED", "BOOKMARK", "ERROR")
}


def _headers(media_type: str, warnings: Sequence[str] = ()) -> CIMultiDict[str]:
    headers = CIMultiDict({hdrs.CONTENT_TYPE: media_type, hdrs.CACHE_CONTROL: "no-cache, private"})
    room = _MAX_WARNINGS_LENGTH
    distinct = dict.fromkeys(warnings)
    # They are cut short only if they do not all fit.
    longest = _MAX_WARNING_LENGTH if distinct and sum(map(len, distinct)) > room else room
    for warning in islice(distinct, _MAX_WARNINGS):
        text = "".join(c if c.isprintable() else " " for c in warning[:longest])
        quoted = text.replace("\\", "\\\\").replace('"', '\\"')
        if (room := room - len(text)) < 0:
            break
        headers.add(hdrs.WARNING, f'299 - "{quoted}"')
    return headers


def error_response(http: web.BaseRequest, request: Request | None, error: ApiError) -> web.Response:
    try:
        accept = http.headers.get(hdrs.ACCEPT, "")
        media_type = negotiate(accept, request).media_type if request else JSON
    except NotAcceptable:
        media_type = JSON
    headers = _headers(media_type, request.warnings if request else ())
    if error.retry_after:
        headers[hdrs.RETRY_AFTER] = str(error.retry_after)
    body = recode(encode(error.to_status()), media_type)
    return web.Response(body=body, status=error.code, headers=headers)


async def start_stream(http: web.BaseRequest, response: web.StreamResponse) -> web.StreamResponse:
    """Send the headers. The server can then end the stream in good order when it stops."""
    http[STREAM] = response
    await response.prepare(http)
    return response


async def respond(http: web.BaseRequest, request: Request, service: Service) -> web.StreamResponse:
    """For a resource request. Raises ApiError until the reply has begun."""
    media_type = JSON
    if request.subresource not in ("log", "exec"):
        media_type, request.view = negotiate(http.headers.get(hdrs.ACCEPT, ""), request)
    request.body = request.body or await read_body(http)
    reply = http[REPLY] = await service.serve(request)
    pretty = bool(request.parameters) and request.flag("pretty")
    match reply:
        case Document(body, code):
            if pretty or media_type != JSON:
                body = await formatted(body, media_type, pretty=pretty)
            return await _send(http, [body], code, _headers(media_type, request.warnings))
        case Listing() as listing:
            pieces: Iterable[bytes] = listing.pieces(_PIECE_BYTES)
            if pretty or media_type != JSON:
                pieces = await formatted_list(listing, media_type, pretty=pretty)
            return await _send(http, pieces, 200, _headers(media_type, request.warnings))
        case Events(batches):
            label = f"{PROTOBUF};stream=watch" if media_type == PROTOBUF else JSON
            async with aclosing(batches):
                frames = watch_frames(batches, media_type)
                return await _stream(http, frames, _headers(label, request.warnings))
        case Text(chunks):
            return await _stream(http, chunks, _headers("text/plain", request.warnings))
        case Command() as command:
            from apiplane.transport.http.exec import serve_command

            return await serve_command(http, request, command)


async def respond_with_document(
    http: web.BaseRequest, request: Request, documents: Documents
) -> web.StreamResponse:
    """For discovery and OpenAPI."""
    page = await documents.get(request.path, http.headers.get(hdrs.ACCEPT, ""))
    if page is None:
        raise NotFound.path()
    if request.verb not in ("get", "head"):
        raise MethodNotAllowed(f"{request.path} can only be read")
    headers = _headers(page.media_type)
    headers.update({hdrs.ETAG: page.etag, hdrs.VARY: hdrs.ACCEPT})
    if http.headers.get(hdrs.IF_NONE_MATCH) == page.etag:
        return web.Response(status=304, headers=headers)
    return await _send(http, [page.body], 200, headers)


async def _send(
    http: web.BaseRequest, pieces: Iterable[bytes], code: int, headers: CIMultiDict[str]
) -> web.StreamResponse:
    rest = iter(pieces)
    first = next(rest)
    while len(first) < _GZIP_ABOVE:
        if (more := next(rest, None)) is None:
            return web.Response(body=first, status=code, headers=headers)
        first += more
    compressor = None
    if "gzip" in http.headers.get(hdrs.ACCEPT_ENCODING, ""):
        compressor = isal_zlib.compressobj(1, wbits=_GZIP_FORMAT)
        headers[hdrs.CONTENT_ENCODING] = "gzip"
        headers.add(hdrs.VARY, hdrs.ACCEPT_ENCODING)
    response = await start_stream(http, web.StreamResponse(status=code, headers=headers))
    for piece in chain([first], rest):
        # A connection copies what it is given, and a shared document may be very large.
        for start in range(0, len(piece), _WRITE_BYTES):
            part = piece[start : start + _WRITE_BYTES]
            await response.write(compressor.compress(part) if compressor else part)
            await asyncio.sleep(0)
    await response.write_eof(compressor.flush() if compressor else b"")
    return response


async def _stream(
    http: web.BaseRequest, chunks: AsyncGenerator[bytes, None], headers: CIMultiDict[str]
) -> web.StreamResponse:
    async with aclosing(chunks):
        response = await start_stream(http, web.StreamResponse(headers=headers))
        async for chunk in chunks:
            await response.write(chunk)
    return response


async def watch_frames(
    batches: AsyncGenerator[Sequence[WatchEvent], None], media_type: str
) -> AsyncGenerator[bytes, None]:
    """Joins events into writes of bounded size: a stalled watcher holds one of them at most."""
    as_json = media_type != PROTOBUF
    try:
        async for batch in batches:
            parts: list[bytes] = []
            size = 0
            for event in batch:
                parts += _json_frame(event) if as_json else await protobuf_frame(event)
                if (size := size + len(event.body)) > _PIECE_BYTES:
                    yield b"".join(parts)
                    await asyncio.sleep(0)
                    parts, size = [], 0
            if parts:
                yield b"".join(parts)
    except ApiError as error:
        event = WatchEvent("ERROR", encode(error.to_status()))
        yield b"".join(_json_frame(event) if as_json else await protobuf_frame(event))


def _json_frame(event: WatchEvent) -> Sequence[bytes]:
    return _EVENT_OPENINGS[event.type], event.body, b"}\n"
