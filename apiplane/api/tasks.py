"""Shares the event loop: gives lasting tasks an owner, and keeps long work from holding it."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from itertools import islice
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_TURN = 0.004
_AT_ONCE = 100
_HEAVY_BYTES = 128 * 1024
# One thread: more would share the interpreter's lock, and only add to the peak of memory.
_side_thread = ThreadPoolExecutor(1, "heavy")


@asynccontextmanager
async def background(*jobs: Coroutine[Any, Any, object]) -> AsyncIterator[None]:
    """Run the jobs for as long as the block does.

    A job that fails cancels the block. A lone error is raised as itself, not in a group.
    """
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(job) for job in jobs]
            try:
                yield
            finally:
                for task in tasks:
                    task.cancel()
    except BaseExceptionGroup as errors:
        if len(errors.exceptions) == 1:
            raise errors.exceptions[0] from errors.exceptions[0].__cause__
        raise


async def paced(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`map`, which lets other tasks run every few milliseconds."""
    results = []
    pause_at = time.monotonic() + _TURN
    for item in items:
        results.append(function(item))
        if time.monotonic() > pause_at:
            await asyncio.sleep(0)
            pause_at = time.monotonic() + _TURN
    return results


async def weighed(size: int, function: Callable[..., Result], *arguments: Any) -> Result:
    """Call a function whose work grows with `size` bytes: on a side thread, if they are many."""
    if size < _HEAVY_BYTES:
        return function(*arguments)
    return await asyncio.get_running_loop().run_in_executor(_side_thread, function, *arguments)


async def each_of(function: Callable[[Item], Awaitable[object]], items: Iterable[Item]) -> None:
    """Call it on many items at once. All are tried, and then the first error is raised."""
    rest, errors = iter(items), []
    while group := list(islice(rest, _AT_ONCE)):
        results = await asyncio.gather(*map(function, group), return_exceptions=True)
        errors += [result for result in results if isinstance(result, BaseException)][:1]
    if errors:
        raise errors[0]
