"""Discovery and OpenAPI, beside kube-apiserver's."""

import json
import re

import pytest
import yaml
from google.protobuf import any_pb2, descriptor_pool, json_format, message_factory

from apiplane.api.objects import join_api_version
from apiplane.api.request import JSON, PROTOBUF, YAML
from apiplane.rest.documents import AGGREGATED
from apiserver.host import programs
from tests.schema.populated import STORED
from tests.support.manifests import widget_crd
from tests.support.processes import installed
from tests.support.waiting import eventually

ROOTS = sorted(
    {
        f"/{'apis' if each.group else 'api'}/{join_api_version(each.group, each.version)}"
        for each in STORED
    }
)
ON_ONE_SIDE = (
    "apiservices/admission",
    "apiservices/certificate",
    "componentstatuses",
    "nodes/proxy",
    *(f"pods/{name}" for name in ("attach", "exec", "log", "portforward", "proxy")),
    "services/proxy",
)
META = "io.k8s.apimachinery.pkg.apis.meta.v1."
IN_EVERY_GROUP = (META + "DeleteOptions", META + "WatchEvent")
UNSUPPORTED_PARAMETERS = {"ignoreStoreReadErrorWithClusterBreakingPotential"}
MISDESCRIBED = {
    ("/api/v1/namespaces/{name}", "delete"),
    ("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{name}", "delete"),
}
"""Both servers answer these with the object, though kube-apiserver's document has a Status."""

SCHEMA = {
    "type": "object",
    "properties": {
        "spec": {
            "type": "object",
            "required": ["size", "maybe"],
            "properties": {
                "size": {"type": "integer", "minimum": 0, "maximum": 9, "default": 1},
                "step": {
                    "type": "number",
                    "multipleOf": 0.5,
                    "minimum": 1,
                    "exclusiveMinimum": True,
                },
                "name": {"type": "string", "title": "Name", "pattern": "^a", "minLength": 1},
                "few": {"type": "array", "items": {"type": "string"}, "minItems": 1, "maxItems": 2},
                "color": {"type": "string", "enum": ["red", "blue"], "maxLength": 4},
                "either": {"type": "string", "anyOf": [{"pattern": "a"}, {"pattern": "b"}]},
                "port": {"x-kubernetes-int-or-string": True},
                "maybe": {"type": "array", "nullable": True, "items": {"type": "string"}},
                "free": {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
                "labels": {
                    "type": "object",
                    "minProperties": 1,
                    "maxProperties": 2,
                    "additionalProperties": {"type": "string"},
                },
                "inner": {
                    "type": "object",
                    "x-kubernetes-embedded-resource": True,
                    "properties": {"spec": {"type": "object"}},
                },
                "anything": {
                    "type": "object",
                    "x-kubernetes-embedded-resource": True,
                    "x-kubernetes-preserve-unknown-fields": True,
                },
            },
            "x-kubernetes-validations": [{"rule": "self.size < 9"}],
        }
    },
}


def is_common(path):
    plain = path.replace("/{name}", "").removesuffix("/{path}")
    return not plain.endswith(ON_ONE_SIDE)


def structure(schema):
    """Without prose, and without the wrapping that a reference needs to stand beside prose."""
    if isinstance(schema, list):
        return [structure(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    kept = {
        key: structure(value)
        for key, value in schema.items()
        if not (key == "description" and isinstance(value, str))
    }
    if kept.get("default") == {} or ("enum" in kept and kept.get("default") == ""):
        del kept["default"]
    return kept["allOf"][0] if list(kept) == ["allOf"] else kept


def operations(document, prefix="/"):
    """By path and method, what clients and generators read."""

    def names(holder):
        return {each["name"] for each in holder.get("parameters", ())} - UNSUPPORTED_PARAMETERS

    def body(operation):
        described = structure(operation.get("requestBody"))
        if described and (anything := described["content"].get("*/*")):
            described["content"] = dict.fromkeys((JSON, YAML, PROTOBUF), anything)
        return described

    return {
        (path, method): {
            "id": operation["operationId"],
            "tags": operation["tags"],
            "action": operation["x-kubernetes-action"],
            "kind": operation["x-kubernetes-group-version-kind"],
            "parameters": names(item) | names(operation),
            "body": body(operation),
            "responses": structure(operation["responses"]),
        }
        for path, item in document["paths"].items()
        if path.startswith(prefix) and is_common(path) and "/watch/" not in path and path[-1] != "/"
        for method, operation in item.items()
        if method != "parameters"
    }


def widget_component(group):
    return ".".join([*reversed(group.split(".")), "v1", "Widget"])


def assert_same_schemas(ours, theirs):
    assert set(
        re.findall(r'"#/(?:definitions|components/schemas)/([^"]+)"', json.dumps(ours))
    ) <= set(ours)
    shared = ours.keys() & theirs.keys()
    del ours[META + "ObjectMeta"]["properties"]["initializers"]
    for name in shared - set(IN_EVERY_GROUP):
        assert structure(ours[name]) == structure(theirs[name]), name


def rows(api, root):
    return {
        row["name"]: row | {"storageVersionHash": None, "verbs": sorted(row["verbs"])}
        for row in api.get(root).ok()["resources"]
        if is_common(row["name"])
    }


@pytest.mark.parametrize("root", ROOTS)
def test_classic_discovery(server, reference, root):
    assert rows(server.api, root) == rows(reference.api, root)


def test_groups_come_in_the_same_order(server, reference):
    def groups(api):
        built_in = {resource.group for resource in STORED}
        classic = api.get("/apis").ok()["groups"]
        aggregated = api.get("/apis", headers={"Accept": AGGREGATED}).ok()["items"]
        for group in (*classic, *aggregated):
            group["versions"] = [v for v in group["versions"] if v["version"] != "v1alpha1"]
        return [group for group in classic if group["name"] in built_in], [
            (group["metadata"]["name"], version["version"], version["freshness"])
            for group in aggregated
            for version in group["versions"]
            if group["metadata"]["name"] in built_in
        ]

    assert groups(server.api) == groups(reference.api)


@pytest.mark.parametrize("root", ROOTS)
def test_openapi_v3(server, reference, root):
    ours, theirs = (side.api.get(f"/openapi/v3{root}").ok() for side in (server, reference))
    our_operations, their_operations = operations(ours), operations(theirs)
    for key in MISDESCRIBED & our_operations.keys():
        del our_operations[key]["responses"], their_operations[key]["responses"]
    assert our_operations == their_operations
    assert_same_schemas(ours["components"]["schemas"], theirs["components"]["schemas"])


def test_openapi_v2(server, reference):
    ours, theirs = (side.api.get("/openapi/v2").ok()["definitions"] for side in (server, reference))
    assert_same_schemas({name: ours[name] for name in ours if name.startswith("io.k8s.")}, theirs)


@pytest.mark.parametrize("schema", [SCHEMA, None], ids=["structured", "free"])
def test_a_custom_resource(both, schema):
    scale = {"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size"}
    selectable = {"selectableFields": [{"jsonPath": ".spec.color"}]} if schema else {}
    subresources = {"status": {}, "scale": scale}
    both.install_crd(widget_crd(both.group, schema, subresources=subresources, **selectable))
    root = f"/apis/{both.group}/v1"
    name = widget_component(both.group)

    def published(api):
        eventually(lambda: name in api.get("/openapi/v2").ok()["definitions"])
        v2, v3 = api.get("/openapi/v2").ok(), eventually(lambda: api.get(f"/openapi/v3{root}").ok())
        return [
            structure(schemas[each])
            for schemas in (v2["definitions"], v3["components"]["schemas"])
            for each in (name, f"{name}List")
        ], operations(v3)

    (our_schemas, ours), (their_schemas, theirs) = published(both.ours), published(both.theirs)
    assert our_schemas == their_schemas
    # kube-apiserver describes custom resources with less care: their options, for one.
    assert ours.keys() == theirs.keys()
    for (path, method), operation in ours.items():
        for key in ("id", "tags", "action", *["body"] * (method != "delete")):
            assert operation[key] == theirs[path, method][key]
    assert rows(both.ours, root) == rows(both.theirs, root)


@pytest.fixture
def gnostic_document():
    """The message class that kubectl itself reads the v2 document with."""
    program = installed(programs.KUBECTL).read_bytes()
    start, last = program.index(b"\n\x19openapiv2/OpenAPIv2.proto"), b"b\x06proto3"
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(any_pb2.DESCRIPTOR.serialized_pb)
    pool.AddSerializedFile(program[start : program.index(last, start) + len(last)])
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("openapi.v2.Document"))


def plain(value):
    """A gnostic message as JSON, with its named lists as maps and its YAML read."""
    if isinstance(value, list):
        if all(isinstance(item, dict) and item.keys() == {"name", "value"} for item in value):
            return {item["name"]: plain(item["value"]) for item in value}
        return [plain(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "yaml" in value:
        return yaml.safe_load(value["yaml"])
    prose = ("description", "uniqueItems")
    return {key: plain(item) for key, item in value.items() if key not in prose}


def test_openapi_v2_as_protobuf(both, gnostic_document):
    both.install_crd(widget_crd(both.group, SCHEMA))
    name = widget_component(both.group)
    accept = {"Accept": "application/com.github.proto-openapi.spec.v2@v1.0+protobuf"}

    def parts(api):
        eventually(lambda: name in api.get("/openapi/v2").ok()["definitions"])
        document = gnostic_document.FromString(api.get("/openapi/v2", headers=accept).body)
        schemas = {each.name: each.value for each in document.definitions.additional_properties}
        paths = {each.name: each.value for each in document.paths.path}
        item = paths["/apis/apps/v1/namespaces/{namespace}/deployments/{name}"]
        chosen = [
            *(schemas[name], schemas["io.k8s.api.core.v1.PodSpec"]),
            *(document.info, document.security_definitions, *document.security),
            *(item.parameters[0], item.put.responses, *item.put.parameters[:2]),
            *sorted(item.patch.vendor_extension, key=lambda extension: extension.name),
        ]
        return plain([json_format.MessageToDict(part) for part in chosen]), set(item.patch.consumes)

    assert parts(both.ours) == parts(both.theirs)
