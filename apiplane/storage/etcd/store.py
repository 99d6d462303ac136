"""One prefix of an etcd cluster, as a store for each resource."""

import asyncio
import weakref
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import Self, cast

from apiplane.api.errors import SetupError
from apiplane.api.tasks import background
from apiplane.storage.cache import HISTORY_BYTES, CachedStorage, Timeline
from apiplane.storage.contract import Change, Step
from apiplane.storage.etcd.committer import Committer, Operation
from apiplane.storage.etcd.compactor import compact_for_ever
from apiplane.storage.etcd.fence import Fence
from apiplane.storage.etcd.follower import Follower
from apiplane.storage.etcd.highwater import HighWaterMark
from apiplane.storage.etcd.layout import Layout, Sealer, resource_path
from apiplane.storage.etcd.members import CONNECT_TIMEOUT, Cluster, EtcdConfig
from apiplane.storage.etcd.mirror import Mirror
from apiplane.storage.etcd.space import reclaim_when_full
from apiplane.storage.record import Key, Record


class EtcdStore:
    def __init__(
        self,
        cluster: Cluster,
        layout: Layout,
        mark: HighWaterMark,
        history_bytes: int,
        patience: float,
    ) -> None:
        self.members = cluster.members
        self._cluster = cluster
        self.layout = layout
        self.timeline = Timeline(history_bytes)
        self._subscribers: list[Callable[[EtcdStorage, Change], None]] = []
        self.subscribed: set[EtcdStorage] = set()
        """Kept even while they are empty."""
        self._mirror = Mirror(layout, mark, self.timeline, self._new_storage)
        self._follower = Follower(cluster, self._mirror, patience)
        self.committer = Committer(self._follower, self._mirror)
        self.fence = Fence(self._follower, self._end_watches)

    @classmethod
    @asynccontextmanager
    async def connect(
        cls,
        config: EtcdConfig,
        *,
        mark_file: Path | None = None,
        sealer: Sealer | None = None,
        history_bytes: int = HISTORY_BYTES,
        timeout: float = CONNECT_TIMEOUT,
    ) -> AsyncIterator[Self]:
        """Enters once the cache is loaded. `mark_file` lets a rollback be noticed after a stop."""
        async with Cluster.opened(config) as cluster:
            with closing(HighWaterMark(mark_file)) as mark:
                layout = Layout(config.prefix, sealer)
                store = cls(cluster, layout, mark, history_bytes, config.patience)
                jobs = [store._follower.run(), store.committer.run(), store.fence.run()]
                if interval := config.compaction_interval:
                    jobs.append(compact_for_ever(store._follower, store._mirror, interval))
                    jobs.append(reclaim_when_full(config, store.committer.found_full))
                async with background(*jobs):
                    await store._wait_until_loaded(timeout)
                    yield store

    def storage(self, group: str, plural: str) -> "EtcdStorage":
        return self._mirror.cache(resource_path(group, plural))

    def object_counts(self) -> dict[str, int]:
        """By each resource's path in etcd."""
        return {path: cache.count() for path, cache in self._mirror.caches.items()}

    def subscribe(self, subscriber: Callable[["EtcdStorage", Change], None]) -> None:
        """`CachedStorage.subscribe` for every resource, present and future, and every object."""
        self._subscribers.append(subscriber)
        for storage in list(self._mirror.caches.values()):
            storage.relay_to(subscriber)

    async def wait_for_reload(self) -> None:
        """Returns once for each time that the caches are filled anew, as after etcd was wiped."""
        await self._follower.reloaded.wait()
        self._follower.reloaded.clear()
        await self._follower.connected()

    def _end_watches(self) -> None:
        """Silence would tell clients that nothing changes, where another replica knows better."""
        for storage in list(self._mirror.caches.values()):
            storage.end_watches()

    def _new_storage(self, resource: str) -> "EtcdStorage":
        storage = EtcdStorage(self, resource)
        for subscriber in self._subscribers:
            storage.relay_to(subscriber)
        return storage

    async def _wait_until_loaded(self, timeout: float) -> None:
        while True:
            try:
                await asyncio.wait_for(self._follower.connected(), timeout)
            except TimeoutError:
                if not self._follower.loading:
                    raise SetupError(f"cannot reach etcd at {self._cluster.problem}") from None
            else:
                return self._follower.reloaded.clear()


class EtcdStorage(CachedStorage):
    def __init__(self, store: EtcdStore, resource: str) -> None:
        super().__init__(store.timeline)
        self._store = store
        self._resource = resource

    async def fence(self) -> None:
        await self._store.fence.wait()

    def subscribe(
        self, subscriber: Callable[[Change], None], *, uninitialized: bool = False
    ) -> None:
        self._store.subscribed.add(self)
        super().subscribe(subscriber, uninitialized=uninitialized)

    def relay_to(self, subscriber: Callable[["EtcdStorage", Change], None]) -> None:
        """Subscribe in a way that does not keep this store alive."""
        this = cast(Callable[[], Self], weakref.ref(self))
        super().subscribe(lambda change: subscriber(this(), change), uninitialized=True)

    def is_outdated(self, record: Record) -> bool:
        return record.sealed_by != self._store.layout.label_for(self._resource)

    async def put(self, key: Key, document: bytes, expected: int) -> Record:
        return cast(Record, await self.commit(Step(self, key, expected, document)))

    async def delete(self, key: Key, expected: int) -> int:
        return cast(int, await self.commit(Step(self, key, expected, delete=True)))

    async def commit(self, step: Step, along: Sequence[Step] = ()) -> Record | int:
        steps = [(cast(EtcdStorage, each.storage), each) for each in (step, *along)]
        version = await self._store.committer.commit(
            [storage._operation(each) for storage, each in steps],
            lambda: all(storage.is_at(each.key, each.expected) for storage, each in steps),
        )
        if step.document is None:
            return version
        cached = self.peek(step.key)
        if cached and cached.version == version:
            return cached
        return Record.of(step.key, version, step.document)

    def _operation(self, step: Step) -> Operation:
        layout = self._store.layout
        key = layout.key(self._resource, step.key)
        payload = step.document and layout.payload(self._resource, key, step.document)
        return Operation(key, step.expected, payload, step.delete, step.shared)
