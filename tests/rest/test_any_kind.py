"""One suite for every sort of kind: built in, defined by a CRD, and behind each transport."""

import copy
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest
import yaml

from tests.support.api import JSON_PATCH
from tests.support.extensions import TRANSPORTS, extension_starter, fresh_group
from tests.support.manifests import widget_crd

AS = "application/json;g=meta.k8s.io;v=v1;as="
HOLD = "example.com/hold"


@dataclass
class Kind:
    api_version: str
    kind: str
    number: str
    """A field of the spec that takes positive integers."""
    status: dict
    spec: dict

    def __call__(self, name, number=1, **metadata):
        spec = copy.deepcopy(self.spec) | {self.number: number}
        head = {"apiVersion": self.api_version, "kind": self.kind}
        return head | {"metadata": {"name": name, **metadata}, "spec": spec}

    def of(self, obj):
        return obj["spec"][self.number]

    def setting(self, number):
        return {"spec": {self.number: number}}


@pytest.fixture(scope="module", params=["built-in", "custom", *TRANSPORTS])
def kind(request, server, tmp_path_factory):
    if request.param == "built-in":
        pod = {"containers": [{"name": "main", "image": "none"}]}
        template = {"metadata": {"labels": {"a": "b"}}, "spec": pod}
        spec = {"selector": {"matchLabels": {"a": "b"}}, "template": template}
        yield Kind("apps/v1", "ReplicaSet", "minReadySeconds", {"replicas": 3}, spec)
    elif request.param == "custom":
        spec = {"type": "object", "properties": {"size": {"type": "integer", "minimum": 1}}}
        status = {"type": "object", "properties": {"mood": {"type": "string"}}}
        schema = {"type": "object", "properties": {"spec": spec, "status": status}}
        group = fresh_group()
        server.api.install_crd(widget_crd(group, schema, subresources={"status": {}}))
        yield Kind(f"{group}/v1", "Widget", "size", {"mood": "good"}, {})
    else:
        with extension_starter(tmp_path_factory) as start:
            extension = start(server, request.param)
            yield Kind(extension.api_version, "Parrot", "wingSpan", {"mood": "good"}, {})


def version_of(obj):
    return obj["metadata"]["resourceVersion"]


def names(listing):
    return [item["metadata"]["name"] for item in listing["items"]]


def test_create_and_get(api, kind):
    reply = api.create(kind("a"))
    meta = reply.json["metadata"]
    assert (reply.status, meta["generation"], meta["namespace"]) == (201, 1, api.namespace)
    assert [entry["manager"] for entry in meta["managedFields"]] == ["tester"]
    assert api.get(kind("a")).ok() == reply.json
    assert api.create(kind("a")).json["reason"] == "AlreadyExists"
    assert api.get(kind("b")).json["reason"] == "NotFound"
    assert api.within("missing").create(kind("a")).status == 404
    assert api.create(kind("", generateName="g-")).ok()["metadata"]["name"].startswith("g-")


def test_bad_objects_are_blamed_and_unknown_fields_dropped(api, kind):
    refusal = api.create(kind("A", -1))
    assert refusal.status == 422
    assert {field for _, field in refusal.causes} == {"metadata.name", f"spec.{kind.number}"}
    extra = kind("a") | {"extra": 1}
    assert api.create(extra, fieldValidation="Strict").status == 400
    reply = api.create(extra)
    assert "extra" not in reply.ok()
    assert reply.warnings == [r'299 - "unknown field \"extra\""']


def test_yaml_both_ways(api, kind):
    options = {"content_type": "application/yaml", "headers": {"Accept": "application/yaml"}}
    reply = api.post(api.collection(kind("a")), yaml.safe_dump(kind("a", 7)), **options)
    assert reply.headers["Content-Type"] == "application/yaml"
    assert yaml.safe_load(reply.body) == api.get(kind("a")).ok()


def test_a_stale_update_conflicts_and_an_idle_one_writes_nothing(api, kind):
    created = api.create(kind("a")).ok()
    updated = api.update(kind("a", 2, resourceVersion=version_of(created))).ok()
    assert updated["metadata"]["generation"] == 2
    assert (
        api.update(kind("a", 3, resourceVersion=version_of(created))).json["reason"] == "Conflict"
    )
    assert api.update(updated).ok() == updated


def test_concurrent_patches_all_land(api, kind):
    path = api.path(api.create(kind("a")).ok())
    with ThreadPoolExecutor(8) as pool:
        patches = [{"metadata": {"labels": {f"l{number}": ""}}} for number in range(40)]
        assert {reply.status for reply in pool.map(lambda p: api.patch(path, p), patches)} == {200}
    assert len(api.get(path).ok()["metadata"]["labels"]) == 40


def test_json_patch(api, kind):
    api.create(kind("a")).ok()
    field = f"/spec/{kind.number}"
    swap = [{"op": "test", "path": field, "value": 1}, {"op": "replace", "path": field, "value": 5}]
    assert kind.of(api.patch(kind("a"), swap, JSON_PATCH).ok()) == 5
    assert api.patch(kind("a"), swap, JSON_PATCH).status == 422


def test_apply(api, kind):
    first = api.apply(kind("a", 2))
    assert first.status == 201
    assert api.apply(kind("a", 2)).ok() == first.json
    conflict = api.apply(kind("a", 3), fieldManager="rival")
    assert conflict.causes == {("FieldManagerConflict", f".spec.{kind.number}")}
    assert kind.of(api.apply(kind("a", 3), fieldManager="rival", force=True).ok()) == 3


def test_status_is_written_only_through_its_subresource(api, kind):
    ((field, value),) = kind.status.items()
    created = api.apply(kind("a") | {"status": kind.status}).ok()
    assert created.get("status", {}).get(field) != value
    assert "f:status" not in created["metadata"]["managedFields"][0]["fieldsV1"]
    written = api.patch(
        created, kind.setting(9) | {"status": kind.status}, subresource="status"
    ).ok()
    assert (written["status"][field], kind.of(written)) == (value, 1)
    assert written["metadata"]["generation"] == 1


def test_a_dry_run_stores_nothing(api, kind):
    created = api.create(kind("a")).ok()
    assert api.create(kind("b"), dryRun="All").status == 201
    assert kind.of(api.patch(created, kind.setting(2), dryRun="All").ok()) == 2
    api.delete(created, {"dryRun": ["All"]}).ok()
    api.delete(created, {"propagationPolicy": "Background"}, dryRun="All").ok()
    api.delete(api.collection(created), dryRun="All").ok()
    assert names(api.list(created).ok()) == ["a"]
    assert api.get(created).ok() == created


def test_selectors_pages_and_views(api, kind):
    for number in range(7):
        last = api.create(kind(f"n{number}", labels={"odd": str(number % 2)})).ok()
    assert names(api.list(last, labelSelector="odd=1").ok()) == ["n1", "n3", "n5"]
    assert names(api.list(last, fieldSelector="metadata.name=n2").ok()) == ["n2"]
    page = api.list(last, limit=4).ok()
    api.delete(last).ok()
    rest = api.list(last, **{"continue": page["metadata"]["continue"]}).ok()
    assert names(page) + names(rest) == [f"n{number}" for number in range(7)]
    assert version_of(rest) == version_of(page)
    table = api.list(last, headers={"Accept": AS + "Table"}, limit=1).ok()
    assert (table["columnDefinitions"][0]["name"], table["rows"][0]["cells"][0]) == ("Name", "n0")
    partial = api.get(kind("n0"), headers={"Accept": AS + "PartialObjectMetadata"}).ok()
    assert partial.keys() == {"apiVersion", "kind", "metadata"}


def test_finalizers_preconditions_and_collections(api, kind):
    held = api.create(kind("held", finalizers=[HOLD])).ok()
    api.create(kind("plain")).ok()
    assert api.delete(held, {"preconditions": {"uid": "other"}}).status == 409
    assert names(api.delete(api.collection(held)).ok()) == ["held", "plain"]
    (left,) = api.list(held).ok()["items"]
    assert "deletionTimestamp" in left["metadata"]
    api.patch(held, {"metadata": {"finalizers": None}}).ok()
    assert api.get(held).status == 404


def test_a_finalizer_added_during_a_delete_holds_the_object_or_is_refused(api, kind):
    with ThreadPoolExecutor(2) as pool:
        for number in range(40):
            path = api.path(api.create(kind(f"n{number}")).ok())
            deletion = pool.submit(api.delete, path)
            addition = pool.submit(api.patch, path, {"metadata": {"finalizers": [HOLD]}})
            deletion.result().ok()
            accepted = addition.result().status == 200
            assert (api.get(path).status == 200) == accepted


def test_a_watch_resumes_from_a_list_or_any_event(api, kind):
    api.create(kind("before")).ok()
    since = version_of(api.list(kind("a")).ok())
    collection = api.collection(kind("a"))
    with ThreadPoolExecutor(8) as pool:
        made = [r.ok() for r in pool.map(lambda n: api.post(collection, kind(f"n{n}")), range(16))]
    changed = api.patch(made[0], kind.setting(2)).ok()
    api.delete(made[0]).ok()
    with api.watch(collection, resourceVersion=since) as stream:
        events = [next(stream) for _ in range(18)]
    assert [event["type"] for event in events] == [*["ADDED"] * 16, "MODIFIED", "DELETED"]
    assert int(version_of(events[-1]["object"])) > int(version_of(changed))
    for index, event in enumerate(events[:-1]):
        with api.watch(collection, resourceVersion=version_of(event["object"])) as stream:
            assert next(stream) == events[index + 1]


def test_a_watch_from_before_the_history_is_gone(api, kind):
    with api.watch(api.collection(kind("a")), resourceVersion="1") as stream:
        (event,) = stream
    assert (event["type"], event["object"]["code"]) == ("ERROR", 410)


def test_initial_events_end_with_a_bookmark_and_more_follow_until_the_timeout(api, kind):
    created = api.create(kind("a")).ok()
    options = {"sendInitialEvents": True, "resourceVersionMatch": "NotOlderThan"}
    options |= {"allowWatchBookmarks": True, "timeoutSeconds": 1}
    with api.watch(api.collection(created), **options) as stream:
        added, end, *later = stream
    assert added == {"type": "ADDED", "object": created}
    assert end["object"]["metadata"]["annotations"] == {"k8s.io/initial-events-end": "true"}
    assert all(event["type"] == "BOOKMARK" for event in later)
    with api.watch(
        api.collection(created),
        allowWatchBookmarks=True,
        timeoutSeconds=3,
        resourceVersion=version_of(end["object"]),
    ) as stream:
        assert int(version_of(next(stream)["object"])) >= int(version_of(created))
