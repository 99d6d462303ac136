"""Reads an HTTP request's method, path and query as a call to the API."""

import asyncio
import time
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from aiohttp import hdrs, web
from aiohttp.http import HttpProcessingError
from msgspec import structs
from yarl import URL

from apiplane.api.durations import duration
from apiplane.api.encoding import MAX_BODY_BYTES
from apiplane.api.errors import BadRequest, SlowClient, TooLarge
from apiplane.api.request import JSON, Options, Request, is_true

BODY_TIMEOUT = 30.0
_VERBS = {
    "GET": "get",
    "HEAD": "get",
    "POST": "create",
    "PUT": "update",
    "PATCH": "patch",
    "DELETE": "delete",
}
_COLLECTION_VERBS = {"get": "list", "delete": "deletecollection"}
_CONNECTING = ("attach", "exec", "portforward")
"""Subresources that a WebSocket opens with a GET, although they are no read."""
_NAMESPACE_SUBRESOURCES = ("status", "finalize")
_OPTIONS = {field.encode_name: field for field in structs.fields(Options)}
_MAX_REMEMBERED_QUERY = 512


class _Query(NamedTuple):
    options: Options
    parameters: tuple[tuple[str, str], ...]
    watch: bool
    timeout: float | None
    """How long the client will wait: 0 if it does not say, None if that is no duration."""


def _option(name: str, texts: list[str]) -> Any:
    wanted, text = _OPTIONS[name].type, texts[0]
    if wanted in (bool, bool | None):
        return is_true(text)
    if wanted in (int, int | None):
        try:
            return max(-(2**63), min(int(text or 0), 2**63 - 1))
        except ValueError:
            raise BadRequest(f"{name} must be an integer, not {text[:40]!r}") from None
    return tuple(texts) if name == "dryRun" else text


def _parse_query(text: str) -> _Query:
    parameters = tuple(parse_qsl(text, keep_blank_values=True))
    given: dict[str, list[str]] = {}
    for name, value in parameters:
        given.setdefault(name, []).append(value)
    options = {
        _OPTIONS[name].name: _option(name, texts)
        for name, texts in given.items()
        if name in _OPTIONS
    }
    try:
        timeout = duration(given.get("timeout", [""])[0] or "0")
    except ValueError:
        timeout = None
    return _Query(Options(**options), parameters, is_true(given.get("watch", ["0"])[0]), timeout)


_remembered_query = lru_cache(1024)(_parse_query)


def as_text(header: str) -> str:
    """Bytes that are no UTF-8 reach us as lone surrogates, which nothing can encode."""
    return header if header.isascii() else header.encode(errors="replace").decode()


def parse_request(http: web.BaseRequest) -> Request:
    """All but the body, the view and the user."""
    request, headers = parse_target(http.method, http.rel_url), http.headers
    media_type = headers.get(hdrs.CONTENT_TYPE, "").partition(";")[0].strip().lower()
    request.media_type = as_text(media_type) or JSON
    request.user_agent = as_text(headers.get(hdrs.USER_AGENT, ""))
    return request


def parse_target(method: str, url: URL) -> Request:
    text = as_text(url.raw_query_string)
    query = _remembered_query(text) if len(text) <= _MAX_REMEMBERED_QUERY else _parse_query(text)
    request = Request(
        method.lower(), path=url.path, options=query.options, parameters=query.parameters
    )
    if query.timeout:
        request.deadline = time.monotonic() + query.timeout
    parts = request.path.strip("/").split("/")
    if ".." in parts or "." in parts or (len(parts) > 1 and "" in parts):
        raise BadRequest("a path may not have an empty, '.' or '..' segment")
    if not request.path.isprintable():
        raise BadRequest("a path may have only printable characters")
    if parts[0] == "apis" and len(parts) > 3:
        request.group, request.version = parts[1:3]
        _locate(request, parts[3:], _VERBS.get(method, ""), query.watch)
    elif parts[0] == "api" and len(parts) > 2:
        request.version = parts[1]
        _locate(request, parts[2:], _VERBS.get(method, ""), query.watch)
    if query.timeout is None and not request.is_long_running:
        raise BadRequest("timeout must be a duration such as 90s or 5m")
    return request


def _locate(request: Request, parts: list[str], verb: str, watch: bool) -> None:
    if parts[0] == "watch" and len(parts) > 1 and verb == "get":
        verb, parts = "watch", parts[1:]
    if parts[0] == "namespaces" and len(parts) > 2 and parts[2] not in _NAMESPACE_SUBRESOURCES:
        request.namespace, parts = parts[1], parts[2:]
    request.resource = parts[0]
    if len(parts) == 1:
        verb = "watch" if watch and verb == "get" else _COLLECTION_VERBS.get(verb, verb)
    else:
        request.name = parts[1]
    if len(parts) > 2:
        request.subresource, request.tail = parts[2], "/".join(parts[3:])
        if verb == "get" and request.subresource in _CONNECTING:
            verb = "create"
    request.verb = verb or request.verb


async def read_body(http: web.BaseRequest) -> bytes:
    if not http.body_exists:
        return b""
    try:
        if (http.content_length or 0) <= MAX_BODY_BYTES:
            if http.headers.get(hdrs.EXPECT, "").lower() == "100-continue" and http.transport:
                http.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            if http.content.is_eof():
                return await http.read()
            async with asyncio.timeout(BODY_TIMEOUT):
                return await http.read()
    except TimeoutError:
        raise SlowClient(f"the body did not arrive in {BODY_TIMEOUT:g} seconds") from None
    except web.HTTPRequestEntityTooLarge:
        pass
    except (web.RequestPayloadError, HttpProcessingError):
        raise BadRequest("the body is not framed as its headers say") from None
    raise TooLarge(f"Request entity too large: the limit is {MAX_BODY_BYTES} bytes")
