"""Turns a value into what Go would write after reading it into a type of the table."""

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, NamedTuple

from apiplane.api.errors import BadRequest
from apiplane.schema.builtin import table
from apiplane.schema.builtin.scalars import SCALARS, Scalar, mismatch

MAX_REPORTED = 100
"""Unknown fields past this many are dropped in silence, as in Kubernetes."""
_MAX_SHOWN_KEY = 320
_REPORT_NO_MORE = [""] * MAX_REPORTED

Path = tuple[Any, ...]
"""Empty at the root, else the parent's path and one step. Spelled out only when it is reported."""

Convert = Callable[[Any, Path, list[str]], Any]
"""Returns the value, changed in place where it can be, and adds unknown fields to the list.

Null becomes the type's zero value.
"""


def _spell(path: Path) -> str:
    steps = []
    while path:
        path, step = path
        steps.append(f"[{step}]" if type(step) is int else f".{step[:_MAX_SHOWN_KEY]}")
    return "".join(reversed(steps)).removeprefix(".")


def _refuse(path: Path, error: ValueError) -> BadRequest:
    return BadRequest(f"{_spell(path) or 'the object'}: {error}")


@cache
def converter(spelling: str) -> Convert:
    prefix, held = table.split(spelling)
    if prefix == table.POINTER:
        return _pointer(held)
    if prefix:
        return _collection(held, is_list=prefix == table.LIST)
    if spelling in SCALARS:
        return _scalar(SCALARS[spelling])
    if spelling in table.SCHEMA_ALTERNATIVES:
        return _schema_or(table.SCHEMA_ALTERNATIVES[spelling])
    return _Struct(spelling).convert


def _scalar(scalar: Scalar) -> Convert:
    check, zero = scalar

    def convert(value: Any, path: Path, unknown: list[str]) -> Any:
        try:
            return zero if value is None else check(value)
        except ValueError as error:
            raise _refuse(path, error) from None

    return convert


def _pointer(held: str) -> Convert:
    inner = converter(held)
    return lambda value, path, unknown: None if value is None else inner(value, path, unknown)


def _collection(held: str, *, is_list: bool) -> Convert:
    inner = converter(held)
    ready = str if held == "string" else None
    container: Any = list if is_list else dict
    expected = "a list" if is_list else "an object"

    def convert(value: Any, path: Path, unknown: list[str]) -> Any:
        if type(value) is container:
            for key, item in enumerate(value) if is_list else value.items():
                if type(item) is not ready:
                    value[key] = inner(item, (path, key), unknown)
        elif value is not None:
            raise _refuse(path, mismatch(value, expected))
        return value

    return convert


def _schema_or(alternative: str) -> Convert:
    schema, other = converter(table.SCHEMA), converter(alternative)

    def convert(value: Any, path: Path, unknown: list[str]) -> Any:
        # Go reads these with decoders of their own, which are silent on unknown fields, and
        # which take anything but a schema or a list with items for nothing.
        if type(value) is dict:
            return schema(value, path, _REPORT_NO_MORE)
        if alternative == "bool" or (type(value) is list and value):
            return other(value, path, _REPORT_NO_MORE)
        return None

    return convert


class _Rule(NamedTuple):
    convert: Convert
    dropped: tuple[Any, ...]
    """The results for which the field is left out."""


def _rule(field: table.Field) -> _Rule:
    if field.omit == "never":
        return _Rule(converter(field.type), ())
    prefix, held = table.split(field.type)
    if prefix == table.POINTER:
        # Null never reaches the converter of a field that may be left out.
        return _Rule(converter(held), (None,))
    if field.omit == "empty" and table.is_named(field.type):
        return _Rule(converter(field.type), ())
    return _Rule(converter(field.type), (None, "", 0, [], {}))


class _Struct:
    """Compiled on first use, so that types may refer to themselves and unused ones cost nothing."""

    def __init__(self, name: str) -> None:
        self._name = name

    @cached_property
    def _plan(self) -> tuple[frozenset[str], dict[str, _Rule], tuple[str, ...]]:
        fields = table.lookup(self._name).fields
        rules = {name: _rule(field) for name, field in fields.items()}
        strings = {name for name, field in fields.items() if field.type in ("string", "*string")}
        return frozenset(strings), rules, tuple(name for name in rules if not rules[name].dropped)

    def convert(self, obj: Any, path: Path, unknown: list[str]) -> Any:
        if obj is None:
            obj = {}
        elif type(obj) is not dict:
            raise _refuse(path, mismatch(obj, "an object"))
        strings, rules, always = self._plan
        for name in always:
            if name not in obj:
                obj[name] = None
        dropping = []
        for name, value in obj.items():
            if type(value) is str and value and name in strings:
                continue
            rule = rules.get(name)
            if rule is None:
                if len(unknown) < MAX_REPORTED:
                    unknown.append(_spell((path, name)))
                dropping.append(name)
                continue
            convert, dropped = rule
            if value is not None or not dropped:
                value = obj[name] = convert(value, (path, name), unknown)
            if not value and value in dropped:
                dropping.append(name)
        for name in dropping:
            del obj[name]
        return obj
