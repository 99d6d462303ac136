"""Writes into each aggregated ClusterRole the rules that authorization finds for it."""

import logging
from contextlib import suppress

from apiplane.api.errors import ApiError, Conflict
from apiplane.api.objects import decode
from apiplane.api.replies import Service
from apiplane.api.tasks import each_of
from apiplane.client import Collection
from apiplane.controllers.queue import WorkQueue
from apiplane.storage.contract import Change
from apiplane.storage.etcd import EtcdStore
from apiplane.storage.record import Key
from apiserver.auth.rbac.bootstrap import rbac_resource
from apiserver.auth.rbac.roles import Roles
from apiserver.local import local_client, storage_of

log = logging.getLogger(__name__)

_MANAGER = "clusterrole-aggregation-controller"
_CLUSTER_ROLES = rbac_resource("ClusterRole")
_GATHERING_SECONDS = 0.02


class AggregatedRoles:
    def __init__(self, store: EtcdStore, service: Service, roles: Roles) -> None:
        self._roles = roles
        self._storage = storage_of(store, _CLUSTER_ROLES)
        self._collection = Collection(local_client(service, _MANAGER), _CLUSTER_ROLES)
        self._aggregated: set[Key] = set()
        self._queue: WorkQueue[Key] | None = None
        self._storage.subscribe(self._changed)

    async def write_all(self) -> None:
        """Once, so that a new server's roles are whole when it is ready."""
        try:
            await each_of(self._write, list(self._aggregated))
        except ApiError as error:
            log.warning("aggregated ClusterRoles do not show their rules yet: %s", error)

    async def run(self) -> None:
        self._queue = WorkQueue()
        try:
            self._enqueue_all()
            await self._queue.run(self._write, 1)
        finally:
            self._queue = None

    def _changed(self, change: Change) -> None:
        self._aggregated.discard(change.key)
        if change.after and b'"aggregationRule"' in change.after.body:
            self._aggregated.add(change.key)
        self._enqueue_all()

    def _enqueue_all(self) -> None:
        if self._queue is not None:
            for key in self._aggregated:
                self._queue.add(key, _GATHERING_SECONDS)

    async def _write(self, key: Key) -> None:
        record, role = self._storage.peek(key), self._roles.get(key)
        if record is None or role is None:
            return
        stored, rules = record.load(), decode(role.listed)
        if rules != (stored.get("rules") or []):
            # The uid keeps a deleted role from coming back. A conflict's cause queues it again.
            meta = {name: stored["metadata"][name] for name in ("name", "uid", "resourceVersion")}
            typed = {"apiVersion": stored["apiVersion"], "kind": stored["kind"]}
            with suppress(Conflict):
                wanted = typed | {"metadata": meta, "rules": rules}
                await self._collection.apply(wanted, _MANAGER, force=True)
