"""A watcher, which resumes where it stopped whenever its connection ends."""

import asyncio
import time

from apiplane.api.errors import ApiError
from apiplane.client import Collection
from apiserver.loadtest.checks import WatchRecord
from apiserver.loadtest.objects import Objects, step_of
from apiserver.loadtest.retries import PAUSE, is_transient, pause_after


class Watcher:
    def __init__(self, collection: Collection, objects: Objects, version: str) -> None:
        self.record = WatchRecord()
        self.done = False
        self._collection, self._objects, self._version = collection, objects, version

    async def follow(self) -> None:
        """Watch up to the end marker, the last thing that a run creates."""
        while not self.done:
            pause = PAUSE
            try:
                await self._watch()
            except ApiError as error:
                if not is_transient(error):
                    self.record.failure = (
                        f"could not go on, and missed events: {error.code} {error}"
                    )
                    self.done = True
                pause = pause_after(error)
            await asyncio.sleep(pause)

    async def catch_up(self, patience: float) -> None:
        """Wait for `follow` to end, for as long as events keep coming."""
        events, deadline = self.record.events, time.monotonic() + patience
        while not self.done:
            if self.record.events > events:
                events, deadline = self.record.events, time.monotonic() + patience
            elif time.monotonic() > deadline:
                self.record.failure = f"missed the last events: none came for {patience:g} s"
                return
            await asyncio.sleep(PAUSE)

    async def _watch(self) -> None:
        async with self._collection.watch(self._version, labels=self._objects.selector) as events:
            async for event in events:
                metadata = event.object["metadata"]
                self._version = metadata["resourceVersion"]
                if event.type == "BOOKMARK":
                    self.record.bookmark(self._version)
                    continue
                self.record.event(step_of(event), self._version)
                if metadata["name"] == self._objects.end_marker:
                    self.done = True
                    return
