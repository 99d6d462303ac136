"""Further replicas of the server, as child processes that share its port."""

import asyncio
import logging
import multiprocessing
import os
import socket
import sys
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

from apiplane.api.errors import SetupError
from apiplane.api.tasks import background, each_of
from apiplane.process import run_until_stopped

log = logging.getLogger(__name__)

Replica = Callable[[socket.socket], AbstractAsyncContextManager[object]]
"""Serves on a socket. It is pickled to reach the child."""

_STOP_SECONDS = 60
_RESTART_PAUSE = 0.5


def _work(replica: Replica, listener: socket.socket, report: Connection) -> None:
    # A terminal's Ctrl-C would be a second signal after the parent's, and so end the draining.
    os.setsid()
    parent = multiprocessing.parent_process()
    assert parent is not None

    def start() -> AbstractAsyncContextManager[object]:
        asyncio.get_running_loop().add_reader(parent.sentinel, os._exit, 1)
        return replica(listener)

    try:
        run_until_stopped(start, lambda _: report.send(""))
    except SetupError as error:
        report.send(str(error))
        sys.exit(1)


async def _readable(descriptor: int) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(descriptor, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(descriptor)


class _Worker:
    """Its socket stays open here, so connections wait for a restart and are not refused."""

    def __init__(self, replica: Replica, listener: socket.socket) -> None:
        self._replica, self._listener = replica, listener
        self._process: BaseProcess | None = None

    async def start(self) -> None:
        context = multiprocessing.get_context("spawn")
        reports, report = context.Pipe(duplex=False)
        with reports:
            with report:
                process = context.Process(
                    target=_work, args=(self._replica, self._listener, report)
                )
                process.start()
                self._process = process
            await _readable(reports.fileno())
            try:
                problem = reports.recv()
            except EOFError:
                problem = "it ended"
        if problem:
            raise SetupError(f"a worker did not start: {problem}")

    async def keep_running(self) -> None:
        while self._process:
            await _readable(self._process.sentinel)
            await asyncio.sleep(_RESTART_PAUSE)
            log.warning("a worker ended with status %s; restarting it", self._process.exitcode)
            try:
                await self.start()
            except SetupError as error:
                log.error("%s", error)

    def ask_to_stop(self) -> None:
        self._listener.close()
        if self._process:
            self._process.terminate()

    async def finish(self) -> None:
        if self._process:
            await asyncio.to_thread(self._process.join, _STOP_SECONDS)
            self._process.kill()


@asynccontextmanager
async def running_workers(
    replica: Replica, listeners: Sequence[socket.socket]
) -> AsyncIterator[Callable[[], None]]:
    """Enters when all are ready. Gives a function that has them start to drain."""
    workers = [_Worker(replica, listener) for listener in listeners]
    started, leaving = asyncio.Event(), asyncio.Event()

    async def supervise() -> None:
        try:
            await started.wait()
            async with background(*(worker.keep_running() for worker in workers)):
                await leaving.wait()
        finally:
            for worker in workers:
                worker.ask_to_stop()

    try:
        async with background(supervise()):
            await each_of(_Worker.start, workers)
            started.set()
            yield leaving.set
    finally:
        await each_of(_Worker.finish, workers)
