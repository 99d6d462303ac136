"""Conversions among numbers, booleans and texts, which read and write as Go does."""

import math
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from apiplane.schema.cel.budget import scan_cost
from apiplane.schema.cel.functions.overload import Overload, first_size
from apiplane.schema.cel.values import TypeValue, UInt, checked_int, checked_uint, type_name

_BOOLEANS = dict.fromkeys(("1", "t", "T", "true", "TRUE", "True"), True) | dict.fromkeys(
    ("0", "f", "F", "false", "FALSE", "False"), False
)
_INTEGER = re.compile(r"([+-]?)(?=[0-9])0*+([0-9]{0,20})")
_DECIMAL = re.compile(r"[+-]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]++)?")
_NOT_FINITE = re.compile(r"[+-]?inf(?:inity)?|nan", re.IGNORECASE | re.ASCII)
_SCALARS = ("bool", "bytes", "double", "duration", "int", "string", "timestamp", "uint")


def _failure(source: str, target: str) -> ValueError:
    return ValueError(f"type conversion error from '{source}' to '{target}'")


def _parse_bool(text: str) -> bool:
    if text not in _BOOLEANS:
        raise _failure("string", "bool")
    return _BOOLEANS[text]


def _parse_int(text: str) -> int:
    found = _INTEGER.fullmatch(text)
    if found is None:
        raise _failure("string", "int")
    return int(f"{found[1]}0{found[2]}")


def _parse_uint(text: str) -> UInt:
    if text.startswith(("+", "-")):
        raise _failure("string", "uint")
    return checked_uint(_parse_int(text))


def _parse_double(text: str) -> float:
    if _NOT_FINITE.fullmatch(text) or (_DECIMAL.fullmatch(text) and math.isfinite(float(text))):
        return float(text)
    raise _failure("string", "double")


def _truncate(number: float, low: int, high: int) -> int:
    if not low < number < high:
        raise ValueError("integer overflow")
    return int(number)


def _double_to_uint(number: float) -> UInt:
    return UInt(_truncate(number, -1 if number >= 0 else 0, 2**64))


def double_text(number: float) -> str:
    """The shortest digits, with an exponent from a million on."""
    if not math.isfinite(number):
        return "NaN" if math.isnan(number) else "+Inf" if number > 0 else "-Inf"
    digits = Decimal(repr(number)).normalize()
    if -4 <= digits.adjusted() < 6:
        return f"{digits:f}"
    return f"{digits.scaleb(-digits.adjusted()):f}e{digits.adjusted():+03}"


def _same(value: Any) -> Any:
    return value


def overloads() -> Iterator[Overload]:
    for of in _SCALARS:
        yield Overload(f"{of}({of}) {of}", _same)
    yield Overload("dyn(A) dyn", _same)
    yield Overload("type(A) type", lambda value: TypeValue(type_name(value)))
    yield Overload("bool(string) bool", _parse_bool)
    yield Overload("int(uint) int", lambda number: checked_int(int(number)))
    yield Overload("int(double) int", lambda number: _truncate(number, -(2**63), 2**63))
    yield Overload("uint(int) uint", checked_uint)
    yield Overload("uint(double) uint", _double_to_uint)
    yield Overload("double(int) double", float)
    yield Overload("double(uint) double", float)
    yield Overload("int(string) int", lambda text: checked_int(_parse_int(text)))
    yield Overload("uint(string) uint", _parse_uint)
    yield Overload("double(string) double", _parse_double)
    yield Overload("string(bool) string", lambda truth: "true" if truth else "false")
    yield Overload("string(int) string", str)
    yield Overload("string(uint) string", str)
    yield Overload("string(double) string", double_text)
    yield Overload("string(bytes) string", bytes.decode, scan_cost, size=first_size)
    yield Overload("bytes(string) bytes", str.encode, scan_cost, size=lambda size: 4 * size)
