"""Functions of lists and maps, and lists taken as sets."""

import operator
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any

from apiplane.schema.cel.budget import Budget
from apiplane.schema.cel.functions.overload import Overload
from apiplane.schema.cel.functions.times import Duration
from apiplane.schema.cel.values import (
    MISSING,
    Maybe,
    UInt,
    Unordered,
    checked_int,
    checked_key,
    checked_uint,
    contains,
    equal,
    no_overload,
    type_name,
)

_ORDERED = ("int", "uint", "double", "bool", "duration", "timestamp", "string", "bytes")
_ZEROS = {"int": 0, "uint": UInt(0), "double": 0.0, "duration": Duration(0)}
_RANGE_CHECKS: dict[str, Callable[[int], int]] = {"int": checked_int, "uint": checked_uint}


def _traverse(budget: Budget, value: Any) -> None:
    """Pay for a visit to everything within a value."""
    if isinstance(value, (list, dict)):
        budget.spend()
        for item in value if isinstance(value, list) else (*value, *value.values()):
            _traverse(budget, item)
    else:
        budget.spend(len(value) // 10 if isinstance(value, (str, bytes)) else 1)


def _ordered(name: str, compute: Callable[[list[Any]], Any], budget: Budget, items: Any) -> Any:
    _traverse(budget, items)
    kinds = set(map(type_name, items))
    if not (kinds <= {"int", "uint", "double"} or (len(kinds) == 1 and kinds <= set(_ORDERED))):
        raise no_overload(name, items)
    if not items and name != "isSorted":
        raise ValueError(f"{name} called on empty list")
    return compute(items)


def _is_sorted(items: list[Any]) -> bool:
    return not any(before > after for before, after in pairwise(items))


def _sum(of: str, budget: Budget, items: list[Any]) -> Any:
    """`of` matters only for an empty list, since a dynamic one comes to the first overload."""
    _traverse(budget, items)
    of = type_name(items[0]) if items else of
    if of not in _ZEROS or any(type_name(item) != of for item in items):
        raise no_overload("sum", items)
    total: Any = _ZEROS[of]
    for item in items:
        total = _RANGE_CHECKS[of](total + item) if of in _RANGE_CHECKS else total + item
    return total


def _position(step: int, budget: Budget, items: list[Any], wanted: Any) -> int:
    _traverse(budget, items)
    places = range(len(items))[::step]
    return next((place for place in places if equal(items[place], wanted, budget)), -1)


def _concatenate(budget: Budget, left: list[Any], right: list[Any]) -> list[Any]:
    # kube-apiserver charges one unit at any length. A copy costs more, to bound memory.
    budget.spend(1 + (len(left) + len(right)) // 20)
    return left.merged(right, budget) if isinstance(left, Unordered) else left + right


def _is_member(budget: Budget, wanted: Any, items: list[Any]) -> bool:
    return contains(items, wanted, budget)


def _includes(budget: Budget, whole: list[Any], part: list[Any]) -> bool:
    return all(contains(whole, item, budget) for item in part)


def _intersects(budget: Budget, left: list[Any], right: list[Any]) -> bool:
    return bool(right) and any(contains(right, item, budget) for item in left)


def _equivalent(budget: Budget, left: list[Any], right: list[Any]) -> bool:
    return _includes(budget, left, right) and _includes(budget, right, left)


def _pairs_cost(passes: int, left: int, right: int) -> int:
    return 1 + passes * left * right


def overloads() -> Iterator[Overload]:
    for of in ("string", "bytes", "list(A)", "map(A, B)"):
        yield Overload(f"size({of}) int", len)
        yield Overload(f".size({of}) int", len)
    yield Overload("_+_(list(A), list(A)) list(A)", _concatenate, metered=True, size=operator.add)
    yield Overload("@in(A, list(A)) bool", _is_member, lambda _, size: size, metered=True)
    yield Overload("@in(A, map(A, B)) bool", lambda key, entries: checked_key(key) in entries)
    yield Overload(".first(list(A)) optional(A)", lambda of: Maybe(of[0] if of else MISSING))
    yield Overload(".last(list(A)) optional(A)", lambda of: Maybe(of[-1] if of else MISSING))
    yield Overload(".indexOf(list(A), A) int", partial(_position, 1), metered=True)
    yield Overload(".lastIndexOf(list(A), A) int", partial(_position, -1), metered=True)
    for of in _ORDERED:
        for name, compute, result in (
            ("isSorted", _is_sorted, "bool"),
            ("min", min, of),
            ("max", max, of),
        ):
            run = partial(_ordered, name, compute)
            yield Overload(f".{name}(list({of})) {result}", run, metered=True)
    for of in _ZEROS:
        yield Overload(f".sum(list({of})) {of}", partial(_sum, of), metered=True)
    for name, test, passes in (
        ("contains", _includes, 1),
        ("intersects", _intersects, 1),
        ("equivalent", _equivalent, 2),
    ):
        cost = partial(_pairs_cost, passes)
        yield Overload(f"sets.{name}(list(A), list(A)) bool", test, cost, metered=True)
