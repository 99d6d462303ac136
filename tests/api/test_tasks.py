"""Where heavy work runs, and in whose turn."""

import asyncio
import threading
from functools import partial

import pytest

from apiplane.api import tasks
from apiplane.api.encoding import load_json, load_yaml
from apiplane.api.errors import TooLarge
from apiplane.api.tasks import HEAVY_BYTES, checkpoint, weighed, work_for
from apiplane.patch.json_patch import apply_json_patch
from apiplane.schema import patterns, protobuf
from apiplane.schema.cel.budget import Budget
from apiplane.schema.cel.expression import compile_expression
from apiplane.schema.cel.syntax import parse
from apiplane.schema.cel.types import DYN
from tests.support.manifests import config_map
from tests.support.waiting import DEADLINE, eventually_async


def on_loop():
    return threading.current_thread() is threading.main_thread()


def request_of(party, *calls):
    async def serve():
        work_for(party)
        for call in calls:
            await weighed(HEAVY_BYTES, call)

    return asyncio.create_task(serve())


def spin():
    while True:
        checkpoint()


async def test_only_heavy_work_leaves_the_loop():
    assert await weighed(HEAVY_BYTES - 1, on_loop)
    assert not await weighed(HEAVY_BYTES, on_loop)


def costly_rule():
    rule = compile_expression("x.all(a, x.all(b, a + b >= 0))", {"x": DYN})
    return lambda: rule.evaluate({"x": list(range(300))}, Budget())


@pytest.mark.parametrize(
    "prepare",
    [
        costly_rule,
        lambda: lambda: parse("1 + 1"),
        lambda: partial(protobuf.decode, protobuf.encode(config_map("a", b="c" * 20_000))),
        lambda: lambda: load_yaml(b"- 1\n" * 1000),
        lambda: lambda: load_json(b"[" + b"{}," * 5000 + b"{}]"),
        lambda: lambda: apply_json_patch({"a": 1}, [{"op": "copy", "from": "/a", "path": "/b"}]),
        lambda: lambda: patterns.compile_pattern("^never compiled before$"),
        lambda: partial(patterns.compile_pattern("a{100}"), "b" * 100_000),
    ],
    ids=["rule", "parse", "protobuf", "yaml", "json", "copy", "pattern", "search"],
)
async def test_small_input_that_proves_slow_leaves_the_loop(prepare, monkeypatch):
    work = prepare()
    monkeypatch.setattr(tasks, "_MAX_SECONDS_ON_LOOP", -1e-6)
    work_for("alice")
    assert not await weighed(0, lambda: (work(), on_loop())[1])
    assert not await weighed(0, on_loop)


async def test_work_without_end_is_refused(monkeypatch):
    monkeypatch.setattr(tasks, "MAX_CPU_SECONDS", 0.01)
    with pytest.raises(TooLarge, match="seconds of computing"):
        await weighed(0, spin)


async def test_one_party_cannot_fill_the_threads_even_by_hanging_up():
    release, running = threading.Event(), []
    flood = [
        request_of("mallory", lambda: (running.append(1), release.wait(DEADLINE))) for _ in range(9)
    ]
    try:
        await eventually_async(lambda: running)
        flood.pop(0).cancel()
        await request_of("alice", int, int)
        assert running == [1]
    finally:
        release.set()
    await asyncio.gather(*flood)


async def test_a_party_with_a_backlog_gets_no_tries_on_the_loop():
    flood = [request_of("mallory", int) for _ in range(9)]
    await asyncio.sleep(0)
    assert await weighed(0, on_loop)
    work_for("mallory")
    assert not await weighed(0, on_loop)
    await asyncio.gather(*flood)
    assert await weighed(0, on_loop)


async def test_work_stops_when_its_request_is_given_up(monkeypatch):
    monkeypatch.setattr(tasks, "MAX_CPU_SECONDS", 10 * DEADLINE)
    running = threading.Event()
    abandoned = request_of("alice", lambda: (running.set(), spin()))
    await eventually_async(running.is_set)
    abandoned.cancel()
    await asyncio.wait_for(request_of("alice", int), DEADLINE)


async def test_a_partys_oldest_request_goes_first():
    done = []
    steps = [[lambda n=n: done.append(n)] * 2 for n in range(6)]
    await asyncio.gather(*(request_of("alice", *each) for each in steps))
    assert done.index(5) > max(place for place, n in enumerate(done) if n == 0)


def test_patterns_are_cached_by_bytes(monkeypatch):
    monkeypatch.setattr(patterns, "CACHE_BYTES", 3 << 20)
    first, second = (rf"\pL{{{count}}}" for count in (30, 31))
    kept = patterns.compile_search(first)
    assert patterns.compile_search(first) is kept
    patterns.compile_search(second)
    assert patterns.compile_search(first).__self__ is not kept.__self__


@pytest.mark.parametrize("pattern", ["a" * 70_000, r"\pL" * 300], ids=["long", "classes"])
def test_a_pattern_that_would_be_slow_to_read_is_refused(pattern):
    with pytest.raises(ValueError, match="at most"):
        patterns.compile_pattern(pattern)


def test_a_search_that_could_take_minutes_is_refused():
    with pytest.raises(TooLarge):
        patterns.compile_pattern("(a?){1000}(a|b){1000}c")("a" * 2_000_000)
