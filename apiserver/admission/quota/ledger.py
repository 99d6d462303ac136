"""What each quota's objects use, added up from this replica's cache.

The cache shows every resource at one revision, so a total is exact for the version of the quota
that the cache holds beside it. `status.used` reports it, and is never read.
"""

import asyncio
import math
import time
from collections.abc import Callable, Mapping
from functools import lru_cache

from apiplane.api.objects import Json
from apiplane.api.pods import Amounts, parse_amounts
from apiplane.api.quantity import Quantity
from apiplane.rest.catalog import Catalog
from apiplane.storage.cache import CachedStorage
from apiplane.storage.contract import Change, Scope, Storage
from apiplane.storage.etcd import EtcdStorage, EtcdStore
from apiplane.storage.record import Key, Record
from apiserver.admission.quota import usage

_OBJECTS_PER_TURN = 100

Place = tuple[CachedStorage, Key]


@lru_cache(1)
def _countable(catalog: Catalog) -> Mapping[str, CachedStorage]:
    """Events are left out, as in Kubernetes: they must be able to tell of a full quota."""
    return {
        usage.full_name(each.group, each.plural): each.storage
        for each in catalog
        if each.namespaced and isinstance(each.storage, EtcdStorage) and "watch" in each.verbs
        if (each.group, each.plural) not in (("", "events"), ("events.k8s.io", "events"))
    }


class Tally:
    """The running total of one quota, for as long as its spec stays the same."""

    def __init__(self, key: Key, spec: Json) -> None:
        self.key = key
        self.spec = spec
        self.hard = parse_amounts(spec.get("hard", {}))
        self.used = dict.fromkeys(self.hard, Quantity())
        """Current only once `catch_up` has returned, and until the event loop turns."""
        self.sources = frozenset(map(usage.source_of, self.hard))
        self._scopes = usage.scopes_of(spec)
        self._followed: dict[Storage, str] = {}
        self._shares: dict[Place, Amounts] = {}
        self._unread: set[Place] = set()
        self._expiries: dict[Place, float] = {}

    @property
    def next_expiry(self) -> float:
        """When the total falls although nothing is written."""
        return min(self._expiries.values(), default=math.inf)

    def covers(self, resource: str, obj: Json) -> bool:
        return all(usage.is_in_scope(resource, obj, scope) for scope in self._scopes)

    def share_of(self, resource: str, obj: Json) -> Amounts:
        if not self.covers(resource, obj):
            return {}
        amounts = usage.counts(resource)
        is_abandoned = resource == usage.PODS and usage.abandoned_at(obj) < time.time()
        if resource in usage.METERS and not is_abandoned:
            amounts |= usage.METERS[resource](obj)
        return {name: amount for name, amount in amounts.items() if name in self.hard}

    def note(self, storage: CachedStorage, change: Change) -> None:
        if storage not in self._followed:
            return
        if change.after is None:
            self._forget((storage, change.key))
        else:
            self._unread.add((storage, change.key))

    def is_current(self) -> bool:
        return not self._unread

    async def catch_up(self, countable: Mapping[str, CachedStorage]) -> None:
        for resource in self.sources:
            if (storage := countable.get(resource)) and storage not in self._followed:
                self._followed[storage] = resource
                records = storage.peek_all(Scope(self.key.namespace))
                self._unread.update((storage, record.key) for record in records)
        now = time.time()
        self._unread.update(place for place, at in self._expiries.items() if at < now)
        while self._unread:
            for _ in range(min(len(self._unread), _OBJECTS_PER_TURN)):
                self._read(self._unread.pop())
            if self._unread:
                await asyncio.sleep(0)

    def _read(self, place: Place) -> None:
        self._forget(place)
        storage, key = place
        resource, record = self._followed[storage], storage.peek(key)
        if record is None or not record.body:
            return
        obj = record.load() if resource in usage.METERS else {}
        if resource == usage.PODS and time.time() <= (at := usage.abandoned_at(obj)) < math.inf:
            self._expiries[place] = at
        if share := self.share_of(resource, obj):
            self._shares[place] = share
        for name, amount in share.items():
            self.used[name] += amount

    def _forget(self, place: Place) -> None:
        self._unread.discard(place)
        self._expiries.pop(place, None)
        for name, amount in self._shares.pop(place, {}).items():
            self.used[name] -= amount

    def exceeded_by(self, more: Amounts) -> list[str]:
        return sorted(name for name in more if self.used[name] + more[name] > self.hard[name])

    def status(self, more: Amounts | None = None) -> Json:
        """The quota's status, once its usage has changed by `more`."""
        used = self.used | {name: self.used[name] + amount for name, amount in (more or {}).items()}
        texts = {name: str(amount) for name, amount in used.items()}
        return {"hard": self.spec["hard"], "used": texts} if self.hard else {}


class Ledger:
    def __init__(self, store: EtcdStore, catalog: Callable[[], Catalog]) -> None:
        self.quotas = store.storage("", "resourcequotas")
        self.tallies: dict[str, dict[str, Tally]] = {}
        """By namespace and name."""
        self._catalog = catalog
        self.quotas.subscribe(self._note_quota)
        store.subscribe(self._note_object)

    def is_countable(self, resource: str) -> bool:
        return resource in _countable(self._catalog())

    def record_of(self, tally: Tally) -> Record:
        """Of a tally that `current` has just given."""
        record = self.quotas.peek(tally.key)
        assert record is not None
        return record

    async def current(self, namespace: str, resource: str | None = None) -> list[Tally]:
        """A namespace's tallies, or those that count a resource, all at the cache's revision."""
        caught_up: list[Tally] | None = None
        while True:
            tallies = [
                tally
                for _, tally in sorted(self.tallies.get(namespace, {}).items())
                if resource is None or resource in tally.sources
            ]
            if tallies == caught_up and all(tally.is_current() for tally in tallies):
                return tallies
            for tally in (caught_up := tallies):
                await tally.catch_up(_countable(self._catalog()))

    def _note_quota(self, change: Change) -> None:
        namespace, name = change.key
        tallies = self.tallies.setdefault(namespace, {})
        before = tallies.pop(name, None)
        if change.after and change.after.body:
            spec = change.after.load()["spec"]
            tallies[name] = before if before and before.spec == spec else Tally(change.key, spec)
        if not tallies:
            del self.tallies[namespace]

    def _note_object(self, storage: CachedStorage, change: Change) -> None:
        if tallies := self.tallies.get(change.key.namespace):
            for tally in tallies.values():
                tally.note(storage, change)
