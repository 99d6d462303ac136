"""Empties a deleted namespace of each extension's objects, and then erases its footprint."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from apiplane.api.errors import ApiError, NotFound, Unavailable
from apiplane.api.objects import Json
from apiplane.api.tasks import each_of
from apiplane.storage.cache import CachedStorage
from apiplane.storage.contract import Change, Stale
from apiplane.storage.etcd import EtcdStore
from apiplane.storage.record import Key
from apiserver.lifecycle.controller import Controller
from apiserver.lifecycle.inventory import Inventory, is_deleted
from apiserver.lifecycle.mirrors import Mirror, Mirrors
from apiserver.local import NAMESPACES, storage_of

IN_THE_BACKGROUND = {"propagationPolicy": "Background"}
_GATHER_DELAY = 0.05
_RETRY_DELAY = 2.0
_LOOK_AGAIN_DELAY = 10.0


@dataclass
class Remains:
    """What is in the way of a namespace's going."""

    failures: list[str] = field(default_factory=list)
    kinds: list[str] = field(default_factory=list)
    finalizers: Counter[str] = field(default_factory=Counter)

    def add(self, kind: object, finalizers: Sequence[Iterable[str]]) -> None:
        """Takes the finalizers of each object of the kind."""
        if finalizers:
            self.kinds.append(f"{kind} has {len(finalizers)} resource instances")
            self.finalizers.update(name for names in finalizers for name in names)


class ExtensionContent(Controller[Key]):
    """Its items are footprints: a namespace, and an extension's group."""

    def __init__(self, store: EtcdStore, inventory: Inventory, mirrors: Mirrors) -> None:
        self.on_news: Callable[[str], None] = lambda namespace: None
        self._mirrors, self._footprints = mirrors, mirrors.aggregation.footprints
        self._namespaces = storage_of(store, NAMESPACES)
        self._remains: dict[Key, Remains] = {}
        self._sighted: set[Key] = set()
        """Footprints that mirrors have shown, and that may not be stored yet."""
        mirrors.subscribers.append(self._observe_object)
        super().__init__(store, inventory)

    @property
    def is_loading(self) -> bool:
        return any(mirror.is_loading for mirror in self._mirrors.kinds.values())

    def remains(self, namespace: str) -> Remains:
        total = Remains()
        sighted = (key.name for key in self._sighted if key.namespace == namespace)
        for group in {*self._footprints.groups_in(namespace), *sighted}:
            found = self._remains.get(Key(namespace, group), Remains())
            total.failures += found.failures
            total.kinds += found.kinds or [f"the extension {group} may have resource instances"]
            total.finalizers += found.finalizers
        return total

    def lane(self, item: Key) -> str:
        return item.name

    def observe(self, storage: CachedStorage, change: Change) -> None:
        if storage is self._footprints.storage:
            self._remains.pop(change.key, None)
            self.enqueue(change.key)
        elif storage is self._namespaces and is_deleted(change.after):
            if not is_deleted(change.before):
                self._enqueue_all(change.key.name)
        elif storage is self._footprints.claims and self._is_going(change.key.namespace):
            self._enqueue_all(change.key.namespace)

    def backlog(self) -> Iterable[Key]:
        return [*self._sighted, *(record.key for record in self._footprints.storage.peek_all())]

    async def reconcile(self, item: Key) -> None:
        try:
            if item in self._sighted:
                await self._footprints.leave(item)
                await self.store.fence.wait()
                self._sighted.discard(item)
                self.on_news(item.namespace)
            if self._footprints.storage.peek(item) and self._is_going(item.namespace):
                await self._clear(item)
        except Stale:
            self.enqueue(item, _GATHER_DELAY)

    async def _clear(self, item: Key) -> None:
        if self._footprints.is_claimed(item.namespace):
            self.enqueue(item, _RETRY_DELAY)
            return
        remains = Remains()
        try:
            for mirror in self._kinds_of(item):
                left = await _empty(mirror, item.namespace, remains.failures)
                remains.add(mirror, [meta.get("finalizers", ()) for meta in left])
        except ApiError as error:
            remains.failures.append(f"the extension {item.name}: {error}")
        if remains == Remains():
            await self._footprints.erase(item)
            return
        self.enqueue(item, _RETRY_DELAY if remains.failures else _LOOK_AGAIN_DELAY)
        if remains != self._remains.get(item):
            self._remains[item] = remains
            self.on_news(item.namespace)

    def _kinds_of(self, item: Key) -> list[Mirror]:
        """None once the group is unregistered, which is how to stop waiting for it."""
        extensions = self._mirrors.aggregation.routes.extensions.values()
        described = [each.published for each in extensions if each.group == item.name]
        if described and not any(described):
            raise Unavailable("it has not said what it serves")
        return [each for each in self._mirrors.deletable(item.namespace) if each.group == item.name]

    def _is_going(self, namespace: str) -> bool:
        return is_deleted(self._namespaces.peek(Key("", namespace)))

    def _enqueue_all(self, namespace: str) -> None:
        for group in self._footprints.groups_in(namespace):
            self.enqueue(Key(namespace, group))

    def _observe_object(self, mirror: Mirror, change: Change) -> None:
        key = Key(change.key.namespace, mirror.group)
        if not key.namespace or "delete" not in mirror.resource.verbs:
            return
        if self._footprints.storage.peek(key):
            if self._is_going(key.namespace):
                self.enqueue(key, _GATHER_DELAY)
        elif change.after and self._namespaces.peek(Key("", key.namespace)):
            self._sighted.add(key)
            self.enqueue(key)


async def _empty(mirror: Mirror, namespace: str, failures: list[str]) -> Sequence[Json]:
    """Gives the metadata of what is left. A kind that refuses does not hold up the others."""
    collection = mirror.collection(namespace)

    async def delete(name: str) -> None:
        with suppress(NotFound):
            await collection.delete(name, IN_THE_BACKGROUND)

    found = await mirror.listed(namespace)
    if not (names := [meta["name"] for meta in found if "deletionTimestamp" not in meta]):
        return found
    try:
        if "deletecollection" in mirror.resource.verbs:
            await collection.delete_all(IN_THE_BACKGROUND)
        else:
            await each_of(delete, names)
    except ApiError as error:
        failures.append(f"{mirror}: {error}")
    return await mirror.listed(namespace)
