"""An event loop on a thread of its own, so that plain tests can use asynchronous code."""

import asyncio
import threading
from collections.abc import Coroutine, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractAsyncContextManager, contextmanager
from typing import Any, Self, TypeVar

Result = TypeVar("Result")


class Portal:
    def __enter__(self) -> Self:
        self._loop, self._closing = asyncio.new_event_loop(), asyncio.Event()
        self._thread = threading.Thread(target=self._run, name="apiplane", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._closing.wait())

    def call(self, job: Coroutine[Any, Any, Result]) -> Result:
        return asyncio.run_coroutine_threadsafe(job, self._loop).result()

    @contextmanager
    def entered(self, context: AbstractAsyncContextManager[Result]) -> Iterator[Result]:
        """One task enters and leaves, as task groups need. What failed is raised on leaving."""
        value: Future[Result] = Future()
        leaving = asyncio.Event()

        async def hold() -> None:
            async with context as entered:
                value.set_result(entered)
                await leaving.wait()

        holder = asyncio.run_coroutine_threadsafe(hold(), self._loop)
        try:
            either: list[Future[Any]] = [value, holder]
            wait(either, return_when=FIRST_COMPLETED)
            if not value.done():
                holder.result()
            yield value.result()
        finally:
            self._loop.call_soon_threadsafe(leaving.set)
            holder.result()
