"""Deletes objects whose initialization failed, where the replica that was told did not."""

from collections.abc import Iterable

from apiplane.storage.cache import CachedStorage
from apiplane.storage.contract import Change
from apiplane.storage.etcd import EtcdStore
from apiplane.storage.record import Key
from apiserver.admission.initialization import discard, failure_of
from apiserver.lifecycle.controller import Controller
from apiserver.lifecycle.inventory import Inventory

Place = tuple[CachedStorage, Key]


class FailureCleaner(Controller[Place]):
    def __init__(self, store: EtcdStore, inventory: Inventory) -> None:
        self._failed: set[Place] = set()
        super().__init__(store, inventory)

    def observe(self, storage: CachedStorage, change: Change) -> None:
        if failure_of(change.after):
            self._failed.add((storage, change.key))
            self.enqueue((storage, change.key))
        elif self._failed:
            self._failed.discard((storage, change.key))

    def backlog(self) -> Iterable[Place]:
        return self._failed

    async def reconcile(self, item: Place) -> None:
        storage, key = item
        record, kind = storage.peek(key), self.inventory.stored_in(storage)
        if record and kind and failure_of(record):
            await discard(self.inventory.collection(kind.resource, key.namespace), record)
