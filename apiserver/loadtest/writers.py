"""Writers: each creates and deletes objects of its own, and increments the shared counters."""

import asyncio
import contextlib
import random
import time
from collections.abc import Awaitable
from dataclasses import dataclass, field

from apiplane.api.errors import ApiError, Conflict, NotFound
from apiplane.api.objects import Json, dig
from apiplane.client import Collection
from apiserver.loadtest.checks import Ledger, Series, Step
from apiserver.loadtest.objects import COUNT, Objects, count_of
from apiserver.loadtest.retries import PAUSE, is_transient, may_have_applied, pause_after
from apiserver.loadtest.settings import Settings
from apiserver.loadtest.stats import Stats

BACKGROUND_DELETION = {"propagationPolicy": "Background"}
"""Some kinds orphan by default, which never ends on a server without a garbage collector."""


class _Stopped(Exception):
    """The run is over. It is raised only between requests, so no answer goes unrecorded."""


@dataclass
class Writers:
    settings: Settings
    collection: Collection
    objects: Objects
    stop: asyncio.Event
    ledger: Ledger = field(default_factory=Ledger)
    stats: Stats = field(default_factory=Stats)
    refusal: ApiError | None = None
    """The first answer that no retry could mend. It ends the run."""
    _next_turn: float = 0.0

    async def write(self, writer: int) -> None:
        """Act as one writer until `stop` is set."""
        settings = self.settings
        share = max(1, settings.max_objects // settings.writers)
        created = deleted = 0
        try:
            while True:
                if random.random() < settings.contention:
                    await self._increment(Series("increment", random.randrange(settings.counters)))
                elif created - deleted < share:
                    await self._create(Step(Series("create", writer), created))
                    created += 1
                else:
                    await self._delete(Step(Series("delete", writer), deleted))
                    deleted += 1
        except _Stopped:
            pass
        except ApiError as error:
            self.refusal = self.refusal or error
            self.stop.set()

    async def _increment(self, series: Series) -> None:
        name = self.objects.name(Step(series, 0))
        while True:
            await self._take_turn()
            if (counter := await self._send("get", self.collection.get(name))) is None:
                continue
            step = Step(series, count_of(counter) + 1)
            counter["metadata"]["annotations"][COUNT] = str(step.number)
            try:
                if await self._send("update", self.collection.update(counter), step) is not None:
                    self.ledger.acknowledge(step)
                    return
            except Conflict:
                self.stats.conflicts += 1

    async def _create(self, step: Step) -> None:
        """A name whose create may yet land is not tried again: it could land twice."""
        obj = self.objects.new(self.objects.name(step))
        while step not in self.ledger.unsure:
            await self._take_turn()
            # Creates that are charged to one ResourceQuota can conflict.
            with contextlib.suppress(Conflict):
                if await self._send("create", self.collection.create(obj), step) is not None:
                    self.ledger.acknowledge(step)
                    return

    async def _delete(self, step: Step) -> None:
        ledger, name = self.ledger, self.objects.name(step)
        create = Step(Series("create", step.series.owner), step.number)
        reply = None
        try:
            while reply is None:
                await self._take_turn()
                request = self.collection.delete(name, BACKGROUND_DELETION)
                reply = await self._send("delete", request, step)
            if not ledger.was_applied(create):
                ledger.acknowledge(create)
            if dig(reply, "metadata", "deletionTimestamp"):
                await self._outlast(name, step)
        except NotFound:
            if not ledger.was_applied(create):
                return
            if step not in ledger.unsure:
                ledger.vanished.append(create)
                return
        ledger.acknowledge(step)

    async def _outlast(self, name: str, step: Step) -> None:
        """Wait for a controller to release an object, so that the number alive stays bounded."""
        self.ledger.unsure.add(step)
        with contextlib.suppress(NotFound):
            while not self.stop.is_set():
                await self._send("get", self.collection.get(name))
                await self._sleep(PAUSE)
            raise _Stopped
        self.ledger.unsure.discard(step)

    async def _send(
        self, verb: str, request: Awaitable[Json], step: Step | None = None
    ) -> Json | None:
        """Time a request. After a transient failure, pause and return None."""
        start = time.perf_counter()
        try:
            reply = await request
        except ApiError as error:
            if not is_transient(error):
                raise
            if error.code == 429:
                self.stats.throttled += 1
            else:
                self.stats.failed += 1
            if step and may_have_applied(error):
                self.ledger.unsure.add(step)
            await self._sleep(pause_after(error))
            return None
        self.stats.succeeded(verb, time.perf_counter() - start)
        return reply

    async def _take_turn(self) -> None:
        if self.settings.rate:
            now = time.monotonic()
            turn = max(self._next_turn, now)
            self._next_turn = turn + 1 / self.settings.rate
            await self._sleep(turn - now)
        if self.stop.is_set():
            raise _Stopped

    async def _sleep(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.stop.wait()
