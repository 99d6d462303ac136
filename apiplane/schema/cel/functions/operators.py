"""Arithmetic, comparison, logic and optional values."""

import math
import operator
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any, NoReturn

from apiplane.schema.cel.budget import scan_cost
from apiplane.schema.cel.functions.overload import Overload, unit_cost
from apiplane.schema.cel.values import MISSING, Maybe, checked_int, checked_uint

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_NUMBERS = ("int", "uint", "double")


def _quotient(dividend: int, divisor: int) -> int:
    if divisor == 0:
        raise ValueError("division by zero")
    return abs(dividend) // abs(divisor) * (1 if (dividend < 0) == (divisor < 0) else -1)


def _remainder(dividend: int, divisor: int) -> int:
    if divisor == 0:
        raise ValueError("modulus by zero")
    if divisor == -1:
        checked_int(-dividend)
    return dividend - divisor * _quotient(dividend, divisor)


def _ratio(dividend: float, divisor: float) -> float:
    return dividend / divisor if divisor else dividend * math.copysign(math.inf, divisor)


_Binary = Callable[[Any, Any], Any]


def _within(check: Callable[[int], int], compute: _Binary) -> _Binary:
    return lambda left, right: check(compute(left, right))


def _refusing_nan(compare: _Binary) -> _Binary:
    def run(left: float, right: float) -> Any:
        if math.isnan(left) or math.isnan(right):
            raise ValueError("NaN values cannot be ordered")
        return compare(left, right)

    return run


def _scan_shorter(left: int, right: int) -> int:
    return scan_cost(min(left, right))


def _scan_both(left: int, right: int) -> int:
    return scan_cost(left + right)


def _value(maybe: Maybe) -> Any:
    if maybe.value is MISSING:
        raise ValueError("optional.none() dereference")
    return maybe.value


def _unless_zero(value: Any) -> Maybe:
    return Maybe(value if value else MISSING)


def _present(maybes: list[Any]) -> list[Any]:
    if not all(type(each) is Maybe for each in maybes):
        raise ValueError("only a list of optional values can be unwrapped")
    return [each.value for each in maybes if each.value is not MISSING]


def _built_in(*values: Any) -> NoReturn:
    raise AssertionError("this signature only serves the checker; programs have their own code")


_SPECIAL_FORMS = (
    "_&&_(bool, bool) bool",
    "_||_(bool, bool) bool",
    "_?_:_(bool, A, A) A",
    ".or(optional(A), optional(A)) optional(A)",
    ".orValue(optional(A), A) A",
    "_[_](list(A), int) A",
    "_[_](map(A, B), A) B",
    "_[_](optional(list(A)), int) optional(A)",
    "_[_](optional(map(A, B)), A) optional(B)",
    "_[?_](list(A), int) optional(A)",
    "_[?_](map(A, B), A) optional(B)",
    "_[?_](optional(list(A)), int) optional(A)",
    "_[?_](optional(map(A, B)), A) optional(B)",
)


def overloads() -> Iterator[Overload]:
    for signature in _SPECIAL_FORMS:
        yield Overload(signature, _built_in)
    yield Overload("_==_(A, A) bool", _built_in, _scan_shorter)
    yield Overload("_!=_(A, A) bool", _built_in, _scan_shorter)
    yield Overload("!_(bool) bool", operator.not_)
    yield Overload("-_(int) int", lambda number: checked_int(-number))
    yield Overload("-_(double) double", operator.neg)

    common = {"+": operator.add, "-": operator.sub, "*": operator.mul}
    for sign, compute in (common | {"/": _quotient, "%": _remainder}).items():
        yield Overload(f"_{sign}_(int, int) int", _within(checked_int, compute))
        yield Overload(f"_{sign}_(uint, uint) uint", _within(checked_uint, compute))
    for sign, compute in (common | {"/": _ratio}).items():
        yield Overload(f"_{sign}_(double, double) double", compute)
    for text in ("string", "bytes"):
        yield Overload(f"_+_({text}, {text}) {text}", operator.add, _scan_both, size=operator.add)

    for sign, compare in _ORDERS.items():
        for left, right in product(_NUMBERS, repeat=2):
            run = _refusing_nan(compare) if "double" in (left, right) else compare
            yield Overload(f"_{sign}_({left}, {right}) bool", run)
        for of in ("bool", "duration", "timestamp"):
            yield Overload(f"_{sign}_({of}, {of}) bool", compare)
        for of in ("string", "bytes"):
            yield Overload(f"_{sign}_({of}, {of}) bool", compare, _scan_shorter)

    yield Overload("optional.of(A) optional(A)", Maybe)
    yield Overload("optional.ofNonZeroValue(A) optional(A)", _unless_zero)
    yield Overload("optional.none() optional(_)", Maybe)
    yield Overload(".hasValue(optional(A)) bool", lambda maybe: maybe.value is not MISSING)
    yield Overload(".value(optional(A)) A", _value)
    for name in ("optional.unwrap", ".unwrapOpt"):
        signature = f"{name}(list(optional(A))) list(A)"
        yield Overload(signature, _present, scan_cost, estimate=unit_cost)
