"""A queue of things to bring up to date."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

from apiplane.api.errors import ApiError, Conflict

log = logging.getLogger(__name__)

Item = TypeVar("Item", bound=Hashable)

_FIRST_DELAY = 0.01
_LONGEST_DELAY = 30.0


class WorkQueue(Generic[Item]):
    """An item waits once however often it is added, and is with one worker at a time."""

    def __init__(self) -> None:
        self._ready: asyncio.Queue[Item] = asyncio.Queue()
        self._waiting: set[Item] = set()
        self._active: set[Item] = set()
        self._timers: dict[Item, asyncio.TimerHandle] = {}
        self._delays: dict[Item, float] = {}

    def add(self, item: Item, delay: float = 0) -> None:
        """Of two times asked for, the earlier holds."""
        if item in self._waiting:
            return
        if timer := self._timers.get(item):
            if delay and timer.when() <= asyncio.get_running_loop().time() + delay:
                return
            self._timers.pop(item).cancel()
        if delay > 0:
            self._timers[item] = asyncio.get_running_loop().call_later(delay, self.add, item)
            return
        self._waiting.add(item)
        if item not in self._active:
            self._ready.put_nowait(item)

    async def caught_up(self) -> None:
        """Wait until nothing is left to do, but for items that are delayed."""
        await self._ready.join()

    async def run(self, handle: Callable[[Item], Awaitable[object]], workers: int = 1) -> None:
        """Until cancelled. An item whose handler raises comes back, each time later."""
        async with asyncio.TaskGroup() as tasks:
            for _ in range(workers):
                tasks.create_task(self._work(handle))

    async def _work(self, handle: Callable[[Item], Awaitable[object]]) -> None:
        while True:
            item = await self._ready.get()
            self._waiting.discard(item)
            self._active.add(item)
            try:
                await handle(item)
                self._delays.pop(item, None)
            except Exception as error:
                self._retry(item, error)
            except asyncio.CancelledError:
                self._waiting.add(item)
                raise
            finally:
                self._active.discard(item)
                if item in self._waiting:
                    self._ready.put_nowait(item)
                self._ready.task_done()
            await asyncio.sleep(0)

    def _retry(self, item: Item, error: Exception) -> None:
        if not isinstance(error, Conflict):
            traceback = not isinstance(error, ApiError)
            log.warning("will try %s again: %s", item, error, exc_info=traceback)
        delay = self._delays.get(item, _FIRST_DELAY)
        self._delays[item] = min(2 * delay, _LONGEST_DELAY)
        self.add(item, delay)
