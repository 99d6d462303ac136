"""Puts the main server together, and runs it until it is told to stop."""

import asyncio
import ipaddress
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from yarl import URL

from apiplane.api.errors import Unavailable
from apiplane.api.tasks import background
from apiplane.logs import configure_logging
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
from apiserver.status import Status
from apiserver.status.replicas import Replicas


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
    workers: int = 1
    logging: tuple[str, int] = ("text", 0)
    """The format and the verbosity."""


class Serving(NamedTuple):
    url: str
    kubeconfig: Path


class _Replica(NamedTuple):
    url: str
    tls: ServingTls
    plane: Plane
    leave: Callable[[], Awaitable[None]]


@asynccontextmanager
async def running_server(settings: Settings) -> AsyncIterator[Serving]:
    """Enters when the server is ready, and drains it on leaving."""
    configure_logging(*settings.logging)
    # A server that is alone with an etcd of its own need not wait out a lease.
    elect = bool(settings.etcd.endpoints) or settings.workers > 1
    async with AsyncExitStack() as stack:
        own, *others = map(stack.enter_context, _listeners(settings))
        etcd = await stack.enter_async_context(
            Deployment(settings.data_dir, settings.etcd).running_etcd()
        )
        settings = replace(settings, etcd=etcd)
        replica = await stack.enter_async_context(_running_replica(settings, own, elect))
        drain_workers = None
        if others:
            from apiserver.host.workers import running_workers

            workers = running_workers(partial(_running_worker, settings), others)
            drain_workers = await stack.enter_async_context(workers)
        kubeconfig, client = replica.tls.announce(), local_client(replica.plane.rest)
        async with supervising(settings.extensions, settings.data_dir, kubeconfig, client):
            yield Serving(replica.url, kubeconfig)
            if drain_workers:
                drain_workers()
            await replica.leave()


def _listeners(settings: Settings) -> list[socket.socket]:
    """Even a port that workers share is first taken alone, to learn that nobody else has it."""
    first = listen(settings.bind_address, settings.port)
    if settings.workers == 1:
        return [first]
    with first:
        port = first.getsockname()[1]
    return [listen(settings.bind_address, port, shared=True) for _ in range(settings.workers)]


@asynccontextmanager
async def _running_worker(settings: Settings, listener: socket.socket) -> AsyncIterator[None]:
    configure_logging(*settings.logging)
    async with _running_replica(settings, listener, elect=True) as replica:
        yield
        await replica.leave()


@asynccontextmanager
async def _running_replica(
    settings: Settings, listener: socket.socket, elect: bool
) -> AsyncIterator[_Replica]:
    host, port = listener.getsockname()[:2]
    host = "127.0.0.1" if ipaddress.ip_address(host).is_unspecified else host
    credentials = Credentials.load(settings.data_dir, [host, *settings.tls.hosts])
    url = str(URL.build(scheme="https", host=host, port=port))
    tls = ServingTls(settings.tls, credentials, url)
    async with AsyncExitStack() as stack:
        deployment = Deployment(settings.data_dir, settings.etcd)
        store = await stack.enter_async_context(deployment.open_store())
        plane = Plane(store, credentials, settings.service_ranges, settings.authentication)
        operations = stack.enter_context(operating(plane, settings.operations))
        await stack.enter_async_context(plane.running(port))
        lifecycle = Lifecycle(plane, settings.event_ttl)
        replicas = Replicas(plane, url)
        jobs = (lifecycle.run_when_elected(), replicas.announce()) if elect else (lifecycle.run(),)
        await stack.enter_async_context(background(*jobs))

        async def not_leaving() -> None:
            if server.leaving:
                raise Unavailable("the server is stopping")

        async def leave() -> None:
            """Requests are served as before while balancers learn from /readyz to send no more."""
            server.leaving = True
            await asyncio.sleep(settings.shutdown_delay)

        health, status = Health(store.fence.wait, not_leaving), Status(plane, replicas)
        front = Front(plane, health, status, operations, tls.external_url)
        server = HttpServer(front.handle, operations.observers)
        await stack.enter_async_context(server.serving(listener, tls.context))
        async with background(tls.run(plane.aggregation.present)):
            yield _Replica(url, tls, plane, leave)
