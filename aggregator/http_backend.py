"""An extension at an https:// address. Requests and replies pass through as they are."""

import asyncio
import contextlib
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Sequence
from urllib.parse import quote, urlencode

import aiohttp
import msgspec
from aiohttp import hdrs, web
from multidict import CIMultiDict
from yarl import URL

from aggregator import headers, http_calls, tunnel
from aggregator.backend import AGGREGATOR, Discovery, Endpoint
from aggregator.discovery import read_resource_list
from apiplane.api.errors import ApiError, BadGateway, BadRequest, Unavailable
from apiplane.api.objects import dig, join_api_version
from apiplane.api.replies import Events, Reply, WatchEvent
from apiplane.api.request import JSON, Request
from apiplane.client.discovery import api_path
from apiplane.files import load_key_pair
from apiplane.pki import KeyPair
from apiplane.transport.http.front_proxy import PARENT_LENGTH
from apiplane.transport.http.requests import read_body
from apiplane.transport.http.responses import start_stream
from apiplane.transport.streams import CHUNK_SIZE, started

_MAX_DOCUMENT_BYTES = 16 * 1024 * 1024
_MAX_REPLY_BYTES = 512 * 1024 * 1024
_PATH_CHARACTERS = "/:@$&+=~"


class HttpBackend:
    def __init__(self, endpoint: Endpoint, proxy: KeyPair) -> None:
        self._endpoint = endpoint
        self._tls = _tls(endpoint, proxy)
        self._enders: set[Callable[[], None]] = set()
        self._session = aiohttp.ClientSession(
            # Watches hold their connections, so a limit would starve other requests.
            connector=aiohttp.TCPConnector(limit=0, ssl=self._tls),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
            auto_decompress=False,
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
        )

    async def close(self) -> None:
        # Closing the session alone would leave the readers of its streams waiting.
        for end in list(self._enders):
            end()
        await self._session.close()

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
        sent = headers.forwarded(http.headers, request.user)
        body = request.body = request.body or await read_body(http)
        upgrading = headers.wants_upgrade(http.headers)
        if upgrading and body:
            raise BadRequest("a request to upgrade the connection may not have a body")
        if request.parent:
            sent[PARENT_LENGTH], body = str(len(request.parent)), request.parent + body
        if upgrading:
            return await self._upgrade(http, target, sent, body)
        async with self._exchange(http.method, target, sent, body) as answer:
            kept = headers.end_to_end(answer.headers)
            if answer.content_length is not None and answer.content_length <= CHUNK_SIZE:
                return web.Response(status=answer.status, headers=kept, body=await answer.read())
            response = web.StreamResponse(status=answer.status, headers=kept)
            await start_stream(http, response)
            # A watch whose extension is lost just ends, and its client resumes it.
            lost = (aiohttp.ClientError,) if request.verb == "watch" else ()
            with contextlib.suppress(*lost):
                async for chunk in answer.content.iter_any():
                    await response.write(chunk)
            return response

    async def _upgrade(
        self, http: web.BaseRequest, target: str, sent: CIMultiDict[str], body: bytes
    ) -> web.StreamResponse:
        address = self._endpoint.address
        sent.update({hdrs.HOST: address.authority, **headers.upgrading(http.headers)})
        with self._translated(OSError), contextlib.ExitStack() as stack:
            reader, writer = await asyncio.open_connection(
                address.host,
                address.port,
                ssl=self._tls,
                server_hostname=self._endpoint.server_name,
            )
            # An orderly close would wait behind input that the command is not reading.
            stack.callback(writer.transport.abort)
            stack.enter_context(self._ended_on_close(writer.transport.abort))
            answer = await tunnel.ask_upgrade(
                reader, writer, http.method, target, sent.items(), body
            )
            kept = headers.end_to_end(answer.headers)
            kept.popall(hdrs.CONTENT_LENGTH, None)
            if answer.status != 101:
                _check_status(answer.status)
                return web.Response(status=answer.status, headers=kept, body=answer.body)
            kept.update(headers.upgrading(answer.headers))
            response = web.StreamResponse(status=101, headers=kept)
            await tunnel.splice(http, response, reader, writer)
            return response

    async def _document(self, path: str) -> bytes:
        async with self._call(Request("get", user=AGGREGATOR), path) as answer:
            return await _read(answer, _MAX_DOCUMENT_BYTES)

    async def _events(self, request: Request) -> AsyncGenerator[Sequence[WatchEvent], None]:
        async with self._call(request, http_calls.target_of(request)) as answer:
            yield ()
            async with contextlib.aclosing(http_calls.read_events(answer.content)) as batches:
                async for batch in batches:
                    yield batch

    @contextlib.asynccontextmanager
    async def _call(self, request: Request, target: str) -> AsyncIterator[aiohttp.ClientResponse]:
        """A call of our own, whose refusal is raised."""
        own = {hdrs.ACCEPT: http_calls.accept_of(request), hdrs.USER_AGENT: request.user_agent}
        sent = headers.forwarded(CIMultiDict(own), request.user)
        if request.body:
            sent[hdrs.CONTENT_TYPE] = request.media_type
        method = http_calls.METHODS[request.verb]
        async with self._exchange(method, target, sent, request.body) as answer:
            if answer.status < 300:
                yield answer
            elif answer.content_type == JSON:
                raise ApiError.relayed(await _read(answer, _MAX_DOCUMENT_BYTES))
            else:
                raise BadGateway(f"the extension answered {answer.status} to {method} {target}")

    @contextlib.asynccontextmanager
    async def _exchange(
        self, method: str, target: str, sent: CIMultiDict[str], body: bytes
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        with self._translated(aiohttp.ClientError):
            async with self._session.request(
                method,
                URL(f"https://{self._endpoint.address.authority}{target}", encoded=True),
                headers=sent,
                data=body or None,
                server_hostname=self._endpoint.server_name,
                allow_redirects=False,
                middlewares=(self._send_once,) if method in ("PUT", "DELETE") else (),
            ) as answer:
                _check_status(answer.status)
                with self._ended_on_close(answer.close):
                    yield answer

    async def _send_once(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        """aiohttp repeats these methods after an error of its own, though they may have run."""
        with self._translated(aiohttp.ClientError):
            return await send(request)

    @contextlib.contextmanager
    def _ended_on_close(self, end: Callable[[], None]) -> Iterator[None]:
        self._enders.add(end)
        try:
            yield
        finally:
            self._enders.discard(end)

    @contextlib.contextmanager
    def _translated(self, failure: type[Exception]) -> Iterator[None]:
        try:
            yield
        except failure as error:
            cause = getattr(error, "certificate_error", None) or getattr(error, "os_error", error)
            raise Unavailable(f"cannot reach {self._endpoint.address}: {cause}") from None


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


async def _read(answer: aiohttp.ClientResponse, limit: int) -> bytes:
    body = bytearray()
    async for chunk in answer.content.iter_any():
        body += chunk
        if len(body) > limit:
            raise BadGateway(f"the extension's answer is over {limit} bytes")
    return bytes(body)
