"""Which failures are worth another try, and which leave a write's fate unknown."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from apiplane.api.errors import ApiError
from apiplane.client import Unreachable

PAUSE = 0.05
_T = TypeVar("_T")


def is_transient(error: ApiError) -> bool:
    return error.code == 429 or error.code >= 500


def may_have_applied(error: ApiError) -> bool:
    return error.code >= 500 and not isinstance(error, Unreachable)


def pause_after(error: ApiError) -> float:
    return error.retry_after or PAUSE


async def insist(request: Callable[[], Awaitable[_T]], seconds: float) -> _T:
    """Repeat a request that is safe to repeat, until it gets a clear answer or time is up."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return await request()
        except ApiError as error:
            if not is_transient(error) or time.monotonic() > deadline:
                raise
            await asyncio.sleep(min(pause_after(error), seconds))
