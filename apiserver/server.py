"""Puts the main server together, and runs it until it is told to stop."""

import asyncio
import ipaddress
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from yarl import URL

from apiplane.api.errors import Unavailable
from apiplane.api.tasks import background
from apiplane.storage.etcd import EtcdConfig
from apiplane.transport.http.server import HttpServer, listen
from apiserver.auth.settings import AuthenticationSettings
from apiserver.extensions.bundled import Chosen
from apiserver.extensions.supervisor import supervising
from apiserver.front import Front
from apiserver.health import Health
from apiserver.host.credentials import Credentials
from apiserver.host.deployment import Deployment
from apiserver.host.serving import ServingTls, TlsSettings
from apiserver.kinds.network.allocation import ServiceRanges
from apiserver.lifecycle import Lifecycle
from apiserver.local import local_client
from apiserver.operations import OperationSettings, operating
from apiserver.plane import Plane


@dataclass(frozen=True)
class Settings:
    data_dir: Path
    bind_address: str
    port: int
    etcd: EtcdConfig
    """Without endpoints, the server runs an etcd of its own."""
    service_ranges: ServiceRanges
    authentication: AuthenticationSettings = field(default_factory=AuthenticationSettings)
    tls: TlsSettings = field(default_factory=TlsSettings)
    operations: OperationSettings = field(default_factory=OperationSettings)
    event_ttl: float = 3600
    extensions: Chosen = field(default_factory=dict)
    shutdown_delay: float = 0


class Serving(NamedTuple):
    url: str
    kubeconfig: Path


@asynccontextmanager
async def running_server(settings: Settings) -> AsyncIterator[Serving]:
    """Enters when the server is ready, and drains it on leaving."""
    async with AsyncExitStack() as stack:
        listener = stack.enter_context(listen(settings.bind_address, settings.port))
        host, port = listener.getsockname()[:2]
        host = "127.0.0.1" if ipaddress.ip_address(host).is_unspecified else host
        credentials = Credentials.load(settings.data_dir, [host, *settings.tls.hosts])
        url = str(URL.build(scheme="https", host=host, port=port))
        tls = ServingTls(settings.tls, credentials, url)
        deployment = Deployment(settings.data_dir, settings.etcd)
        store = await stack.enter_async_context(deployment.open_store())
        plane = Plane(store, credentials, settings.service_ranges, settings.authentication)
        operations = stack.enter_context(operating(plane, settings.operations))
        await stack.enter_async_context(plane.running(port))
        lifecycle = Lifecycle(plane, settings.event_ttl)
        # A server with an etcd of its own has no replicas, and so need not wait out a lease.
        job = lifecycle.run_when_elected() if settings.etcd.endpoints else lifecycle.run()
        await stack.enter_async_context(background(job))

        async def not_leaving() -> None:
            if server.leaving:
                raise Unavailable("the server is stopping")

        front = Front(plane, Health(store.fence.wait, not_leaving), operations, tls.external_url)
        server = HttpServer(front.handle, operations.observers)
        await stack.enter_async_context(server.serving(listener, tls.context))
        await stack.enter_async_context(background(tls.run(plane.aggregation.present)))
        kubeconfig, client = tls.announce(), local_client(plane.rest)
        async with supervising(settings.extensions, settings.data_dir, kubeconfig, client):
            yield Serving(url, kubeconfig)
            # Requests are served as before while balancers learn from /readyz to send no more.
            server.leaving = True
            await asyncio.sleep(settings.shutdown_delay)
