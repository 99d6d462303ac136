"""The server's figures in Prometheus' text format. Imported at the first scrape."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate
from typing import Any, NamedTuple

from prometheus_client import PROCESS_COLLECTOR, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)

from apiplane.api.histogram import BOUNDS, Histogram
from apiserver.flow import FlowControl
from apiserver.metrics.requests import Labels, RequestCounts
from apiserver.plane import Plane

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_BUCKETS = (*(f"{bound:g}" for bound in BOUNDS), "+Inf")
_STREAM_LABELS = tuple(name for name in Labels._fields if name != "dry_run")


class Family(NamedTuple):
    """A copy of one metric's values, which another thread may read."""

    kind: type[Any]
    name: str
    help: str
    labels: tuple[str, ...]
    values: Mapping[Any, Any]
    """By the values of the labels."""


def _copy(histogram: Histogram) -> tuple[list[int], float]:
    return histogram.counts.copy(), histogram.sum


def gather(requests: RequestCounts, plane: Plane, flow: FlowControl) -> list[Family]:
    series = requests.series.items()
    streams: Counter[tuple[str, ...]] = Counter()
    for labels, each in series:
        if each.open_streams or labels.verb in ("WATCH", "CONNECT"):
            streams[tuple(getattr(labels, name) for name in _STREAM_LABELS)] += each.open_streams
    stored = {
        (".".join(reversed(path.removeprefix("core/").split("/"))),): count
        for path, count in plane.store.object_counts().items()
    }
    return [
        Family(
            CounterMetricFamily,
            "apiserver_request_total",
            "Requests that have ended.",
            (*Labels._fields, "code"),
            {(*at, str(code)): n for at, each in series for code, n in each.by_code.items()},
        ),
        Family(
            HistogramMetricFamily,
            "apiserver_request_duration_seconds",
            "How long they took.",
            Labels._fields,
            {labels: _copy(each.durations) for labels, each in series},
        ),
        Family(
            GaugeMetricFamily,
            "apiserver_current_inflight_requests",
            "Requests being served, without streams.",
            ("request_kind",),
            {("readOnly",): flow.reads.used, ("mutating",): flow.writes.used},
        ),
        Family(
            GaugeMetricFamily,
            "apiserver_longrunning_requests",
            "Open watches, logs and execs.",
            _STREAM_LABELS,
            streams,
        ),
        Family(
            GaugeMetricFamily,
            "apiserver_storage_objects",
            "Objects in etcd.",
            ("resource",),
            stored,
        ),
        Family(
            HistogramMetricFamily,
            "etcd_request_duration_seconds",
            "How long calls to etcd took. One call serves many requests.",
            ("operation", "endpoint"),
            {
                (operation, member.endpoint): _copy(durations)
                for member in plane.store.members
                for operation, durations in member.durations.items()
            },
        ),
        Family(
            GaugeMetricFamily,
            "apiplane_tasks",
            "Tasks on the event loop.",
            (),
            {(): len(asyncio.all_tasks())},
        ),
        Family(
            GaugeMetricFamily,
            "aggregator_unavailable_apiservice",
            "1 while an extension fails its checks.",
            ("name",),
            {
                (f"{each.version}.{each.group}",): int(not each.link.healthy)
                for each in plane.aggregation.routes.extensions.values()
            },
        ),
    ]


class _Collected(NamedTuple):
    families: Iterable[Family]

    def collect(self) -> Iterator[Metric]:
        for family in self.families:
            metric = family.kind(family.name, family.help, labels=family.labels)
            for labels, value in family.values.items():
                if family.kind is HistogramMetricFamily:
                    counts, total = value
                    buckets = list(zip(_BUCKETS, accumulate(counts), strict=True))
                    metric.add_metric(labels, buckets, total)
                else:
                    metric.add_metric(labels, value)
            yield metric
        yield from PROCESS_COLLECTOR.collect()


def render(families: Iterable[Family]) -> bytes:
    return generate_latest(_Collected(families))
