"""The timeseries extension, as `serve --with timeseries` runs it."""

import random
import sqlite3
import statistics
import time
from contextlib import closing
from datetime import UTC, datetime

import pytest

from aggregator.servers.timeseries.samples import END_OF_TIME, Query, Samples
from tests.support.kubectl import Kubectl
from tests.support.manifests import fresh_name
from tests.support.servers import Server
from tests.support.waiting import eventually

HOUR_AGO = (int(time.time()) // 3600 - 1) * 3600


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("timeseries"), "--with=timeseries")
    try:
        yield server.start()
    finally:
        server.kill()


def manifest(**spec):
    meta = {"name": fresh_name()}
    return {"apiVersion": "timeseries.apiplane.dev/v1", "kind": "Series", "metadata": meta} | (
        {"spec": spec} if spec else {}
    )


@pytest.fixture
def series(api):
    return api.create(manifest()).ok()


def at(seconds):
    return datetime.fromtimestamp(HOUR_AGO + seconds, UTC).isoformat().replace("+00:00", "Z")


def append(api, series, points, **options):
    samples = [{"time": at(seconds), "value": value} for seconds, value in points]
    return api.post(api.path(series, "samples"), {"samples": samples}, **options)


def read(api, series, **query):
    answer = api.get(series, "samples", **query).ok()
    return [(sample["time"], sample["value"]) for sample in answer["samples"]]


def rows_of(server, series):
    with closing(sqlite3.connect(server.data_dir / "extensions/timeseries/samples.db")) as db:
        joined = "SELECT count(*) FROM samples JOIN series ON id = series WHERE uid = ?"
        return db.execute(joined, [series["metadata"]["uid"]]).fetchone()[0]


def test_samples_come_back_in_order_by_range_and_by_page(api, series):
    assert read(api, series) == []
    assert append(api, series, [(20, 2), (10, 1.5), (30, 9)]).ok()["accepted"] == 3
    append(api, series, [(30, 3)]).ok()
    append(api, series, [(40, 4)], dryRun="All").ok()
    assert read(api, series) == [(at(10), 1.5), (at(20), 2), (at(30), 3)]
    assert read(api, series, start=at(20), end=at(30)) == [(at(20), 2)]
    assert api.get(series, "samples", limit=2).ok()["next"] == at(30)
    assert "next" not in api.get(series, "samples", limit=3).ok()


def test_downsampling(api, series):
    append(api, series, [(10, 1), (59, 3), (60, 5), (600, 7)]).ok()
    assert read(api, series, step="1m") == [(at(0), 2), (at(60), 5), (at(600), 7)]
    assert read(api, series, step="1m", aggregate="max", end=at(59)) == [(at(0), 1)]
    assert read(api, series, aggregate="count") == [(at(10), 4)]


def test_kubectl_reads_series_and_their_samples(server, api, series, tmp_path):
    api.post(api.path(series, "samples"), {"samples": [{"value": 21.5}]}).ok()
    kubectl = Kubectl(server.kubeconfig, tmp_path, api.namespace)
    assert "30d" in kubectl("get", "series")
    assert '"value":21.5' in kubectl("get", "--raw", api.path(series, "samples"))


@pytest.mark.parametrize(
    ("body", "status", "complaint"),
    [
        ({}, 422, "samples: Required"),
        ({"samples": []}, 422, "at least 1"),
        ({"samples": [{"value": "1"}]}, 422, "samples[0].value"),
        ({"samples": [{"value": 1e300}]}, 422, "samples[0].value"),
        ({"samples": [{"value": 1, "time": "2030-01-01T00:00:00"}]}, 422, "samples[0].time"),
        ({"samples": [{"value": 1, "tiem": at(0)}]}, 422, "samples[0].tiem"),
        ({"samples": [{"value": 1}, {"value": 1, "time": at(10**6)}]}, 400, "samples[1].time"),
        ({"samples": [{"value": 1}, {"value": 2}]}, 400, "same time"),
        ({"samples": [{"value": 1}] * 50_001}, 422, "at most 50000"),
        ('{"samples": [{"value": NaN}]}', 400, "JSON"),
        ([], 400, "must be an object"),
    ],
)
def test_a_bad_batch_is_refused_whole(api, series, body, status, complaint):
    reply = api.post(api.path(series, "samples"), body)
    assert (reply.status, complaint in reply.json["message"]) == (status, True), reply.json
    assert read(api, series) == []


@pytest.mark.parametrize(
    ("query", "complaint"),
    [
        ({"step": "0s"}, "step"),
        ({"aggregate": "median"}, "supported values"),
        ({"start": "yesterday"}, "start"),
        ({"start": at(2), "end": at(1)}, "end is before start"),
        ({"limit": 10_001}, "limit"),
        ({"from": at(0)}, "from"),
    ],
)
def test_a_bad_query_is_refused(api, series, query, complaint):
    reply = api.get(series, "samples", **query)
    assert reply.status in (400, 422)
    assert complaint in reply.json["message"]


def test_the_widest_bounds_work(api):
    series = api.create(manifest(retention="999999d")).ok()
    append(api, series, [(0, 1)]).ok()
    widest = {"start": "0001-01-01T00:00:00+23:00", "end": "9999-12-31T23:59:59-23:00"}
    assert read(api, series, step="999999d", **widest) == [("1970-01-01T00:00:00Z", 1)]


def test_samples_expire_and_go_with_their_series(server, api, series):
    reply = append(api, series, [(-40 * 86400, 0), (-86400, 1), (0, 2)])
    assert (reply.ok()["accepted"], reply.json["expired"], len(reply.warnings)) == (2, 1, 1)
    api.patch(series, {"spec": {"retention": "12h"}}).ok()
    assert read(api, series) == [(at(0), 2)]
    eventually(lambda: rows_of(server, series) == 1)

    api.delete(series).ok()
    assert api.get(series, "samples").status == 404
    again = api.create(manifest() | {"metadata": {"name": series["metadata"]["name"]}}).ok()
    assert read(api, again) == []
    append(api, again, [(5, 5)]).ok()
    eventually(lambda: rows_of(server, series) == 0)
    assert read(api, again) == [(at(5), 5)]


AGGREGATES = {"avg": statistics.mean, "min": min, "max": max, "sum": sum, "count": len}
AGGREGATES |= {"first": lambda values: values[0], "last": lambda values: values[-1]}


async def test_pages_of_any_query_agree_with_a_model(tmp_path, monkeypatch):
    monkeypatch.setattr("aggregator.servers.timeseries.samples._ROWS_PER_DELETE", 7)
    rng, samples = random.Random(0), Samples(tmp_path / "samples.db")
    points = sorted((when, rng.randint(-9, 9)) for when in rng.sample(range(1000), 300))
    async with samples.opened():
        await samples.append("other", [(when, 99) for when in range(1000)])
        await samples.append("it", points)
        await samples.drop("it", 200)
        for _ in range(60):
            start, end = sorted(rng.sample(range(1100), 2))
            name, step, steps = rng.choice(list(AGGREGATES)), rng.randint(1, 90), {}
            for when, value in points:
                if max(start, 200) <= when < end:
                    steps.setdefault(when // step * step, []).append(value)
            found = []
            while start is not None:
                page, start = await samples.find("it", Query(start, end, 5, name, step))
                found += page
            assert dict(found) == pytest.approx({k: AGGREGATES[name](v) for k, v in steps.items()})
        await samples.drop("it", END_OF_TIME)
        assert await samples.oldest() == {"other": 0}
