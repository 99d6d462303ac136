"""What happens after a deletion, and to old Events.

Every replica keeps the indexes, from its cache. One replica at a time acts on them.
"""

import asyncio

from apiplane.controllers.election import Election
from apiserver.lifecycle.definitions import DefinitionCleaner
from apiserver.lifecycle.events import expire_events
from apiserver.lifecycle.extension_content import ExtensionContent
from apiserver.lifecycle.garbage import GarbageCollector
from apiserver.lifecycle.initialization import FailureCleaner
from apiserver.lifecycle.inventory import Inventory
from apiserver.lifecycle.mirrors import Mirrors
from apiserver.lifecycle.namespaces import NamespaceCleaner
from apiserver.lifecycle.orphans import Orphans
from apiserver.lifecycle.policies import PolicyStatus
from apiserver.lifecycle.quotas import QuotaReporter
from apiserver.plane import Plane

_LEASE = ("kube-system", "apiplane-lifecycle")
_LEASE_SECONDS = 10


class Lifecycle:
    def __init__(self, plane: Plane, event_ttl: float) -> None:
        self._plane = plane
        self._event_ttl = event_ttl
        self._inventory = inventory = Inventory(plane.registry.maintenance)
        mirrors = Mirrors(plane.aggregation)
        orphans = Orphans(plane.store, inventory, mirrors)
        extension_content = ExtensionContent(plane.store, inventory, mirrors)
        self._controllers = (
            mirrors,
            orphans,
            extension_content,
            GarbageCollector(plane.store, inventory, mirrors, orphans),
            NamespaceCleaner(plane.store, inventory, extension_content),
            DefinitionCleaner(plane.store, inventory),
            FailureCleaner(plane.store, inventory),
            QuotaReporter(plane.store, inventory, plane.ledger),
            PolicyStatus(plane.store, inventory, plane.rest),
            plane.aggregated_roles,
        )

    async def run_when_elected(self) -> None:
        await Election(self._plane.client, *_LEASE, _LEASE_SECONDS).run(self.run)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for controller in self._controllers:
                tasks.create_task(controller.run())
            if self._event_ttl:
                tasks.create_task(
                    expire_events(self._plane.store, self._inventory, self._event_ttl)
                )
