"""Keeps a Local APIService for each group version that this server serves itself."""

import asyncio
import logging

from apiplane.api import apiservice
from apiplane.api.errors import AlreadyExists, ApiError, Conflict, NotFound
from apiplane.api.objects import Json
from apiplane.client import Collection
from apiplane.rest.published import Published
from apiplane.rest.service import RestService
from apiplane.storage.cache import CachedStorage
from apiplane.storage.record import Record
from apiserver.kinds.aggregation import builtin_groups

log = logging.getLogger(__name__)

_MANAGED_LABEL = "kube-aggregator.kubernetes.io/automanaged"
_RETRY_DELAY = 5.0


class LocalServices:
    def __init__(
        self,
        rest: RestService,
        client: Collection,
        services: CachedStorage,
        definitions: CachedStorage,
    ) -> None:
        self._rest, self._client, self._services = rest, client, services
        self._changed = asyncio.Event()
        self._changed.set()
        for storage in (services, definitions):
            storage.subscribe(lambda change: self._changed.set())

    async def run(self) -> None:
        while True:
            await self._changed.wait()
            self._changed.clear()
            try:
                await self._reconcile()
            except (AlreadyExists, Conflict, NotFound):
                pass  # Another writer came first, and its change wakes this loop.
            except ApiError as error:
                log.debug("the Local APIServices are not up to date: %s", error)
                await asyncio.sleep(_RETRY_DELAY)
                self._changed.set()

    async def _reconcile(self) -> None:
        served = {f"{entry.version}.{entry.group}": entry for entry in self._rest.catalog.published}
        stored = {record.key.name: record for record in self._services.peek_all()}
        for name in stored.keys() - served.keys():
            if _is_ours(stored[name]):
                unchanged = {"resourceVersion": str(stored[name].version)}
                await self._client.delete(name, {"preconditions": unchanged})
        for name in sorted(served.keys() - stored.keys()):
            await self._client.create(_manifest(name, served[name]))


def _is_ours(record: Record) -> bool:
    return _MANAGED_LABEL in record.labels and apiservice.is_local(record.load())


def _manifest(name: str, entry: Published) -> Json:
    managed = "onstart" if entry.group in builtin_groups() else "true"
    return {
        "metadata": {"name": name, "labels": {_MANAGED_LABEL: managed}},
        "spec": {
            "group": entry.group,
            "version": entry.version,
            "groupPriorityMinimum": entry.group_priority,
            "versionPriority": entry.version_priority,
        },
    }
