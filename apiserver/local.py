"""How the server's own code calls the API: through the same service, with no network."""

from typing import NamedTuple

from apiplane.api.objects import Json, decode, encode
from apiplane.api.replies import Document, Service
from apiplane.api.request import AUTHENTICATED, MASTERS, Request, User

SERVER = User("system:apiserver", (MASTERS, AUTHENTICATED))
MANAGER = "kube-apiserver"
"""The name under which tools expect the server's own writes in managedFields."""


class Endpoint(NamedTuple):
    group: str
    version: str
    plural: str


NAMESPACES = Endpoint("", "v1", "namespaces")
DEFINITIONS = Endpoint("apiextensions.k8s.io", "v1", "customresourcedefinitions")


class LocalClient:
    def __init__(self, service: Service) -> None:
        self._service = service

    async def create(self, endpoint: Endpoint, obj: Json) -> Json:
        return await self._send("create", endpoint, obj, "", "")

    async def update(self, endpoint: Endpoint, obj: Json, subresource: str = "") -> Json:
        return await self._send("update", endpoint, obj, obj["metadata"]["name"], subresource)

    async def _send(
        self, verb: str, endpoint: Endpoint, obj: Json, name: str, subresource: str
    ) -> Json:
        namespace = obj["metadata"].get("namespace", "")
        request = Request(verb, *endpoint, namespace, name, subresource, body=encode(obj))
        request.user, request.user_agent = SERVER, MANAGER
        reply = await self._service.serve(request)
        assert isinstance(reply, Document)
        written: Json = decode(reply.body)
        return written
