"""Subresources of stored kinds that handlers serve, kept in step with the SubresourceRoutes."""

import asyncio
import base64
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from aggregator.availability import Availability, record
from aggregator.backend import Backend, Endpoint
from aggregator.link import CHECK_TIMEOUT, Link
from apiplane.api.apiservice import AVAILABLE, Address
from apiplane.api.conditions import find_condition
from apiplane.api.errors import BadGateway, MethodNotAllowed, NotFound, Unavailable
from apiplane.api.objects import Json, join_api_version
from apiplane.api.replies import Document, Reply, Service
from apiplane.api.request import Request
from apiplane.api.subresource_route import STREAM_VERBS
from apiplane.api.tasks import run_each
from apiplane.client import Collection
from apiplane.pki import KeyPair
from apiplane.rest.catalog import Catalog
from apiplane.rest.published import Published
from apiplane.rest.resource import Resource, Subresource
from apiplane.rest.service import RestService
from apiplane.storage.cache import CachedStorage
from apiplane.storage.contract import Change


class Handler:
    """One route."""

    def __init__(self, route: Json, rest: RestService, client: Collection, proxy: KeyPair) -> None:
        self.route = route
        self.link = Link(
            f"the route {route['metadata']['name']}", proxy, self._examine, self._report
        )
        self._rest, self._client = rest, client

    @property
    def verbs(self) -> tuple[str, ...]:
        spec = self.route["spec"]
        return STREAM_VERBS.get(spec["subresource"]) or tuple(spec["verbs"])

    async def hand_over(self, request: Request) -> None:
        """Give the request its object, in the version that the handler reads."""
        spec = self.route["spec"]
        if request.tail:
            raise NotFound.path()
        if request.verb not in self.verbs:
            raise MethodNotAllowed(f"{spec['subresource']} does not take {request.verb}")
        if missing := self._missing_kind():
            raise Unavailable(f"{self.link.name} is unavailable: {missing.message}")
        place = (request.group, spec["version"], request.resource, request.namespace, request.name)
        found = await self._rest.serve(Request("get", *place, user=request.user))
        assert isinstance(found, Document)
        request.parent = found.body

    async def serve(self, request: Request, service: Service) -> Reply:
        await self.hand_over(request)
        return await self.link.serve(request)

    def _missing_kind(self) -> Availability | None:
        spec = self.route["spec"]
        if self._rest.catalog.find(spec["group"], spec["version"], spec["resource"]):
            return None
        api_version = join_api_version(spec["group"], spec["version"])
        why = f"{spec['resource']} in {api_version} is neither built in nor a custom resource"
        return Availability(False, "ResourceNotServed", why)

    async def _examine(self, backend: Backend, speaks_for_all: bool) -> None:
        spec = self.route["spec"]
        async with asyncio.timeout(CHECK_TIMEOUT):
            discovery = await backend.discover(spec["group"], spec["version"])
        if not any(
            (entry["resource"], below["subresource"]) == (spec["resource"], spec["subresource"])
            for entry in discovery.resources
            for below in entry.get("subresources", ())
        ):
            raise BadGateway(f"its discovery lacks {spec['resource']}/{spec['subresource']}")

    async def _report(self, availability: Availability) -> bool:
        missing = self._missing_kind() if availability.available else None
        return await record(self._client, self.route, missing or availability)


class SubresourceRoutes:
    def __init__(
        self, routes: CachedStorage, rest: RestService, client: Collection, proxy: KeyPair
    ) -> None:
        self._rest, self._client, self._proxy = rest, client, proxy
        self._handlers: dict[str, Handler] = {}
        self._by_resource: dict[tuple[str, str], dict[str, Handler]] = {}
        self._described: dict[Published, Published] = {}
        self._changed = asyncio.Event()
        routes.subscribe(self._follow)

    def find(self, resource: Resource, subresource: str) -> Handler | None:
        return self._handlers_of(resource).get(subresource)

    def present(self, proxy: KeyPair) -> None:
        self._proxy = proxy
        for handler in self._handlers.values():
            handler.link.present(proxy)

    def published(self) -> Sequence[Published]:
        """The catalog's group versions, each with the subresources that are routed."""
        local = self._rest.catalog.published
        if not self._handlers:
            return local
        groups = {group for group, _ in self._by_resource}
        self._described = {
            entry: self._described.get(entry) or self._describe(entry)
            for entry in local
            if entry.group in groups
        }
        return [self._described.get(entry, entry) for entry in local]

    async def run(self) -> None:
        await run_each(lambda: (each.link for each in self._handlers.values()), self._changed)

    def _handlers_of(self, resource: Resource) -> dict[str, Handler]:
        """What a kind serves by itself is never shadowed."""
        routed = self._by_resource.get((resource.group, resource.plural), {})
        return {name: each for name, each in routed.items() if name not in resource.endpoints}

    def _describe(self, entry: Published) -> Published:
        place = (entry.group, entry.version)
        resources = [
            replace(resource, subresources={**resource.subresources, **self._routed(resource)})
            for resource in self._rest.catalog
            if (resource.group, resource.version) == place
        ]
        priorities = {place: (entry.group_priority, entry.version_priority)}
        return Catalog(resources, priorities).published[0]

    def _routed(self, resource: Resource) -> dict[str, Subresource]:
        return {
            name: Subresource(handler.verbs, handler.serve)
            for name, handler in self._handlers_of(resource).items()
        }

    def _follow(self, change: Change) -> None:
        name = change.key.name
        handler = self._handlers.pop(name, None)
        before, after = handler.route["spec"] if handler else None, None
        if change.after and change.after.body:
            route = change.after.load()
            after = route["spec"]
            handler = handler or Handler(route, self._rest, self._client, self._proxy)
            handler.route = route
            handler.link.point_at([_endpoint(after)])
            if not find_condition(route, AVAILABLE):
                handler.link.check_now()
            self._handlers[name] = handler
        if before != after:
            by_resource: dict[tuple[str, str], dict[str, Handler]] = defaultdict(dict)
            for each in self._handlers.values():
                spec = each.route["spec"]
                by_resource[spec["group"], spec["resource"]][spec["subresource"]] = each
            self._by_resource, self._described = dict(by_resource), {}
            self._changed.set()


def _endpoint(spec: Json) -> Endpoint:
    address = Address.parse(spec["url"])
    bundle = base64.b64decode(spec.get("caBundle", ""))
    return Endpoint(address, spec.get("serverName") or address.host, bundle, verify=True)
