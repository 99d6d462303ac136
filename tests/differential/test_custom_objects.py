"""Pruning, defaulting, validation and ratcheting of custom objects."""

import random

import pytest

from tests.support.manifests import widget, widget_crd
from tests.support.random_schemas import edited, random_schema, random_value
from tests.support.waiting import eventually

ANY = {"x-kubernetes-preserve-unknown-fields": True}
STRING, INTEGER = {"type": "string"}, {"type": "integer"}
EMBEDDED = {"type": "object", "x-kubernetes-embedded-resource": True}


def struct(**properties):
    return {"type": "object", "properties": properties}


def install(both, **properties):
    """Define a Widget whose spec has these fields, and return a dry-run create of a spec."""
    both.install_crd(widget_crd(both.group, struct(spec=struct(**properties))))
    return lambda options=None, **spec: both.create(
        widget(both.group, "w", **spec), dryRun="All", **options or {}
    )


def install_tightened(both, schema, **version):
    """v1 takes anything and v2 has the schema, so v2 can meet objects that break its rules."""
    crd = widget_crd(both.group, **version)
    strict = widget_crd(both.group, schema, name="v2", storage=False, **version)
    crd["spec"]["versions"] += strict["spec"]["versions"]
    both.install_crd(crd)


def in_v2(both, name):
    return widget(both.group, name) | {"apiVersion": f"{both.group}/v2"}


def replace(both, name, subresource="", **fields):
    # Ownership across versions whose lists merge differently is not what these tests are about.
    options = {"dryRun": "All", "ignore": ["metadata.managedFields"]}
    return both.edit(in_v2(both, name), lambda obj: obj.update(fields), subresource, **options)


def test_null_is_dropped_then_defaulted_unless_nullable(both):
    defaulted = STRING | {"default": "d"}
    create = install(
        both,
        plain=STRING,
        defaulted=defaulted,
        nullable=defaulted | {"nullable": True},
        items={"type": "array", "items": defaulted},
        values={"type": "object", "additionalProperties": defaulted},
    )
    spec = create(plain=None, defaulted=None, nullable=None, items=[None], values={"k": None})
    assert spec.ok()["spec"] == {
        "defaulted": "d",
        "nullable": None,
        "items": ["d"],
        "values": {"k": "d"},
    }


def test_a_default_needs_its_parent(both):
    parent = struct(child=INTEGER | {"default": 1})
    create = install(both, bare=parent, defaulted=parent | {"default": {}})
    assert create().ok()["spec"] == {"defaulted": {"child": 1}}
    assert create(bare={}).ok()["spec"]["bare"] == {"child": 1}


def test_a_new_object_has_the_default_status(both):
    status = struct(phase=STRING | {"default": "New"}) | {"default": {}}
    schema = struct(spec=ANY, status=status)
    both.install_crd(widget_crd(both.group, schema, subresources={"status": {}}))
    manifest = widget(both.group, "w") | {"status": {"phase": "Done"}}
    assert both.create(manifest).ok()["status"] == {"phase": "New"}
    assert both.patch(manifest, {"status": None}, subresource="status").status == 200


def test_unknown_fields_are_named(both):
    install(both, list={"type": "array", "items": struct(a=STRING)}, inner=EMBEDDED | ANY)
    inner = {"apiVersion": "v1", "kind": "Pod", "metadata": {"odd": 1}, "kept": 1}
    manifest = widget(both.group, "w", z=1, list=[{}, {"b": {"c": 1}}], inner=inner) | {"top": 1}
    manifest["metadata"]["odd"] = 1
    answers = both.create(manifest, dryRun="All")
    assert len(answers.warnings) == 5
    assert answers.ours.warnings == answers.theirs.warnings
    assert both.create(manifest, fieldValidation="Strict").status == 400
    assert not both.create(manifest, fieldValidation="Ignore").warnings


def test_embedded_resources(both):
    labels = {"type": "object", "additionalProperties": STRING, "default": {"a": "b"}}
    declared = struct(kind=STRING | {"default": "Job"}, metadata=struct(labels=labels))
    create = install(both, free=EMBEDDED | ANY, declared=EMBEDDED | declared)
    changes = [{}, {"kind": ""}, {"kind": "a b"}, {"kind": 1}, {"kind": None}]
    changes += [{"apiVersion": each} for each in ("", "a/b", "a/b/c", "/", [])]
    changes += [
        {"metadata": each}
        for each in (
            *(None, {}, "text", {"name": 1}, {"name": ".."}, {"name": "UP per"}, {"name": ""}),
            *({"generateName": "."}, {"generateName": "a/"}, {"namespace": "A"}, {"labels": {}}),
            *({"labels": {"a": 1}}, {"labels": {"a": "!"}}, {"annotations": {"!": ""}}),
            *({"creationTimestamp": None}, {"creationTimestamp": "2001-01-01T01:00:00+01:00"}),
            *({"finalizers": ["!"]}, {"ownerReferences": [{}]}, {"generation": -1}),
        )
    ]
    statuses = {
        create(**{field: {"apiVersion": "v1", "kind": "Pod"} | change}).status
        for field in ("free", "declared")
        for change in changes
    }
    assert statuses == {201, 400, 422}
    assert create(free={}).status == 422
    assert create(declared={"apiVersion": "v1"}).ok()["spec"]["declared"]["kind"] == "Job"


def test_a_stored_value_that_becomes_a_resource_stays_readable(both):
    install(both, inner=ANY)
    manifest = widget(both.group, "w", inner={"kind": 1, "metadata": {"name": "a", "labels": 1}})
    both.create(manifest).ok()
    crd = widget_crd(both.group, struct(spec=struct(inner=EMBEDDED | ANY)))
    for api in (both.ours, both.theirs):
        api.patch(crd, {"spec": crd["spec"]}).ok()
        eventually(lambda api=api: "kind" not in api.get(manifest).ok()["spec"]["inner"])
    assert both.get(manifest).ok()["spec"]["inner"] == {"metadata": {"name": "a"}}


def test_numbers_at_the_edges(both):
    create = install(
        both,
        whole=INTEGER,
        small=INTEGER | {"format": "int32"},
        either={"x-kubernetes-int-or-string": True},
        cents={"type": "number", "multipleOf": 0.01},
    )
    numbers = (1.5, 0.07, 0.29, 19.99, -0.07, 5, 2**31, 2**63 - 1, 2**63, -(2**63), 1e30, True)
    statuses = {
        create(**{field: number}).status
        for field in ("whole", "small", "either", "cents")
        for number in numbers
    }
    assert statuses == {201, 422}
    assert type(create(whole=3.0, either=1e3).ok()["spec"]["whole"]) is int


def test_the_schema_may_restrict_the_name_and_the_root(both):
    schema = struct(metadata=struct(name=STRING | {"pattern": "^w"}), spec=ANY, other=STRING)
    both.install_crd(widget_crd(both.group, schema | {"required": ["spec"], "maxProperties": 4}))
    assert both.create(widget(both.group, "x")).causes == {("FieldValueInvalid", "metadata.name")}
    assert both.create(widget(both.group, "w") | {"other": ""}).status == 422
    assert both.create(widget(both.group, "w") | {"spec": None}).status == 422


def test_only_changed_values_must_be_valid(both):
    short = STRING | {"maxLength": 1}
    keyed = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["k"]}
    items = {"type": "array", "items": struct(k=STRING, v=short) | {"required": ["k"]}}
    install_tightened(both, struct(spec=struct(a=short, b=short, keyed=items | keyed, plain=items)))
    old, new = {"k": "1", "v": "long"}, {"k": "2"}
    spec = {"a": "long", "keyed": [old], "plain": [old]}
    both.create(widget(both.group, "w", **spec)).ok()

    assert replace(both, "w", spec=spec | {"b": "x", "keyed": [new, old]}).status == 200
    assert replace(both, "w", spec=spec | {"a": "longer"}).status == 422
    assert replace(both, "w", spec=spec | {"plain": [old, new]}).status == 422


def test_rules_wait_for_sound_values_and_warn_of_old_faults(both):
    ruled = INTEGER | {"x-kubernetes-validations": [{"rule": "self > 0"}]}
    install_tightened(both, struct(spec=struct(n=ruled, text=STRING | {"minLength": 1})))
    both.create(widget(both.group, "w", n=0)).ok()

    assert replace(both, "w", spec={"n": 0, "text": "a"}).warnings
    assert ("FieldValueInvalid", "spec.n") in replace(both, "w", spec={"n": -1, "text": ""}).causes
    assert ("FieldValueInvalid", "<nil>") in replace(both, "w", spec={"n": -1, "text": 1}).causes


def test_the_published_schema(both):
    either = {"x-kubernetes-int-or-string": True}
    install(
        both,
        bare=either | {"example": 1, "externalDocs": {"url": "https://example.com"}},
        spelled=either | {"anyOf": [INTEGER, STRING]},
        restricted=either | {"anyOf": [{"maximum": 1}]},
        inner=EMBEDDED | ANY | {"required": ["spec"]},
        values={"type": "object", "additionalProperties": True, "nullable": True},
        time=STRING | {"format": "date-time", "title": "Time", "default": "2001-01-01T00:00:00Z"},
    )

    def published(api):
        path = f"/openapi/v3/apis/{both.group}/v1"
        schemas = eventually(lambda: api.get(path).ok())["components"]["schemas"]
        return undescribed(schemas[".".join([*reversed(both.group.split(".")), "v1", "Widget"])])

    assert published(both.ours) == published(both.theirs)


def undescribed(value):
    if isinstance(value, dict):
        return {name: undescribed(each) for name, each in value.items() if name != "description"}
    return value


def test_a_status_write_answers_only_for_status(both):
    status = struct(n=INTEGER | {"maximum": 1}, m=INTEGER) | {"not": {"required": ["m"]}}
    schema = struct(spec=struct(a=STRING), status=status, needed=STRING) | {"required": ["needed"]}
    install_tightened(both, schema, subresources={"status": {}})
    both.create(widget(both.group, "w", a="a")).ok()

    assert replace(both, "w", spec={"a": "b"}).causes == {("FieldValueRequired", "needed")}
    assert replace(both, "w", "status", status={"n": 1}).status == 200
    assert replace(both, "w", "status", status={"n": 2, "m": 1}).causes == {
        ("FieldValueInvalid", "status.n"),
        ("FieldValueInvalid", "status"),
    }


@pytest.mark.parametrize("seed", range(2))
def test_random_objects(both, seed):
    rng = random.Random(seed)
    schemas = {f"f{index}": random_schema(rng) for index in range(50)}
    both.install_crd(widget_crd(both.group, struct(**{k: struct(v=v) for k, v in schemas.items()})))
    statuses = set()
    for name, schema in schemas.items():
        for _ in range(5):
            manifest = widget(both.group, "w") | {name: {"v": random_value(rng, schema)}}
            del manifest["spec"]
            statuses.add(both.create(manifest, dryRun="All").status)
    assert statuses >= {201, 422}


@pytest.mark.parametrize("seed", range(1))
def test_random_updates_of_invalid_objects(both, seed):
    rng = random.Random(seed)
    schemas = {f"f{index}": struct(a=random_schema(rng), b=STRING) for index in range(50)}
    install_tightened(both, struct(spec=struct(**schemas)))
    statuses = set()
    for name, schema in schemas.items():
        value = {"a": random_value(rng, schema["properties"]["a"], junk=0), "b": ""}
        both.create(widget(both.group, name, **{name: value})).ok()
        for _ in range(3):
            statuses.add(replace(both, name, spec={name: edited(rng, schema, value)}).status)
    assert statuses >= {200, 422}
