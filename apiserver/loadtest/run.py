"""One run from start to end: set up, load, check, and remove what was made."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

from apiplane.api.errors import AlreadyExists, ApiError, NotFound, SetupError
from apiplane.client import Collection, Event, Listing
from apiserver.loadtest import checks
from apiserver.loadtest.checks import Series, Step
from apiserver.loadtest.objects import Objects, count_of, step_of
from apiserver.loadtest.report import Report, summarize
from apiserver.loadtest.retries import PAUSE, insist
from apiserver.loadtest.settings import Settings
from apiserver.loadtest.watcher import Watcher
from apiserver.loadtest.writers import BACKGROUND_DELETION, Writers

_T = TypeVar("_T")
_NEEDED_VERBS = frozenset({"create", "get", "list", "update", "delete"})
_CONCURRENT_DELETES = 32


class Run:
    def __init__(self, settings: Settings, collection: Collection, objects: Objects) -> None:
        needed = _NEEDED_VERBS | ({"watch"} if settings.watchers else set())
        if lacking := sorted(needed - collection.resource.verbs):
            raise SetupError(f"the server cannot {', '.join(lacking)} {collection.resource.plural}")
        self.settings, self._collection, self._objects = settings, collection, objects
        self.stop = asyncio.Event()
        """Set it to end the load early. The checks and the removal still take place."""
        self.writers = Writers(settings, collection, objects, self.stop)
        self.phase = "Setting up"
        self.has_objects = False
        """Whether the server may hold objects of this run."""
        self._watchers: list[Watcher] = []
        self._start: float | None = None
        self._end: float | None = None

    @property
    def seconds(self) -> float:
        """For how long the writers have been writing."""
        return (self._end or time.monotonic()) - self._start if self._start else 0.0

    @property
    def events(self) -> int:
        return sum(watcher.record.events for watcher in self._watchers)

    async def execute(self) -> Report:
        """Objects are removed however the run ends, unless it is cancelled."""
        version = (await self._list()).resource_version
        try:
            await self._create_counters()
            cpu_seconds, problems = await self._load_and_check(version)
        except Exception:
            await self._clean_up()
            raise
        await self._clean_up()
        if self.has_objects:
            problems.append("some objects could not be removed")
        stats = self.writers.stats
        return summarize(self.settings, self.seconds, cpu_seconds, stats, self.events, problems)

    async def _create_counters(self) -> None:
        self.has_objects = True
        for counter in range(self.settings.counters):
            step = Step(Series("increment", counter), 0)
            await self._ensure(self._objects.name(step))
            self.writers.ledger.acknowledge(step)

    async def _load_and_check(self, version: str) -> tuple[float, list[str]]:
        async with asyncio.TaskGroup() as group:
            self._watchers = [
                Watcher(self._collection, self._objects, version)
                for _ in range(self.settings.watchers)
            ]
            following = [group.create_task(watcher.follow()) for watcher in self._watchers]
            cpu_start = time.process_time()
            await self._load()
            cpu_seconds = time.process_time() - cpu_start
            self.phase = "Checking"
            problems = []
            if self.writers.refusal:
                problems.append(f"the run stopped early: {self.writers.refusal}")
            elif not self.writers.stats.writes and self.seconds >= self.settings.duration:
                problems.append("no write was acknowledged")
            try:
                problems += await self._check()
            except ApiError as error:
                problems.append(f"the result could not be checked: {error}")
            for task in following:
                task.cancel()
        return cpu_seconds, problems

    async def _load(self) -> None:
        self.phase, self._start = "Writing", time.monotonic()
        self.writers.stats.began = self._start
        async with asyncio.TaskGroup() as group:
            for writer in range(self.settings.writers):
                group.create_task(self.writers.write(writer))
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self.stop.wait(), self.settings.duration)
            self.stop.set()
        self._end = time.monotonic()

    async def _check(self) -> list[str]:
        ledger, finals = self.writers.ledger, {}
        for counter in range(self.settings.counters):
            series = Series("increment", counter)
            read = partial(self._collection.get, self._objects.name(Step(series, 0)))
            finals[series] = count_of(await self._insist(read))
        listed = (step_of(Event("ADDED", item)) for item in (await self._list()).items)
        creates = {step for step in listed if step and step.series.verb == "create"}
        await self._ensure(self._objects.end_marker)
        patience = self.settings.request_timeout
        await asyncio.gather(*(watcher.catch_up(patience) for watcher in self._watchers))
        return [
            *checks.check_counters(ledger, finals),
            *checks.check_objects(ledger, creates),
            *checks.check_watchers(ledger, finals, [each.record for each in self._watchers]),
        ]

    async def _clean_up(self) -> None:
        self.phase = "Cleaning up"
        try:
            await self._remove_objects()
        except* ApiError:
            pass  # `has_objects` stays true

    async def _remove_objects(self) -> None:
        """Delete one by one: not every resource has deletecollection."""
        turns = asyncio.Semaphore(_CONCURRENT_DELETES)

        async def remove(name: str) -> None:
            async with turns:
                with contextlib.suppress(NotFound):
                    await self._insist(partial(self._collection.delete, name, BACKGROUND_DELETION))

        deadline = None
        while items := (await self._list()).items:
            if deadline and time.monotonic() > deadline:
                return
            async with asyncio.TaskGroup() as group:
                for metadata in (item["metadata"] for item in items):
                    if not metadata.get("deletionTimestamp"):
                        group.create_task(remove(metadata["name"]))
            deadline = deadline or time.monotonic() + self.settings.request_timeout
            await asyncio.sleep(PAUSE)
        self.has_objects = False

    async def _ensure(self, name: str) -> None:
        with contextlib.suppress(AlreadyExists):
            await self._insist(partial(self._collection.create, self._objects.new(name)))

    async def _list(self) -> Listing:
        return await self._insist(partial(self._collection.list, labels=self._objects.selector))

    async def _insist(self, request: Callable[[], Awaitable[_T]]) -> _T:
        return await insist(request, self.settings.request_timeout)
