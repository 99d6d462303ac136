"""What the life cycle's controllers share."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from typing import Generic

from apiplane.api.errors import NotFound
from apiplane.api.tasks import paced
from apiplane.controllers.queue import Item, WorkQueue
from apiplane.storage.cache import CachedStorage
from apiplane.storage.contract import Change
from apiplane.storage.etcd import EtcdStore
from apiserver.lifecycle.inventory import Inventory

_RESYNC_INTERVAL = 600
"""A reload of the cache can hide that an object was replaced by another of its name."""


class Controller(ABC, Generic[Item]):
    """Observes every change always, and queues work only while it runs."""

    workers = 8

    def __init__(self, store: EtcdStore, inventory: Inventory) -> None:
        self.store = store
        self.inventory = inventory
        self._tasks: asyncio.TaskGroup | None = None
        self._queues: dict[str, WorkQueue[Item]] = {}
        store.subscribe(self.observe)

    @abstractmethod
    def observe(self, storage: CachedStorage, change: Change) -> None:
        """Called for each write to any object, so it must be quick about those it ignores."""

    @abstractmethod
    def backlog(self) -> Iterable[Item]:
        """All that may need work."""

    @abstractmethod
    async def reconcile(self, item: Item) -> None:
        """Called when the cache is current. Raising tries again later."""

    def lane(self, item: Item) -> str:
        """Names the extensions that the item may wait for. Each lane has workers of its own."""
        return ""

    def enqueue(self, item: Item, delay: float = 0) -> None:
        if self._tasks is None:
            return
        if (lane := self.lane(item)) not in self._queues:
            self._queues[lane] = WorkQueue()
            self._tasks.create_task(self._queues[lane].run(self._handle, self.workers))
        self._queues[lane].add(item, delay)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            self._tasks, self._queues = tasks, {}
            try:
                while True:
                    await paced(self.enqueue, list(self.backlog()))
                    await asyncio.sleep(_RESYNC_INTERVAL)
            finally:
                self._tasks = None

    async def _handle(self, item: Item) -> None:
        await self.store.fence.wait()
        # An object that has gone needs nothing more, and its going queues whatever waited on it.
        with suppress(NotFound):
            await self.reconcile(item)
