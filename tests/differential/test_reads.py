"""Lists, gets and watches, with each option and view."""

import gzip
import json

import pytest
import yaml

from tests.support.comparison import masked
from tests.support.manifests import config_map, widget, widget_crd

AS = "application/json;g=meta.k8s.io;v=v1;as="
LABELS = [{}, {"a": "1"}, {"a": "2", "b": ""}, {"a": "10", "example.com/c": "x"}]


@pytest.fixture(params=["built-in", "custom"])
def make(request, both):
    """`make(name)`: a manifest of a kind that both servers have."""
    if request.param == "built-in":
        return config_map
    both.install_crd(widget_crd(both.group))
    return lambda name: widget(both.group, name, size=1)


@pytest.fixture
def sample(both, make):
    for number, labels in enumerate(LABELS):
        manifest = make(f"item-{number}")
        manifest["metadata"]["labels"] = labels
        both.create(manifest).ok()
    return manifest


def test_selectors(both, sample):
    for selector in [
        *("a", "!a", "a=1", "a==1", "a!=1", "b=", "a in (1, 2)", "a notin (1)", "a in ()", "a>2"),
        *("a<2", " a = 2 , b ", "example.com/c", "a in (1,)", "in", "a,", ",a", "a=1=2", "a in 1"),
        *("a b", "!a=1", "a>x", "-a", "a=-", "a/b/c", "a in (1 2)", "(a)", "a!", "a=(1)", "a>"),
    ]:
        both.list(sample, labelSelector=selector)
    for selector in [
        *("metadata.name=item-1", "metadata.name!=item-1", "metadata.name==item-2,", "spec.size=1"),
        *(f"metadata.namespace={both.namespace}", "metadata.namespace=other", "metadata.name"),
        *("metadata.name=", r"metadata.name=a\,b", r"metadata.name=a\b", "metadata.name=a=b"),
        "metadata.name=item-1,metadata.name=item-2",
    ]:
        both.list(sample, fieldSelector=selector)
    everywhere = both.ours.collection(sample).replace(f"/namespaces/{both.namespace}", "")
    found = both.get(everywhere, fieldSelector=f"metadata.namespace={both.namespace}")
    assert len(found.json["items"]) == len(LABELS)


def test_pages_show_one_snapshot(both, sample, make):
    first = both.list(sample, limit=1)
    both.delete(sample).ok()
    both.create(make("item-1a")).ok()
    token = {"continue": first.pick("metadata", "continue")}
    second = both.list(sample, limit=2, **token)
    last = both.list(sample, limit=2, **{"continue": second.pick("metadata", "continue")})
    assert [item["metadata"]["name"] for item in last.json["items"]] == ["item-3"]
    both.list(sample, limit=1, labelSelector="a")
    both.list(sample, resourceVersion=first.version, **token)
    both.list(sample, resourceVersion="0", **token)
    both.list(sample, **{"continue": "nonsense"})


def test_resource_version_rules(both, sample):
    before = both.list(sample).version
    both.delete(sample).ok()
    both.list(sample)
    for options in [
        {"resourceVersion": before, "resourceVersionMatch": "Exact"},
        {"resourceVersion": before, "resourceVersionMatch": "NotOlderThan"},
        {"resourceVersion": before},
        {"resourceVersion": before, "limit": 10},
        {"resourceVersion": "0"},
        {"resourceVersion": "0", "resourceVersionMatch": "Exact"},
        {"resourceVersion": "x"},
        {"resourceVersionMatch": "NotOlderThan"},
        {"resourceVersion": before, "resourceVersionMatch": "Newest"},
        {"sendInitialEvents": True},
        {"limit": "x"},
        {"timeout": "soon"},
        {"limit": -1},
        {"watch": True, "sendInitialEvents": True},
        {"watch": True, "resourceVersion": "1", "resourceVersionMatch": "NotOlderThan"},
    ]:
        both.list(sample, **options)


def test_a_version_from_the_future_is_refused(both):
    refusal = both.list(config_map("any"), resourceVersion=str(2**62))
    assert refusal.causes == {("ResourceVersionTooLarge", "")}


def test_views(both, sample):
    for shape in ("Table", "PartialObjectMetadata", "Nothing"):
        both.get(sample, headers={"Accept": AS + shape})
        both.list(sample, headers={"Accept": AS + shape}, limit=2)
    both.list(sample, headers={"Accept": AS + "PartialObjectMetadataList"}, limit=2)
    for included in ("None", "Object", "Wrong"):
        both.list(sample, headers={"Accept": AS + "Table"}, includeObject=included)
    both.patch(sample, {"metadata": {"labels": None}}, headers={"Accept": AS + "Table"})
    both.get(sample, headers={"Accept": "text/html"})
    both.get(sample, headers={"Accept": "text/html, application/json;q=0.5"})
    as_yaml = both.ours.list(sample, headers={"Accept": "application/yaml"})
    assert yaml.safe_load(as_yaml.body)["items"] == both.list(sample).json["items"]


def test_large_replies_are_compressed(both):
    for number in range(3):
        both.create(config_map(f"large-{number}", text="word " * 40_000)).ok()
    replies = [
        api.list(config_map("any"), headers={"Accept-Encoding": "gzip"})
        for api in (both.ours, both.theirs)
    ]
    assert [reply.headers["Content-Encoding"] for reply in replies] == ["gzip", "gzip"]
    ours, theirs = (masked(json.loads(gzip.decompress(reply.body))) for reply in replies)
    assert ours == theirs


def test_paths_that_lead_nowhere(both):
    both.install_crd(widget_crd(both.group, scope="Cluster"))
    both.create(widget(both.group, "w")).ok()
    maps = f"/api/v1/namespaces/{both.namespace}/configmaps"
    both.create(config_map("a")).ok()
    for method, path in [
        *((method, maps) for method in ("PUT", "PATCH")),
        ("POST", f"{maps}/a"),
        *((method, "/api/v1/configmaps") for method in ("POST", "DELETE")),
        *(("GET", path) for path in (f"{maps}/a/status", f"{maps}/b", "/api/v1/configmaps/a")),
        ("GET", f"/api/v1/namespaces/{both.namespace}/nodes"),
        ("GET", f"/api/v1/namespaces/{both.namespace}-missing/configmaps"),
        ("DELETE", "/api/v1/namespaces"),
        ("DELETE", f"/api/v1/namespaces/{both.namespace}/status"),
        ("DELETE", "/api/v1/namespaces/default"),
    ]:
        both.request(method, path, None if method in ("GET", "DELETE") else {})
    misplaced = f"/apis/{both.group}/v1/namespaces/{both.namespace}/widgets/w"
    assert [api.get(misplaced).status for api in (both.ours, both.theirs)] == [404, 404]


@pytest.mark.parametrize("accept", ["application/json", AS + "PartialObjectMetadata"])
def test_watches_report_the_same_events(both, sample, make, accept):
    since = both.list(sample).version
    for labels in ({"a": "1"}, {"a": "1", "b": "1"}, None, {"a": "1"}):
        both.patch(sample, {"metadata": {"labels": labels}})
    both.delete(sample)
    both.create(make("item-0") | {"metadata": {"name": "last", "labels": {"a": "1"}}})

    def events(api, count, **options):
        with api.watch(api.collection(sample), headers={"Accept": accept}, **options) as stream:
            return masked([next(stream) for _ in range(count)])

    def compare(count, version=None, **options):
        ours, theirs = (
            events(
                getattr(both, side), count, resourceVersion=getattr(version, side, ""), **options
            )
            for side in ("ours", "theirs")
        )
        assert ours == theirs
        return [event["type"] for event in ours]

    assert compare(6, since) == [*["MODIFIED"] * 4, "DELETED", "ADDED"]
    moves = ["ADDED", "MODIFIED", "DELETED", "ADDED", "DELETED", "ADDED"]
    assert compare(6, since, labelSelector="a=1") == moves
    assert compare(1, since, fieldSelector="metadata.name=last") == ["ADDED"]
    assert compare(1, labelSelector="b") == ["ADDED"]
