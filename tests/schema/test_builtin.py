import contextlib
import random

import pytest

from apiplane.api.errors import BadRequest
from apiplane.api.objects import clone, dig, same
from apiplane.schema.builtin import OBJECT_META, builtin_resources, builtin_schema, schema_of, table
from tests.schema.populated import populated

CORE = "io.k8s.api.core.v1."
EVENT, SECRET, PORT = CORE + "Event", CORE + "Secret", CORE + "ServicePort"


def normalized(name, obj):
    builtin_schema(name).normalize(obj)
    return obj


def test_an_object_becomes_what_go_would_write():
    container = {"name": "a", "tty": False, "image": "", "args": [], "typo": 1}
    obj = {
        "metadata": {"labels": {"a": None}, "creationTimestamp": None},
        "spec": {"replicas": 0, "template": {"spec": {"containers": [container, None]}}},
        "Status": {},
    }
    unknown = schema_of("apps/v1", "Deployment").normalize(obj)
    assert unknown == ["spec.template.spec.containers[0].typo", "Status"]
    containers = [{"name": "a", "resources": {}}, {"name": "", "resources": {}}]
    template = {"metadata": {}, "spec": {"containers": containers}}
    assert obj == {
        "metadata": {"labels": {"a": ""}},
        "spec": {"replicas": 0, "selector": None, "strategy": {}, "template": template},
        "status": {},
    }


@pytest.mark.parametrize(
    ("name", "field", "given", "expected"),
    [
        (EVENT, "lastTimestamp", "2030-01-01T01:30:00.9+02:00", "2029-12-31T23:30:00Z"),
        (EVENT, "lastTimestamp", "0001-01-01T00:00:00Z", None),
        (EVENT, "eventTime", "2030-01-01T00:00:00.000001-00:30", "2030-01-01T00:30:00.000001Z"),
        (
            SECRET,
            "data",
            {"a": "YW\nJ=", "b": None, "c": [97]},
            {"a": "YWI=", "b": "", "c": "YQ=="},
        ),
        (PORT, "targetPort", None, 0),
        (PORT, "targetPort", "80", "80"),
        (CORE + "ResourceQuotaSpec", "hard", {"a": 0.25, "b": 2000}, {"a": "250m", "b": "2k"}),
        (table.SCHEMA, "additionalProperties", False, False),
        (table.SCHEMA, "items", {"type": "string", "typo": 1}, {"type": "string"}),
        (table.SCHEMA, "default", {"kept": None}, {"kept": None}),
        (table.SCHEMA, "enum", [None, 0], [None, 0]),
    ],
)
def test_values(name, field, given, expected):
    assert same(normalized(name, {field: given})[field], expected)


@pytest.mark.parametrize(
    ("name", "field", "given"),
    [
        (OBJECT_META, "labels", {"a": 1}),
        (OBJECT_META, "finalizers", "a"),
        (OBJECT_META, "generation", True),
        (OBJECT_META, "generation", 2**63),
        (OBJECT_META, "creationTimestamp", "2030-02-30T00:00:00Z"),
        (OBJECT_META, "creationTimestamp", ""),
        (EVENT, "eventTime", "2030-01-01T00:00:00Z"),
        (SECRET, "data", {"a": "YQ"}),
        (SECRET, "data", {"a": "YWJj===="}),
        (SECRET, "metadata", []),
        (PORT, "port", 2**31),
        (PORT, "targetPort", 1.5),
        (CORE + "ResourceQuotaSpec", "hard", {"a": "1K"}),
        (table.SCHEMA, "additionalProperties", "yes"),
    ],
)
def test_a_value_that_go_would_refuse_is_named(name, field, given):
    with pytest.raises(BadRequest, match=f"^{field}"):
        normalized(name, {field: given})


def test_normalizing_any_json_refuses_it_or_reaches_a_fixed_point():
    pick = random.Random(0)
    odd = [None, True, 0, -1.5, 10**400, "", "x", [], [None], [[]], {}, {"a": None}, {"a": {}}]
    accepted = 0
    for resource in builtin_resources():
        schema = builtin_schema(resource.type_name)
        full = populated(f"{resource.group}/{resource.version}".lstrip("/"), resource.kind)
        assert same(normalized(resource.type_name, clone(full)), full)
        for _ in range(20):
            obj = holder = clone(full)
            key = pick.choice(list(holder))
            while isinstance(holder[key], dict | list) and holder[key] and pick.random() < 0.85:
                holder = holder[key]
                key = pick.choice(list(holder)) if isinstance(holder, dict) else 0
            holder[key] = clone(pick.choice(odd))
            with contextlib.suppress(BadRequest):
                schema.normalize(obj)
                again = clone(obj)
                assert schema.normalize(again) == []
                assert same(again, obj)
                accepted += 1
    assert accepted > 100


def test_the_report_of_unknown_fields_is_bounded():
    inner = {f"typo{number}": 1 for number in range(1000)}
    unknown = builtin_schema(table.SCHEMA).normalize({"properties": {"k" * 10**6: inner}})
    assert inner == {}
    assert len(unknown) == 100
    assert max(map(len, unknown)) < 400


def test_storage_turns_empty_lists_into_null():
    spec = {"containers": [], "volumes": [{"name": "a", "projected": {"sources": []}}]}
    pod = normalized(CORE + "Pod", {"spec": spec})
    assert spec["containers"] == []
    schema_of("v1", "Pod").as_stored(pod)
    assert spec == {"containers": None, "volumes": [{"name": "a", "projected": {"sources": None}}]}


def test_nodes_carry_the_rules_for_merging():
    spec = schema_of("v1", "Pod").root.properties["spec"].properties
    ports = spec["containers"].items.properties["ports"]
    assert (ports.list_type, ports.list_keys) == ("map", ("containerPort", "protocol"))
    assert ports.patch_merge_key == "containerPort"
    assert ports.items.properties["protocol"].default == "TCP"
    assert spec["volumes"].patch_strategies == ("merge", "retainKeys")
    assert spec["nodeSelector"].map_type == "atomic"
    schema = builtin_schema(table.SCHEMA).root
    assert schema.properties["not"].properties is schema.properties


def test_resources():
    pods = next(resource for resource in builtin_resources() if resource.plural == "pods")
    assert (pods.group, pods.singular, pods.namespaced, pods.short_names) == (
        "",
        "pod",
        True,
        ("po",),
    )
    assert pods.subresources["eviction"] == ("policy", "v1", "Eviction", ("create",))
    own, components = builtin_schema(pods.type_name).definitions()
    assert dig(own, "properties", "spec", "$ref").rpartition("/")[2] in components


def test_an_unknown_kind():
    with pytest.raises(KeyError):
        schema_of("v1", "Nothing")
