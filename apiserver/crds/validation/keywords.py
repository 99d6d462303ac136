"""Which keywords a CRD's schema may use, and how they go together."""

from collections.abc import Iterator

from apiplane.api import causes
from apiplane.api.causes import Cause
from apiplane.api.objects import Json
from apiplane.schema.structural.embedded import RESOURCE_FIELDS
from apiserver.crds.validation.subschemas import children, walk

EMBEDDED = "x-kubernetes-embedded-resource"
INT_OR_STRING = "x-kubernetes-int-or-string"
LIST_KEYS = "x-kubernetes-list-map-keys"
LIST_TYPE = "x-kubernetes-list-type"
MAP_TYPE = "x-kubernetes-map-type"
PRESERVE = "x-kubernetes-preserve-unknown-fields"

_UNSUPPORTED = ("id", "additionalItems", "patternProperties", "definitions", "dependencies", "$ref")
_CHOICES = {
    "type": ("array", "boolean", "integer", "number", "object", "string"),
    MAP_TYPE: ("atomic", "granular"),
    LIST_TYPE: ("atomic", "set", "map"),
}


def is_foreign(schema: Json) -> bool:
    """Whether a schema leaves the subset that has a structure to check at all."""
    return (
        not schema.keys().isdisjoint((*_UNSUPPORTED, "$schema"))
        or type(schema.get("items")) is list
        or schema.get(PRESERVE) is False
    )


def must_be(schema: Json, keyword: str, wanted: str, field: str, because: str) -> Iterator[Cause]:
    detail = f"must be {wanted} {because}"
    if keyword not in schema:
        yield causes.required(f"{field}.{keyword}", detail)
    elif schema[keyword] != wanted:
        yield causes.invalid(f"{field}.{keyword}", schema[keyword], detail)


def validate_keywords(root: Json, field: str) -> Iterator[Cause]:
    if root.get("nullable"):
        yield causes.forbidden(f"{field}.nullable", "the root cannot be null")
    for schema, place in walk(root, field):
        yield from _validate_supported(schema, place)
        yield from _validate_topology(schema, place)
        if schema is root or schema.get(EMBEDDED):
            yield from _validate_resource_fields(schema, place, schema is root)


def _validate_supported(schema: Json, field: str) -> Iterator[Cause]:
    for keyword, value in schema.items():
        if keyword in _UNSUPPORTED:
            yield causes.forbidden(f"{field}.{keyword}", f"{keyword} is not supported")
        elif keyword in _CHOICES and value not in _CHOICES[keyword]:
            yield causes.not_supported(f"{field}.{keyword}", value, _CHOICES[keyword])
    for keyword, is_wrong, detail in (
        ("type", schema.get("type") == "null", "use nullable instead"),
        ("items", type(schema.get("items")) is list, "must be one schema, not a list of them"),
        ("uniqueItems", schema.get("uniqueItems"), f"use {LIST_TYPE}: set instead"),
        (
            "additionalProperties",
            schema.get("additionalProperties", True) is not True and schema.get("properties"),
            "cannot be used together with properties",
        ),
    ):
        if is_wrong:
            yield causes.forbidden(f"{field}.{keyword}", detail)
    if schema.get(PRESERVE) is False:
        yield causes.invalid(f"{field}.{PRESERVE}", False, "must be true or left out")


def _validate_resource_fields(resource: Json, field: str, is_root: bool) -> Iterator[Cause]:
    for name in RESOURCE_FIELDS:
        declared = resource.get("properties", {}).get(name, {})
        for schema, place in walk(declared, f"{field}.properties[{name}]"):
            if schema.get(EMBEDDED):
                yield causes.forbidden(f"{place}.{EMBEDDED}", f"cannot be used within {name}")
            if is_root and "default" in schema:
                yield causes.forbidden(f"{place}.default", f"cannot be set in top-level {name}")
            for values in () if is_root else children(schema, place, ["additionalProperties"]):
                for _, inner in filter(lambda each: "default" in each[0], walk(*values)):
                    yield causes.forbidden(f"{inner}.default", f"cannot be set in a map of {name}")


def _validate_topology(schema: Json, field: str) -> Iterator[Cause]:
    """The keywords that tell server-side apply how to merge a value."""
    for keyword, kind in ((MAP_TYPE, "object"), (LIST_TYPE, "array")):
        if keyword in schema:
            yield from must_be(schema, "type", kind, field, f"where {keyword} is set")
    if schema.get(LIST_KEYS):
        yield from must_be(schema, LIST_TYPE, "map", field, f"where {LIST_KEYS} is set")
    list_type, items = schema.get(LIST_TYPE), schema.get("items")
    if list_type == "map":
        yield from _validate_map_list(schema, field)
    if list_type not in ("set", "map") or type(items) is not dict:
        return
    if items.get("nullable"):
        yield causes.forbidden(f"{field}.items.nullable", f"a {list_type} list cannot hold null")
    if list_type == "set" and schema.get("type") == "array":
        for kind, keyword, implied in (("array", LIST_TYPE, "atomic"), ("object", MAP_TYPE, None)):
            if items.get("type") == kind and (value := items.get(keyword, implied)) != "atomic":
                yield causes.invalid(f"{field}.items.{keyword}", value, "must be atomic in a set")


def _validate_map_list(schema: Json, field: str) -> Iterator[Cause]:
    keys, items = schema.get(LIST_KEYS, []), schema.get("items")
    if not keys:
        yield causes.required(f"{field}.{LIST_KEYS}", "a list of type map needs keys")
    if items is None:
        yield causes.required(f"{field}.items", "a list of type map needs a schema for its items")
        return
    if type(items) is not dict:
        yield causes.invalid(f"{field}.items", "", "must be one schema in a list of type map")
        return
    properties = items.get("properties", {})
    if items.get("type") != "object":
        detail = "must be object in a list of type map"
        yield causes.invalid(f"{field}.items.type", items.get("type", ""), detail)
    elif len(set(keys)) < len(keys) or not properties.keys() >= set(keys):
        yield causes.invalid(f"{field}.{LIST_KEYS}", keys, "must name item properties, each once")
    required = set(items.get("required", ()))
    for key in filter(properties.__contains__, keys):
        place, declared = f"{field}.items.properties[{key}]", properties[key]
        if items.get("type") == "object" and declared.get("type") in ("array", "object"):
            yield causes.invalid(f"{place}.type", declared["type"], "a key must be a scalar")
        if key not in required and "default" not in declared:
            yield causes.required(f"{place}.default", "a key must be required or have a default")
        if declared.get("nullable"):
            yield causes.forbidden(f"{place}.nullable", "a key cannot be null")
