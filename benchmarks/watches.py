"""Rows with watchers. The time runs until every watcher has had every event."""

import asyncio
import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager

import aiohttp
import uvloop

from benchmarks import wrk
from benchmarks.work import Work, expect
from benchmarks.writes import create
from benchmarks.wrk import Outcome

_PATIENCE = 300
_WATCH_LIST = {
    "sendInitialEvents": "true",
    "resourceVersionMatch": "NotOlderThan",
    "allowWatchBookmarks": "true",
}


@asynccontextmanager
async def session_of(api):
    async with aiohttp.ClientSession(
        api.url,
        connector=aiohttp.TCPConnector(limit=0, ssl=api.tls),
        headers={"Authorization": f"Bearer {api.token}", "Accept-Encoding": "identity"},
        timeout=aiohttp.ClientTimeout(total=_PATIENCE),
        read_bufsize=1 << 20,
    ) as session:
        yield session


async def _read_events(response, count):
    """Events are lines, and are only counted: parsing them would be the bottleneck."""
    seen, tail = 0, b""
    async for chunk in response.content.iter_any():
        seen, tail = seen + chunk.count(b"\n"), chunk if len(chunk) > 8192 else tail[-8192:] + chunk
        if seen >= count:
            break
    expect("its last event was an error", b'{"type":"ERROR"' in tail, False)
    return seen, tail


async def _follow(session, response, count):
    """A server may end a watch whose reader is behind. Clients then go on from the last event."""
    while True:
        async with response:
            seen, tail = await _read_events(response, count)
        if (count := count - seen) <= 0:
            return expect("the events that a watcher got too many", count, 0)
        url = response.url.relative()
        if seen:
            last = json.loads(tail.splitlines()[-1])["object"]["metadata"]
            url = url.update_query(resourceVersion=last["resourceVersion"])
        response = await session.get(url)


def watched_create(target):
    work = create(target)

    async def run(numbers):
        since = target.api.get(target.collection, limit=1).ok()["metadata"]["resourceVersion"]
        query = {"watch": "true", "resourceVersion": since}
        async with session_of(target.api) as session, AsyncExitStack() as stack:
            watches = [
                await stack.enter_async_context(session.get(target.collection, params=query))
                for _ in range(target.crowd)
            ]

            def write():
                outcome = wrk.send(target.api, work.request, numbers, target.connections)
                return outcome, time.monotonic()

            with ThreadPoolExecutor(1) as thread:
                writing = thread.submit(write)
                await asyncio.gather(*(_follow(session, watch, len(numbers)) for watch in watches))
                delivered = time.monotonic()
            outcome, written = writing.result()
        return outcome._replace(seconds=outcome.seconds + max(0, delivered - written))

    return work._replace(request=lambda numbers: uvloop.run(run(numbers)))


def watch_list(target):
    """The stored objects as initial events, up to the bookmark that ends them."""

    async def run(numbers):
        rest, times = iter(numbers), []

        async def client(session):
            for _ in rest:
                began = time.monotonic()
                query = {"watch": "true", **_WATCH_LIST}
                async with session.get(target.collection, params=query) as response:
                    seen, _ = await _read_events(response, target.stored + 1)
                expect("the initial events", seen, target.stored + 1)
                times.append(time.monotonic() - began)

        async with session_of(target.api) as session:
            start = time.monotonic()
            await asyncio.gather(*(client(session) for _ in range(target.connections)))
            seconds = time.monotonic() - start
        return Outcome(len(times), seconds, p99=sorted(times)[len(times) * 99 // 100])

    return Work(lambda numbers: uvloop.run(run(numbers)))
