"""Reports in each ValidatingAdmissionPolicy's status the generation that is in force."""

from collections.abc import Iterable

from apiplane.client import ApiResource
from apiplane.storage.cache import CachedStorage
from apiplane.storage.contract import Change
from apiplane.storage.etcd import EtcdStore
from apiplane.storage.record import Key
from apiserver.admission.dynamic.configuration import GROUP, POLICIES
from apiserver.lifecycle.controller import Controller
from apiserver.lifecycle.inventory import Inventory
from apiserver.local import storage_of

_POLICIES = ApiResource(f"{GROUP}/v1", "ValidatingAdmissionPolicy", POLICIES, namespaced=False)


class PolicyStatus(Controller[Key]):
    workers = 1

    def __init__(self, store: EtcdStore, inventory: Inventory) -> None:
        self._storage = storage_of(store, _POLICIES)
        super().__init__(store, inventory)

    def observe(self, storage: CachedStorage, change: Change) -> None:
        if storage is self._storage:
            self.enqueue(change.key)

    def backlog(self) -> Iterable[Key]:
        return [record.key for record in self._storage.peek_all()]

    async def reconcile(self, item: Key) -> None:
        if (record := self._storage.peek(item)) is None:
            return
        policy = record.load()
        generation = policy["metadata"]["generation"]
        if policy["status"].get("observedGeneration") != generation:
            patch = {"status": {"observedGeneration": generation}}
            await self.inventory.collection(_POLICIES).patch(item.name, patch, "status")
