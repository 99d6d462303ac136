"""JSON, merge and strategic merge patches, at their edges."""

import json

import pytest

from tests.patch.samples import deployment
from tests.support.api import JSON_PATCH, MERGE_PATCH, STRATEGIC_PATCH
from tests.support.manifests import config_map, widget, widget_crd


def test_public_json_patch_cases(both, corpus):
    both.install_crd(widget_crd(both.group))
    subject = widget(both.group, "w")
    both.create(subject)
    cases = [
        case
        for name in ("tests.json", "spec_tests.json")
        for case in json.loads((corpus / "json-patch-tests" / name).read_text())
        # On this one, kube-apiserver drops the connection.
        if case.get("comment") != "missing 'value' parameter to test"
    ]
    assert len(cases) > 100
    for case in cases:
        both.apply(subject | {"spec": {}}, force=True)
        setup = {"op": "add", "path": "/spec/doc", "value": case["doc"]}
        both.patch(subject, [setup], JSON_PATCH).ok()
        patch = [
            {
                name: f"/spec/doc{value}"
                if name in ("path", "from") and is_pointer(value)
                else value
                for name, value in operation.items()
            }
            for operation in case["patch"]
        ]
        both.patch(subject, patch, JSON_PATCH, dryRun="All")


def is_pointer(value):
    return type(value) is str and value[:1] in ("", "/")


def op(name, path, value=None, **rest):
    return {"op": name, "path": path, "value": value, **rest}


MALFORMED = ["", "null", "{}", "[]", "1", '"a"', "[1]", "[null]", "{", '{"data": 1}']
JSON_PATCHES = [
    [op("replace", "/data/missing", "1")],
    [op("test", "/data/missing")],
    [op("test", "/data/a", "other")],
    [op("add", "/data/b", 1)],
    [op("add", "/unknown", 1)],
    [op("add", "", {})],
    [op("add", "data/b", "1")],
    [op("replace", "", [])],
    [op("remove", "/metadata")],
    [op("remove", "/kind")],
    [op("replace", "/kind", "Other")],
    [op("replace", "/apiVersion", "other/v1")],
    [op("replace", "/metadata/name", "other")],
    [op("replace", "/metadata/namespace", "other")],
    [op("replace", "/metadata/uid", "other")],
    [op("replace", "/metadata/resourceVersion", "1")],
    [op("remove", "/metadata/resourceVersion")],
    [op("remove", "/metadata/managedFields")],
    [op("replace", "/metadata/managedFields", [])],
    [op("replace", "/metadata/managedFields", [{}])],
    [op("replace", "/metadata/managedFields/0/manager", "renamed")],
    [op("replace", "/metadata/managedFields/0/operation", "Apply"), op("add", "/data/b", "1")],
    [op("replace", "/metadata/managedFields/0/operation", "Other")],
    [op("replace", "/metadata/managedFields/0/fieldsV1", {"x": {}})],
    [op("replace", "/metadata/managedFields/0/fieldsV1", {"f:data": {".": {}}, "x:y": {}})],
    [op("remove", "/metadata/managedFields/0/fieldsV1")],
    [op("remove", "/metadata/managedFields/0/time")],
    [op("test", "/data/a", "1")] * 10_001,
    [op("add", "/x", ["x"]), *[{"op": "copy", "from": "/x", "path": "/x/-"}] * 24],
]
MERGE_PATCHES = [
    {"data": None},
    {"data": {"a": None}},
    {"metadata": None},
    {"metadata": {"labels": {"a": 1}}},
    {"metadata": {"labels": {"a": None}}},
    {"metadata": {"creationTimestamp": None, "generation": 7}},
    {"metadata": {"finalizers": ["a.b/c", "a.b/c"]}},
    {"unknown": 1},
]


@pytest.fixture(params=["built-in", "custom"])
def subject(request, both):
    manifest = config_map("c", a="1")
    if request.param == "custom":
        data = {"type": "object", "additionalProperties": {"type": "string"}}
        both.install_crd(widget_crd(both.group, {"type": "object", "properties": {"data": data}}))
        manifest |= {"apiVersion": f"{both.group}/v1", "kind": "Widget"}
    both.create(manifest).ok()
    return manifest


def test_edges_of_each_format(both, subject):
    for content_type, patches in (
        (JSON_PATCH, MALFORMED + JSON_PATCHES),
        (MERGE_PATCH, MALFORMED + MERGE_PATCHES),
        (STRATEGIC_PATCH, MALFORMED + MERGE_PATCHES),
        ("application/json", [{}]),
    ):
        for patch in patches:
            both.patch(subject, patch, content_type, dryRun="All", fieldManager="patcher")


def named(names, **fields):
    return [{"name": name, **fields} for name in names]


def deleting(name):
    return {"name": name, "$patch": "delete"}


CONTAINER_PATCHES = [
    {"env": named("E")},
    {"env": named("DEB", value="new")},
    {"env": named("EE")},
    {"env": []},
    {"env": None},
    {"env": [deleting("B"), deleting("Z")]},
    {"env": [deleting("B"), *named("B")]},
    {"env": [{"$patch": "replace"}, *named("ZA")]},
    {"env": [{"$patch": "merge"}]},
    {"env": [{"$patch": "delete"}]},
    {"env": [{"value": "keyless"}]},
    {"env": ["A"]},
    {"env": [[]]},
    {"env": {"name": "A"}},
    {"env": named("E", value=None)},
    {"$setElementOrder/env": named("DCBA")},
    {"$setElementOrder/env": named("DB")},
    {"$setElementOrder/env": named("ZB")},
    {"$setElementOrder/env": []},
    {"$setElementOrder/env": "A"},
    {"$setElementOrder/env": ["A"]},
    {"$setElementOrder/env": named("BE"), "env": named("E")},
    {"$setElementOrder/env": named("EB"), "env": [*named("E"), deleting("A")]},
    {"$setElementOrder/env": named("EFB"), "env": [*named("EF"), deleting("D")]},
    {"$setElementOrder/env": named("AB"), "env": named("BA")},
    {"$setElementOrder/env": named("A"), "env": named("E")},
    {"$setElementOrder/args": ["-b", "-a"]},
    {"$setElementOrder/image": []},
    {"$setElementOrder/volumeMounts": [{"mountPath": "/a"}]},
    {"$setElementOrder": []},
    {"args": ["-c"]},
    {"$deleteFromPrimitiveList/args": ["-a"]},
    {"$deleteFromPrimitiveList/command": ["x"]},
    {"$deleteFromPrimitiveList": []},
    {"$retainKeys": ["name", "image"]},
    {"$retainKeys": ["name"], "image": "other"},
    {"$retainKeys": "name"},
    {"resources": {"$patch": "delete"}},
    {"resources": {"$patch": "replace", "requests": {"cpu": 1}}},
    {"resources": {"$patch": "other"}},
    {"securityContext": {"$patch": "replace", "runAsUser": 1}},
    {"securityContext": {"$retainKeys": ["runAsUser"], "runAsUser": 1}},
    {"ports": [{"containerPort": 53, "protocol": "UDP"}]},
    {"ports": [{"containerPort": 80}, {"containerPort": 81}]},
    {"ports": [{"containerPort": 53, "$patch": "delete"}]},
]
DEPLOYMENT_PATCHES = [
    {"$patch": "delete"},
    {"$patch": "replace", **deployment()},
    {"metadata": {"finalizers": ["a.b/new", "a.b/two"]}},
    {"metadata": {"$deleteFromPrimitiveList/finalizers": ["a.b/one"], "finalizers": ["a.b/new"]}},
    {"metadata": {"$setElementOrder/finalizers": ["a.b/two", "a.b/one"]}},
    {"spec": {"strategy": {"type": "Recreate"}}},
    {"spec": {"strategy": {"$retainKeys": ["type"], "type": "Recreate"}}},
    {"spec": {"template": {"spec": {"tolerations": [{"operator": "Exists"}]}}}},
]


def test_strategic_directives(both):
    subject = deployment(
        env=named("ABCD", value="old"),
        args=["-a", "-b"],
        resources={"limits": {"cpu": "2"}},
        ports=[
            {"containerPort": 53},
            {"containerPort": 80},
            {"containerPort": 53, "protocol": "UDP"},
        ],
    )
    subject["metadata"]["finalizers"] = ["a.b/one", "a.b/two"]
    both.create(subject).ok()
    for patch in DEPLOYMENT_PATCHES + [
        {"spec": {"template": {"spec": {"containers": [{"name": "main", **patch}]}}}}
        for patch in CONTAINER_PATCHES
    ]:
        both.patch(subject, patch, STRATEGIC_PATCH, dryRun="All", fieldManager="patcher")


def test_a_field_whose_strategy_is_to_replace(both):
    budget = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "b"}}
    both.create(budget | {"spec": {"selector": {"matchLabels": {"a": "1"}}}})
    patch = {"spec": {"selector": {"matchLabels": {"b": "2"}}}}
    assert both.patch(budget, patch, STRATEGIC_PATCH).ok()["spec"] == patch["spec"]
