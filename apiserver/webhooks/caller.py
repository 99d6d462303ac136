"""Posts reviews to webhooks, at a URL or behind a Service."""

import base64
import math
import random
import ssl
from functools import cached_property, lru_cache

import aiohttp
from yarl import URL

from apiplane.api.encoding import load_json
from apiplane.api.errors import BadRequest
from apiplane.api.objects import Json, encode
from apiplane.api.request import JSON
from apiserver.webhooks.services import ServiceResolver, Unresolved

MAX_ANSWER_BYTES = 64 * 1024 * 1024


class WebhookFailed(Exception):
    """The webhook could not be called, or its answer cannot be used."""


@lru_cache(256)
def _trusting(ca_bundle: str) -> ssl.SSLContext:
    """Without a bundle, the system's authorities."""
    context = ssl.create_default_context(cadata=base64.b64decode(ca_bundle).decode() or None)
    # Go takes the loosely made certificates that many webhooks have, and any of them as a root.
    context.verify_flags = ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


class WebhookCaller:
    def __init__(self, services: ServiceResolver) -> None:
        self._services = services

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        connector = aiohttp.TCPConnector(limit=0)
        return aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())

    async def close(self) -> None:
        if "_session" in vars(self):
            await self._session.close()

    async def post(self, client_config: Json, review: Json, timeout: float) -> Json:
        try:
            url, name = self._locate(client_config)
            async with self._session.post(
                url.update_query(timeout=f"{math.ceil(timeout)}s"),
                data=encode(review),
                headers={"Content-Type": JSON, "Accept": JSON},
                ssl=_trusting(client_config.get("caBundle", "")),
                server_hostname=name,
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(total=timeout, ceil_threshold=float("inf")),
            ) as response:
                body = bytearray()
                async for chunk in response.content.iter_any():
                    body += chunk
                    if len(body) > MAX_ANSWER_BYTES:
                        raise WebhookFailed(f"its answer is over {MAX_ANSWER_BYTES} bytes")
            if not 200 <= response.status < 300:
                raise WebhookFailed(f"it answered {response.status} {response.reason}")
            answer = load_json(bytes(body))
        except TimeoutError:
            raise WebhookFailed(f"it did not answer in {timeout:.3g} s") from None
        except (aiohttp.ClientError, OSError, ValueError, BadRequest, Unresolved) as error:
            raise WebhookFailed(str(error) or type(error).__name__) from None
        if type(answer) is not dict:
            raise WebhookFailed("its answer is not a JSON object")
        return answer

    def _locate(self, client_config: Json) -> tuple[URL, str | None]:
        """Where to connect, and the name that the certificate must have if not the URL's."""
        if (service := client_config.get("service")) is None:
            return URL(client_config["url"]), None
        namespace, name = service["namespace"], service["name"]
        host, port = random.choice(self._services.addresses(namespace, name, service["port"]))
        url = URL.build(scheme="https", host=host, port=port, path=service.get("path") or "/")
        return url, f"{name}.{namespace}.svc"
