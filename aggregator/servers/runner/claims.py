"""Binds unbound Pods that fit to this runner's Node. A binding succeeds for one runner only."""

from contextlib import suppress

from aggregator.servers.runner.events import Events
from aggregator.servers.runner.lifecycle import Reason
from aggregator.servers.runner.node import Node
from aggregator.servers.runner.placement import Room, awaits_placement, is_over
from apiplane import (
    ApiError,
    Conflict,
    Informer,
    Json,
    NotFound,
    WorkQueue,
    find_condition,
    set_status,
    timestamp,
)

_AGAIN = 5.0


class Claims:
    def __init__(self, pods: Informer, node: Node, events: Events) -> None:
        self._pods, self._node, self._events = pods, node, events
        self._claimed: set[str] = set()
        """The uids of Pods that may be bound here, though the informer has not said so yet."""
        self._queue: WorkQueue[str] = WorkQueue()

    async def run(self) -> None:
        self._pods.subscribe(self._notice)
        self._node.informer.subscribe(lambda *_: self._queue.add("placement"))
        await self._queue.run(self._place)

    def _notice(self, before: Json | None, after: Json | None) -> None:
        if after is None or is_over(after) or awaits_placement(after):
            self._queue.add("placement")

    async def _place(self, _: str) -> None:
        everything = list(self._pods.objects.values())
        waiting = sorted(filter(awaits_placement, everything), key=_turn)
        self._claimed &= {pod["metadata"]["uid"] for pod in waiting}
        if not waiting or (node := self._node.current) is None:
            return
        name = self._node.name
        residents = [pod for pod in everything if pod["spec"].get("nodeName") == name]
        residents += (pod for pod in waiting if pod["metadata"]["uid"] in self._claimed)
        room = Room(node, residents)
        for pod in waiting:
            if pod["metadata"]["uid"] in self._claimed:
                continue
            unready = self._node.problem and f"the node is not ready: {self._node.problem}"
            try:
                with suppress(Conflict, NotFound):
                    if why := unready or ", ".join(room.objections(pod)):
                        await self._explain(pod, f"{name}: {why}")
                    else:
                        await self._bind(pod)
                        room.take(pod)
            except ApiError as error:
                # One Pod's refusal must not hold up the rest. An unanswered binding may have held.
                self._events.add(pod, Reason("FailedScheduling", error.message), True)
                self._queue.add("placement", _AGAIN)
                if error.code >= 500:
                    raise

    async def _bind(self, pod: Json) -> None:
        meta, name = pod["metadata"], self._node.name
        binding = {
            "apiVersion": "v1",
            "kind": "Binding",
            "metadata": {key: meta[key] for key in ("name", "uid", "resourceVersion")},
            "target": {"kind": "Node", "name": name},
        }
        pods = self._pods.collection.beside(pod)
        await pods.client.request("POST", pods.path(meta["name"], "binding"), binding)
        self._claimed.add(meta["uid"])
        message = f"Successfully assigned {meta['namespace']}/{meta['name']} to {name}"
        self._events.add(pod, Reason("Scheduled", message), False)

    async def _explain(self, pod: Json, message: str) -> None:
        """Another runner's explanation stays: they would overwrite each other's for ever."""
        old = find_condition(pod, "PodScheduled")
        said = old.get("message", "") if old.get("reason") == "Unschedulable" else ""
        if said == message or (said and not said.startswith(f"{self._node.name}: ")):
            return
        condition = {
            "type": "PodScheduled",
            "status": "False",
            "reason": "Unschedulable",
            "message": message,
            "lastTransitionTime": old.get("lastTransitionTime") or timestamp(),
        }
        others = [each for each in pod["status"].get("conditions", ()) if each is not old]
        await set_status(self._pods.collection, pod, conditions=[*others, condition])
        self._events.add(pod, Reason("FailedScheduling", message), True)


def _turn(pod: Json) -> tuple[int, str]:
    return -pod["spec"].get("priority", 0), pod["metadata"]["creationTimestamp"]
