"""Joins the aggregator to the main server."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial

from aggregator.descriptions import Descriptions
from aggregator.link import Link
from aggregator.routes import Routes
from aggregator.subresources import SubresourceRoutes
from apiplane.api.errors import Forbidden, NotFound
from apiplane.api.request import Request
from apiplane.api.tasks import background
from apiplane.client import Collection
from apiplane.client.wellknown import APISERVICES, CONFIGMAPS, SUBRESOURCE_ROUTES
from apiplane.pki import KeyPair
from apiplane.rest.catalog import Catalog
from apiplane.rest.proposals import is_apply
from apiplane.rest.published import Published
from apiplane.rest.service import RestService
from apiplane.storage.etcd import EtcdStore
from apiplane.storage.record import Key
from apiserver.admission.namespaces import require_open
from apiserver.extensions.certificates import with_certificates
from apiserver.extensions.local_services import LocalServices
from apiserver.extensions.locations import locate
from apiserver.extensions.route_kind import route_resource
from apiserver.extensions.trust import publish_trust
from apiserver.host.credentials import Credentials
from apiserver.kinds.aggregation import builtin_groups
from apiserver.local import (
    DEFINITIONS,
    INTERNAL_GROUP,
    NAMESPACES,
    SERVER,
    local_client,
    storage_of,
)
from apiserver.webhooks.services import ServiceResolver

_DESCRIPTIONS = (INTERNAL_GROUP, "descriptions")


def with_extension_kinds(builtin: Catalog, store: EtcdStore, credentials: Credentials) -> Catalog:
    routes = route_resource(storage_of(store, SUBRESOURCE_ROUTES), builtin)
    return with_certificates(builtin.with_resources((*builtin, routes)), credentials.extension_ca)


class Aggregation:
    def __init__(
        self,
        store: EtcdStore,
        rest: RestService,
        credentials: Credentials,
        resolver: ServiceResolver,
    ) -> None:
        self._store, self._rest, self._credentials = store, rest, credentials
        self._client, proxy = local_client(rest), credentials.proxy_client
        client = Collection(self._client, APISERVICES)
        self._namespaces = storage_of(store, NAMESPACES)
        services = storage_of(store, APISERVICES)
        descriptions = Descriptions(store.storage(*_DESCRIPTIONS), services)
        self.routes = Routes(
            services, client, descriptions, partial(locate, resolver), proxy, builtin_groups()
        )
        resolver.subscribe(self.routes.relocate)
        self._subresources = SubresourceRoutes(
            storage_of(store, SUBRESOURCE_ROUTES),
            rest,
            Collection(self._client, SUBRESOURCE_ROUTES),
            proxy,
        )
        definitions = storage_of(store, DEFINITIONS)
        self._local_services = LocalServices(rest, client, services, definitions)

    def published(self) -> Sequence[Published]:
        """Every group version, with what extensions and routes add."""
        return self.routes.merged(self._subresources.published())

    def present(self, proxy: KeyPair) -> None:
        """Call extensions with this certificate from now on."""
        self.routes.present(proxy)
        self._subresources.present(proxy)

    async def publish_trust(self) -> None:
        maps = storage_of(self._store, CONFIGMAPS)
        await publish_trust(self._client, maps, self._credentials)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        jobs = (self.routes, self._subresources, self._local_services)
        async with background(*(job.run() for job in jobs)):
            await self.routes.settled()
            yield

    async def route(self, request: Request) -> Link | None:
        """The way to the extension that is to serve a resource request, if any. May refuse it."""
        if (extension := self.routes.extensions.get((request.group, request.version))) is None:
            resource = self._rest.catalog.find(request.group, request.version, request.resource)
            if resource and request.subresource in resource.endpoints:
                return None
            # Another replica may just have registered or defined it.
            await self._store.fence.wait()
            if (extension := self.routes.extensions.get((request.group, request.version))) is None:
                return await self._route_subresource(request)
        if request.namespace and not request.subresource:
            await self._check_namespace(extension.link, request)
        return extension.link

    async def _route_subresource(self, request: Request) -> Link | None:
        resource = self._rest.catalog.find(request.group, request.version, request.resource)
        if not (handler := resource and self._subresources.find(resource, request.subresource)):
            return None
        await handler.hand_over(request)
        return handler.link

    async def would_create(self, request: Request) -> bool:
        """Whether an apply is for an extension, and names an object that it does not have."""
        extension = await self.route(request)
        return extension is not None and not await _exists(extension, request)

    async def _check_namespace(self, extension: Link, request: Request) -> None:
        """Done here, so that no extension has to."""
        if request.verb != "create" and not is_apply(request):
            return
        record = await self._namespaces.get(Key("", request.namespace))
        try:
            require_open(record, request.namespace, request.subject)
        except (Forbidden, NotFound):
            if request.verb == "create" or not await _exists(extension, request):
                raise


async def _exists(extension: Link, request: Request) -> bool:
    place = (request.group, request.version, request.resource, request.namespace, request.name)
    try:
        await extension.serve(Request("get", *place, user=SERVER))
    except NotFound:
        return False
    return True
