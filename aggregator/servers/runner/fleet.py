"""Owns the supervisors' tasks and folders."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Container
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from aggregator.servers.runner.events import Events
from aggregator.servers.runner.node import Node
from aggregator.servers.runner.sources import Sources
from aggregator.servers.runner.supervisor import Supervisor
from aggregator.servers.runner.volumes import remove
from apiplane import Client, Json

log = logging.getLogger(__name__)

_UID = "????????-????-????-????-????????????"


class Fleet:
    def __init__(self, client: Client, node: Node, events: Events, folder: Path) -> None:
        self._client, self._node, self._events, self._folder = client, node, events, folder
        self.supervisors: dict[str, Supervisor] = {}
        """By the uid of a Pod or of a user's Sandbox."""
        self._tasks: set[asyncio.Task[None]] = set()
        self._closed = False

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """On leaving, every process is killed."""
        try:
            yield
        finally:
            self._closed = True
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    def start(self, pod: Json, status: Json, changed: Callable[[], None]) -> Supervisor:
        """It starts no process before the caller next waits."""
        uid, node = pod["metadata"]["uid"], self._node
        sources = Sources(self._client, pod, node.capacity)
        notify = partial(self._events.add, pod)
        supervisor = Supervisor(sources, status, node.host, self._folder / uid, changed, notify)
        self.supervisors[uid] = supervisor
        if not self._closed:
            task = asyncio.create_task(self._supervise(supervisor))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        return supervisor

    async def _supervise(self, supervisor: Supervisor) -> None:
        """A fault ends one Pod, and not the runner."""
        try:
            await supervisor.run(lambda: self._node.problem)
        except Exception:
            log.exception("cannot run %s", supervisor.pod["metadata"]["name"])
            supervisor.abandon()

    async def discard(self, uid: str, grace: float | None) -> None:
        """Its object is gone. Call again when the supervisor has changed, until it is forgotten."""
        if (supervisor := self.supervisors.get(uid)) is None:
            return
        supervisor.stop(grace)
        if supervisor.finished:
            await remove(supervisor.folder)
            del self.supervisors[uid]

    async def sweep(self, wanted: Container[str]) -> None:
        """Remove the folders of those that went while the runner was stopped."""
        for folder in [path for path in self._folder.glob(_UID) if path.name not in wanted]:
            await remove(folder)
