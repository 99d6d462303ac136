"""What any create, update and delete obeys, whatever the kind."""

import pytest

from tests.support.manifests import config_map, widget, widget_crd

HOLD = "example.com/hold"
OWNER = {"apiVersion": "nowhere.example.com/v1", "kind": "Ghost", "name": "g", "uid": "1"}


@pytest.fixture(params=["built-in", "custom"])
def make(request, both):
    """`make(name, **metadata)`: a manifest of a kind that both servers have."""
    if request.param == "custom":
        both.install_crd(widget_crd(both.group, subresources={"status": {}}))

    def manifest(name, **metadata):
        made = config_map(name) if request.param == "built-in" else widget(both.group, name, a=1)
        return made | {"metadata": {"name": name, **metadata}}

    return manifest


def test_metadata_of_new_objects(both, make):
    for number, metadata in enumerate(
        [
            *({"name": name} for name in ("", "A", "a_b", "a/b", "..", "a" * 254, "a.b-c")),
            *({"name": "", "generateName": text} for text in ("a-", "A-", "-", "a" * 80, "a.")),
            {"generateName": "ignored-"},
            {"namespace": "missing"},
            {"resourceVersion": "5"},
            {"uid": "mine", "generation": 7, "selfLink": "/x"},
            {"generation": -1},
            {
                "creationTimestamp": "2001-01-01T00:00:00Z",
                "deletionTimestamp": "2001-01-01T00:00:00Z",
            },
            *(
                {"labels": labels}
                for labels in ({"a b": "c"}, {"a": "-"}, {"a": 1}, {"a": None}, {})
            ),
            *({"annotations": each} for each in ({"A.B/c": ""}, {"": ""}, {"a": "x" * 262_144})),
            *({"finalizers": names} for names in ([HOLD], ["a b"], ["plain"], [HOLD, HOLD])),
            {"finalizers": ["orphan", "foregroundDeletion"]},
            {"ownerReferences": [{}]},
            {"ownerReferences": [OWNER, OWNER]},
            {"ownerReferences": [OWNER | {"controller": True, "uid": uid} for uid in "12"]},
            {"unknown": 1},
        ]
    ):
        both.create(make(**{"name": f"new-{number}", **metadata}))
    both.create(make("twice"))
    assert both.create(make("twice")).status == 409
    assert both.create(make("twice"), dryRun="All").status == 409


def test_bodies_and_options(both, make):
    manifest = make("a")
    path = both.ours.collection(manifest)
    head = f"apiVersion: {manifest['apiVersion']}\nkind: {manifest['kind']}\n"
    for body in (b"", b"{", b"[]", b"1", {"metadata": {"name": "bare"}}):
        both.post(path, body)
    both.post(path, manifest | {"kind": "Secret"})
    both.post(path, manifest | {"apiVersion": "other.example.com/v1"})
    both.post(path, manifest | {"metadata": {"name": "a", "namespace": "default"}})
    both.post(path, "text", content_type="text/plain")
    for validation in ("Strict", "Warn", "Ignore", "Wrong"):
        options = {"fieldValidation": validation, "dryRun": "All"}
        both.create(make("a", unknown=1), **options)
        body = head + "metadata: {name: a, name: b, labels: {day: 2024-01-01}}"
        both.post(path, body, content_type="application/yaml", **options)
    both.create(manifest, dryRun="Some")
    both.create(manifest, fieldManager="x" * 129)
    assert both.get(manifest).status == 404


def test_updates(both, make):
    created = both.create(make("a"))
    for metadata in [
        {},
        {"resourceVersion": created.version, "labels": {"a": "1"}},
        {"resourceVersion": created.version},
    ]:
        both.update(make("a", **metadata))
    for metadata in [
        {"uid": "other"},
        {"generation": 9, "creationTimestamp": "2001-01-01T00:00:00Z"},
        {"deletionTimestamp": "2001-01-01T00:00:00Z"},
        {"deletionGracePeriodSeconds": 5},
    ]:
        both.update(make("a", resourceVersion=both.get(make("a")).version, **metadata))
        both.patch(make("a"), {"metadata": metadata})
    both.put(both.ours.path(make("a")), make("b"))
    both.update(make("missing", resourceVersion=created.version))
    both.patch(make("missing"), {})
    both.patch(make("a"), {"metadata": {"resourceVersion": None}})
    both.patch(make("a"), {"metadata": {"resourceVersion": created.version}})
    both.patch(make("a"), {}, force=True)
    both.patch(make("a"), {}, "application/json")


def test_deletes(both, make):
    created = both.create(make("a"))
    for options in [
        {"preconditions": {"uid": "other"}},
        {"preconditions": {"resourceVersion": "1"}},
        {"propagationPolicy": "Sideways"},
        {"propagationPolicy": "Orphan", "orphanDependents": True},
        {"dryRun": ["Some"]},
        *({"dryRun": ["All"], "propagationPolicy": policy} for policy in ("Orphan", "Foreground")),
        *({"dryRun": ["All"], "orphanDependents": orphan} for orphan in (True, False)),
        {"dryRun": ["All"], "gracePeriodSeconds": 30},
        {"preconditions": {"uid": created.uid, "resourceVersion": created.version}},
        {},
    ]:
        both.delete(make("a"), options)


def test_finalizers(both, make):
    both.create(make("a", finalizers=[HOLD, "example.com/other"]))
    both.delete(make("a"), orphanDependents=False)
    both.delete(make("a"))
    both.patch(make("a"), {"metadata": {"finalizers": [HOLD, "example.com/late"]}})
    both.patch(make("a"), {"metadata": {"deletionTimestamp": None, "finalizers": [HOLD]}})
    both.patch(make("a"), {"metadata": {"finalizers": None}}, dryRun="All")
    both.get(make("a")).ok()
    both.patch(make("a"), {"metadata": {"finalizers": None}})
    assert both.get(make("a")).status == 404


def test_deleting_a_collection(both, make):
    for name, metadata in [
        ("a", {}),
        ("b", {"finalizers": [HOLD]}),
        ("c", {"labels": {"keep": ""}}),
    ]:
        both.create(make(name, **metadata))
    path = both.ours.collection(make("a"))
    both.delete(path, dryRun="All")
    both.delete(path, labelSelector="!keep")
    assert [item["metadata"]["name"] for item in both.get(path).json["items"]] == ["b", "c"]


def test_the_objects_that_are_there_from_the_start(both):
    for name in ("default", "kube-system", "kube-public", "kube-node-lease"):
        both.get(f"/api/v1/namespaces/{name}").ok()
    own_service = "/api/v1/namespaces/default/services/kubernetes"
    assert both.ours.get(own_service).ok()["spec"]["clusterIP"] == "10.96.0.1"
    priority = "/apis/scheduling.k8s.io/v1/priorityclasses/system-node-critical"
    both.get(priority, ignore=["description", "metadata.managedFields"]).ok()
