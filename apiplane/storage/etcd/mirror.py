"""The copy of etcd that a replica holds, and how snapshots and watch events change it. No I/O."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

from apiplane.storage.cache import CachedStorage, Timeline
from apiplane.storage.etcd.highwater import HighWaterMark
from apiplane.storage.etcd.layout import LAST_SLOT, Head, Layout, version_at
from apiplane.storage.etcd.snapshot import Snapshot

_DELETE = 1

Cache = TypeVar("Cache", bound=CachedStorage)


class Gap(Exception):
    """etcd changed in a way that the watch cannot tell, so it must be loaded again."""


class Rollback(Gap):
    """etcd no longer holds a revision that was served."""


class Mirror(Generic[Cache]):
    def __init__(
        self,
        layout: Layout,
        mark: HighWaterMark,
        timeline: Timeline,
        new_cache: Callable[[str], Cache],
    ) -> None:
        self.layout = layout
        self.mark = mark
        self.base = 0
        self.head = Head()
        self.revision = 0
        """The caches hold everything up to here. Never taken from a watch's header."""
        self.compactable = 0
        """The last revision seen that deletes nothing. An etcd older than 3.5.16 may lose
        the deletions of the revision at which it is compacted, and tells no watch."""
        self.bytes_seen = 0
        self._timeline = timeline
        self._new_cache = new_cache
        self.caches: WeakValueDictionary[str, Cache] = WeakValueDictionary()
        """One that is empty, has no history and is not in use goes, as after a CRD's deletion."""
        self._occupied: dict[str, Cache] = {}

    def cache(self, resource: str) -> Cache:
        cache = self._occupied.get(resource) or self.caches.get(resource)
        if cache is None:
            cache = self.caches[resource] = self._new_cache(resource)
        return cache

    def install(self, snapshot: Snapshot) -> None:
        self.base, self.head, self.revision = snapshot.base, snapshot.head, snapshot.revision
        self.compactable = 0
        self.mark.raise_to(version_at(self.base, self.head.revision, LAST_SLOT))
        self._timeline.restart(version_at(self.base, self.revision, LAST_SLOT))
        for resource in {*self.caches, *snapshot.resources}:
            (cache := self.cache(resource)).refill(snapshot.resources[resource])
            self._keep_if_occupied(resource, cache)

    def _keep_if_occupied(self, resource: str, cache: Cache) -> None:
        if cache.count():
            self._occupied[resource] = cache
        else:
            self._occupied.pop(resource, None)

    def head_among(self, events: Sequence[Any]) -> Head | None:
        """The head that ends the events of one revision, if a replica made it."""
        last = events[-1]
        if last.kv.key != self.layout.head_key or last.type == _DELETE:
            return None
        return Head(last.kv.mod_revision, last.kv.value)

    def apply(self, events: Sequence[Any]) -> None:
        """Publish all the events of one revision, or none."""
        layout, head = self.layout, self.head_among(events)
        if head is None:
            return self._reject_foreign(events)
        changes = []
        compactable = head.revision
        version = version_at(self.base, head.revision, 0) - 1
        for event in events[:-1]:
            kv = event.kv
            located = layout.parse_key(etcd_key := kv.key)
            if located is None:
                raise Gap("another replica raised the versions")
            resource, key = located
            record = None
            if event.type != _DELETE:
                record = layout.record(key, etcd_key, kv.value, self.base, head.revision)
                self.bytes_seen += len(record.body)
            else:
                compactable = self.compactable
            version = record.version if record else version + 1
            changes.append((resource, key, version, record))
        for resource, key, version, record in changes:
            (cache := self.cache(resource)).publish(key, version, record)
            if record is None or resource not in self._occupied:
                self._keep_if_occupied(resource, cache)
        self.head, self.revision, self.compactable = head, head.revision, compactable
        self._timeline.advance(version_at(self.base, head.revision, LAST_SLOT))
        return self.mark.raise_to(self._timeline.version)

    def _reject_foreign(self, events: Sequence[Any]) -> None:
        layout = self.layout
        for event in events:
            key = event.kv.key
            if layout.parse_key(key) or key in (layout.head_key, layout.settings_key):
                raise Gap(f"{key.decode(errors='replace')} was changed from outside")
