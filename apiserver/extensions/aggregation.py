"""Joins the aggregator to the main server."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from aggregator.extension import Extension
from aggregator.routes import Routes
from apiplane.api.errors import Forbidden, NotFound
from apiplane.api.request import Request
from apiplane.api.tasks import background
from apiplane.client import Collection
from apiplane.client.wellknown import APISERVICES, CONFIGMAPS
from apiplane.rest.proposals import is_apply
from apiplane.rest.service import RestService
from apiplane.storage.etcd import EtcdStore
from apiplane.storage.record import Key
from apiserver.admission.namespaces import require_open
from apiserver.extensions.local_services import LocalServices
from apiserver.extensions.trust import publish_trust
from apiserver.host.credentials import Credentials
from apiserver.kinds.aggregation import builtin_groups
from apiserver.local import DEFINITIONS, NAMESPACES, SERVER, local_client, storage_of


class Aggregation:
    def __init__(self, store: EtcdStore, rest: RestService, credentials: Credentials) -> None:
        self._store, self._rest, self._credentials = store, rest, credentials
        self._client = local_client(rest)
        client = Collection(self._client, APISERVICES)
        self._namespaces = storage_of(store, NAMESPACES)
        services = storage_of(store, APISERVICES)
        definitions = storage_of(store, DEFINITIONS)
        update_status = partial(client.update, subresource="status")
        self.routes = Routes(services, update_status, credentials.proxy_client, builtin_groups())
        self._local_services = LocalServices(rest, client, services, definitions)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        maps = storage_of(self._store, CONFIGMAPS)
        await publish_trust(self._client, maps, self._credentials)
        async with background(self.routes.run(), self._local_services.run()):
            await self.routes.settled()
            yield

    async def route(self, request: Request) -> Extension | None:
        """The extension that is to serve a resource request, if one is. May refuse it."""
        place = (request.group, request.version)
        extension = self.routes.find(*place)
        if extension is None and self._rest.catalog.find(*place, request.resource) is None:
            # Another replica may just have registered or defined it.
            await self._store.fence.wait()
            extension = self.routes.find(*place)
        if extension and request.namespace and not request.subresource:
            await self._check_namespace(extension, request)
        return extension

    async def would_create(self, request: Request) -> bool:
        """Whether an apply is for an extension, and names an object that it does not have."""
        extension = await self.route(request)
        return extension is not None and not await _exists(extension, request)

    async def _check_namespace(self, extension: Extension, request: Request) -> None:
        """Done here, so that no extension has to."""
        if request.verb != "create" and not is_apply(request):
            return
        record = await self._namespaces.get(Key("", request.namespace))
        try:
            require_open(record, request.namespace, request.subject)
        except (Forbidden, NotFound):
            if request.verb == "create" or not await _exists(extension, request):
                raise


async def _exists(extension: Extension, request: Request) -> bool:
    place = (request.group, request.version, request.resource, request.namespace, request.name)
    try:
        await extension.serve(Request("get", *place, user=SERVER))
    except NotFound:
        return False
    return True
