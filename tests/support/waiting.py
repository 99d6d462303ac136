"""Waiting for a condition, never for a time."""

import asyncio
import inspect
import time

DEADLINE = 60
_NOT_YET = (AssertionError, OSError)


def eventually(check, timeout=DEADLINE):
    """Call `check` until it returns something true, and return that.

    A failed assertion or connection counts as "not yet", and is raised if time runs out.
    """
    start = time.monotonic()
    while True:
        try:
            result = check()
            assert result, f"still {result!r} after {timeout} s"
            return result
        except _NOT_YET:
            if time.monotonic() - start > timeout:
                raise
        time.sleep(_pause(start))


async def eventually_async(check, timeout=DEADLINE):
    """`eventually` for tests whose event loop must keep running. `check` may be async."""
    start = time.monotonic()
    while True:
        try:
            result = check()
            if inspect.isawaitable(result):
                result = await result
            assert result, f"still {result!r} after {timeout} s"
            return result
        except _NOT_YET:
            if time.monotonic() - start > timeout:
                raise
        await asyncio.sleep(_pause(start))


def _pause(start):
    return min(0.005 + (time.monotonic() - start) / 50, 0.2)
