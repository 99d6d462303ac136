"""The structural schema and the columns that a kind's class declares."""

import inspect
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import msgspec
from msgspec import inspect as info

from apiplane.api.objects import Json, dig, encode
from apiplane.rest.behavior import FieldPath
from apiplane.rest.resource import Column
from apiplane.rest.tables import AGE, NAME, age
from apiplane.schema.patterns import compile_pattern
from apiplane.sdk.types import COLUMN, Object

_PLAIN: dict[type[info.Type], Json] = {
    info.AnyType: {"x-kubernetes-preserve-unknown-fields": True},
    info.BoolType: {"type": "boolean"},
    info.IntType: {"type": "integer", "format": "int64"},
    info.FloatType: {"type": "number"},
    info.StrType: {"type": "string"},
    info.BytesType: {"type": "string", "format": "byte"},
    info.DateTimeType: {"type": "string", "format": "date-time"},
    info.DateType: {"type": "string", "format": "date"},
    info.UUIDType: {"type": "string", "format": "uuid"},
}
_BOUNDS = {
    "ge": "minimum",
    "gt": "minimum",
    "le": "maximum",
    "lt": "maximum",
    "multiple_of": "multipleOf",
}
_SIZES = {"min_length": "minItems", "max_length": "maxItems"}
_KEYWORDS: dict[type[info.Type], dict[str, str]] = {
    info.IntType: _BOUNDS,
    info.FloatType: _BOUNDS,
    info.StrType: {"min_length": "minLength", "max_length": "maxLength", "pattern": "pattern"},
    info.DictType: {"min_length": "minProperties", "max_length": "maxProperties"},
    info.ListType: _SIZES,
    info.VarTupleType: _SIZES,
    info.SetType: _SIZES,
    info.FrozenSetType: _SIZES,
}
_EXCLUSIVE = {"gt": "exclusiveMinimum", "lt": "exclusiveMaximum"}
_ENUM_TYPES = {frozenset({str}): "string", frozenset({int}): "integer"}

Trail = tuple[tuple[type, str], ...]
"""The classes and fields that lead to a type."""


def schema_of(kind: type[Object]) -> Json:
    """Raises TypeError for a field that a structural schema cannot describe."""
    root = _root(kind)
    schema = _struct(root, ())
    if "status" in schema.get("required", ()):
        raise TypeError(f"{kind.__name__}.status needs a default: new objects have no status")
    identity = {"apiVersion": {"type": "string"}, "kind": {"type": "string"}}
    schema["properties"] = {**identity, "metadata": {"type": "object"}, **schema["properties"]}
    return schema


def columns_of(kind: type[Object]) -> list[Column]:
    return [NAME, *_columns(_root(kind), ()), AGE]


def _root(kind: type[Object]) -> info.StructType:
    root = info.type_info(kind)
    assert isinstance(root, info.StructType)
    fields = tuple(field for field in root.fields if field.name != "metadata")
    return msgspec.structs.replace(root, fields=fields)


def _refusal(trail: Trail, why: str) -> TypeError:
    owner, field = trail[-1]
    return TypeError(f"{owner.__name__}.{field} {why}")


def _schema(type_: info.Type, trail: Trail) -> Json:
    schema = _shape(type_, trail)
    for name, keyword in _KEYWORDS.get(type(type_), {}).items():
        if (value := getattr(type_, name)) is not None:
            schema[keyword] = value
            if name in _EXCLUSIVE:
                schema[_EXCLUSIVE[name]] = True
    if "pattern" in schema:
        try:
            compile_pattern(schema["pattern"])
        except ValueError as error:
            raise _refusal(trail, f"has a pattern that is not in RE2's syntax: {error}") from None
    return schema


def _shape(type_: info.Type, trail: Trail) -> Json:
    match type_:
        case info.Metadata():
            extra = dict(type_.extra_json_schema or {})
            extra.pop("examples", None)
            return _schema(type_.type, trail) | extra
        case info.StructType(array_like=False, tag=None):
            return _struct(type_, trail)
        case info.ListType() | info.VarTupleType():
            return {"type": "array", "items": _schema(type_.item_type, trail)}
        case info.SetType() | info.FrozenSetType():
            items = _schema(type_.item_type, trail)
            return {"type": "array", "items": items, "x-kubernetes-list-type": "set"}
        case info.DictType(key_type=info.StrType() | info.AnyType(), value_type=info.AnyType()):
            return {"type": "object", **_PLAIN[info.AnyType]}
        case info.DictType(key_type=info.StrType()):
            return {"type": "object", "additionalProperties": _schema(type_.value_type, trail)}
        case info.EnumType():
            return _enum([member.value for member in type_.cls], trail)
        case info.LiteralType():
            return _enum(list(type_.values), trail)
        case info.UnionType():
            return _union(type_, trail)
        case _ if type(type_) in _PLAIN:
            return dict(_PLAIN[type(type_)])
    raise _refusal(trail, f"has a type that Kubernetes' schemas cannot describe: {type_}")


def _enum(values: list[Any], trail: Trail) -> Json:
    if (type_ := _ENUM_TYPES.get(frozenset(map(type, values)))) is None:
        raise _refusal(trail, "must have choices that are all strings or all integers")
    return {"type": type_, "enum": values}


def _union(union: info.UnionType, trail: Trail) -> Json:
    members = [member for member in union.types if not isinstance(member, info.NoneType)]
    nullable = {"nullable": True} if union.includes_none else {}
    if len(members) == 1:
        return _schema(members[0], trail) | nullable
    if set(map(type, members)) == {info.IntType, info.StrType}:
        return {"x-kubernetes-int-or-string": True} | nullable
    raise _refusal(trail, "is a union, and the only ones allowed are `X | None` and `int | str`")


def _struct(struct: info.StructType, trail: Trail) -> Json:
    if any(owner is struct.cls for owner, _ in trail):
        raise _refusal(trail, "contains itself, which Kubernetes' schemas cannot describe")
    parts = {
        "description": inspect.cleandoc(struct.cls.__doc__ or ""),
        "required": [field.encode_name for field in struct.fields if field.required],
    }
    properties = {
        field.encode_name: _field(field, (*trail, (struct.cls, field.name)))
        for field in struct.fields
    }
    given = {name: part for name, part in parts.items() if part}
    return {"type": "object", "properties": properties, **given}


def _field(field: info.Field, trail: Trail) -> Json:
    """An absent field stands for a default that is None or an empty collection."""
    schema = _schema(field.type, trail)
    default = field.default
    if (make := field.default_factory) is not msgspec.NODEFAULT:
        default = make()
        if default != make():
            raise _refusal(trail, "has a default that is not always the same")
    if default is None:
        schema.pop("nullable", None)
    elif default is not msgspec.NODEFAULT and default is not msgspec.UNSET:
        value = _without_nulls(msgspec.json.decode(encode(default)))
        if value not in ([], {}) or isinstance(default, msgspec.Struct):
            schema["default"] = value
    return schema


def _without_nulls(value: Any) -> Any:
    if type(value) is dict:
        return {name: _without_nulls(item) for name, item in value.items() if item is not None}
    return list(map(_without_nulls, value)) if type(value) is list else value


def _columns(type_: info.Type, path: FieldPath) -> Iterator[Column]:
    match type_:
        case info.Metadata():
            if heading := (type_.extra or {}).get(COLUMN):
                schema = _schema(type_, ())
                kind, show = _presentation(schema)
                cell = partial(_cell, path, show)
                description = schema.get("description", "")
                yield Column(heading.name, cell, kind, "", description, int(heading.wide))
            yield from _columns(type_.type, path)
        case info.UnionType():
            for member in type_.types:
                yield from _columns(member, path)
        case info.StructType():
            for field in type_.fields:
                yield from _columns(field.type, (*path, field.encode_name))


def _presentation(schema: Json) -> tuple[str, Callable[[Any], Any]]:
    if schema.get("format") == "date-time":
        return "date", age
    if schema.get("type") in ("integer", "number", "boolean"):
        return schema["type"], lambda value: value
    return "string", lambda value: value if type(value) is str else encode(value).decode()


def _cell(path: FieldPath, show: Callable[[Any], Any], obj: Json) -> Any:
    value = dig(obj, *path)
    return None if value is None else show(value)
