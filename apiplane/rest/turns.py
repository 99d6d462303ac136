"""Writers that would only make each other's work stale take turns."""

import asyncio
from collections import deque

_LONGEST_TURN = 0.25
_LARGEST_ROUND = 100
"""About as many writes as one of etcd's transactions takes."""


class Rounds:
    """A lock that, once it is free, all who have waited for it get together."""

    def __init__(self) -> None:
        self._holders = 0
        self._waiting: deque[asyncio.Future[None]] = deque()

    async def acquire(self) -> None:
        if not self._holders:
            self._holders = 1
            return
        admitted = asyncio.get_running_loop().create_future()
        self._waiting.append(admitted)
        try:
            await admitted
        except asyncio.CancelledError:
            if not admitted.cancelled():
                self.release()
            raise

    def release(self) -> None:
        self._holders -= 1
        if self._holders:
            return
        while self._waiting and self._holders < _LARGEST_ROUND:
            if not (admitted := self._waiting.popleft()).cancelled():
                admitted.set_result(None)
                self._holders += 1


class Turn:
    """Holds a lock, but lets others by if the holder waits long, as on a slow webhook."""

    def __init__(self, lock: asyncio.Lock | Rounds) -> None:
        """The lock is acquired already."""
        self._lock: asyncio.Lock | Rounds | None = lock
        self._expiry = asyncio.get_running_loop().call_later(_LONGEST_TURN, self.end)

    def end(self) -> None:
        if self._lock is not None:
            self._expiry.cancel()
            self._lock.release()
            self._lock = None
