"""The figures of a finished run. Their names are those of the JSON output."""

from collections.abc import Iterator

import msgspec

from apiserver.loadtest.settings import Settings
from apiserver.loadtest.stats import Histogram, Stats, Timeline

PERCENTILES = {"p50": 50, "p90": 90, "p99": 99, "p99.9": 99.9, "max": 100}
_VERBS = ("create", "get", "update", "delete")


class Requests(msgspec.Struct):
    count: int
    per_second: float
    latency_ms: dict[str, float]


class Interval(msgspec.Struct):
    end: float
    """Seconds since the writers started."""
    writes_per_second: float
    latency_ms: dict[str, float]
    """Of the writes that ended in it. Empty if none did."""


class Report(msgspec.Struct):
    passed: bool
    problems: list[str]
    settings: Settings
    seconds: float
    writes: int
    writes_per_second: float
    requests: dict[str, Requests]
    conflicts: int
    conflict_rate: float
    throttled: int
    failed: int
    events: int
    generator_cpu: float
    """The share of one core that the load test itself used."""
    timeline: list[Interval]


def _milliseconds(latencies: Histogram) -> dict[str, float]:
    return {name: round(latencies.percentile(p) * 1000, 2) for name, p in PERCENTILES.items()}


def _intervals(timeline: Timeline, seconds: float) -> Iterator[Interval]:
    """The last one takes in the remainder, whose own rate would mean little."""
    count = max(1, int(seconds / timeline.width))
    merged = [Histogram() for _ in range(count)]
    for index, latencies in timeline.slices.items():
        merged[min(index, count - 1)].absorb(latencies)
    for index, writes in enumerate(merged):
        start = index * timeline.width
        end = seconds if index == count - 1 else start + timeline.width
        rate = round(writes.count / (end - start), 1)
        yield Interval(round(end, 3), rate, _milliseconds(writes) if writes.count else {})


def summarize(
    settings: Settings,
    seconds: float,
    cpu_seconds: float,
    stats: Stats,
    events: int,
    problems: list[str],
) -> Report:
    def requests(latencies: Histogram) -> Requests:
        return Requests(
            latencies.count,
            round(latencies.count / seconds, 1),
            _milliseconds(latencies),
        )

    return Report(
        passed=not problems,
        problems=problems,
        settings=settings,
        seconds=round(seconds, 2),
        writes=stats.writes,
        writes_per_second=round(stats.writes / seconds, 1),
        requests={v: requests(stats.latencies[v]) for v in _VERBS if v in stats.latencies},
        conflicts=stats.conflicts,
        conflict_rate=round(stats.conflict_rate, 4),
        throttled=stats.throttled,
        failed=stats.failed,
        events=events,
        generator_cpu=round(cpu_seconds / seconds, 2),
        timeline=list(_intervals(stats.timeline, seconds)),
    )
