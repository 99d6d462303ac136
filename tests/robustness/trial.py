"""One run: a workload on a cluster, faults under it, and the history that results."""

import asyncio
import contextlib
import random
import time
from collections import defaultdict

from aetcd import rpc

from apiplane.api.errors import ApiError
from apiplane.api.tasks import background
from tests.robustness import witness
from tests.robustness.cluster import EXTENSION, PREFIX, REPLICAS
from tests.robustness.history import KINDS, PARROTS, STORE_OF, History, Reload
from tests.robustness.workload import Workload
from tests.support.manifests import fresh_name
from tests.support.waiting import eventually_async


class Trial:
    def __init__(self, cluster, seed):
        self.history = History()
        self.failovers = defaultdict(list)
        """Seconds from a fault of the leader until both replicas had written again."""
        self._cluster = cluster
        self._random = random.Random(seed)
        self._namespace = fresh_name()
        self._kinds = [kind for kind in KINDS if cluster.transport or kind != PARROTS]
        self._witness = witness.EtcdWitness(PREFIX, self._namespace)
        self.history.changes = self._witness.changes
        self.workload = Workload(cluster.clients, self._kinds, self._namespace, self.history, seed)

    @contextlib.asynccontextmanager
    async def running(self):
        """On leaving, the history is complete and the extension has stopped."""
        await asyncio.to_thread(self._cluster.api.create_namespace, self._namespace)
        await self._recovered()
        async with background(*self.workload.watchers()):
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self.workload.use())
                yield self
                self.workload.stop()
            await self._finish()

    async def work(self, operations):
        """Let that many more requests be answered, with a write among them on each replica."""
        goal, began = self.workload.answered + operations, time.monotonic()
        await eventually_async(lambda: self.workload.answered >= goal)
        await eventually_async(lambda: min(self.workload.last_write) > began)

    async def inflict(self, fault, longest):
        """It lasts up to `longest` seconds; one of the leader, until writes go on without it."""
        leader = await self._cluster.leader()
        victims = fault.victims(leader, self._random)
        seconds = longest * self._random.uniform(0.1, 1) ** 2
        began = time.monotonic()
        async with fault.applied(self._cluster, victims):
            if fault.target == "leader":
                harmed = time.monotonic()
                await eventually_async(lambda: min(self.workload.last_write) > harmed)
                self.failovers[str(fault)].append(time.monotonic() - began)
            else:
                await asyncio.sleep(seconds)
            if fault.compacts:
                await self._compact()
        versions = await self._recovered()
        if store := fault.loses_history:
            self.history.reloads.append(Reload(store, began, versions[store]))

    async def _channel(self):
        return self._cluster.channels[await self._cluster.leader()]

    async def _compact(self):
        await self._witness.catch_up(channel := await self._channel())
        request = rpc.CompactionRequest(revision=self._witness.revision, physical=True)
        await rpc.KVStub(channel).Compact(request)

    async def _recovered(self):
        """Wait until all is served again, with no help. Returns each store's version."""
        await self._witness.catch_up(await self._channel())
        return {STORE_OF[kind]: version for kind, version, _ in await self._listings()}

    async def _listings(self):
        async def attempt():
            with contextlib.suppress(ApiError):
                return [
                    (kind, *await self.workload.listing(kind, replica))
                    for kind in self._kinds
                    for replica in range(len(REPLICAS))
                ]

        return await eventually_async(attempt)

    async def _finish(self):
        history, channel = self.history, await self._channel()
        listings = await self._listings()
        history.cached = [(kind, items) for kind, _, items in listings]
        goals = {kind: version for kind, version, _ in listings}
        await eventually_async(lambda: self.workload.watchers_have_reached(goals))
        await self._witness.catch_up(channel)
        stored = await self._witness.content(channel)
        if self._cluster.transport:
            await asyncio.to_thread(self._cluster.nodes[EXTENSION].kill)
            history.changes += witness.read_table(self._cluster.database, "log")
            stored += witness.read_table(self._cluster.database, "objects")
        history.stored = {
            kind: {name: state for of, name, state in stored if of == kind} for kind in self._kinds
        }
