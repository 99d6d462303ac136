"""Deletes the objects of a deleted CustomResourceDefinition, and then lets it go."""

from collections.abc import Iterable

from apiplane.api.tasks import each_of
from apiplane.controllers.updates import remove_finalizer
from apiplane.storage.cache import CachedStorage
from apiplane.storage.contract import Change
from apiplane.storage.etcd import EtcdStore
from apiplane.storage.record import Key
from apiserver.crds.behavior import CLEANUP_FINALIZER
from apiserver.lifecycle.controller import Controller
from apiserver.lifecycle.inventory import Inventory, is_deleted, metadata_of
from apiserver.local import DEFINITIONS, storage_of

_GATHER_DELAY = 0.05


class DefinitionCleaner(Controller[str]):
    def __init__(self, store: EtcdStore, inventory: Inventory) -> None:
        self._storage = storage_of(store, DEFINITIONS)
        self._terminating: dict[CachedStorage, str] = {}
        """The names of deleted definitions, by the store of their objects."""
        super().__init__(store, inventory)

    def observe(self, storage: CachedStorage, change: Change) -> None:
        if storage in self._terminating:
            self.enqueue(self._terminating[storage], _GATHER_DELAY)
        elif storage is self._storage:
            objects = self._objects_of(name := change.key.name)
            self._terminating.pop(objects, None)
            if is_deleted(change.after):
                self._terminating[objects] = name
                self.enqueue(name)

    def backlog(self) -> Iterable[str]:
        return self._terminating.values()

    async def reconcile(self, item: str) -> None:
        record = self._storage.peek(Key("", item))
        if not is_deleted(record):
            return
        objects = self._objects_of(item)
        # A definition that names a built-in resource was never served: the objects are not its.
        if (kind := self.inventory.stored_in(objects)) and not kind.is_builtin:
            await each_of(
                lambda namespace: self.inventory.collection(kind.resource, namespace).delete_all(),
                {each.key.namespace for each in objects.peek_all() if not is_deleted(each)},
            )
            if objects.peek_all():
                return
        collection = self.inventory.collection(DEFINITIONS)
        await remove_finalizer(collection, {"metadata": metadata_of(record)}, CLEANUP_FINALIZER)

    def _objects_of(self, name: str) -> CachedStorage:
        plural, _, group = name.partition(".")
        return self.store.storage(group, plural)
