"""Runs the Sandboxes that users make, and keeps one as the record of each Pod."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from aggregator.servers.runner.fleet import Fleet
from aggregator.servers.runner.kinds import as_pod
from aggregator.servers.runner.roster import Roster
from apiplane import Collection, Informer, Json, NotFound, dig, set_status

_WORKERS = 4


def record_name(pod: Json) -> str:
    meta = pod["metadata"]
    return f"{meta['name'][:200].rstrip('-.')}-{meta['uid'][:8]}"


class Sandboxes:
    def __init__(self, informer: Informer, fleet: Fleet) -> None:
        self._informer, self._fleet = informer, fleet
        self.of_users = Roster(informer, lambda sandbox: not sandbox["spec"].get("pod"))

    async def run(self) -> None:
        await self.of_users.queue.run(self._sync, _WORKERS)

    async def _sync(self, uid: str) -> None:
        if (sandbox := self.of_users.get(uid)) is None:
            return await self._fleet.discard(uid, None)
        supervisor = self._fleet.supervisors.get(uid) or self._fleet.start(
            as_pod(sandbox), sandbox.get("status", {}), partial(self.of_users.queue.add, uid)
        )
        if "deletionTimestamp" in sandbox["metadata"]:
            supervisor.stop(None)
        with suppress(NotFound):
            await set_status(self._informer.collection, sandbox, **supervisor.status())
        return None

    def _beside(self, obj: Json) -> Collection:
        return self._informer.collection.beside(obj)

    async def recorded(self, pod: Json) -> Json | None:
        """The status that was last recorded for a Pod."""
        with suppress(NotFound):
            record = await self._beside(pod).get(record_name(pod))
            if record["spec"].get("pod") and dig(record, "status", "containerStatuses"):
                return dict(record["status"])
        return None

    async def record(self, pod: Json, status: Json) -> None:
        collection, name = self._beside(pod), record_name(pod)
        try:
            record = await collection.get(name)
        except NotFound:
            kind, spec = collection.resource, pod["spec"]
            record = await collection.create(
                {
                    "apiVersion": kind.api_version,
                    "kind": kind.kind,
                    "metadata": {"name": name},
                    "spec": {
                        "pod": pod["metadata"]["name"],
                        "restartPolicy": spec["restartPolicy"],
                    },
                }
            )
        if record["spec"].get("pod"):
            await set_status(collection, record, **status)

    async def forget(self, pod: Json) -> None:
        with suppress(NotFound):
            if (await self._beside(pod).get(name := record_name(pod)))["spec"].get("pod"):
                await self._beside(pod).delete(name)

    async def sweep(self, pods: Iterable[Json]) -> None:
        """Remove the records of Pods that went while the runner was stopped."""
        wanted = {(pod["metadata"]["namespace"], record_name(pod)) for pod in pods}
        for key, sandbox in list(self._informer.objects.items()):
            if sandbox["spec"].get("pod") and key not in wanted:
                with suppress(NotFound):
                    await self._beside(sandbox).delete(key.name)
