"""The OpenAPI keywords that judge one value without looking inside it."""

import operator
from collections.abc import Callable, Hashable, Iterator, Mapping
from types import NoneType
from typing import Any

from apiplane.api import causes
from apiplane.api.objects import encode_sorted
from apiplane.schema.formats import find_format
from apiplane.schema.patterns import compile_pattern
from apiplane.schema.structural.faults import Check, Concern, Faults, Within, flaw

OpenApi = Mapping[str, Any]

MAX_EXACT_FLOAT = 2**53 - 1
_MAX_SHOWN_CHOICES = 100
_INT64 = range(-(2**63), 2**63)
_TYPE_NAMES: dict[type, str] = {
    dict: "object",
    list: "array",
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    NoneType: "null",
}


def _declared_types(schema: OpenApi) -> list[str]:
    if schema.get("x-kubernetes-int-or-string"):
        return ["integer", "string"]
    return [schema["type"]] if schema.get("type") else []


def admits(schema: OpenApi, kind: type) -> bool:
    """Whether a value of this Python type may stand here."""
    declared = _declared_types(schema)
    if kind is NoneType:
        return not declared or bool(schema.get("nullable"))
    if not declared:
        return kind in (str, list) or not find_format(schema.get("format", ""))
    return _TYPE_NAMES[kind] in declared or (kind is int and "number" in declared)


def checks_for(schema: OpenApi, kind: type) -> Iterator[Check]:
    """What the keywords ask of values of one Python type."""
    expected = "must be of type " + (",".join(_declared_types(schema)) or "string")
    if not admits(schema, kind):
        yield lambda value: [flaw(causes.wrong_type, _TYPE_NAMES[kind], expected)]
    elif kind is int and not admits(schema, float):
        yield _must(_INT64.__contains__, causes.wrong_type, f"{expected}, within 64 bits")
    if kind is str:
        yield from _string(schema)
    elif kind in (int, float):
        yield from _number(schema, kind)
    elif kind is list:
        yield from _size(schema.get("minItems"), schema.get("maxItems"), "items")
        yield from _list_type(schema)
    elif kind is dict:
        yield from _size(schema.get("minProperties"), schema.get("maxProperties"), "properties")
    if schema.get("enum"):
        yield _enum(schema["enum"], kind)


def _must(holds: Callable[[Any], bool], cause: Callable[..., causes.Cause], detail: Any) -> Check:
    return lambda value: () if holds(value) else [flaw(cause, value, detail)]


def _string(schema: OpenApi) -> Iterator[Check]:
    longest, shortest = schema.get("maxLength"), schema.get("minLength", 0)
    pattern = schema.get("pattern")
    matches = compile_pattern(pattern) if pattern else None

    def check(text: str) -> Faults:
        if longest is not None and len(text) > longest:
            return [flaw(causes.too_long, longest)]
        if len(text) < shortest:
            return [flaw(causes.invalid, text, f"should be at least {shortest} chars long")]
        if matches and not matches(text):
            return [flaw(causes.invalid, text, f"should match '{pattern}'")]
        return ()

    if longest is not None or shortest or pattern:
        yield check
    if well_formed := find_format(schema.get("format", "")):
        yield _must(well_formed, causes.wrong_type, f"must be of type {schema['format']}")


_BOUNDS = {
    ("minimum", False): (operator.ge, "greater than or equal to"),
    ("minimum", True): (operator.gt, "greater than"),
    ("maximum", False): (operator.le, "less than or equal to"),
    ("maximum", True): (operator.lt, "less than"),
}


def _number(schema: OpenApi, kind: type) -> Iterator[Check]:
    """Kubernetes compares in the value's type, so an integer meets a truncated bound or factor."""
    if "multipleOf" in schema:
        factor = kind(schema["multipleOf"])
        detail = f"should be a multiple of {schema['multipleOf']}"
        if factor <= 0:
            detail += f", which is not positive when taken as {_TYPE_NAMES[kind]}"
        yield _must(lambda value: factor > 0 and _divides(factor, value), causes.invalid, detail)
    for keyword in ("minimum", "maximum"):
        if keyword in schema:
            compare, words = _BOUNDS[keyword, bool(schema.get(f"exclusive{keyword.title()}"))]
            yield _bound(compare, kind(schema[keyword]), f"should be {words} {schema[keyword]}")


def _bound(compare: Callable[[Any, Any], bool], bound: float, detail: str) -> Check:
    return lambda value: () if compare(value, bound) else [flaw(causes.invalid, value, detail)]


def _divides(factor: float, value: float) -> bool:
    if type(value) is int:
        return value % factor == 0
    times = value * (1 / factor) if factor < 1 else value / factor
    # Rounding may leave the quotient a hair above a whole number.
    return abs(times) <= MAX_EXACT_FLOAT and times % 1 <= max(times // 1, 0) * 2e-9


def _size(least: int | None, most: int | None, parts: str) -> Iterator[Check]:
    if least:
        detail = f"should have at least {least} {parts}"
        yield lambda value: [flaw(causes.invalid, len(value), detail)] if len(value) < least else ()
    if most is not None:
        yield lambda value: [flaw(causes.too_many, len(value), most)] if len(value) > most else ()


def _identity(value: Any) -> Hashable:
    return value if type(value) is str else encode_sorted(value)


def _enum(choices: list[Any], kind: type) -> Check:
    shown = (
        choices if len(choices) <= _MAX_SHOWN_CHOICES else [*choices[:_MAX_SHOWN_CHOICES], "..."]
    )
    if kind in (int, float):
        whole = {choice for choice in choices if type(choice) is int}
        fractional = {choice for choice in choices if type(choice) is float}
        # Kubernetes converts the value to the type of each choice.
        return _must(
            lambda value: int(value) in whole or value in fractional, causes.not_supported, shown
        )
    # Not even a listed null is a match.
    allowed = {_identity(choice) for choice in choices if choice is not None}
    if kind is str:
        return _must(allowed.__contains__, causes.not_supported, shown)
    return _must(lambda value: _identity(value) in allowed, causes.not_supported, shown)


def _list_type(schema: OpenApi) -> Iterator[Check]:
    list_type = schema.get("x-kubernetes-list-type")
    keys = schema.get("x-kubernetes-list-map-keys", ())

    def check_map(items: list[Any]) -> Faults:
        for index, item in enumerate(items):
            if type(item) is not dict and item is not None:
                detail = "must be an object in a list of type map"
                return [
                    Within(index, [flaw(causes.invalid, item, detail, concern=Concern.LIST_TYPE)])
                ]
        if len(items) < 2:
            return ()
        return _repeats([{key: item[key] for key in keys if key in (item or ())} for item in items])

    if list_type in ("set", "map"):
        yield _repeats if list_type == "set" else check_map


def _repeats(items: list[Any]) -> Faults:
    """The second occurrence of each repeated item."""
    counts: dict[Hashable, int] = {}
    faults = []
    for index, item in enumerate(items):
        identity = _identity(item)
        count = counts[identity] = counts.get(identity, 0) + 1
        if count == 2:
            faults.append(Within(index, [flaw(causes.duplicate, item, concern=Concern.LIST_TYPE)]))
    return faults
