"""Events about Pods and Sandboxes. They are dropped if the server cannot keep up."""

import asyncio
import hashlib
import logging
from contextlib import suppress

from aggregator.servers.runner.lifecycle import Reason
from aggregator.servers.runner.resources import EVENTS
from apiplane import ApiError, Client, Collection, Json, NotFound, timestamp

log = logging.getLogger(__name__)

_WAITING = 1000
_MESSAGE_LENGTH = 1000


class Events:
    def __init__(self, client: Client, node_name: str) -> None:
        self._client, self._node_name = client, node_name
        self._queue: asyncio.Queue[Json] = asyncio.Queue(_WAITING)

    def add(self, pod: Json, what: Reason, warning: bool) -> None:
        meta, now = pod["metadata"], timestamp()
        subject = {key: meta[key] for key in ("name", "namespace", "uid")}
        # The same news about the same Pod has the same name, and is counted there.
        digest = hashlib.sha256(repr((meta["uid"], what)).encode()).hexdigest()[:16]
        name = f"{meta['name'][:200].rstrip('-.')}.{digest}"
        event = {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"name": name, "namespace": meta["namespace"]},
            "involvedObject": {"apiVersion": pod["apiVersion"], "kind": pod["kind"], **subject},
            "type": "Warning" if warning else "Normal",
            "reason": what.reason,
            "message": what.message[:_MESSAGE_LENGTH],
            "source": {"component": "runner", "host": self._node_name},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        with suppress(asyncio.QueueFull):
            self._queue.put_nowait(event)

    async def run(self) -> None:
        while True:
            event = await self._queue.get()
            try:
                await self._tell(event)
            except ApiError as error:
                log.debug("an Event was dropped: %s", error)

    async def _tell(self, event: Json) -> None:
        meta = event["metadata"]
        events = Collection(self._client, EVENTS, meta["namespace"])
        try:
            count = (await events.get(meta["name"])).get("count", 0) + 1
        except NotFound:
            await events.create(event)
        else:
            await events.patch(meta["name"], {"count": count, "lastTimestamp": timestamp()})
