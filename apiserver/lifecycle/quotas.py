"""Brings a quota's status up to date when its spec changes, or its usage falls."""

import math
import time
from collections.abc import Iterable

from apiplane.api.pods import parse_amounts
from apiplane.api.tasks import each_of
from apiplane.client import ApiResource
from apiplane.storage.cache import CachedStorage
from apiplane.storage.contract import Change
from apiplane.storage.etcd import EtcdStore
from apiserver.admission.quota.ledger import Ledger
from apiserver.lifecycle.controller import Controller
from apiserver.lifecycle.inventory import Inventory

_QUOTAS = ApiResource("v1", "ResourceQuota", "resourcequotas", namespaced=True)
_GATHER_DELAY = 0.05


class QuotaReporter(Controller[str]):
    def __init__(self, store: EtcdStore, inventory: Inventory, ledger: Ledger) -> None:
        self._ledger = ledger
        super().__init__(store, inventory)

    def observe(self, storage: CachedStorage, change: Change) -> None:
        if change.key.namespace in self._ledger.tallies:
            self.enqueue(change.key.namespace, _GATHER_DELAY)

    def backlog(self) -> Iterable[str]:
        return self._ledger.tallies

    async def reconcile(self, item: str) -> None:
        outdated = []
        for tally in await self._ledger.current(item):
            if (expiry := tally.next_expiry) < math.inf:
                self.enqueue(item, max(expiry - time.time(), _GATHER_DELAY))
            quota = self._ledger.record_of(tally).load()
            # By value: replicas that added up in another order may spell a total differently.
            shown = [parse_amounts(quota["status"].get(side, {})) for side in ("hard", "used")]
            if shown != [tally.hard, tally.used]:
                outdated.append(quota | {"status": tally.status()})
        quotas = self.inventory.collection(_QUOTAS, item)
        # A quota's resourceVersion keeps this from undoing a charge that was made meanwhile.
        await each_of(lambda quota: quotas.update(quota, "status"), outdated)
