"""The load test against a real server, through proxies that each break one promise, or none."""

import asyncio
import dataclasses
import itertools
import json

import pytest
from aiohttp import web

from apiplane.api.errors import Expired
from apiplane.client import Client, Collection, Kubeconfig, find_kind
from apiplane.client.kubeconfig import Cluster, User
from apiserver.loadtest.objects import Objects
from apiserver.loadtest.run import Run
from apiserver.loadtest.settings import Settings
from tests.support.faulty_proxy import Proxy
from tests.support.manifests import config_map
from tests.support.servers import run_apiplane
from tests.support.waiting import DEADLINE, eventually_async

SETTINGS = Settings(
    writers=4,
    duration=2 * DEADLINE,
    watchers=2,
    object_size=500,
    rate=None,
    contention=0.5,
    counters=2,
    max_objects=8,
    request_timeout=DEADLINE,
)


def enough_writes(run):
    return run.writers.stats.writes >= 60


async def load(api, proxy, until=enough_writes, **changes):
    async with proxy.serving() as url, Client(Kubeconfig(Cluster(url), User())) as client:
        maps = Collection(client, await find_kind(client, "v1", "ConfigMap"), api.namespace)
        run = Run(dataclasses.replace(SETTINGS, **changes), maps, Objects(None, 500))
        execution = asyncio.create_task(run.execute())
        await eventually_async(lambda: until(run) or execution.done())
        run.stop.set()
        report = await execution
    assert api.list(config_map("")).ok()["items"] == []
    return report


class IgnoresVersions(Proxy):
    async def answer(self, request):
        if request.method != "PUT":
            return await self.forward(request)
        obj = await request.json()
        del obj["metadata"]["resourceVersion"]
        return await self.forward(request, json.dumps(obj))


class ForgetsAnUpdate(Proxy):
    forgotten = False

    async def answer(self, request):
        if request.method == "PUT" and not self.forgotten:
            self.forgotten = True
            return web.json_response(await request.json())
        return await self.forward(request)


class ForgetsCreates(Proxy):
    async def answer(self, request):
        if request.method == "POST" and "-w0-" in await request.text():
            return web.json_response(await request.json())
        return await self.forward(request)


class DropsAnEvent(Proxy):
    async def events(self, lines):
        count = itertools.count()
        async for line in lines:
            if next(count) != 20:
                yield line


class RepeatsAnEvent(Proxy):
    async def events(self, lines):
        count = itertools.count()
        async for line in lines:
            yield line * (2 if next(count) == 20 else 1)


class SwapsTwoEvents(Proxy):
    async def events(self, lines):
        count = itertools.count()
        async for line in lines:
            yield (await lines.readline() + line) if next(count) == 20 else line


class ExpiresWatches(Proxy):
    async def events(self, lines):
        status = Expired("too old").to_status()
        yield json.dumps({"type": "ERROR", "object": status}).encode() + b"\n"


class Unreliable(Proxy):
    """Throttles, loses requests and answers, and cuts watches. None of that is a lost write."""

    def __init__(self, api):
        super().__init__(api)
        self._count = itertools.count(1)

    async def answer(self, request):
        fault = next(self._count) % 17 if request.method != "GET" else None
        if fault == 0:
            return web.Response(status=429)
        if fault == 4:
            return web.Response(status=504)
        response = await self.forward(request)
        if fault == 8:
            return web.Response(status=504)
        if fault == 12:
            request.transport.abort()
        return response

    async def events(self, lines):
        for _ in range(25):
            yield await lines.readline()


class CountsObjects(Proxy):
    alive = most = 0

    async def events(self, lines):
        async for line in lines:
            self.alive += {"ADDED": 1, "DELETED": -1}.get(json.loads(line)["type"], 0)
            self.most = max(self.most, self.alive)
            yield line


async def test_an_honest_server_passes_and_live_objects_are_bounded(api):
    proxy = CountsObjects(api)
    report = await load(api, proxy, watchers=1, contention=0)
    assert report.problems == []
    the_rest = SETTINGS.counters + 1
    assert report.events == report.writes + the_rest
    assert proxy.most <= SETTINGS.max_objects + the_rest


async def test_an_unreliable_but_honest_server_passes(api):
    report = await load(api, Unreliable(api))
    assert report.problems == []
    assert report.throttled > 0
    assert report.failed > 0


async def test_a_server_that_ignores_resource_versions_is_caught(api):
    report = await load(
        api, IgnoresVersions(api), lambda run: run.writers.ledger.applied_twice, watchers=0
    )
    assert report.problems[0].startswith("lost update")


@pytest.mark.parametrize(
    ("proxy", "changes", "problem"),
    [
        (ForgetsCreates, {"watchers": 0, "writers": 1}, "created objects disappeared"),
        (DropsAnEvent, {}, "missed 1 events"),
        (RepeatsAnEvent, {}, "got 1 events again"),
        (SwapsTwoEvents, {}, "got 1 events out of order"),
        (ExpiresWatches, {}, "410 too old"),
    ],
)
async def test_a_broken_promise_is_named(api, proxy, changes, problem):
    report = await load(api, proxy(api), **changes)
    assert not report.passed
    assert [problem in each for each in report.problems] == [True] * max(
        1, report.settings.watchers
    )


async def test_the_command_fails_on_one_lost_update(api, tmp_path):
    async with ForgetsAnUpdate(api).serving() as url:
        kubeconfig = {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "namespace": api.namespace}}],
            "clusters": [{"name": "c", "cluster": {"server": url}}],
        }
        (tmp_path / "config").write_text(json.dumps(kubeconfig))
        flags = [f"--kubeconfig={tmp_path}/config", "--duration=0.2", "--contention=1"]
        done = await asyncio.to_thread(run_apiplane, "loadtest", *flags)
    assert done.returncode == 1, done.stderr
    assert "FAILED: lost update" in done.stdout
