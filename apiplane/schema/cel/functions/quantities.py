"""Quantities such as `1.5Gi`."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from typing import ClassVar

from apiplane.api import quantity
from apiplane.schema.cel.budget import scan_cost
from apiplane.schema.cel.functions.overload import Overload, comparisons, succeeds

_PARTS = re.compile(r"[+-]?0*([0-9]*)\.?([0-9]*)(.*)")


@dataclass(frozen=True, slots=True, order=True)
class Amount:
    type_name: ClassVar[str] = "quantity"
    value: Fraction
    whole: bool = field(compare=False)
    """Kubernetes goes by how it was written: neither `1000m` nor `1.5Gi` is an integer."""

    def is_integer(self) -> bool:
        return self.whole and -(2**63) <= self.value < 2**63

    def as_integer(self) -> int:
        if not self.is_integer():
            raise ValueError("cannot convert value to integer")
        return int(self.value)

    def as_float(self) -> float:
        try:
            return float(self.value)
        except OverflowError:
            return math.inf if self.value > 0 else -math.inf

    def plus(self, other: "Amount | int", sign: int = 1) -> "Amount":
        other = Amount(Fraction(other), whole=True) if isinstance(other, int) else other
        whole = other.whole if not self.value else self.whole and (other.whole or not other.value)
        return Amount(self.value + sign * other.value, whole)


def _parse(text: str) -> Amount:
    value = quantity.parse(text).value
    integer, fraction, suffix = _PARTS.findall(text)[0]
    digits, unit = len(integer or "0") + len(fraction), quantity.parse(f"1{suffix}").value
    if suffix.endswith("i"):
        return Amount(value, not fraction and digits + 3 * (int(unit).bit_length() // 10) <= 14)
    return Amount(value, digits <= 18 and unit >= 10 ** len(fraction))


def overloads() -> Iterator[Overload]:
    yield Overload("quantity(string) quantity", _parse, scan_cost)
    yield Overload("isQuantity(string) bool", succeeds(quantity.parse), scan_cost)
    yield Overload("sign(quantity) int", lambda amount: (amount.value > 0) - (amount.value < 0))
    yield from comparisons("quantity")
    yield Overload(".isInteger(quantity) bool", Amount.is_integer)
    yield Overload(".asInteger(quantity) int", Amount.as_integer)
    yield Overload(".asApproximateFloat(quantity) double", Amount.as_float)
    for of in ("quantity", "int"):
        yield Overload(f".add(quantity, {of}) quantity", Amount.plus)
        yield Overload(f".sub(quantity, {of}) quantity", lambda left, right: left.plus(right, -1))
