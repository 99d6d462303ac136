"""Follows the keys that an OpenID provider publishes."""

import asyncio
import contextlib
import logging
import ssl
from collections.abc import Sequence
from typing import Any, TypeVar

import aiohttp
import msgspec

from apiplane.api.objects import Json
from apiplane.files import trust_authorities
from apiserver.auth.settings import OidcSettings
from apiserver.auth.tokens.signed import VerifyingKey

log = logging.getLogger(__name__)

MAX_DOCUMENT_BYTES = 1024 * 1024
_FETCH_TIMEOUT = 5.0
_PAUSE = 2.0
"""Seconds between fetches, at least. Anyone can cause one, by sending a token."""
_REFRESH_EVERY = 300.0
_KEY_TYPES = {"RS": "RSA", "PS": "RSA", "ES": "EC"}

Shape = TypeVar("Shape")


class _Configuration(msgspec.Struct):
    issuer: str
    jwks_uri: str


class _KeySet(msgspec.Struct):
    keys: list[dict[str, Any]]


class ProviderKeys:
    """Nothing is fetched before the first token. While the provider is down, the last keys stay."""

    def __init__(self, settings: OidcSettings) -> None:
        self.current: Sequence[VerifyingKey] = ()
        """A new sequence whenever the provider publishes something else."""
        self._settings = settings
        self._published: list[Json] = []
        self._failure = ""
        self._wanted = asyncio.Event()
        self._fetched = asyncio.Event()
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if settings.ca_file:
            trust_authorities(self._tls, settings.ca_file)
        else:
            self._tls.load_default_certs()

    async def refresh(self) -> None:
        """Wait for a fetch. If one has only just ended, ask for the next and return at once."""
        self._wanted.set()
        await self._fetched.wait()

    async def run(self) -> None:
        await self._wanted.wait()
        while True:
            await self._follow()
            self._wanted.clear()
            self._fetched.set()
            await asyncio.sleep(_PAUSE)
            self._fetched.clear()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._wanted.wait(), _REFRESH_EVERY)

    async def _follow(self) -> None:
        try:
            async with asyncio.timeout(_FETCH_TIMEOUT):
                published = await self._fetch()
        except (aiohttp.ClientError, OSError, ValueError, RecursionError) as error:
            failure = str(error) or type(error).__name__
            if failure != self._failure:
                log.warning("cannot get the keys of %s: %s", self._settings.issuer_url, failure)
            self._failure = failure
            return
        self._failure = ""
        if published != self._published:
            self._published = published
            self.current = [key for entry in published if (key := self._usable(entry))]

    async def _fetch(self) -> list[Json]:
        issuer = self._settings.issuer_url
        connector = aiohttp.TCPConnector(ssl=self._tls)
        async with aiohttp.ClientSession(
            connector=connector, trust_env=True, middlewares=[_only_https]
        ) as session:
            url = f"{issuer.removesuffix('/')}/.well-known/openid-configuration"
            configuration = await _get(session, url, _Configuration)
            if configuration.issuer != issuer:
                raise ValueError(f"it calls itself {configuration.issuer[:200]!r}")
            return (await _get(session, configuration.jwks_uri, _KeySet)).keys

    def _usable(self, entry: Json) -> VerifyingKey | None:
        import jwt

        algorithms = [
            name
            for name in self._settings.signing_algorithms
            if entry.get("kty") == _KEY_TYPES[name[:2]] and entry.get("alg", name) == name
        ]
        if not algorithms or entry.get("use", "sig") != "sig" or "d" in entry:
            return None
        try:
            return VerifyingKey(
                entry.get("kid", ""), jwt.PyJWK(entry, algorithms[0]).key, algorithms
            )
        except (jwt.PyJWTError, ValueError, TypeError):
            return None


async def _only_https(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """Sees each redirect too. Keys that came in the clear could be anyone's."""
    if request.url.scheme != "https":
        raise ValueError(f"{request.url} is not an https URL")
    return await send(request)


async def _get(session: aiohttp.ClientSession, url: str, shape: type[Shape]) -> Shape:
    async with session.get(url, raise_for_status=True) as response:
        body = bytearray()
        async for chunk in response.content.iter_any():
            body += chunk
            if len(body) > MAX_DOCUMENT_BYTES:
                raise ValueError(f"{url} is over {MAX_DOCUMENT_BYTES} bytes")
    return msgspec.json.decode(body, type=shape)
