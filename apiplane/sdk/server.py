"""An extension server: its kinds, and how it is served and registered."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any

from apiplane.api.apiservice import MAX_CERTIFICATE_SECONDS, Address
from apiplane.api.errors import SetupError
from apiplane.api.replies import Service
from apiplane.api.tasks import background
from apiplane.client import Client
from apiplane.rest.catalog import Catalog
from apiplane.rest.published import Published
from apiplane.rest.service import RestService
from apiplane.sdk.kind import FitsItsClass, Kind, T
from apiplane.sdk.registration import Registration, find_proxy
from apiplane.storage.contract import Storage
from apiplane.transport.http.server import listen
from apiplane.transport.proxy import Listener, Proxy

_EVERY_INTERFACE = ("0.0.0.0", "::", "")


class Server:
    def __init__(self) -> None:
        self._kinds: list[Kind[Any]] = []

    def add(self, cls: type[T], *, storage: Storage) -> Kind[T]:
        """Serve a kind. The result has the decorators for its subresources."""
        kind = Kind(cls, storage)
        for other in self._kinds:
            if other.storage is storage:
                raise ValueError(f"{kind.names.kind} and {other.names.kind} each need a store")
            if (other.names.group, other.names.plural) == (kind.names.group, kind.names.plural):
                raise ValueError(f"{kind.names.plural}.{kind.names.group} is added twice")
        self._kinds.append(kind)
        return kind

    def run(self) -> None:
        """Be the program's command line: serve until stopped, or unregister."""
        from apiplane.sdk.command import command

        command(obj=self)

    def service(self) -> RestService:
        """Serves the kinds in this process, once their stores are open."""
        if not self._kinds:
            raise SetupError("this server has no kinds: call server.add before server.run")
        decoders = {kind.resource(): kind.decode for kind in self._kinds}
        return RestService(Catalog(decoders), [FitsItsClass(decoders)])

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
        host = _advertised(advertise_address or bind_address)
        service = self.service()
        published = service.catalog.published
        async with AsyncExitStack() as stack:
            # The port and the stores come first: a second copy fails on them, and moves nothing.
            reserved = stack.enter_context(listen(bind_address, port))
            for kind in self._kinds:
                await kind.storage.open()
                stack.push_async_callback(kind.storage.close)
            listener = _listener(transport, service, published, await find_proxy(client))
            address = Address(listener.scheme, host, reserved.getsockname()[1])
            registration = Registration(client, published, address, certificate_seconds)
            await registration.claim()
            issued = await registration.certify()
            listener.present(issued.pair)
            await stack.enter_async_context(listener.serving(reserved))
            async with background(registration.keep_certified(issued, listener.present)):
                await registration.route_here(issued)
                await registration.wait_until_available()
                yield address


def _advertised(host: str) -> str:
    with suppress(ValueError):
        if host not in _EVERY_INTERFACE:
            return Address.parse(str(Address("https", host.strip("[]"), 1))).host
    raise SetupError(
        f"the main server cannot call {host!r}: "
        "give this host's name or IP address, with no port, as --advertise-address"
    )


def _listener(
    transport: str, service: Service, published: Sequence[Published], proxy: Proxy
) -> Listener:
    if transport == "grpc":
        from apiplane.transport.grpc.server import GrpcListener

        return GrpcListener(service, published, proxy)
    from apiplane.transport.http.extension import HttpListener

    return HttpListener(service, published, proxy)
