"""Runs a server as this process's main job."""

import asyncio
import gc
import os
import resource
import signal
import sys
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress
from typing import TypeVar

import uvloop

from apiplane.api.encoding import RECURSION_LIMIT

Started = TypeVar("Started")

_ENOUGH_DESCRIPTORS = 65_536


def run_until_stopped(
    server: Callable[[], AbstractAsyncContextManager[Started]], ready: Callable[[Started], None]
) -> None:
    """Enter the server's context, and leave it on SIGTERM or SIGINT. A second signal is fatal."""
    sys.setrecursionlimit(RECURSION_LIMIT)
    # Work on a side thread then holds up the event loop for a millisecond at a time, not five.
    sys.setswitchinterval(0.001)
    # gRPC would log each failed connection by itself, and pause its threads at each fork.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "false")
    # Requests make many containers and few cycles.
    gc.set_threshold(20_000, 20, 20)
    _raise_descriptor_limit()
    uvloop.run(_run(server, ready))


def _raise_descriptor_limit() -> None:
    """Each watch takes one, and the usual soft limit is 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _ENOUGH_DESCRIPTORS if hard == resource.RLIM_INFINITY else hard
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


async def _run(
    server: Callable[[], AbstractAsyncContextManager[Started]], ready: Callable[[Started], None]
) -> None:
    loop = asyncio.get_running_loop()
    stopping = asyncio.Event()
    signals = (signal.SIGTERM, signal.SIGINT)

    def stop() -> None:
        for number in signals:
            loop.remove_signal_handler(number)
            signal.signal(number, signal.SIG_DFL)
        stopping.set()
        if main and not started:
            main.cancel()

    started, main = False, asyncio.current_task()
    for number in signals:
        loop.add_signal_handler(number, stop)
    with suppress(asyncio.CancelledError):
        async with server() as handle:
            started = True
            gc.freeze()
            ready(handle)
            await stopping.wait()
