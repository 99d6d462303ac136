"""What makes a schema structural: the type of every value is plain without evaluating logic."""

from collections.abc import Iterator

from apiplane.api import causes
from apiplane.api.causes import Cause
from apiplane.api.objects import Json
from apiplane.schema.patterns import compile_pattern
from apiplane.schema.structural.published import INT_OR_STRING as EITHER_TYPE
from apiserver.crds.validation.keywords import (
    EMBEDDED,
    INT_OR_STRING,
    LIST_KEYS,
    LIST_TYPE,
    MAP_TYPE,
    PRESERVE,
    must_be,
)
from apiserver.crds.validation.subschemas import JUNCTORS, STRUCTURE, children, walk

_NOT_IN_JUNCTORS = (
    *("type", "additionalProperties", "default", "title", "description", "nullable"),
    *(PRESERVE, EMBEDDED, INT_OR_STRING, LIST_KEYS, LIST_TYPE, MAP_TYPE),
    "x-kubernetes-validations",
)
_RESOURCE_TYPES = {"apiVersion": "string", "kind": "string", "metadata": "object"}
_IN_ROOT_METADATA = {"type", "default", "properties", "example", "externalDocs"}


def validate_structure(root: Json, field: str) -> Iterator[Cause]:
    yield from _validate_root(root, field)
    for schema, place in walk(root, field, STRUCTURE):
        yield from _validate_type(schema, place)
        yield from _validate_pattern(schema, place)
        if schema is root or schema.get(EMBEDDED):
            yield from _validate_resource(schema, place)
        if not schema.keys().isdisjoint(JUNCTORS):
            yield from _validate_junctors(schema, place)
    for branch, place in children(root, field, JUNCTORS):
        yield from _validate_declared(branch, place, root, field)


def _validate_root(root: Json, field: str) -> Iterator[Cause]:
    if root.get("type", "object") != "object":
        yield causes.invalid(f"{field}.type", root["type"], "must be object at the root")
    if "additionalProperties" in root:
        yield causes.forbidden(f"{field}.additionalProperties", "cannot be used at the root")
    metadata = root.get("properties", {}).get("metadata", {})
    restricted = metadata.get("properties", {}).keys() - {"name", "generateName"}
    if restricted or metadata.keys() - _IN_ROOT_METADATA:
        detail = "may only restrict name and generateName"
        yield causes.forbidden(f"{field}.properties[metadata]", detail)


def _validate_type(schema: Json, field: str) -> Iterator[Cause]:
    if schema.get(EMBEDDED):
        yield from must_be(schema, "type", "object", field, "for an embedded resource")
    elif not (schema.get("type") or schema.get(INT_OR_STRING) or schema.get(PRESERVE)):
        yield causes.required(f"{field}.type", "every value needs a type")
    if schema.get("type") == "array" and "items" not in schema:
        yield causes.required(f"{field}.items", "an array needs a schema for its items")
    if schema.get(INT_OR_STRING):
        for keyword in filter(schema.get, (PRESERVE, EMBEDDED)):
            yield causes.invalid(f"{field}.{keyword}", True, f"cannot be used with {INT_OR_STRING}")


def _validate_resource(schema: Json, field: str) -> Iterator[Cause]:
    properties = schema.get("properties", {})
    for name, wanted in _RESOURCE_TYPES.items():
        if name in properties and (declared := properties[name].get("type", "")) != wanted:
            yield causes.invalid(f"{field}.properties[{name}].type", declared, f"must be {wanted}")
    if not schema.get(EMBEDDED):
        return
    if "additionalProperties" in schema:
        yield causes.forbidden(f"{field}.additionalProperties", "an embedded resource is no map")
    if not properties and not schema.get(PRESERVE):
        yield causes.required(f"{field}.properties", f"a resource needs these or {PRESERVE}")


def _validate_pattern(schema: Json, field: str) -> Iterator[Cause]:
    if pattern := schema.get("pattern"):
        try:
            compile_pattern(pattern)
        except ValueError as error:
            yield causes.invalid(f"{field}.pattern", pattern, f"is no regular expression: {error}")


def _validate_junctors(schema: Json, field: str) -> Iterator[Cause]:
    """Logic may restrict values, and no more. The way to spell int-or-string is the exception."""
    exempt = [
        branch
        for holder in (schema, *schema.get("allOf", ())[:1])
        if holder.get("anyOf") == EITHER_TYPE
        for branch in holder["anyOf"]
    ]
    for branch in children(schema, field, JUNCTORS):
        for nested, place in walk(*branch, (*JUNCTORS, "properties", "items")):
            if any(nested is each for each in exempt):
                continue
            yield from _validate_pattern(nested, place)
            for keyword in filter(nested.__contains__, _NOT_IN_JUNCTORS):
                if keyword != "additionalProperties" or nested[keyword] is not False:
                    detail = "cannot be used within allOf, anyOf, oneOf or not"
                    yield causes.forbidden(f"{place}.{keyword}", detail)
            if "metadata" in nested.get("properties", ()):
                yield causes.forbidden(f"{place}.properties[metadata]", "cannot be restricted here")


def _validate_declared(branch: Json, place: str, outer: Json | None, field: str) -> Iterator[Cause]:
    """Logic at the root speaks only of fields that are declared outside it."""
    if outer is None:
        yield causes.required(field, f"because {place} restricts it")
        return
    for nested, nested_place in children(branch, place, JUNCTORS):
        yield from _validate_declared(nested, nested_place, outer, field)
    if "items" in branch:
        items = outer.get("items")
        yield from _validate_declared(branch["items"], f"{place}.items", items, f"{field}.items")
    for name, nested in branch.get("properties", {}).items():
        step, declared = f".properties[{name}]", outer.get("properties", {}).get(name)
        yield from _validate_declared(nested, place + step, declared, field + step)
