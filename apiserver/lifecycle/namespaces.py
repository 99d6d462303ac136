"""Empties a deleted namespace, says what is in the way, and then lets it go."""

from collections.abc import Iterable

from apiplane.api.conditions import set_condition
from apiplane.api.errors import ApiError
from apiplane.api.objects import Json, clone
from apiplane.api.tasks import paced
from apiplane.storage.cache import CachedStorage
from apiplane.storage.contract import Change, Scope
from apiplane.storage.etcd import EtcdStore
from apiplane.storage.record import Key
from apiserver.kinds.core.namespaces import CONTENT_FINALIZER
from apiserver.lifecycle.controller import Controller
from apiserver.lifecycle.extension_content import IN_THE_BACKGROUND, ExtensionContent, Remains
from apiserver.lifecycle.inventory import Inventory, is_deleted, metadata_of
from apiserver.local import NAMESPACES, storage_of

_GATHER_DELAY = 0.05
"""Objects that go one by one are dealt with a number at a time."""


class NamespaceCleaner(Controller[str]):
    def __init__(self, store: EtcdStore, inventory: Inventory, elsewhere: ExtensionContent) -> None:
        self._elsewhere = elsewhere
        elsewhere.on_news = self._hear
        self._storage = storage_of(store, NAMESPACES)
        self._namespaces = inventory.collection(NAMESPACES)
        self._terminating: set[str] = set()
        super().__init__(store, inventory)

    def observe(self, storage: CachedStorage, change: Change) -> None:
        namespace, name = change.key
        if namespace in self._terminating:
            self.enqueue(namespace, _GATHER_DELAY)
        elif storage is self._storage:
            if not is_deleted(change.after):
                self._terminating.discard(name)
            elif name not in self._terminating:
                self._terminating.add(name)
                self.enqueue(name)

    def _hear(self, namespace: str) -> None:
        if namespace in self._terminating:
            self.enqueue(namespace, _GATHER_DELAY)

    def backlog(self) -> Iterable[str]:
        return self._terminating

    async def reconcile(self, item: str) -> None:
        if not (namespace := self._held(item)):
            return
        failures = await self._delete_content(item)
        remains = self._elsewhere.remains(item)
        remains.failures += failures
        # Each create compares its namespace, so nothing can have joined since the fence.
        for kind in list(self.inventory.kinds()):
            records = kind.storage.peek_all(Scope(item))
            remains.add(kind, await paced(lambda r: metadata_of(r).get("finalizers", ()), records))
        if not remains.kinds and self._elsewhere.is_loading:
            self.enqueue(item, _GATHER_DELAY)
            return
        if not remains.kinds:
            namespace["spec"]["finalizers"].remove(CONTENT_FINALIZER)
            await self._namespaces.update(namespace, "finalize")
            return
        reported = clone(namespace)
        _report(reported, remains)
        if reported != namespace:
            await self._namespaces.update(reported, "status")
        if failures:
            raise ApiError("; ".join(failures))

    def _held(self, name: str) -> Json | None:
        record = self._storage.peek(Key("", name))
        if record is None or not is_deleted(record):
            return None
        namespace = record.load()
        return namespace if CONTENT_FINALIZER in namespace["spec"].get("finalizers", ()) else None

    async def _delete_content(self, name: str) -> list[str]:
        """A kind that fails does not hold up the others."""
        failures = []
        for kind in list(self.inventory.kinds()):
            if not all(map(is_deleted, kind.storage.peek_all(Scope(name)))):
                try:
                    collection = self.inventory.collection(kind.resource, name)
                    await collection.delete_all(IN_THE_BACKGROUND)
                except ApiError as error:
                    failures.append(f"{kind}: {error}")
        return failures


def _report(namespace: Json, remains: Remains) -> None:
    failures, kinds = sorted(remains.failures), sorted(remains.kinds)
    holders = [
        f"{name} in {count} resource instances"
        for name, count in sorted(remains.finalizers.items())
    ]
    for kind, trouble, fine, details in (
        ("NamespaceDeletionContentFailure", "ContentDeletionFailed", "ContentDeleted", failures),
        ("NamespaceContentRemaining", "SomeResourcesRemain", "ContentRemoved", kinds),
        ("NamespaceFinalizersRemaining", "SomeFinalizersRemain", "ContentHasNoFinalizers", holders),
    ):
        reason = trouble if details else fine
        set_condition(namespace, kind, bool(details), reason, ", ".join(details) or "none")
