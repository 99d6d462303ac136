"""Makes reads from the cache linearizable."""

import asyncio
import time
from collections.abc import Callable

from apiplane.api.errors import Unavailable
from apiplane.storage.etcd.follower import Follower

_HEARTBEAT = 0.5


class Fence:
    """Readers that are waiting share one quorum read, which starts after they all arrived.

    With no readers it still reads twice a second, so that a silent member is noticed.
    """

    def __init__(self, follower: Follower, on_cut_off: Callable[[], None]) -> None:
        self.current_at = float("-inf")
        """The cache holds all that etcd did at this `time.monotonic`."""
        self._follower = follower
        self._on_cut_off = on_cut_off
        self._waiting: list[asyncio.Future[bool]] = []
        self._wanted = asyncio.Event()

    async def wait(self) -> None:
        waiter: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._waiting.append(waiter)
        self._wanted.set()
        if not await waiter:
            raise self._follower.unavailable()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._beat())
            while True:
                await self._wanted.wait()
                self._wanted.clear()
                waiting, self._waiting = self._waiting, []
                began = time.monotonic()
                if current := await self._catch_up():
                    self.current_at = began
                else:
                    waiting, self._waiting = waiting + self._waiting, []
                for waiter in waiting:
                    if not waiter.done():
                        waiter.set_result(current)

    async def _beat(self) -> None:
        while True:
            await asyncio.sleep(_HEARTBEAT)
            if self._follower.is_cut_off:
                self._on_cut_off()
            self._wanted.set()

    async def _catch_up(self) -> bool:
        follower = self._follower
        try:
            while not await follower.catch_up(await follower.usable()):
                pass
        except Unavailable:
            return False
        return True
