"""An extension at a grpcs:// address."""

import grpc
from aiohttp import web

from aggregator.backend import Discovery, Endpoint
from apiplane.api.errors import NotFound
from apiplane.api.replies import Reply
from apiplane.api.request import Request
from apiplane.pki import KeyPair
from apiplane.transport.grpc.client import MAX_MESSAGE_BYTES, GrpcClient
from apiplane.transport.http.responses import respond

_OPTIONS = (
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.enable_http_proxy", 0),
    # A new channel must not inherit the connection that its predecessor gave up on.
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    # A container may come back at another address. By default that takes 30 s to notice.
    ("grpc.dns_min_time_between_resolutions_ms", 1000),
    ("grpc.service_config_disable_resolution", 1),
)


class GrpcBackend:
    def __init__(self, endpoint: Endpoint, proxy: KeyPair) -> None:
        self._channel = grpc.aio.secure_channel(
            # Without the scheme, a host named "unix" would be taken for one.
            f"dns:///{endpoint.address.authority}",
            grpc.ssl_channel_credentials(endpoint.ca_pem or None, proxy.key_pem, proxy.cert_pem),
            (*_OPTIONS, ("grpc.ssl_target_name_override", _as_authority(endpoint.server_name))),
        )
        self._client = GrpcClient(self._channel)

    async def discover(self, group: str, version: str) -> Discovery:
        return Discovery(*await self._client.discover(group, version))

    async def openapi(self, group: str, version: str) -> bytes:
        return await self._client.openapi(group, version)

    async def serve(self, request: Request) -> Reply:
        if request.tail:
            raise NotFound.path()
        return await self._client.serve(request)

    async def respond(self, http: web.BaseRequest, request: Request) -> web.StreamResponse:
        return await respond(http, request, self)

    async def close(self) -> None:
        await self._channel.close()


def _as_authority(host: str) -> str:
    return f"[{host}]" if ":" in host else host
