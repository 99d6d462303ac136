"""Puts the runner's parts together, and takes them down in order."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from aggregator.servers.runner.claims import Claims
from aggregator.servers.runner.events import Events
from aggregator.servers.runner.fleet import Fleet
from aggregator.servers.runner.node import Node
from aggregator.servers.runner.pods import Pods
from aggregator.servers.runner.resources import PODS
from aggregator.servers.runner.sandbox.containers import Host
from aggregator.servers.runner.sandboxes import Sandboxes
from aggregator.servers.runner.supervisor import Supervisor
from apiplane import BadRequest, Client, Collection, Informer, Json, background

_LAST_REPORT_SECONDS = 3


@dataclass(frozen=True)
class Settings:
    data_dir: Path
    node_name: str
    node_labels: Mapping[str, str]
    claims: bool


class Runner:
    def __init__(self, settings: Settings, host: Host, client: Client, store: Collection) -> None:
        """`store` holds the Sandboxes."""
        name, folder = settings.node_name, settings.data_dir
        self._node = Node(client, host, name, settings.node_labels, _identity(folder), folder)
        self._events = Events(client, name)
        self._fleet = Fleet(client, self._node, self._events, folder / "sandboxes")
        only_ours = None if settings.claims else f"spec.nodeName={name}"
        pods = Informer(Collection(client, PODS), fields=only_ours)
        self._informers = (pods, stored := Informer(store))
        self._sandboxes = Sandboxes(stored, self._fleet)
        self._pods = Pods(pods, name, self._fleet, self._sandboxes)
        self._claims = Claims(pods, self._node, self._events) if settings.claims else None

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(self._node.registered())
            followers = (informer.run() for informer in self._informers)
            await stack.enter_async_context(background(self._events.run(), *followers))
            for informer in self._informers:
                await informer.synced.wait()
            await self._fleet.sweep({*self._pods.bound, *self._sandboxes.of_users})
            await self._sandboxes.sweep(self._pods.bound.values())
            await stack.enter_async_context(background(self._pods.run(), self._sandboxes.run()))
            stack.push_async_callback(self._finish_reporting)
            async with self._fleet.running():
                yield

    async def claim(self) -> None:
        if self._claims:
            await self._claims.run()

    async def _finish_reporting(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_LAST_REPORT_SECONDS):
                await self._sandboxes.of_users.queue.caught_up()
                await self._pods.bound.queue.caught_up()

    def supervisor_of(self, uid: str) -> Supervisor:
        if supervisor := self._fleet.supervisors.get(uid):
            return supervisor
        raise BadRequest("it is waiting to start: ContainerCreating")

    def supervisor_of_pod(self, pod: Json) -> Supervisor:
        name, node = pod["metadata"]["name"], pod["spec"].get("nodeName")
        if not node:
            raise BadRequest(f"pod {name} does not have a host assigned")
        if node != self._node.name:
            raise BadRequest(
                f"pod {name} is on the node {node}, and only {self._node.name} serves logs and exec"
            )
        return self.supervisor_of(pod["metadata"]["uid"])


def _identity(data_dir: Path) -> str:
    path = data_dir / "identity"
    if not (path.exists() and path.read_text()):
        path.write_text(str(uuid.uuid4()))
    return path.read_text()
