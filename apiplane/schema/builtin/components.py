"""The OpenAPI v3 components of the table's types.

Two sorts of kube-apiserver's defaults are left out, since they keep generators from making a
model: {} for a struct, and "" for an enum.
"""

from collections.abc import Mapping
from functools import cache

from apiplane.api.objects import Json, split_api_version
from apiplane.schema.builtin import table

REFERENCE_PREFIX = "#/components/schemas/"
KINDS = "x-kubernetes-group-version-kind"

_PRIMITIVES: Mapping[str, Json] = {
    "string": {"type": "string"},
    "bool": {"type": "boolean"},
    "int32": {"type": "integer", "format": "int32"},
    "int64": {"type": "integer", "format": "int64"},
    "float64": {"type": "number", "format": "double"},
    "bytes": {"type": "string", "format": "byte"},
    "any": {},
}
_ZEROS = {"string": "", "bool": False, "int32": 0, "int64": 0, "float64": 0}

TYPE_PROPERTIES = {
    "apiVersion": {
        "description": "The group and version that this is written in.",
        "type": "string",
    },
    "kind": {"description": "The type of this object, in CamelCase.", "type": "string"},
}
METADATA_DESCRIPTION = "The object's name, labels, annotations and other bookkeeping."


def reference(name: str) -> Json:
    return {"$ref": REFERENCE_PREFIX + name}


def group_version_kind(api_version: str, kind: str) -> Json:
    group, version = split_api_version(api_version)
    return {"group": group, "kind": kind, "version": version}


@cache
def component(name: str) -> Json:
    """Shared: never change it."""
    described = table.lookup(name)
    if described.opaque is not None:
        return described.opaque
    schema: Json = {"type": "object"}
    if described.required:
        schema["required"] = list(described.required)
    if described.fields:
        schema["properties"] = {key: _property(field) for key, field in described.fields.items()}
    if kind := _kinds().get(name):
        schema[KINDS] = [group_version_kind(*kind.rsplit("/", 1))]
        if "apiVersion" in described.fields:
            schema["properties"] |= TYPE_PROPERTIES
    return schema | _extensions(described.extensions)


def referenced(name: str) -> dict[str, Json]:
    """Every component that can be reached from one."""
    found: dict[str, Json] = {}
    waiting = [name]
    while waiting:
        for field in table.lookup(waiting.pop()).fields.values():
            held = table.leaf(field.type)
            if held not in found and table.is_named(held):
                found[held] = component(held)
                waiting.append(held)
    return found


@cache
def _kinds() -> Mapping[str, str]:
    return {name: kind for kind, name in table.kinds().items()}


def _extensions(extensions: Json) -> Json:
    return {f"x-kubernetes-{key}": value for key, value in extensions.items()}


def _property(field: table.Field) -> Json:
    keywords = _extensions(field.extensions)
    if field.default is not None:
        keywords["default"] = field.default
    if field.type == table.OBJECT_META:
        keywords["description"] = METADATA_DESCRIPTION
    return _schema(field.type, field.enum, keywords, zero_is_default=field.omit == "never")


def _schema(spelling: str, enum: tuple[str, ...], keywords: Json, *, zero_is_default: bool) -> Json:
    prefix, held = table.split(spelling)
    if prefix in (table.LIST, table.MAP):
        inner = _schema(held, enum, {}, zero_is_default=True)
        if prefix == table.LIST:
            return {"type": "array", "items": inner} | keywords
        return {"type": "object", "additionalProperties": inner} | keywords
    if held in _PRIMITIVES:
        if enum:
            return _PRIMITIVES[held] | {"enum": list(enum)} | keywords
        zero = {"default": _ZEROS[spelling]} if zero_is_default and spelling in _ZEROS else {}
        return _PRIMITIVES[held] | zero | keywords
    # OpenAPI ignores whatever stands beside a reference.
    return {"allOf": [reference(held)], **keywords} if keywords else reference(held)
