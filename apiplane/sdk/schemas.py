"""The structural schema that a class declares."""

import inspect
from typing import Any

import msgspec
from msgspec import inspect as info

from apiplane.api.objects import Json
from apiplane.schema.patterns import compile_pattern
from apiplane.sdk.marks import LIST_KEYS

_IDENTITY = {
    "apiVersion": {"type": "string"},
    "kind": {"type": "string"},
    "metadata": {"type": "object"},
}
_MERGED = {"x-kubernetes-patch-strategy": "merge"}
_KEY_TYPES = ("string", "integer", "boolean", "number")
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


def schema_of(kind: type) -> Json:
    """Raises TypeError for a field that a structural schema cannot describe."""
    schema = _with_identity(own_fields(kind))
    if "status" in schema.get("required", ()):
        raise TypeError(f"{kind.__name__}.status needs a default: new objects have no status")
    return schema


def message_schema(cls: type) -> Json:
    """For the input or output of an action."""
    return _with_identity(_struct_type(cls))


def schema_of_type(type_: info.Type) -> Json:
    """For a part of a class that `schema_of` has accepted."""
    return _schema(type_, ())


def own_fields(kind: type) -> info.StructType:
    """All but the metadata."""
    root = _struct_type(kind)
    fields = tuple(field for field in root.fields if field.name != "metadata")
    return msgspec.structs.replace(root, fields=fields)


def plain(value: object) -> Any:
    """As a JSON value. Sets are sorted, so that equal ones come out the same."""
    return msgspec.json.decode(msgspec.json.encode(value, order="deterministic"))


def _struct_type(cls: type) -> info.StructType:
    root = info.type_info(cls)
    assert isinstance(root, info.StructType)
    return root


def _with_identity(root: info.StructType) -> Json:
    schema = _struct(root, ())
    for name in _IDENTITY.keys() & schema["properties"].keys():
        raise TypeError(f"{root.cls.__name__} cannot have a field {name}: every object has one")
    schema["properties"] = _IDENTITY | schema["properties"]
    return schema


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
            schema = _schema(type_.type, trail) | extra
            if "x-kubernetes-map-type" in extra and schema.get("type") != "object":
                raise _refusal(trail, "is no struct or map, and so takes no Atomic()")
            return _keyed(schema, trail) if LIST_KEYS in extra else schema
        case info.StructType(array_like=False, tag=None):
            return _struct(type_, trail)
        case info.ListType() | info.VarTupleType():
            return {"type": "array", "items": _schema(type_.item_type, trail)}
        case info.SetType() | info.FrozenSetType():
            items = _schema(type_.item_type, trail)
            if items.get("type") not in _KEY_TYPES:
                raise _refusal(trail, "is a set, whose items must be strings, numbers or booleans")
            return {"type": "array", "items": items, "x-kubernetes-list-type": "set"} | _MERGED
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


def _keyed(schema: Json, trail: Trail) -> Json:
    items = schema.get("items", {})
    if "properties" not in items:
        raise _refusal(trail, "is no list of structs, and so takes no MergeKey()")
    fields = items["properties"]
    keys = [_camel(key) if key not in fields else key for key in schema[LIST_KEYS]]
    for key in keys:
        if fields.get(key, {}).get("type") not in _KEY_TYPES:
            raise _refusal(trail, f"has the merge key {key}, which is no scalar field of its items")
        if key not in items.get("required", ()) and "default" not in fields[key]:
            raise _refusal(trail, f"has the merge key {key}, which an item may lack")
    merging = {"x-kubernetes-list-type": "map", "x-kubernetes-patch-merge-key": keys[0]}
    return schema | {LIST_KEYS: keys} | merging | _MERGED


def _camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(map(str.title, rest))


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
        value = _without_nulls(plain(default))
        if value not in ([], {}) or isinstance(default, msgspec.Struct):
            schema["default"] = value
    return schema


def _without_nulls(value: Any) -> Any:
    if type(value) is dict:
        return {name: _without_nulls(item) for name, item in value.items() if item is not None}
    return list(map(_without_nulls, value)) if type(value) is list else value
