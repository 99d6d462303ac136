"""Frees the dependents that an owner, deleted with the orphan policy, has in extensions.

An extension may be down when the owner goes. A note in etcd then stands in for the owner: it keeps
those dependents from being collected, until every extension has been heard.
"""

import asyncio
import hashlib
from collections.abc import Iterable
from contextlib import suppress

from apiplane.api.errors import ApiError, NotFound
from apiplane.api.objects import Json
from apiplane.api.tasks import each_of
from apiplane.client import Collection
from apiplane.controllers.updates import patch_metadata
from apiplane.storage.cache import CachedStorage
from apiplane.storage.contract import ABSENT, Change, Stale
from apiplane.storage.etcd import EtcdStore
from apiplane.storage.record import Key, encode_document
from apiserver.lifecycle.controller import Controller
from apiserver.lifecycle.inventory import Inventory
from apiserver.lifecycle.mirrors import Mirror, Mirrors
from apiserver.local import INTERNAL_GROUP

PATIENCE = 2.0
"""Seconds for which an owner's deletion waits for extensions to say what they have."""
_RETRY_DELAY = 2.0


async def disown(collection: Collection, meta: Json, uid: str) -> None:
    kept = [owner for owner in meta.get("ownerReferences", ()) if owner["uid"] != uid]
    with suppress(NotFound):
        await patch_metadata(collection, {"metadata": meta}, ownerReferences=kept)


def _key(uid: str) -> Key:
    """An extension's uid may be any text."""
    return Key("", hashlib.sha256(uid.encode()).hexdigest())


class Orphans(Controller[Key]):
    def __init__(self, store: EtcdStore, inventory: Inventory, mirrors: Mirrors) -> None:
        self._notes = store.storage(INTERNAL_GROUP, "orphaners")
        self._mirrors = mirrors
        super().__init__(store, inventory)

    def are_left_by(self, uid: str) -> bool:
        return self._notes.peek(_key(uid)) is not None

    async def leave(self, namespace: str, uid: str) -> None:
        """After this the owner may go, whatever state its extensions are in."""
        if not self._mirrors.deletable(namespace):
            return
        with suppress(ApiError, TimeoutError):
            async with asyncio.timeout(PATIENCE):
                await self._free(self._mirrors.present_in(namespace), namespace, uid)
        note = {"metadata": {"name": _key(uid).name}, "namespace": namespace, "uid": uid}
        with suppress(Stale):
            await self._notes.put(_key(uid), encode_document(note), ABSENT)
        await self.store.fence.wait()

    def observe(self, storage: CachedStorage, change: Change) -> None:
        if storage is self._notes and change.after:
            self.enqueue(change.key)

    def backlog(self) -> Iterable[Key]:
        return [record.key for record in self._notes.peek_all()]

    async def reconcile(self, item: Key) -> None:
        if (record := self._notes.peek(item)) is None:
            return
        namespace, uid = map(record.load().__getitem__, ("namespace", "uid"))
        try:
            await self._free(self._mirrors.deletable(namespace), namespace, uid)
        except ApiError:
            self.enqueue(item, _RETRY_DELAY)
        else:
            await self._notes.delete(item, record.version)

    async def _free(self, mirrors: Iterable[Mirror], namespace: str, uid: str) -> None:
        async def free_in(mirror: Mirror) -> None:
            collection = mirror.collection(namespace)
            dependents = await mirror.dependents(namespace, uid)
            await each_of(lambda meta: disown(collection, meta, uid), dependents)

        await each_of(free_in, mirrors)
