"""A Request made in this process as an HTTP call, and its answer as a Reply."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from typing import Literal
from urllib.parse import quote, urlencode

import msgspec

from apiplane.api.encoding import MAX_BODY_BYTES
from apiplane.api.errors import ApiError, BadGateway
from apiplane.api.objects import Json, decode
from apiplane.api.replies import Document, Listing, WatchEvent
from apiplane.api.request import JSON, Request, View
from apiplane.client.discovery import api_path

METHODS = {
    "get": "GET",
    "list": "GET",
    "watch": "GET",
    "create": "POST",
    "update": "PUT",
    "patch": "PATCH",
    "delete": "DELETE",
    "deletecollection": "DELETE",
}
_LISTING_VERBS = ("list", "deletecollection")


class _Event(msgspec.Struct):
    type: Literal["ADDED", "MODIFIED", "DELETED", "BOOKMARK", "ERROR"]
    object: msgspec.Raw


def target_of(request: Request) -> str:
    scope = ("namespaces", request.namespace) if request.namespace else ()
    # Only the older form of a watch can name one object.
    watch = "watch" if request.verb == "watch" and request.name else ""
    parts = (watch, *scope, request.resource, request.name, request.subresource)
    path = api_path(request.api_version) + "".join(f"/{quote(p, safe='')}" for p in parts if p)
    query: Json = msgspec.to_builtins(request.options)
    if request.verb == "watch":
        query["watch"] = True
    return f"{path}?{urlencode(query, doseq=True)}"


def accept_of(request: Request) -> str:
    if request.view is View.OBJECT:
        return JSON
    many = request.view is View.METADATA and request.verb in _LISTING_VERBS
    return f"{JSON};as={request.view.value}{'List' * many};g=meta.k8s.io;v=v1,{JSON}"


def read_reply(request: Request, code: int, body: bytes) -> Document | Listing:
    if request.verb not in _LISTING_VERBS:
        return Document(body, code)
    try:
        fields = msgspec.json.decode(body, type=dict[str, msgspec.Raw])
        name = "rows" if "rows" in fields else "items"
        items = msgspec.json.decode(fields.pop(name, b"[]"), type=list[msgspec.Raw] | None)
        envelope = {field: decode(value) for field, value in fields.items()}
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadGateway(f"the extension sent a list that cannot be read: {error}") from None
    return Listing(envelope, [bytes(item) for item in items or ()], name)


async def read_events(
    read: Callable[[], Awaitable[bytes]],
) -> AsyncGenerator[Sequence[WatchEvent], None]:
    pending = bytearray()
    while chunk := await read():
        pending += chunk
        if b"\n" in chunk:
            *lines, pending = pending.split(b"\n")
            for event in map(_read_event, filter(bytearray.strip, lines)):
                yield [event]
        if len(pending) > 2 * MAX_BODY_BYTES:
            raise BadGateway(f"the extension sent an event of over {2 * MAX_BODY_BYTES} bytes")


def _read_event(line: bytearray) -> WatchEvent:
    try:
        event = msgspec.json.decode(line, type=_Event)
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadGateway(f"the extension sent an event that cannot be read: {error}") from None
    if event.type == "ERROR":
        raise ApiError.relayed(bytes(event.object))
    return WatchEvent(event.type, bytes(event.object))
