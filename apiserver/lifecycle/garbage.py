"""Garbage collection: objects go when their owners do."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from enum import Enum, auto
from typing import NamedTuple

from apiplane.api.errors import ApiError
from apiplane.api.metadata import FOREGROUND, ORPHAN
from apiplane.api.objects import Json
from apiplane.api.tasks import each_of
from apiplane.client import ApiResource, Collection
from apiplane.controllers.updates import patch_metadata, remove_finalizer
from apiplane.storage.cache import CachedStorage
from apiplane.storage.contract import Change
from apiplane.storage.etcd import EtcdStore
from apiplane.storage.record import Key, Record
from apiserver.lifecycle.controller import Controller
from apiserver.lifecycle.inventory import Inventory, metadata_of
from apiserver.lifecycle.mirrors import Mirror, Mirrors
from apiserver.lifecycle.orphans import PATIENCE, Orphans, disown

_UNKNOWN_KIND_DELAY = 10.0
_MIRROR_LAG = 0.5


class Place(NamedTuple):
    storage: CachedStorage | Mirror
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
    ORPHANING = auto()
    """Gone, and its dependents are to stay."""
    UNKNOWN = auto()
    """Of a kind that is not served, or in a place that the reference cannot name or we reach."""


def _asks_for(meta: Json, finalizer: str) -> bool:
    return "deletionTimestamp" in meta and finalizer in meta.get("finalizers", ())


def _state_of(meta: Json, uid: str) -> _Owner:
    if meta.get("uid") != uid:
        return _Owner.GONE
    return _Owner.WAITING if _asks_for(meta, FOREGROUND) else _Owner.PRESENT


def _owners_key(dependent: Place, owner: Json, resource: ApiResource) -> Key | None:
    """None for a cluster-scoped dependent of a namespaced owner."""
    namespace = dependent.key.namespace if resource.namespaced else ""
    return Key(namespace, owner["name"]) if namespace or not resource.namespaced else None


def _relevant_metadata(record: Record | None) -> Json:
    """Empty for the many objects that have no owner and are not being deleted."""
    if record and (b'"ownerReferences"' in record.body or b'"deletionTimestamp"' in record.body):
        return metadata_of(record)
    return {}


class GarbageCollector(Controller[Place]):
    workers = 64

    def __init__(
        self, store: EtcdStore, inventory: Inventory, mirrors: Mirrors, orphans: Orphans
    ) -> None:
        self._mirrors, self._orphans = mirrors, orphans
        mirrors.subscribers.append(self.observe)
        self._dependents: dict[str, set[Place]] = defaultdict(set)
        """By their owner's uid."""
        self._blockers: dict[str, set[Place]] = defaultdict(set)
        """The dependents that an owner deleted in the foreground waits for."""
        self._finalizing: dict[str, Place] = {}
        """Objects that have one of our finalizers and are being deleted, by uid."""
        self._gone: set[str] = set()
        """Owners seen to go, while they have dependents: their kind may be gone too."""
        super().__init__(store, inventory)

    def observe(self, storage: CachedStorage | Mirror, change: Change) -> None:
        before, after = _relevant_metadata(change.before), _relevant_metadata(change.after)
        if change.after is None and self._dependents:
            uid = (before or metadata_of(change.before)).get("uid", "")
            if uid in self._dependents:
                if not isinstance(storage, Mirror):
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

    def lane(self, item: Place) -> str:
        if not self._mirrors.kinds:
            return ""
        meta = item.metadata
        needed = [item.storage]
        asked: list[Mirror] = []
        if meta.get("uid") in self._finalizing:
            # It waits for these only briefly, and so must not queue behind work that needs them.
            asked = self._mirrors.present_in(item.key.namespace)
        else:
            needed += filter(None, map(self._mirror_of, meta.get("ownerReferences", ())))
        groups = {each.group for each in needed if isinstance(each, Mirror)}
        return " ".join(sorted(groups | {f"{each.group}?" for each in asked}))

    async def reconcile(self, item: Place) -> None:
        meta = item.metadata
        if not meta or (collection := self._collection(item)) is None:
            return
        if _asks_for(meta, ORPHAN):
            await self._orphan_dependents(item, meta["uid"])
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
        storage, namespace = place.storage, place.key.namespace
        if isinstance(storage, Mirror):
            return storage.collection(namespace) if "delete" in storage.resource.verbs else None
        kind = self.inventory.stored_in(storage)
        return self.inventory.collection(kind.resource, namespace) if kind else None

    def _mirror_of(self, owner: Json) -> Mirror | None:
        return self._mirrors.named(owner["apiVersion"], owner["kind"])

    def _judge(self, dependent: Place, owner: Json) -> _Owner:
        """By what is in memory. A custom resource and an extension's kind may share a name."""
        kind, mirror = (
            self.inventory.named(owner["apiVersion"], owner["kind"]),
            self._mirror_of(owner),
        )
        homes: list[tuple[ApiResource, CachedStorage | Mirror]] = []
        homes += [(kind.resource, kind.storage)] if kind else []
        homes += [(mirror.resource, mirror)] if mirror else []
        if not homes:
            return _Owner.GONE if owner["uid"] in self._gone else _Owner.UNKNOWN
        for resource, storage in homes:
            key = _owners_key(dependent, owner, resource)
            if key is None or ((record := storage.peek(key)) and not record.body):
                return _Owner.UNKNOWN
            if (state := _state_of(metadata_of(record), owner["uid"])) is not _Owner.GONE:
                return state
        return _Owner.GONE

    async def _establish(self, dependent: Place, owner: Json) -> _Owner:
        """`_judge`, with the extension's own word for whatever could lead to a deletion."""
        state, mirror, uid = self._judge(dependent, owner), self._mirror_of(owner), owner["uid"]
        if (
            state is _Owner.WAITING
            and uid in self._finalizing
            and not isinstance(self._finalizing[uid].storage, Mirror)
        ):
            return state
        key = mirror and _owners_key(dependent, owner, mirror.resource)
        if mirror and key and state in (_Owner.GONE, _Owner.WAITING) and uid not in self._gone:
            try:
                state = _state_of(await mirror.fetch(key), uid)
            except ApiError:
                return _Owner.UNKNOWN
            if state is _Owner.PRESENT:
                # The mirror is behind, and might never see this owner come or go.
                return _Owner.UNKNOWN
            if state is _Owner.GONE and uid in self._dependents:
                self._gone.add(uid)
        return (
            _Owner.ORPHANING if state is _Owner.GONE and self._orphans.are_left_by(uid) else state
        )

    async def _follow_owners(self, place: Place, collection: Collection, meta: Json) -> None:
        owners = meta["ownerReferences"]
        states = [await self._establish(place, owner) for owner in owners]
        if _Owner.UNKNOWN in states:
            self.enqueue(place, _UNKNOWN_KIND_DELAY)
        if {_Owner.PRESENT, _Owner.UNKNOWN, _Owner.ORPHANING}.intersection(states):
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

    async def _orphan_dependents(self, owner: Place, uid: str) -> None:
        async def release(place: Place) -> None:
            if (meta := place.metadata) and (collection := self._collection(place)):
                await disown(collection, meta, uid)

        dependents = self._dependents.get(uid, ())
        await each_of(
            release, [each for each in dependents if not isinstance(each.storage, Mirror)]
        )
        await self._orphans.leave(owner.key.namespace, uid)

    async def _is_blocked_unseen(self, namespace: str, uid: str) -> bool:
        """By a dependent that no mirror has yet. An extension that does not say holds up nobody."""
        found: list[Json] = []

        async def ask(mirror: Mirror) -> None:
            found.extend(await mirror.dependents(namespace, uid))

        with suppress(ApiError, TimeoutError):
            async with asyncio.timeout(PATIENCE):
                await each_of(ask, self._mirrors.present_in(namespace))
        owners = (owner for meta in found for owner in meta["ownerReferences"])
        return any(owner["uid"] == uid and owner.get("blockOwnerDeletion") for owner in owners)

    async def _finish_foreground(self, place: Place, collection: Collection, meta: Json) -> None:
        blocked = any(self._collection(each) for each in self._blockers.get(meta["uid"], ()))
        if not blocked and await self._is_blocked_unseen(place.key.namespace, meta["uid"]):
            self.enqueue(place, _MIRROR_LAG)
        elif not blocked:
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
