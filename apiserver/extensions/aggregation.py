"""Joins the aggregator to the main server."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

from aggregator.descriptions import Descriptions
from aggregator.link import Link
from aggregator.routes import Routes
from aggregator.subresources import SubresourceRoutes
from apiplane.api import apiservice, delegation, subresource_route
from apiplane.api.apiservice import CERTIFICATE_SUBRESOURCE
from apiplane.api.request import Request
from apiplane.api.tasks import background
from apiplane.client import Collection
from apiplane.client.wellknown import APISERVICES, CONFIGMAPS, SUBRESOURCE_ROUTES
from apiplane.pki import KeyPair
from apiplane.rest.catalog import Catalog
from apiplane.rest.published import Published
from apiplane.rest.resource import Subresource
from apiplane.rest.service import RestService
from apiplane.storage.etcd import EtcdStore
from apiserver.admission.dynamic.chain import Chain
from apiserver.extensions.admission import ExtensionAdmission
from apiserver.extensions.certificates import certificates
from apiserver.extensions.footprints import Footprints
from apiserver.extensions.local_services import LocalServices
from apiserver.extensions.locations import locate
from apiserver.extensions.passages import Passage, Passages, existing
from apiserver.extensions.route_kind import route_resource
from apiserver.extensions.trust import Trust
from apiserver.host.credentials import Credentials
from apiserver.kinds.aggregation import builtin_groups
from apiserver.local import (
    DEFINITIONS,
    INTERNAL_GROUP,
    NAMESPACES,
    local_client,
    storage_of,
)
from apiserver.webhooks.services import ServiceResolver

_DESCRIPTIONS = (INTERNAL_GROUP, "descriptions")


def with_extension_kinds(
    builtin: Catalog,
    store: EtcdStore,
    credentials: Credentials,
    admission: Callable[[], ExtensionAdmission],
) -> Catalog:
    """Adds SubresourceRoutes, and the subresources that extensions themselves call."""
    certificate = {CERTIFICATE_SUBRESOURCE: certificates(credentials.extension_ca)}
    answering = Subresource(("create",), lambda request, _: admission().answer(request))
    added = {
        (apiservice.GROUP, apiservice.PLURAL): certificate | {delegation.SUBRESOURCE: answering},
        (subresource_route.GROUP, subresource_route.PLURAL): certificate,
    }
    routes = route_resource(storage_of(store, SUBRESOURCE_ROUTES), builtin)
    return builtin.with_resources(
        replace(each, subresources=added[named])
        if (named := (each.group, each.plural)) in added
        else each
        for each in (*builtin, routes)
    )


class Aggregation:
    def __init__(
        self,
        store: EtcdStore,
        rest: RestService,
        credentials: Credentials,
        resolver: ServiceResolver,
        chain: Chain,
    ) -> None:
        self._store, self._rest = store, rest
        self._client, proxy = local_client(rest), credentials.proxy_client
        client = Collection(self._client, APISERVICES)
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
        self._trust = Trust(self._client, storage_of(store, CONFIGMAPS), credentials)
        self.admission = ExtensionAdmission(chain, self.routes)
        self.footprints = Footprints(store)
        namespaces = storage_of(store, NAMESPACES)
        self.passages = Passages(self.routes, self.admission, namespaces, self.footprints)

    def published(self) -> Sequence[Published]:
        """Every group version, with what extensions and routes add."""
        return self.routes.merged(self._subresources.published())

    def present(self, proxy: KeyPair) -> None:
        """Call extensions with this certificate from now on."""
        self.routes.present(proxy)
        self._subresources.present(proxy)

    async def publish_trust(self) -> None:
        await self._trust.publish()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        jobs = (self.routes, self._subresources, self._local_services, self._trust, self.footprints)
        async with background(*(job.run() for job in jobs)):
            await self.routes.settled()
            yield

    async def route(self, request: Request) -> Link | Passage | None:
        """The way to the extension that is to serve a resource request, if any. May refuse it."""
        if (extension := self.routes.extensions.get((request.group, request.version))) is None:
            resource = self._rest.catalog.find(request.group, request.version, request.resource)
            if resource and request.subresource in resource.endpoints:
                return None
            # Another replica may just have registered or defined it.
            await self._store.fence.wait()
            if (extension := self.routes.extensions.get((request.group, request.version))) is None:
                return await self._route_subresource(request)
        return self.passages.to_extension(extension, request)

    def admits_itself(self, request: Request) -> bool:
        """Whether the request is for an extension that calls webhooks by itself."""
        extension = self.routes.extensions.get((request.group, request.version))
        return extension is not None and not extension.delegates_admission

    async def would_create(self, request: Request) -> bool:
        """Whether an apply is for an extension, and names an object that it does not have."""
        way = await self.route(request)
        return isinstance(way, Passage) and await existing(way.link, request) is None

    async def _route_subresource(self, request: Request) -> Link | Passage | None:
        catalog = self._rest.catalog
        resource = catalog.find(request.group, request.version, request.resource)
        if not resource or not (handler := self._subresources.find(resource, request.subresource)):
            return None
        await handler.hand_over(request)
        return self.passages.to_handler(handler.link, request, resource, catalog)
