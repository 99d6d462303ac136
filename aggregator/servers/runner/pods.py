"""Runs the Pods of this Node, and reports on them."""

import time
from contextlib import suppress
from functools import partial

from aggregator.servers.runner.fleet import Fleet
from aggregator.servers.runner.placement import is_over
from aggregator.servers.runner.roster import Roster
from aggregator.servers.runner.sandboxes import Sandboxes
from aggregator.servers.runner.sources import ADDRESS
from aggregator.servers.runner.status import conditions, refused_ephemeral
from aggregator.servers.runner.supervisor import Supervisor
from apiplane import Conflict, Informer, Json, NotFound, set_status

_WORKERS = 8


class Pods:
    def __init__(
        self, informer: Informer, node_name: str, fleet: Fleet, sandboxes: Sandboxes
    ) -> None:
        self._collection = informer.collection
        self._fleet, self._sandboxes = fleet, sandboxes
        self.bound = Roster(informer, lambda pod: pod["spec"].get("nodeName") == node_name)

    async def run(self) -> None:
        await self.bound.queue.run(self._sync, _WORKERS)

    async def _sync(self, uid: str) -> None:
        supervisor = self._fleet.supervisors.get(uid)
        if (pod := self.bound.get(uid)) is None:
            if supervisor and supervisor.finished:
                await self._sandboxes.forget(supervisor.pod)
            return await self._fleet.discard(uid, 0)
        if supervisor is None:
            # The runner's own record may be ahead of what the server was last told.
            status = await self._sandboxes.recorded(pod) or pod["status"]
            supervisor = self._fleet.start(pod, status, partial(self.bound.queue.add, uid))
        supervisor.update(pod)
        if is_over(pod):
            supervisor.stop(None)
        finished = supervisor.finished
        await self._sandboxes.record(pod, supervisor.status())
        with suppress(NotFound):
            await self._report(pod, supervisor)
            if finished and pod["metadata"].get("deletionGracePeriodSeconds"):
                options = {"gracePeriodSeconds": 0, "preconditions": {"uid": uid}}
                with suppress(Conflict):
                    await self._collection.beside(pod).delete(pod["metadata"]["name"], options)
        return None

    async def _report(self, pod: Json, supervisor: Supervisor) -> None:
        status = supervisor.status()
        if is_over(pod) and status["phase"] != pod["status"]["phase"]:
            # Someone else has declared it over, and a phase never goes back.
            return
        addresses = [{"ip": ADDRESS}]
        await set_status(
            self._collection,
            pod,
            **status,
            conditions=conditions(supervisor.life, pod, time.time()),
            ephemeralContainerStatuses=refused_ephemeral(pod["spec"]) or None,
            hostIP=ADDRESS,
            hostIPs=addresses,
            podIP=ADDRESS,
            podIPs=addresses,
        )
