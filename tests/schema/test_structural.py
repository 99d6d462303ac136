"""Properties and limits of structural schemas. tests/differential compares their answers."""

import random

import pytest

from apiplane.api.errors import MAX_CAUSES, TooLarge
from apiplane.api.objects import clone
from apiplane.schema.structural import StructuralSchema
from apiplane.schema.structural.normalizer import MAX_UNKNOWN_FIELDS
from apiserver.crds.validation.schemas import validate_schema
from tests.support.random_schemas import random_schema, random_value

SMALL = {"type": "integer", "maximum": 1}


def struct(**properties):
    return {"type": "object", "properties": properties}


def array(items):
    return {"type": "array", "items": items}


def fields(causes):
    return [cause.field for cause in causes]


def random_cases(*without):
    rng = random.Random(0)
    for _ in range(300):
        source = struct(spec=random_schema(rng))
        if not any(keyword in str(source) for keyword in ("embedded", *without)):
            yield source, {"spec": random_value(rng, source["properties"]["spec"])}


def test_normalizing_twice_changes_nothing_and_spares_the_schema():
    for source, obj in random_cases():
        original, schema = clone(source), StructuralSchema(source)
        schema.normalize(obj)
        once = clone(obj)
        assert schema.normalize(obj) == []
        assert obj == once
        assert source == original


def test_an_untouched_invalid_value_is_forgiven():
    refused = 0
    # Fields without a schema, and items without their keys, cannot be paired with old ones.
    for source, obj in random_cases("preserve", "additionalProperties", "list-map"):
        schema = StructuralSchema(source)
        schema.normalize(obj)
        refused += bool(schema.validate(obj, None))
        assert schema.validate(obj, clone(obj)) == []
    assert refused > 20


def test_objects_do_not_share_a_default():
    schema = StructuralSchema(struct(spec=struct(list=array(SMALL) | {"default": []})))
    first, second = {"spec": {}}, {"spec": {}}
    schema.normalize(first)
    first["spec"]["list"].append(1)
    schema.normalize(second)
    assert second["spec"] == {"list": []}


def test_forgiven_faults_do_not_hide_a_new_one():
    schema = StructuralSchema(struct(spec={"type": "object", "additionalProperties": SMALL}))
    old = {"spec": {str(number): 2 for number in range(5 * MAX_CAUSES)}}
    assert fields(schema.validate({"spec": old["spec"] | {"new": 2}}, old)) == ["spec.new"]


def test_reports_are_bounded():
    schema = StructuralSchema(struct(spec=array(struct(n=SMALL))))
    obj = {"spec": [{"n": 2, "unknown": 1} for _ in range(5 * MAX_CAUSES)]}
    assert len(schema.normalize(obj)) == MAX_UNKNOWN_FIELDS
    assert obj["spec"][-1] == {"n": 2}
    assert fields(schema.validate(obj, None)) == [f"spec[{i}].n" for i in range(MAX_CAUSES)]


def test_defaults_cannot_inflate_an_object():
    item = struct(text={"type": "string", "default": "x" * 100_000})
    with pytest.raises(TooLarge):
        StructuralSchema(struct(spec=array(item))).normalize({"spec": [{} for _ in range(100)]})


def test_defaults_that_multiply_are_refused_in_the_definition():
    schema = {"type": "string", "default": "x" * 1000}
    for _ in range(12):
        schema = array(struct(inner=schema)) | {"default": [{}] * 10}
    assert fields(validate_schema(struct(spec=schema), "s")) == ["s.properties[spec].default"]


def test_nested_alternatives_are_explained_without_retrying_each():
    branch = {"minLength": 5}
    for _ in range(40):
        branch = {"anyOf": [branch, {"minLength": 9}]}
    schema = StructuralSchema(struct(spec={"type": "string"} | branch))
    assert fields(schema.validate({"spec": "a"}, None)) == ["<nil>", "spec"]


def test_a_list_is_no_formatted_string():
    schema = StructuralSchema(struct(spec={"type": "string", "format": "date"}))
    assert fields(schema.validate({"spec": []}, None)) == ["spec"]


def test_every_resource_in_the_tree_has_whole_metadata():
    inner = struct(a=SMALL) | {"x-kubernetes-embedded-resource": True}
    root = StructuralSchema(struct(spec=array(inner))).root
    for resource in (root, root.properties["spec"].items):
        assert resource.properties["kind"].type == "string"
        assert resource.properties["metadata"].properties["finalizers"].list_type == "set"
