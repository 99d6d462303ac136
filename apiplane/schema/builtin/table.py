"""Reads table.json, which scripts/derive_kinds.py derives from kube-apiserver.

supplement.json, in the same form, adds what Kubernetes has since dropped and we serve.

A type is named as its OpenAPI component is. A field's type is such a name, or one of string,
bool, int32, int64, float64, bytes and any, after any of these prefixes:

    *   a pointer: unset is distinct from zero
    []  a list
    {}  a map with free keys
"""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any, Literal

import msgspec
from msgspec import Struct

from apiplane.api.objects import Json

META = "io.k8s.apimachinery.pkg.apis.meta.v1."
OBJECT_META = META + "ObjectMeta"
TIME = META + "Time"
MICRO_TIME = META + "MicroTime"
FIELDS_V1 = META + "FieldsV1"
QUANTITY = "io.k8s.apimachinery.pkg.api.resource.Quantity"
INT_OR_STRING = "io.k8s.apimachinery.pkg.util.intstr.IntOrString"
RAW_EXTENSION = "io.k8s.apimachinery.pkg.runtime.RawExtension"
_CRD = "io.k8s.apiextensions-apiserver.pkg.apis.apiextensions.v1."
ANY_JSON = _CRD + "JSON"
SCHEMA = _CRD + "JSONSchemaProps"
SCHEMA_OR_BOOL = SCHEMA + "OrBool"
SCHEMA_ALTERNATIVES = {
    SCHEMA_OR_BOOL: "bool",
    SCHEMA + "OrArray": "[]" + SCHEMA,
    SCHEMA + "OrStringArray": "[]string",
}
"""The types that hold either a schema or something else, and what that is."""

POINTER, LIST, MAP = "*", "[]", "{}"

_KINDS_OF_EVERY_GROUP = ("Status", "DeleteOptions", "WatchEvent")


class Field(Struct):
    type: str
    omit: Literal["empty", "zero", "never"] = "never"
    """As Go's encoder has it: a struct is never empty, though it can be zero."""
    proto: tuple[int, ...] = ()
    """Its protobuf number, after those of the messages that JSON flattens around it."""
    wrapped: bool = False
    """A list that protobuf keeps in a message of its own."""
    default: Any = None
    enum: tuple[str, ...] = ()
    extensions: Json = {}
    """OpenAPI's x-kubernetes-* keywords, without that prefix."""


class Type(Struct):
    fields: dict[str, Field] = {}
    required: tuple[str, ...] = ()
    extensions: Json = {}
    opaque: Json | None = None
    """The OpenAPI schema of a type that has an encoding of its own, and so no fields."""


class ResourceEntry(Struct, rename="camel"):
    """As in classic discovery."""

    kind: str
    verbs: tuple[str, ...]
    group: str = ""
    version: str = ""
    singular_name: str = ""
    namespaced: bool = False
    short_names: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()


class GroupVersion(Struct, rename="camel"):
    group_priority: int
    version_priority: int
    resources: dict[str, ResourceEntry]


class _Table(Struct):
    groups: dict[str, GroupVersion]
    kinds: dict[str, str]
    types: dict[str, msgspec.Raw]


class _Supplement(_Table):
    fields: dict[str, dict[str, msgspec.Raw]]
    """More fields for the table's types."""


def _read(name: str) -> bytes:
    return files(__package__).joinpath(name).read_bytes()


@cache
def _table() -> _Table:
    table = msgspec.json.decode(_read("table.json"), type=_Table)
    extra = msgspec.json.decode(_read("supplement.json"), type=_Supplement)
    for name, fields in extra.fields.items():
        extended = msgspec.json.decode(table.types[name])
        extended["fields"] |= fields
        table.types[name] = msgspec.Raw(msgspec.json.encode(extended))
    return _Table(table.groups | extra.groups, table.kinds | extra.kinds, table.types | extra.types)


def group_versions() -> Mapping[str, GroupVersion]:
    return _table().groups


def kinds() -> Mapping[str, str]:
    """The type of each `apiVersion/kind`."""
    return _table().kinds


def type_of_kind(api_version: str, kind: str) -> str | None:
    if kind in _KINDS_OF_EVERY_GROUP:
        return kinds().get(f"v1/{kind}")
    return kinds().get(f"{api_version}/{kind}")


def split(spelling: str) -> tuple[str, str]:
    """A type's first prefix, if it has one, and the rest."""
    for prefix in (POINTER, LIST, MAP):
        if spelling.startswith(prefix):
            return prefix, spelling.removeprefix(prefix)
    return "", spelling


def leaf(spelling: str) -> str:
    """A type without its prefixes."""
    return spelling.lstrip(POINTER + LIST + MAP)


def is_named(spelling: str) -> bool:
    return spelling in _table().types


@cache
def lookup(name: str) -> Type:
    """Raises KeyError."""
    found = msgspec.json.decode(_table().types[name], type=Type)
    # The file leaves out the package of a type that shares its owner's.
    package = name[: name.rindex(".") + 1]
    for field in found.fields.values():
        held = leaf(field.type)
        if held[0].isupper():
            field.type = field.type.removesuffix(held) + package + held
    return found
