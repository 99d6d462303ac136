"""JSONPath in kubectl's dialect, as the printer columns of CRDs use it.

.status.conditions[?(@.type=="Ready")].status
.metadata.labels.app\\.kubernetes\\.io/name
.spec.ports[*].port    .spec.ports[-1]    .spec.ports[0:2]    .spec['a','b']    ..name
"""

import operator
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

_Step = Callable[[Any], Iterable[Any]]

_NAME = r"(?:[^\s.,\[\]$@{}\\]|\\.)*+"
_QUOTED = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""
_TOKEN = re.compile(
    rf"""[ @$]
    | \.\.(?P<descent>(?:(?=\w){_NAME})?)(?!\.\.)
    | \.(?!\.)(?P<field>{_NAME})
    | \[\?\((?P<filter>(?:[^)"'\n]|{_QUOTED})*+)\)\]
    | \[(?P<subscripts>[^\]\n]*+)\]
    | (?P<text>{_QUOTED})
    | (?P<number>[-+\d][\d.]*+)
    | (?P<word>\w{_NAME})""",
    re.VERBOSE,
)
_COMPARISON = re.compile(r"([^!<>=]++)([!<>=]+)(.+)")
_SLICE = re.compile(r"(-?\d+)?(:(-?\d+)?)?(?::(-?\d+)?)?")
_OPERATORS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class _Inapplicable(Exception):
    """A step met a value that it cannot work on, which voids the whole search."""


class JsonPath:
    def __init__(self, text: str) -> None:
        """Raises ValueError for a malformed path."""
        self._steps = list(_parse(text))

    def find(self, value: Any) -> list[Any]:
        """All matches; none if an index is out of range or a filter compares unlike types."""
        try:
            return _follow(self._steps, value)
        except _Inapplicable:
            return []


def _follow(steps: Sequence[_Step], start: Any) -> list[Any]:
    values = [start]
    for step in steps:
        values = list(_distinct(found for value in values for found in step(value)))
    return values


def _distinct(values: Iterable[Any]) -> Iterator[Any]:
    """Unions and descents reach a place again and again, and would multiply without bound."""
    seen = set()
    for value in values:
        if type(value) in (dict, list):
            if id(value) in seen:
                continue
            seen.add(id(value))
        yield value


def _parse(text: str) -> Iterator[_Step]:
    position = 0
    # A path stands in a template, where a brace ends it.
    while position < len(text) and text[position] != "}":
        token = _TOKEN.match(text, position)
        if token is None:
            raise ValueError(f"unexpected {text[position]!r} at position {position}")
        position = token.end()
        if token.lastgroup:
            yield from _steps(token.lastgroup, token[token.lastgroup])


def _steps(kind: str, text: str) -> list[_Step]:
    match kind:
        case "field":
            return [_children if text == "*" else partial(_field, text.replace("\\", ""))]
        case "descent":
            return [_descend, *(_steps("field", text) if text else ())]
        case "filter":
            return [_filter(text)]
        case "subscripts":
            choices = [_subscript(part.strip(" ")) for part in text.split(",")]
            return [lambda value: (found for each in choices for found in _follow(each, value))]
        case "text":
            return [_constant(re.sub(r"\\(.)", r"\1", text[1:-1]))]
        case "number":
            return [_constant(float(text) if "." in text else int(text))]
    return [_constant(text == "true") if text in ("true", "false") else _refuse]


def _constant(constant: Any) -> _Step:
    return lambda value: (constant,)


def _refuse(value: Any) -> Iterable[Any]:
    raise _Inapplicable


def _field(name: str, value: Any) -> Iterable[Any]:
    return (value[name],) if type(value) is dict and name in value else ()


def _children(value: Any) -> Iterable[Any]:
    return value.values() if type(value) is dict else value if type(value) is list else ()


def _descend(value: Any) -> Iterator[Any]:
    if value and type(value) in (dict, list, str):
        yield value
        for child in _children(value):
            yield from _descend(child)


def _subscript(text: str) -> list[_Step]:
    if len(text) > 1 and text[0] == text[-1] == "'":
        return list(_parse("." + text[1:-1]))
    bounds = _SLICE.fullmatch(":" if text == "*" else text)
    if bounds is None:
        raise ValueError(f"{text!r} is not an index, a slice or a quoted name")
    start, stride = int(bounds[1] or 0), int(bounds[4] or 1)
    stop = (int(bounds[3]) if bounds[3] else None) if bounds[2] else start + 1 or None
    return [partial(_slice, start, stop, stride)]


def _slice(start: int, stop: int | None, stride: int, items: Any) -> Iterable[Any]:
    if items is None:
        return ()
    if type(items) is not list or stride < 1:
        raise _Inapplicable
    size = len(items)
    first = start + size if start < 0 else start
    end = size if stop is None else stop + size if stop < 0 else stop
    if first != end and not 0 <= first < end <= size:
        raise _Inapplicable
    return items[first:end:stride]


def _filter(condition: str) -> _Step:
    if comparison := _COMPARISON.fullmatch(condition):
        left, right = list(_parse(comparison[1])), list(_parse(comparison[3]))
        holds: Callable[[Any], object] = partial(_compare, left, comparison[2], right)
    else:
        holds = partial(_follow, list(_parse(condition)))
    return lambda items: filter(holds, items) if type(items) is list else _refuse(items)


def _compare(left: Sequence[_Step], symbol: str, right: Sequence[_Step], item: Any) -> bool:
    operands = []
    for side in (left, right):
        if not (values := _follow(side, item)):
            return False
        operands += values
    kinds = set(map(type, operands))
    comparable = {str, int, float, bool} if symbol in ("==", "!=") else {str, int, float}
    if len(operands) > 2 or len(kinds) > 1 or not kinds <= comparable or symbol not in _OPERATORS:
        raise _Inapplicable
    return bool(_OPERATORS[symbol](*operands))
