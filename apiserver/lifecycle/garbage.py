"""Garbage collection: objects go when their owners do."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from enum import Enum, auto
from typing import NamedTuple

from apiplane.api.errors import NotFound
from apiplane.api.metadata import FOREGROUND, ORPHAN
from apiplane.api.objects import Json
from apiplane.api.tasks import each_of
from apiplane.client import Collection
from apiplane.controllers.updates import patch_metadata, remove_finalizer
from apiplane.storage.cache import CachedStorage
from apiplane.storage.contract import Change
from apiplane.storage.etcd import EtcdStore
from apiplane.storage.record import Key, Record
from apiserver.lifecycle.controller import Controller
from apiserver.lifecycle.inventory import Inventory, metadata_of

_UNKNOWN_KIND_DELAY = 10.0


class Place(NamedTuple):
    storage: CachedStorage
    key: Key

    def __str__(self) -> str:
        return str(self.key)

    @property
    def metadata(self) -> Json:
        return metadata_of(self.storage.peek(self.key))


class _Owner(Enum):
    PRESENT = auto()
    WAITING = auto()
    """Being deleted in the foreground."""
    GONE = auto()
    UNKNOWN = auto()
    """Of a kind that is not served, or in a place that the reference cannot name."""


def _asks_for(meta: Json, finalizer: str) -> bool:
    return "deletionTimestamp" in meta and finalizer in meta.get("finalizers", ())


def _relevant_metadata(record: Record | None) -> Json:
    """Empty for the many objects that have no owner and are not being deleted."""
    if record and (b'"ownerReferences"' in record.body or b'"deletionTimestamp"' in record.body):
        return metadata_of(record)
    return {}


class GarbageCollector(Controller[Place]):
    workers = 64

    def __init__(self, store: EtcdStore, inventory: Inventory) -> None:
        self._dependents: dict[str, set[Place]] = defaultdict(set)
        """By their owner's uid."""
        self._blockers: dict[str, set[Place]] = defaultdict(set)
        """The dependents that an owner deleted in the foreground waits for."""
        self._finalizing: dict[str, Place] = {}
        """Objects that have one of our finalizers and are being deleted, by uid."""
        self._gone: set[str] = set()
        """Owners seen to go, while they have dependents: their kind may be gone too."""
        super().__init__(store, inventory)

    def observe(self, storage: CachedStorage, change: Change) -> None:
        before, after = _relevant_metadata(change.before), _relevant_metadata(change.after)
        if change.after is None and self._dependents:
            uid = (before or metadata_of(change.before)).get("uid", "")
            if uid in self._dependents:
                self._gone.add(uid)
                self._enqueue_dependents(uid)
        if not (before or after):
            return
        place = Place(storage, change.key)
        owners = after.get("ownerReferences", [])
        if owners != (former := before.get("ownerReferences", [])):
            self._relink(place, former, owners)
            if any(self._judge(place, owner) is not _Owner.PRESENT for owner in owners):
                self.enqueue(place)
        was_finalizing = self._finalizing.pop(before.get("uid", ""), None)
        if _asks_for(after, ORPHAN) or _asks_for(after, FOREGROUND):
            self._finalizing[after["uid"]] = place
            self.enqueue(place)
            if not was_finalizing or before.get("finalizers") != after["finalizers"]:
                self._enqueue_dependents(after["uid"])

    def backlog(self) -> Iterable[Place]:
        return set(self._finalizing.values()).union(*self._dependents.values())

    async def reconcile(self, item: Place) -> None:
        meta = item.metadata
        if not meta or (collection := self._collection(item)) is None:
            return
        if _asks_for(meta, ORPHAN):
            await self._orphan_dependents(meta["uid"])
            await remove_finalizer(collection, {"metadata": meta}, ORPHAN)
        elif _asks_for(meta, FOREGROUND):
            await self._finish_foreground(item, collection, meta)
        elif "deletionTimestamp" not in meta and "ownerReferences" in meta:
            await self._follow_owners(item, collection, meta)

    def _relink(self, place: Place, former: list[Json], owners: list[Json]) -> None:
        for uid in {owner["uid"] for owner in former}:
            for index in (self._dependents, self._blockers):
                index[uid].discard(place)
                if not index[uid]:
                    del index[uid]
            if uid in self._finalizing:
                self.enqueue(self._finalizing[uid])
        for owner in owners:
            self._dependents[owner["uid"]].add(place)
            if owner.get("blockOwnerDeletion"):
                self._blockers[owner["uid"]].add(place)
        self._gone -= {owner["uid"] for owner in former if owner["uid"] not in self._dependents}

    def _enqueue_dependents(self, uid: str) -> None:
        for place in self._dependents.get(uid, ()):
            self.enqueue(place)

    def _collection(self, place: Place) -> Collection | None:
        kind = self.inventory.stored_in(place.storage)
        return self.inventory.collection(kind.resource, place.key.namespace) if kind else None

    def _judge(self, dependent: Place, owner: Json) -> _Owner:
        kind, namespace = self.inventory.named(owner["apiVersion"], owner["kind"]), dependent.key[0]
        if kind is None:
            return _Owner.GONE if owner["uid"] in self._gone else _Owner.UNKNOWN
        if kind.resource.namespaced and not namespace:
            return _Owner.UNKNOWN
        record = kind.storage.peek(
            Key(namespace if kind.resource.namespaced else "", owner["name"])
        )
        if record and not record.body:
            return _Owner.UNKNOWN
        if (meta := metadata_of(record)).get("uid") != owner["uid"]:
            return _Owner.GONE
        return _Owner.WAITING if _asks_for(meta, FOREGROUND) else _Owner.PRESENT

    async def _follow_owners(self, place: Place, collection: Collection, meta: Json) -> None:
        owners = meta["ownerReferences"]
        states = [self._judge(place, owner) for owner in owners]
        if _Owner.UNKNOWN in states:
            self.enqueue(place, _UNKNOWN_KIND_DELAY)
        if _Owner.PRESENT in states or _Owner.UNKNOWN in states:
            live = (_Owner.PRESENT, _Owner.UNKNOWN)
            kept = [owner for owner, state in zip(owners, states, strict=True) if state in live]
            if kept != owners:
                await patch_metadata(collection, {"metadata": meta}, ownerReferences=kept)
            return
        finalizers = meta.get("finalizers", ())
        policy = "Background"
        if ORPHAN in finalizers:
            policy = "Orphan"
        if FOREGROUND in finalizers or (
            _Owner.WAITING in states and meta["uid"] in self._dependents
        ):
            policy = "Foreground"
        preconditions = {name: meta[name] for name in ("uid", "resourceVersion")}
        options = {"propagationPolicy": policy, "preconditions": preconditions}
        await collection.delete(meta["name"], options)

    async def _orphan_dependents(self, uid: str) -> None:
        async def release(place: Place) -> None:
            if (meta := place.metadata) and (collection := self._collection(place)):
                kept = [owner for owner in meta.get("ownerReferences", ()) if owner["uid"] != uid]
                with suppress(NotFound):
                    await patch_metadata(collection, {"metadata": meta}, ownerReferences=kept)

        await each_of(release, list(self._dependents.get(uid, ())))

    async def _finish_foreground(self, place: Place, collection: Collection, meta: Json) -> None:
        blocked = any(self._collection(each) for each in self._blockers.get(meta["uid"], ()))
        if not blocked:
            # Dependents that do not block go after their owner, as in the background.
            await remove_finalizer(collection, {"metadata": meta}, FOREGROUND)
        elif self._waits_for_itself(place, meta["uid"]):
            freed = [owner | {"blockOwnerDeletion": False} for owner in meta["ownerReferences"]]
            await patch_metadata(collection, {"metadata": meta}, ownerReferences=freed)

    def _waits_for_itself(self, place: Place, uid: str) -> bool:
        """Whether its owners, all deleted in the foreground, lead back to it."""
        seen, trail = set(), [place]
        while trail:
            for owner in trail.pop().metadata.get("ownerReferences", ()):
                above = self._finalizing.get(owner["uid"])
                if above and owner.get("blockOwnerDeletion") and owner["uid"] not in seen:
                    seen.add(owner["uid"])
                    trail.append(above)
        return uid in seen
