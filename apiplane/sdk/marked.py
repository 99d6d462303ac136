"""The columns, field selectors and /scale that the marks on a kind's fields ask for."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from msgspec import inspect as info

from apiplane.api.objects import Json, dig, encode
from apiplane.rest.behavior import FieldPath
from apiplane.rest.resource import Column, Scale
from apiplane.rest.tables import AGE, NAME, age
from apiplane.sdk import marks
from apiplane.sdk.schemas import own_fields, schema_of_type

_SCALARS = ("string", "integer", "boolean")
_ITEM = "[]"


class _Marked(NamedTuple):
    path: FieldPath
    value: Any
    schema: Json


def columns_of(kind: type) -> list[Column]:
    columns = []
    for path, heading, schema in _marked(kind, marks.COLUMN):
        type_, show = _presentation(schema)
        cell, description = partial(_cell, path, show), schema.get("description", "")
        columns.append(Column(heading.name, cell, type_, "", description, int(heading.wide)))
    return [NAME, *columns, AGE]


def selectable_fields_of(kind: type) -> dict[str, Callable[[Json], str]]:
    paths = _paths(kind, marks.SELECTABLE, _SCALARS)
    return {".".join(path): partial(_text_at, path) for path in paths}


def scale_of(kind: type) -> Scale | None:
    counts = _paths(kind, marks.REPLICAS, ("integer",))
    selectors = _paths(kind, marks.SCALE_SELECTOR, ("string",))
    if not counts and not selectors:
        return None
    paths = {path[0]: path for path in counts if len(path) > 1}
    if "spec" not in paths or len(paths.keys() & {"spec", "status"}) != len(counts):
        raise TypeError(
            f"{kind.__name__} needs Replicas() on one field of spec, and at most one of status"
        )
    if len(selectors) > 1:
        raise TypeError(f"{kind.__name__} has ScaleSelector() on more than one field")
    return Scale(
        paths["spec"],
        paths.get("status", Scale.status_replicas),
        partial(_text_at, selectors[0]) if selectors else Scale.selector,
    )


def _paths(kind: type, mark: str, types: tuple[str, ...]) -> list[FieldPath]:
    found = _marked(kind, mark)
    for path, _, schema in found:
        if schema.get("type") not in types:
            raise _misplaced(kind, path, mark, f"needs the type {' or '.join(types)}")
    return [each.path for each in found]


def _marked(kind: type, mark: str) -> list[_Marked]:
    found = list(_search(own_fields(kind), (), mark))
    for each in found:
        if _ITEM in each.path:
            raise _misplaced(kind, each.path, mark, "cannot be inside a list or a map")
    return found


def _misplaced(kind: type, path: FieldPath, mark: str, why: str) -> TypeError:
    return TypeError(f"{mark}() on {'.'.join((kind.__name__, *path))} {why}")


def _search(type_: info.Type, path: FieldPath, mark: str) -> Iterator[_Marked]:
    match type_:
        case info.Metadata():
            if value := (type_.extra or {}).get(mark):
                yield _Marked(path, value, schema_of_type(type_))
            yield from _search(type_.type, path, mark)
        case info.UnionType():
            for member in type_.types:
                yield from _search(member, path, mark)
        case info.StructType():
            for field in type_.fields:
                yield from _search(field.type, (*path, field.encode_name), mark)
        case info.CollectionType():
            yield from _search(type_.item_type, (*path, _ITEM), mark)
        case info.DictType():
            yield from _search(type_.value_type, (*path, _ITEM), mark)


def _presentation(schema: Json) -> tuple[str, Callable[[Any], Any]]:
    if schema.get("format") == "date-time":
        return "date", age
    if schema.get("type") in ("integer", "number", "boolean"):
        return schema["type"], lambda value: value
    return "string", _text


def _text(value: Any) -> str:
    return value if type(value) is str else encode(value).decode()


def _cell(path: FieldPath, show: Callable[[Any], Any], obj: Json) -> Any:
    value = dig(obj, *path)
    return None if value is None else show(value)


def _text_at(path: FieldPath, obj: Json) -> str:
    return _cell(path, _text, obj) or ""
