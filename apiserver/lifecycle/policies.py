"""Reports in each ValidatingAdmissionPolicy's status what is in force, and what is amiss."""

import asyncio
from collections.abc import Iterable

from apiplane.client import ApiResource
from apiplane.rest.service import RestService
from apiplane.storage.cache import CachedStorage
from apiplane.storage.contract import Change
from apiplane.storage.etcd import EtcdStore
from apiplane.storage.record import Key
from apiserver.admission.dynamic.configuration import GROUP, POLICIES
from apiserver.lifecycle.controller import Controller
from apiserver.lifecycle.inventory import Inventory, is_deleted
from apiserver.local import storage_of

_POLICIES = ApiResource(f"{GROUP}/v1", "ValidatingAdmissionPolicy", POLICIES, namespaced=False)


class PolicyStatus(Controller[Key]):
    workers = 1

    def __init__(self, store: EtcdStore, inventory: Inventory, service: RestService) -> None:
        self._service = service
        self._storage = storage_of(store, _POLICIES)
        super().__init__(store, inventory)

    def observe(self, storage: CachedStorage, change: Change) -> None:
        if storage is self._storage:
            self.enqueue(change.key)

    def backlog(self) -> Iterable[Key]:
        return [record.key for record in self._storage.peek_all()]

    async def reconcile(self, item: Key) -> None:
        if (record := self._storage.peek(item)) is None or is_deleted(record):
            return
        policy = record.load()
        generation = policy["metadata"]["generation"]
        if policy["status"].get("observedGeneration") == generation:
            return
        from apiserver.admission.dynamic.type_checking import expression_warnings

        spec, catalog = policy["spec"], self._service.catalog
        warnings = await asyncio.to_thread(expression_warnings, spec, catalog)
        policy["status"]["observedGeneration"] = generation
        policy["status"]["typeChecking"] = {"expressionWarnings": warnings}
        await self.inventory.collection(_POLICIES).update(policy, "status")
