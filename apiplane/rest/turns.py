"""Writers that would only make each other's work stale go one at a time."""

import asyncio

_LONGEST_TURN = 0.25


class Turn:
    """Holds a lock, but lets others by if the holder waits long, as on a slow webhook."""

    def __init__(self, lock: asyncio.Lock) -> None:
        """The lock is acquired already."""
        self._lock: asyncio.Lock | None = lock
        self._expiry = asyncio.get_running_loop().call_later(_LONGEST_TURN, self.end)

    def end(self) -> None:
        if self._lock is not None:
            self._expiry.cancel()
            self._lock.release()
            self._lock = None
