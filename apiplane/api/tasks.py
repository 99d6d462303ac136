"""Shares the event loop: gives lasting tasks an owner, and keeps long work from holding it."""

import asyncio
import heapq
import threading
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import count, islice
from time import monotonic, thread_time
from typing import Any, Protocol, TypeVar

from apiplane.api.errors import TooLarge

Item = TypeVar("Item")
Result = TypeVar("Result")

_TURN = 0.004
_AT_ONCE = 100
HEAVY_BYTES = 128 * 1024
MAX_CPU_SECONDS = 20.0
_MAX_SECONDS_ON_LOOP = 0.01
_MAX_BACKLOG = 4
# A user has one at a time. More would only share the interpreter's lock, and add to the memory.
_side_threads = ThreadPoolExecutor(2, "heavy")
_tickets = count()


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


class Job(Protocol):
    async def run(self) -> None: ...


async def run_each(wanted: Callable[[], Iterable[Job]], changed: asyncio.Event) -> None:
    """Keep a task running for each job that is wanted. Set `changed` when those are others."""
    running: dict[Job, asyncio.Task[None]] = {}
    async with asyncio.TaskGroup() as tasks:
        while True:
            changed.clear()
            jobs = set(wanted())
            for job in running.keys() - jobs:
                running.pop(job).cancel()
            for job in jobs - running.keys():
                running[job] = tasks.create_task(job.run())
            await changed.wait()


async def paced(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`map`, which lets other tasks run every few milliseconds."""
    results = []
    pause_at = monotonic() + _TURN
    for item in items:
        results.append(function(item))
        if monotonic() > pause_at:
            await asyncio.sleep(0)
            pause_at = monotonic() + _TURN
    return results


async def each_of(function: Callable[[Item], Awaitable[object]], items: Iterable[Item]) -> None:
    """Call it on many items at once. All are tried, and then the first error is raised."""
    rest, errors = iter(items), []
    while group := list(islice(rest, _AT_ONCE)):
        results = await asyncio.gather(*map(function, group), return_exceptions=True)
        errors += [result for result in results if isinstance(result, BaseException)][:1]
    if errors:
        raise errors[0]


def work_for(party: str) -> None:
    """From now on, this task's heavy work waits behind that of the party's earlier requests."""
    _errand.set(_Errand(party, next(_tickets)))


@dataclass(slots=True)
class _Errand:
    party: str = ""
    ticket: int = 0
    proved_heavy: bool = False


_errand: ContextVar[_Errand | None] = ContextVar("errand", default=None)


class _Interrupted(BaseException):
    """Unwinds a call that must move to a side thread, or whose result nobody wants."""


class _Job:
    def __init__(self) -> None:
        self.abandoned = False
        self.deadline = 0.0

    def run(self, function: Callable[..., Result], arguments: tuple[Any, ...]) -> Result:
        self.deadline, _here.job = thread_time() + MAX_CPU_SECONDS, self
        checkpoint()
        return function(*arguments)


class _Thread(threading.local):
    leave_at = 0.0
    """On the event loop, while a weighed call runs."""
    job: _Job | None = None


_here = _Thread()
_backlogs: Counter[str] = Counter()
"""Each party's unfinished calls that are known to be heavy."""
_LaneKey = tuple[asyncio.AbstractEventLoop, str]
_lanes: dict[_LaneKey, list[tuple[int, int, asyncio.Future[None]]]] = {}
"""For each party with a call running, those that wait. The oldest request's goes next, so that
few requests are half done and holding decoded objects."""


def checkpoint(*, heavy: bool = False) -> None:
    """For work that its input's size does not foretell. `heavy` says that the next step is long.

    Within a weighed call, this may end the call: what it has changed so far must be harmless.
    """
    if job := _here.job:
        if job.abandoned:
            raise _Interrupted
        if thread_time() > job.deadline:
            raise TooLarge(f"the request needs more than {MAX_CPU_SECONDS:g} seconds of computing")
    elif (leave_at := _here.leave_at) and (heavy or monotonic() > leave_at):
        raise _Interrupted


async def weighed(size: int, function: Callable[..., Result], *arguments: Any) -> Result:
    """Call a function whose work grows with `size` bytes: on a side thread, if they are many.

    A call that a `checkpoint` finds too slow for the event loop starts again on a side thread,
    and its request's later calls go straight there.
    """
    errand = _errand.get() or _Errand()
    if size < HEAVY_BYTES and not errand.proved_heavy:
        # Hundreds of tries at once would add up to a long wait for everyone else.
        if _backlogs and _backlogs[errand.party] >= _MAX_BACKLOG:
            return await _on_side_thread(errand, function, arguments)
        _here.leave_at = monotonic() + _MAX_SECONDS_ON_LOOP
        try:
            return function(*arguments)
        except _Interrupted:
            errand.proved_heavy = True
        finally:
            _here.leave_at = 0.0
    _backlogs[errand.party] += 1
    try:
        return await _on_side_thread(errand, function, arguments)
    finally:
        _backlogs[errand.party] -= 1
        if not _backlogs[errand.party]:
            del _backlogs[errand.party]


async def _on_side_thread(
    errand: _Errand, function: Callable[..., Result], arguments: tuple[Any, ...]
) -> Result:
    loop = asyncio.get_running_loop()
    key = loop, errand.party
    if key in _lanes:
        turn: asyncio.Future[None] = loop.create_future()
        heapq.heappush(_lanes[key], (errand.ticket, next(_tickets), turn))
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                _pass_on(key)
            raise
    else:
        _lanes[key] = []
    job = _Job()
    running = loop.run_in_executor(_side_threads, job.run, function, arguments)
    # The turn lasts until the thread is free, or hanging up would win a party a second thread.
    running.add_done_callback(lambda done: _finish(key, done))
    try:
        return await asyncio.shield(running)
    finally:
        job.abandoned = True
        del running  # An error's traceback holds this frame, and would so hold itself.


def _finish(key: _LaneKey, done: asyncio.Future[Any]) -> None:
    done.exception()
    _pass_on(key)


def _pass_on(key: _LaneKey) -> None:
    while _lanes[key]:
        if not (turn := heapq.heappop(_lanes[key])[-1]).cancelled():
            turn.set_result(None)
            return
    del _lanes[key]
