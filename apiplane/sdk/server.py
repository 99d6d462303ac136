"""An extension server: its kinds, and how it is served and registered."""

import inspect
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from typing import Any

from apiplane.api.apiservice import MAX_CERTIFICATE_SECONDS, Address
from apiplane.api.errors import SetupError
from apiplane.api.replies import Service
from apiplane.api.tasks import background
from apiplane.client import Client
from apiplane.rest.behavior import Admission
from apiplane.rest.catalog import Catalog
from apiplane.rest.published import Published
from apiplane.rest.service import RestService
from apiplane.sdk import signatures, stock
from apiplane.sdk.delegation import AsksMainServer
from apiplane.sdk.extended import Extended, WithRoutes
from apiplane.sdk.form import T
from apiplane.sdk.hooks import RunsHooks
from apiplane.sdk.kind import Kind
from apiplane.sdk.program import advertised_host
from apiplane.sdk.registration import Registration, find_proxy
from apiplane.sdk.routes import Routes
from apiplane.storage.contract import Storage
from apiplane.transport.http.server import listen
from apiplane.transport.proxy import Listener, Proxy

Task = Callable[[Client], Coroutine[Any, Any, None]]
Lifespan = Callable[[Client], AsyncIterator[None]]


class Server:
    def __init__(self) -> None:
        self._kinds: list[Kind[Any]] = []
        self.extended: list[Extended[Any]] = []
        self._tasks: list[Task] = []
        self._lifespans: list[Callable[[Client], AbstractAsyncContextManager[None]]] = []

    def add(self, cls: type[T], *, storage: Storage) -> Kind[T]:
        """Serve a kind. The result has the decorators for its hooks and subresources."""
        kind = Kind(cls, storage)
        for other in self._kinds:
            if other.storage is storage:
                raise ValueError(f"{kind.names.kind} and {other.names.kind} each need a store")
            if (other.names.group, other.names.plural) == (kind.names.group, kind.names.plural):
                raise ValueError(f"{kind.names.plural}.{kind.names.group} is added twice")
        self._kinds.append(kind)
        return kind

    def extend(self, api_version: str, plural: str, cls: type[Any] = dict) -> Extended[Any]:
        """Add subresources to a built-in or custom kind. Handlers get its objects as `cls`."""
        extended = Extended(api_version, plural, cls)
        if any((other.group, other.plural) == (extended.group, plural) for other in self.extended):
            raise ValueError(f"{plural} in {api_version} is extended twice")
        self.extended.append(extended)
        return extended

    def task(self, job: Task) -> Task:
        """Decorates a job that starts once the kinds are served, and is cancelled at the end.

        It is given a client of the main server. If it raises, the server stops.
        """
        signatures.require(job, "a task", "client", is_async=True)
        self._tasks.append(job)
        return job

    def lifespan(self, steps: Lifespan) -> Lifespan:
        """Decorates what sets up, yields, and tears down. In between, all else runs.

        The stores are open all the while.
        """
        if not inspect.isasyncgenfunction(steps):
            raise TypeError("a lifespan must be an `async def` of (client) that yields once")
        self._lifespans.append(asynccontextmanager(steps))
        return steps

    def run(self) -> None:
        """Be the program's command line. `extension_command` makes one with more options."""
        from apiplane.sdk.command import extension_command

        extension_command(lambda: self)()

    def catalog(self, current_since: Sequence[int] = ()) -> Catalog:
        if not self._kinds and not any(each.subresources for each in self.extended):
            raise SetupError("this server has no kinds: call server.add before server.run")
        kinds = zip(self._kinds, current_since or [0] * len(self._kinds), strict=True)
        return Catalog(resource for kind, since in kinds for resource in kind.resources(since))

    @asynccontextmanager
    async def opened(self, *admissions: Admission) -> AsyncIterator[RestService]:
        """Opens the stores. Each kind's `objects` then work, with no main server, as in a test."""
        async with AsyncExitStack() as stack:
            versions = [await stack.enter_async_context(kind.opened()) for kind in self._kinds]
            service = RestService(self.catalog(versions), [*admissions, RunsHooks()])
            for kind in self._kinds:
                kind.objects.connect(service)
            yield service

    @asynccontextmanager
    async def serving(
        self,
        client: Client,
        *,
        transport: str = "http",
        bind_address: str = "127.0.0.1",
        port: int = 0,
        advertise_address: str | None = None,
        certificate_seconds: int = MAX_CERTIFICATE_SECONDS,
    ) -> AsyncIterator[Address]:
        """Enters once the main server serves the kinds. On leaving, they stay registered."""
        host = advertised_host(advertise_address or bind_address)
        if transport != "http" and any(resource.protobuf for resource in self.catalog()):
            raise SetupError("a kind with protobuf=True needs --transport http")
        # The port and the stores come first: a second copy fails on them, and moves nothing.
        async with AsyncExitStack() as stack:
            reserved = stack.enter_context(listen(bind_address, port))
            service = await stack.enter_async_context(
                self._prepared(client, AsksMainServer(client))
            )
            published = service.catalog.published
            routed = WithRoutes(self.extended, service)
            described = (*published, *routed.published())
            listener = _listener(transport, routed, described, await find_proxy(client))
            address = Address(listener.scheme, host, reserved.getsockname()[1])
            routes = Routes(client, self.extended)
            registration = Registration(client, published, routes, address, certificate_seconds)
            await registration.claim()
            issued = await registration.certify()
            listener.present(issued.pair)
            await stack.enter_async_context(listener.serving(reserved))
            async with background(registration.keep_certified(issued, listener.present)):
                await registration.route_here(issued)
                await registration.wait_until_available()
                async with self._working(client):
                    yield address

    @asynccontextmanager
    async def serving_behind_stock(
        self, client: Client, placement: stock.Placement, bind_address: str, port: int
    ) -> AsyncIterator[Address]:
        """Enters once it listens. The manifests, not the server, tell kube-apiserver of it."""
        async with AsyncExitStack() as stack:
            reserved = stack.enter_context(listen(bind_address, port))
            prepared = self._prepared(client, stock.InOpenNamespaces(client))
            service, proxy = await stack.enter_async_context(prepared), await find_proxy(client)
            guarded = stock.ExecNeedsCreate(service, client)
            listener = _listener("http", guarded, service.catalog.published, proxy)
            async with (
                placement.presenting(listener.present),
                listener.serving(reserved),
                background(stock.stop_when_distrusted(client, proxy)),
                self._working(client),
            ):
                yield Address(listener.scheme, placement.host, port)

    @asynccontextmanager
    async def _prepared(self, client: Client, *admissions: Admission) -> AsyncIterator[RestService]:
        async with self.opened(*admissions) as service, AsyncExitStack() as stack:
            for lifespan in self._lifespans:
                await stack.enter_async_context(lifespan(client))
            yield service

    def _working(self, client: Client) -> AbstractAsyncContextManager[None]:
        followers = (kind.follow() for kind in self._kinds)
        return background(*followers, *(task(client) for task in self._tasks))


def _listener(
    transport: str, service: Service, published: Sequence[Published], proxy: Proxy
) -> Listener:
    if transport == "grpc":
        from apiplane.transport.grpc.server import GrpcListener

        return GrpcListener(service, published, proxy)
    from apiplane.transport.http.extension import HttpListener

    return HttpListener(service, published, proxy)
