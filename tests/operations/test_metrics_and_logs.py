import json
import logging
import sys
from types import SimpleNamespace

import pytest
from prometheus_client.parser import text_string_to_metric_families

from apiplane import logs
from apiplane.api.request import Request
from apiplane.rest.published import Published
from apiserver.metrics import requests
from tests.support.manifests import config_map, fresh_name
from tests.support.servers import USER_TOKEN
from tests.support.waiting import eventually


def samples(api):
    families = text_string_to_metric_families(api.get("/metrics").body.decode())
    return [sample for family in families for sample in family.samples]


def total(found, name, **labels):
    return sum(s.value for s in found if s.name == name and labels.items() <= s.labels.items())


def test_metrics_need_a_right(watched):
    assert watched.api.with_token(USER_TOKEN).get("/metrics").status == 403
    assert watched.api.with_token(None).get("/metrics").status == 403


def test_requests_objects_and_streams_are_counted(admin):
    before = samples(admin)
    for _ in range(3):
        admin.create(config_map("a"))
    admin.apply(config_map("a"), dryRun="All").ok()
    with admin.watch(admin.collection(config_map("a"))):
        after = samples(admin)

    def rise(name, **labels):
        return total(after, name, **labels) - total(before, name, **labels)

    post = {"verb": "POST", "group": "", "resource": "configmaps", "scope": "resource"}
    assert rise("apiserver_request_total", code="201", **post) == 1
    assert rise("apiserver_request_total", code="409", **post) == 2
    assert rise("apiserver_request_total", verb="APPLY", dry_run="All") == 1
    assert rise("apiserver_request_duration_seconds_bucket", le="60", **post) == 3
    assert rise("apiserver_storage_objects", resource="configmaps") >= 1
    assert rise("etcd_request_duration_seconds_count", operation="txn") >= 1
    assert total(after, "apiserver_longrunning_requests", resource="configmaps") >= 1
    assert total(
        after, "apiserver_storage_objects", resource="clusterroles.rbac.authorization.k8s.io"
    )
    assert total(after, "apiserver_current_inflight_requests", request_kind="readOnly") >= 1
    assert total(after, "process_cpu_seconds_total") > 0 or sys.platform != "linux"


def test_invented_paths_add_no_labels(admin):
    word = fresh_name()
    for path in ("/%s", "/apis/%s/v1/pods", "/api/%s/pods", "/api/v1/%s", "/api/v1/nodes/a/%s"):
        assert admin.get(path % word, dryRun=word).status == 404
    admin.request("PROPFIND", "/api/v1/pods")
    text = admin.get("/metrics").body.decode()
    assert word not in text
    assert "PROPFIND" not in text.upper()
    assert 'resource="other"' in text


async def test_kinds_that_come_and_go_add_a_bounded_number_of_series(monkeypatch):
    async def answer(http, request):
        pass

    monkeypatch.setattr(requests, "MAX_SERIES", 3)
    groups = [Published(name, "v1", [{"resource": "things"}]) for name in "abcdef"]
    counts = requests.RequestCounts(lambda: groups)
    for entry in groups:
        request = Request("list", entry.group, "v1", "things")
        await counts.observe(answer)(SimpleNamespace(status=200), request)
    counted = {labels.group: each.by_code[200] for labels, each in counts.series.items()}
    assert counted == {"a": 1, "b": 1, "c": 1, "": 3}


async def test_series_go_when_their_resource_has():
    async def answer(http, request):
        pass

    served = [Published("lasting", "v1", [{"resource": "things"}])]
    counts = requests.RequestCounts(lambda: served)
    for number in range(1000):
        served[1:] = [Published(f"g{number}", "v1", [{"resource": "things"}])]
        for entry in served:
            request = Request("list", entry.group, "v1", "things")
            await counts.observe(answer)(SimpleNamespace(status=200), request)
    counted = {labels.group: each.by_code[200] for labels, each in counts.series.items()}
    assert (counted["lasting"], counted["g999"]) == (1000, 1)
    assert len(counted) <= 200


def test_each_request_is_a_json_entry(watched, admin):
    path = f"/{fresh_name()}"
    admin.get(path)
    line = eventually(lambda: [line for line in watched.output.splitlines() if path in line])[0]
    entry = json.loads(line)
    assert (entry["msg"], entry["URI"], entry["user"], entry["resp"]) == (
        "HTTP",
        path,
        "admin",
        404,
    )


def record(text, line=1):
    error = ValueError(text)
    entry = logging.LogRecord(
        "x", logging.ERROR, "x.py", line, "%s", (text,), (ValueError, error, None)
    )
    entry.fields = {"user": text}
    return entry


@pytest.mark.parametrize("form", [logs.TextFormat, logs.JsonFormat])
@pytest.mark.parametrize("separator", ["\n", "\r", "\x1b[1E", "\u2028", "\x85", "\udcff"])
def test_users_text_cannot_start_an_entry(form, separator):
    written = form().format(record(f"a{separator}ERROR forged"))
    first, *rest = written.split("\n")
    assert "forged" in first
    assert all(line.startswith("    ") for line in rest)
    assert all(line.isprintable() for line in (first, *rest))


def test_a_repeated_error_is_dropped_and_counted(monkeypatch):
    throttle, now = logs.Throttle(), 1.0
    monkeypatch.setattr(logs, "monotonic", lambda: now)
    assert sum(throttle.filter(record("again")) for _ in range(100)) == 20
    assert throttle.filter(record("elsewhere", line=2))
    now += 60
    assert throttle.filter(later := record("again"))
    assert later.fields["dropped"] == 80
