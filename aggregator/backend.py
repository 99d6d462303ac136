"""Where an extension is and how it is trusted, and what the aggregator asks of each transport."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

from aiohttp import web

from apiplane.api.apiservice import Address
from apiplane.api.objects import Json
from apiplane.api.replies import Service
from apiplane.api.request import AUTHENTICATED, MASTERS, Request, User

AGGREGATOR = User("system:kube-aggregator", (MASTERS, AUTHENTICATED))
"""Who asks for discovery and OpenAPI, under the name that extensions know from Kubernetes."""


@dataclass(frozen=True)
class Endpoint:
    address: Address
    server_name: str
    ca_pem: bytes
    """If empty, the system's authorities are trusted."""
    verify: bool


class Discovery(NamedTuple):
    resources: list[Json]
    """APIResourceDiscovery entries."""
    openapi_revision: str


class Backend(Service, Protocol):
    """Pooled connections to one endpoint. Every failure is an ApiError. Callers set deadlines."""

    async def discover(self, group: str, version: str) -> Discovery: ...

    async def openapi(self, group: str, version: str) -> bytes: ...

    async def respond(self, http: web.BaseRequest, request: Request) -> web.StreamResponse: ...

    async def close(self) -> None:
        """Ends the calls in flight."""
