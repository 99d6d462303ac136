"""An extension at an https:// address. Requests and replies pass through as they are."""

import contextlib
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from urllib.parse import quote, urlencode

import msgspec
from aiohttp import hdrs, web
from multidict import CIMultiDict, MultiMapping

from aggregator import headers, http_calls, tunnel
from aggregator.backend import AGGREGATOR, Discovery, Endpoint
from aggregator.discovery import read_resource_list
from aggregator.http_pool import Connection, Pool
from apiplane.api.errors import ApiError, BadGateway, BadRequest, Unavailable
from apiplane.api.objects import dig, join_api_version
from apiplane.api.replies import Events, Reply, WatchEvent
from apiplane.api.request import JSON, Request
from apiplane.client.discovery import api_path
from apiplane.files import load_key_pair
from apiplane.pki import KeyPair
from apiplane.transport.http.requests import read_body
from apiplane.transport.http.responses import start_stream
from apiplane.transport.streams import started

_MAX_DOCUMENT_BYTES = 16 * 1024 * 1024
_MAX_REPLY_BYTES = 512 * 1024 * 1024
_LARGE = 64 * 1024
"""A smaller answer is sent on in one piece."""
_PATH_CHARACTERS = "/:@$&+=~"


class HttpBackend:
    def __init__(self, endpoint: Endpoint, proxy: KeyPair) -> None:
        self._host = f"Host: {endpoint.address.authority}\r\n"
        self._pool = Pool(endpoint.address, _tls(endpoint, proxy), endpoint.server_name)

    async def close(self) -> None:
        self._pool.close()

    async def discover(self, group: str, version: str) -> Discovery:
        root = api_path(join_api_version(group, version))[1:]
        resources = read_resource_list(await self._document(f"/{root}"), group, version)
        try:
            index = msgspec.json.decode(await self._document("/openapi/v3"))
        except (ApiError, ValueError, RecursionError):
            index = None
        # The index gives each document a URL with its hash.
        return Discovery(resources, str(dig(index, "paths", root, "serverRelativeURL") or ""))

    async def openapi(self, group: str, version: str) -> bytes:
        return await self._document(f"/openapi/v3/apis/{group}/{version}")

    async def serve(self, request: Request) -> Reply:
        """For the verbs on objects: logs and exec are only relayed."""
        if request.verb == "watch":
            return Events(await started(self._events(request)))
        async with self._call(request, http_calls.target_of(request)) as answer:
            body = await _read(answer, _MAX_REPLY_BYTES)
            return http_calls.read_reply(request, answer.status, body)

    async def respond(self, http: web.BaseRequest, request: Request) -> web.StreamResponse:
        # Built from what was parsed, so that the extension reads what was authorized.
        target = quote(request.path, _PATH_CHARACTERS)
        if request.parameters:
            target += f"?{urlencode(request.parameters)}"
        request.body = request.body or await read_body(http)
        given: MultiMapping[str] = http.headers
        if request.body and request.media_type == JSON != http.content_type:
            # Admission may have recoded it.
            given = CIMultiDict(given)
            given[hdrs.CONTENT_TYPE] = JSON
        sent = headers.forwarded(given)
        if upgrading := headers.wants_upgrade(given):
            if request.body:
                raise BadRequest("a request to upgrade the connection may not have a body")
            sent += headers.lines(headers.upgrading(given).items())
        answer = await self._ask(http.method, target, sent, request)
        try:
            kept = headers.end_to_end(answer.headers)
            if upgrading and answer.status == 101:
                kept.popall(hdrs.CONTENT_LENGTH, None)
                kept.update(headers.upgrading(answer.headers))
                response = web.StreamResponse(status=101, headers=kept)
                await tunnel.splice(http, response, answer)
                return response
            _check_status(answer.status)
            if answer.is_complete or int(kept.get(hdrs.CONTENT_LENGTH, _LARGE)) < _LARGE:
                body = answer.take() if answer.is_complete else await _read(answer, _LARGE)
                return web.Response(status=answer.status, headers=kept, body=body)
            response = web.StreamResponse(status=answer.status, headers=kept)
            await start_stream(http, response)
            # A watch whose extension is lost just ends, and its client resumes it.
            with contextlib.suppress(*([Unavailable] if request.verb == "watch" else [])):
                while chunk := await answer.read():
                    await response.write(chunk)
            return response
        finally:
            self._pool.release(answer)

    async def _ask(self, method: str, target: str, sent: str, request: Request) -> Connection:
        size = len(request.parent) + len(request.body)
        length = f"Content-Length: {size}\r\n" if size or method not in ("GET", "HEAD") else ""
        own = headers.vouching(request)
        head = f"{method} {target} HTTP/1.1\r\n{self._host}{sent}{own}{length}\r\n"
        return await self._pool.ask(method, head.encode() + request.parent + request.body)

    async def _document(self, path: str) -> bytes:
        async with self._call(Request("get", user=AGGREGATOR), path) as answer:
            return await _read(answer, _MAX_DOCUMENT_BYTES)

    async def _events(self, request: Request) -> AsyncGenerator[Sequence[WatchEvent], None]:
        async with self._call(request, http_calls.target_of(request)) as answer:
            yield ()
            async with contextlib.aclosing(http_calls.read_events(answer.read)) as batches:
                async for batch in batches:
                    yield batch

    @contextlib.asynccontextmanager
    async def _call(self, request: Request, target: str) -> AsyncIterator[Connection]:
        """A call of our own, whose refusal is raised."""
        own = {hdrs.ACCEPT: http_calls.accept_of(request), hdrs.USER_AGENT: request.user_agent}
        if request.body:
            own[hdrs.CONTENT_TYPE] = request.media_type
        method = http_calls.METHODS[request.verb]
        answer = await self._ask(method, target, headers.lines(own.items()), request)
        try:
            _check_status(answer.status)
            if answer.status < 300:
                yield answer
            elif answer.headers.get(hdrs.CONTENT_TYPE, "").startswith(JSON):
                raise ApiError.relayed(await _read(answer, _MAX_DOCUMENT_BYTES))
            else:
                raise BadGateway(f"the extension answered {answer.status} to {method} {target}")
        finally:
            self._pool.release(answer)


def _tls(endpoint: Endpoint, proxy: KeyPair) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if not endpoint.verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    elif not endpoint.ca_pem:
        context.load_default_certs()
    else:
        try:
            context.load_verify_locations(cadata=endpoint.ca_pem.decode("ascii", "ignore"))
        except (ssl.SSLError, ValueError):
            raise Unavailable("spec.caBundle holds no PEM certificate") from None
    load_key_pair(context, proxy.cert_pem + proxy.key_pem)
    return context


def _check_status(status: int) -> None:
    """A client would follow a redirect with its own credentials, wherever it led."""
    if not 200 <= status < 600 or (300 <= status < 400 and status != 304):
        raise BadGateway(f"the extension answered {status}, which is not passed on")


async def _read(answer: Connection, limit: int) -> bytes:
    body = bytearray()
    while chunk := await answer.read():
        body += chunk
        if len(body) > limit:
            raise BadGateway(f"the extension's answer is over {limit} bytes")
    return bytes(body)
