"""Writers, readers and watchers, which fight over a few objects and record what they are told."""

import asyncio
import itertools
import random
import time
from collections import defaultdict

from apiplane.api.errors import ApiError, Expired
from apiplane.client import ApiResource, Collection
from apiplane.client.session import Unreachable
from tests.robustness.history import (
    CONFIGMAPS,
    OK,
    PARROTS,
    REFUSED,
    STORE_OF,
    UNKNOWN,
    WIDGETS,
    Event,
    Operation,
    State,
    Watch,
)
from tests.robustness.witness import value_in

WIDGET_GROUP, PARROT_GROUP = "robustness.example.com", "aviary.example.com"
_RESOURCES = {
    CONFIGMAPS: ApiResource("v1", "ConfigMap", CONFIGMAPS, True),
    WIDGETS: ApiResource(f"{WIDGET_GROUP}/v1", "Widget", WIDGETS, True),
    PARROTS: ApiResource(f"{PARROT_GROUP}/v1", "Parrot", PARROTS, True),
}
_CLIENTS_PER_REPLICA = {CONFIGMAPS: 20, WIDGETS: 20, PARROTS: 1}
_NAMES = [f"n{number}" for number in range(20)]
_MIX = {"get": 60, "list": 2, "create": 6, "update": 14, "patch": 14, "delete": 4}
_PAUSE_AFTER_FAILURE = 0.05
_WATCH_SECONDS = 1
"""Short, so that watches are often resumed, and send bookmarks."""


def _state(obj):
    return State(int(obj["metadata"]["resourceVersion"]), value_in(obj))


class Workload:
    def __init__(self, clients, kinds, namespace, history, seed):
        self.answered = 0
        self.last_write = [0.0] * len(clients)
        """By replica: when the latest write that etcd acknowledged began."""
        self._collections = {
            kind: [Collection(client, _RESOURCES[kind], namespace) for client in clients]
            for kind in kinds
        }
        self._history = history
        self._random = random.Random(seed)
        self._values = (f"v{number}" for number in itertools.count())
        self._last_seen = defaultdict(lambda: 1)
        self._cursors = {(kind, name): 0 for kind in kinds for name in ("", _NAMES[0])}
        self._stopping = False

    async def use(self):
        """Returns after `stop`, once every request has ended."""
        async with asyncio.TaskGroup() as tasks:
            for kind, collections in self._collections.items():
                for replica in list(range(len(collections))) * _CLIENTS_PER_REPLICA[kind]:
                    tasks.create_task(self._client(kind, replica))

    def stop(self):
        self._stopping = True

    def watchers(self):
        return [self._watcher(kind, name) for kind, name in self._cursors]

    def watchers_have_reached(self, versions):
        return all(cursor >= versions[kind] for (kind, _), cursor in self._cursors.items())

    async def listing(self, kind, replica):
        items, version = await self._collections[kind][replica].list()
        return int(version), {item["metadata"]["name"]: _state(item) for item in items}

    async def _client(self, kind, replica):
        while not self._stopping:
            (verb,) = self._random.choices(list(_MIX), _MIX.values())
            op = Operation(verb, kind, self._random.choice(_NAMES), time.monotonic(), 0, OK)
            try:
                await self._perform(op, replica)
            except ApiError as error:
                op.outcome = _outcome(error)
            op.ended = time.monotonic()
            self._history.operations.append(op)
            if op.outcome in (REFUSED, UNKNOWN):
                await asyncio.sleep(_PAUSE_AFTER_FAILURE)
                continue
            self.answered += 1
            if op.outcome == OK and verb in ("update", "patch") and STORE_OF[kind] == "etcd":
                self.last_write[replica] = max(self.last_write[replica], op.began)

    async def _perform(self, op, replica):
        collection = self._collections[op.kind][replica]
        if op.verb == "list":
            op.version, op.items = await self.listing(op.kind, replica)
            return
        if op.verb in ("update", "delete"):
            op.expected = self._last_seen[op.kind, op.name]
        condition = {"resourceVersion": str(op.expected)} if op.expected else {}
        if op.verb == "delete":
            await collection.delete(op.name, {"preconditions": condition})
            return
        if op.verb == "get":
            op.version, op.value = _state(await collection.get(op.name))
        else:
            op.value = next(self._values)
            meta = {"name": op.name, "annotations": {"value": op.value}, **condition}
            op.version = _state(await _write(collection, op.verb, meta)).version
        self._last_seen[op.kind, op.name] = op.version

    async def _watcher(self, kind, name):
        for replica in itertools.cycle(range(len(self._collections[kind]))):
            try:
                if not self._cursors[kind, name]:
                    self._cursors[kind, name], _ = await self.listing(kind, replica)
                await self._watch(Watch(kind, name, self._cursors[kind, name]), replica)
            except (ApiError, TimeoutError):
                await asyncio.sleep(_PAUSE_AFTER_FAILURE)

    async def _watch(self, watch, replica):
        self._history.watches.append(watch)
        collection, scope = self._collections[watch.kind][replica], (watch.kind, watch.name)
        fields = f"metadata.name={watch.name}" if watch.name else None
        query = {"timeoutSeconds": _WATCH_SECONDS}
        try:
            async with (
                asyncio.timeout(5 * _WATCH_SECONDS),
                collection.watch(str(watch.since), fields=fields, query=query) as events,
            ):
                async for type_, obj in events:
                    meta = obj["metadata"]
                    value = None if type_ == "BOOKMARK" else value_in(obj)
                    self._cursors[scope] = version = int(meta["resourceVersion"])
                    watch.events.append(Event(type_, meta.get("name", ""), State(version, value)))
        except Expired:
            watch.expired_at, self._cursors[scope] = time.monotonic(), 0


async def _write(collection, verb, meta):
    if verb == "patch":
        return await collection.patch(meta["name"], {"metadata": meta})
    resource = collection.resource
    obj = {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": meta}
    if resource.plural != CONFIGMAPS:
        obj["spec"] = {}
    return await (collection.create(obj) if verb == "create" else collection.update(obj))


def _outcome(error):
    if isinstance(error, Unreachable) or error.retry_after:
        return REFUSED
    return UNKNOWN if error.code in (503, 504) else error.code
