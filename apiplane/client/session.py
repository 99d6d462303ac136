"""Requests to an API server. Every failure is an ApiError, and no write is ever sent twice."""

import contextlib
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Mapping, Sequence
from typing import Any, Protocol, Self

import aiohttp
import msgspec
from yarl import URL

from apiplane.api import errors
from apiplane.api.errors import ApiError
from apiplane.api.objects import Json, decode, dig, encode
from apiplane.client.kubeconfig import Kubeconfig
from apiplane.client.login import Login, Proof

Query = Mapping[str, str | int | bool | Sequence[str] | None]
"""Parameters that are None are left out."""

_CONNECT_SECONDS = 10
_UNTIMED = aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS)
_MAX_SHOWN_BODY = 300
_REASONS = {
    error.code: error.reason
    for error in (
        errors.BadRequest,
        errors.Unauthorized,
        errors.Forbidden,
        errors.NotFound,
        errors.TooManyRequests,
        errors.Unavailable,
        errors.Timeout,
    )
}


class Unreachable(errors.Unavailable):
    """No connection was made, so nothing was sent."""


class NoAnswer(errors.Timeout):
    """The connection broke or time ran out. A write may have been applied."""


class Connection(Protocol):
    """A way to an API server. `Client` describes the methods."""

    async def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        query: Query | None = None,
        content_type: str = ...,
        accept: str = ...,
    ) -> Json: ...

    def stream(
        self, path: str, query: Query | None = None, accept: str = ...
    ) -> contextlib.AbstractAsyncContextManager[AsyncIterator[bytes]]: ...


class Client:
    """Use it as an async context manager. Paths are already percent-encoded."""

    def __init__(self, config: Kubeconfig, *, agent: str = "apiplane", timeout: float = 70) -> None:
        """`agent` is the User-Agent, and so the default field manager."""
        self.config = config
        self.namespace = config.namespace
        self._agent = agent
        self._timeout = aiohttp.ClientTimeout(timeout, sock_connect=_CONNECT_SECONDS)
        self._login = Login(config)

    async def __aenter__(self) -> Self:
        self._session = aiohttp.ClientSession(
            # Watches hold connections for long, so a limit would starve other requests.
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"User-Agent": self._agent, "Accept": "application/json, */*"},
            proxy=self.config.cluster.proxy_url or None,
            timeout=_UNTIMED,
        )
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._session.close()

    async def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        query: Query | None = None,
        content_type: str = "application/json",
        accept: str = "",
    ) -> Json:
        """Send a JSON value, or bytes as they are, and return the JSON reply."""
        with self._translated():
            async with await self._send(
                method, path, body, query, content_type, accept, self._timeout
            ) as response:
                data = await response.read()
        return decode_reply(data)

    @contextlib.asynccontextmanager
    async def stream(
        self, path: str, query: Query | None = None, accept: str = ""
    ) -> AsyncIterator[AsyncIterator[bytes]]:
        """The body of a successful GET as it arrives, with no time limit."""
        with self._translated():
            response = await self._send("GET", path, None, query, "", accept, _UNTIMED)
        async with response, contextlib.aclosing(self._chunks(response)) as chunks:
            yield chunks

    @contextlib.asynccontextmanager
    async def websocket(
        self, path: str, query: Query | None = None, protocols: Sequence[str] = ()
    ) -> AsyncIterator[aiohttp.ClientWebSocketResponse]:
        proof = await self._login.proof()

        # aiohttp drops the body of a refused upgrade, which says why, unless a middleware reads it.
        async def check(
            request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
        ) -> aiohttp.ClientResponse:
            return await self._checked(await send(request), proof)

        async with aiohttp.ClientSession(
            headers=self._session.headers, timeout=_UNTIMED, middlewares=[check]
        ) as session:
            with self._translated():
                socket = await session.ws_connect(
                    self._url(path, query),
                    protocols=protocols,
                    headers=proof.headers,
                    ssl=proof.tls,
                    server_hostname=self.config.cluster.tls_server_name or None,
                    proxy=self.config.cluster.proxy_url or None,
                )
            async with socket:
                yield socket

    async def _send(
        self,
        method: str,
        path: str,
        body: Any,
        query: Query | None,
        content_type: str,
        accept: str,
        timeout: aiohttp.ClientTimeout,
    ) -> aiohttp.ClientResponse:
        proof = await self._login.proof()
        headers = [*proof.headers, ("Accept", accept)] if accept else proof.headers
        if body is not None:
            headers = [*headers, ("Content-Type", content_type)]
            body = body if isinstance(body, bytes) else encode(body)
        response = await self._session.request(
            method,
            self._url(path, query),
            data=body,
            headers=headers,
            ssl=proof.tls,
            server_hostname=self.config.cluster.tls_server_name or None,
            timeout=timeout,
            allow_redirects=False,
            middlewares=(self._send_once,) if method in ("PUT", "DELETE") else (),
        )
        return await self._checked(response, proof)

    async def _send_once(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        """aiohttp resends a PUT or DELETE whose connection broke, unless the error is not its own.

        The second would get a 409 or 404, and hide that the first was applied.
        """
        with self._translated():
            return await send(request)

    async def _checked(
        self, response: aiohttp.ClientResponse, proof: Proof
    ) -> aiohttp.ClientResponse:
        if response.status < 300:
            return response
        if response.status == 401:
            self._login.refused(proof)
        async with response:
            raise _refusal(response, await response.read())

    async def _chunks(self, response: aiohttp.ClientResponse) -> AsyncGenerator[bytes]:
        with self._translated():
            async for chunk in response.content.iter_any():
                yield chunk

    def _url(self, path: str, query: Query | None) -> URL:
        return with_query(self.config.cluster.server + path, query)

    @contextlib.contextmanager
    def _translated(self) -> Iterator[None]:
        server = self.config.cluster.server
        try:
            yield
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            cause = getattr(error, "os_error", "timed out")
            raise Unreachable(f"cannot connect to {server}: {cause}") from error
        except TimeoutError as error:
            raise NoAnswer(f"{server} did not answer in time") from error
        except aiohttp.ClientError as error:
            raise NoAnswer(f"the connection to {server} failed: {error}") from error


def with_query(address: str, query: Query | None) -> URL:
    url = URL(address, encoded=True)
    if not query:
        return url
    return url.extend_query(
        {
            name: str(value).lower() if isinstance(value, bool) else value
            for name, value in query.items()
            if value is not None
        }
    )


def decode_reply(data: bytes | bytearray) -> Json:
    try:
        value = decode(data)
    except msgspec.DecodeError:
        value = None
    if not isinstance(value, dict):
        raise ApiError(f"the server's reply is not a JSON object: {_shown(data)}")
    return value


def _refusal(response: aiohttp.ClientResponse, body: bytes) -> ApiError:
    """Balancers and kube-apiserver's flow control answer with plain text in place of a Status."""
    status: Json = {
        "reason": _REASONS.get(response.status, ""),
        "message": f"the server answered {response.status}: {_shown(body) or response.reason}",
    }
    with contextlib.suppress(msgspec.DecodeError):
        if dig(value := decode(body), "kind") == "Status":
            status |= value
    error = ApiError.from_status(status | {"code": response.status})
    if (seconds := response.headers.get("Retry-After", "")).isdecimal():
        error.retry_after = int(seconds)
    return error


def _shown(body: bytes | bytearray) -> str:
    return " ".join(body[:_MAX_SHOWN_BODY].decode(errors="replace").split())
