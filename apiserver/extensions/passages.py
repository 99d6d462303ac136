"""What the main server sees to around a request that it passes on, unless that only reads."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import NamedTuple

from aiohttp import web

from aggregator.extension import Extension
from aggregator.link import Link
from aggregator.routes import Routes
from apiplane.api.encoding import load_json, load_yaml
from apiplane.api.errors import Forbidden, NotFound
from apiplane.api.objects import Json, dig, encode
from apiplane.api.replies import Document, Reply
from apiplane.api.request import Request
from apiplane.api.tasks import weighed
from apiplane.rest.bodies import require_object
from apiplane.rest.catalog import Catalog
from apiplane.rest.proposals import is_apply
from apiplane.rest.resource import Resource
from apiplane.storage.contract import Storage
from apiplane.storage.record import Key
from apiplane.transport.http.requests import read_body
from apiserver.admission.dynamic.connections import CONNECTING
from apiserver.admission.namespaces import require_open
from apiserver.extensions.admission import ExtensionAdmission, kind_at
from apiserver.extensions.footprints import Footprints
from apiserver.local import SERVER

_READS = frozenset(("get", "list", "watch"))


class Passage(NamedTuple):
    link: Link
    around: Callable[[Request], AbstractAsyncContextManager[None]]

    async def serve(self, request: Request) -> Reply:
        async with self.around(request):
            return await self.link.serve(request)

    async def respond(self, http: web.BaseRequest, request: Request) -> web.StreamResponse:
        request.body = request.body or await read_body(http)
        async with self.around(request):
            return await self.link.respond(http, request)


class Passages:
    def __init__(
        self,
        routes: Routes,
        admission: ExtensionAdmission,
        namespaces: Storage,
        footprints: Footprints,
    ) -> None:
        self._routes, self._admission = routes, admission
        self._namespaces, self._footprints = namespaces, footprints

    def to_extension(self, extension: Extension, request: Request) -> Link | Passage:
        if _goes_straight(request):
            return extension.link
        return Passage(extension.link, lambda request: self._writing(extension, request))

    def to_handler(
        self, link: Link, request: Request, resource: Resource, catalog: Catalog
    ) -> Link | Passage:
        @asynccontextmanager
        async def admitted(request: Request) -> AsyncIterator[None]:
            named = (resource.group, resource.plural)
            versions = (each.version for each in catalog if (each.group, each.plural) == named)
            await self._admission.admit_action(request, resource.kind_at(""), versions)
            yield

        return link if _goes_straight(request) else Passage(link, admitted)

    @asynccontextmanager
    async def _writing(self, extension: Extension, request: Request) -> AsyncIterator[None]:
        await extension.link.require_up()
        may_create = await self._may_create(extension.link, request)
        if extension.delegates_admission:
            request.admission = self._admission.phases(request)
            if request.verb == "create" and request.subresource:
                await self._admit_action(extension, request)
        if may_create and not request.options.dry_run:
            async with self._footprints.creating(request):
                yield
        else:
            yield

    async def _admit_action(self, extension: Extension, request: Request) -> None:
        if kind := kind_at(extension, request.resource, request.subresource):
            versions = (
                version for group, version in self._routes.extensions if group == request.group
            )
            await self._admission.admit_action(request, kind, versions)

    async def _may_create(self, link: Link, request: Request) -> bool:
        """In a namespace. Refuses what would be new in one that is missing or deleted."""
        if not request.namespace or request.subresource:
            return False
        if request.verb != "create" and not is_apply(request):
            return False
        record = await self._namespaces.get(Key("", request.namespace))
        try:
            require_open(record, request.namespace, request.subject)
        except (Forbidden, NotFound):
            if request.verb == "create" or not (found := await existing(link, request)):
                raise
            request.body = await weighed(len(request.body), _only_for, found, request.body)
            return False
        return True


async def existing(link: Link, request: Request) -> Json | None:
    """The object that a request names."""
    place = (request.group, request.version, request.resource, request.namespace, request.name)
    try:
        reply = await link.serve(Request("get", *place, user=SERVER))
    except NotFound:
        return None
    assert isinstance(reply, Document)
    return require_object(load_json(reply.body))


def _goes_straight(request: Request) -> bool:
    return request.verb in _READS or request.subresource in CONNECTING


def _only_for(obj: Json, applied: bytes) -> bytes:
    """An apply that names a uid cannot bring back an object that goes meanwhile."""
    configuration = require_object(load_yaml(applied))
    if type(meta := configuration.get("metadata")) is dict:
        meta["uid"] = meta.get("uid") or dig(obj, "metadata", "uid")
    return encode(configuration)
