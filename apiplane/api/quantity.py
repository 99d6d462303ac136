"""Amounts such as `100m`, `1.5Gi` and `12e6`, read and written as Kubernetes does."""

import math
import re
from dataclasses import dataclass, field
from enum import Enum, auto
from fractions import Fraction
from functools import lru_cache

MAX_LENGTH = 1024
MAX_EXPONENT = 1024

_NANOS = 10**9
_LARGEST_BINARY = 2**63 - 1
_DECIMAL_SUFFIXES = {"n": -9, "u": -6, "m": -3, "": 0} | {
    suffix: 3 * step for step, suffix in enumerate("kMGTPE", 1)
}
_SUFFIX_OF_POWER = {power: suffix for suffix, power in _DECIMAL_SUFFIXES.items()}
_BINARY_SUFFIXES = ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")
_SYNTAX = re.compile(
    r"([+-]?)([0-9]*+)(?:\.([0-9]*+))?(?:([KMGTPE]i)|([numkMGTPE]?)|[eE]([+-]?[0-9]{1,18}))"
)


class Notation(Enum):
    DECIMAL = auto()
    BINARY = auto()
    EXPONENT = auto()


@dataclass(frozen=True, order=True, slots=True)
class Quantity:
    """Compares by value. `str` gives the canonical text, in the notation that it came in."""

    value: Fraction = Fraction(0)
    """Exact, and a whole number of nanos."""
    notation: Notation = field(default=Notation.DECIMAL, compare=False)
    verbatim: str = field(default="", compare=False, repr=False)
    """The text as it was read, where Kubernetes takes that for canonical."""

    def __bool__(self) -> bool:
        return bool(self.value)

    def __add__(self, other: "Quantity") -> "Quantity":
        return Quantity(self.value + other.value, (self or other).notation)

    def __neg__(self) -> "Quantity":
        return Quantity(-self.value, self.notation)

    def __sub__(self, other: "Quantity") -> "Quantity":
        return self + -other

    def __mul__(self, times: int) -> "Quantity":
        return Quantity(self.value * times, self.notation)

    def round_up(self, power: int) -> "Quantity":
        """Away from zero, to a multiple of ten to the `power`: -3 for millis."""
        rounded = _round_away(self.value, Fraction(10) ** power)
        return self if rounded == self.value else Quantity(rounded, self.notation)

    def __str__(self) -> str:
        if self.verbatim or not self.value:
            return self.verbatim or "0"
        if self.notation is Notation.BINARY and abs(self.value) >= 1024 and self.value % 1 == 0:
            whole = int(self.value)
            zero_bits = (whole & -whole).bit_length() - 1
            step = min(zero_bits // 10, len(_BINARY_SUFFIXES) - 1)
            return f"{whole >> 10 * step}{_BINARY_SUFFIXES[step]}"
        digits = str(int(self.value * _NANOS))
        power = (len(digits) - len(digits.rstrip("0"))) // 3 * 3 - 9
        if self.notation is Notation.EXPONENT:
            suffix = f"e{power}" if power else ""
        else:
            power = min(power, _DECIMAL_SUFFIXES["E"])
            suffix = _SUFFIX_OF_POWER[power]
        return digits[: len(digits) - power - 9] + suffix


def parse(text: str) -> Quantity:
    """Raises ValueError. Whatever is finer than a nano is rounded away from zero."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"a quantity may have at most {MAX_LENGTH} characters")
    return _parse(text)


@lru_cache(maxsize=1024)
def canonical(text: str) -> str:
    """The text that Kubernetes stores for `text`. Raises ValueError."""
    return str(parse(text))


@lru_cache(maxsize=1024)
def _parse(text: str) -> Quantity:
    match = _SYNTAX.fullmatch(text) if text else None
    if match is None:
        raise ValueError("quantities must match the form of 100m, 1.5, 2Gi or 12e6")
    sign, whole, fraction, binary, decimal, exponent = match.groups("")
    digits = (whole.lstrip("0") or "0") + fraction
    number = int(sign + digits)

    # Kubernetes reads short numbers by a quicker route, which has two visible effects: it takes
    # a lone suffix for zero, and it keeps some texts as they are, such as "+1" and "1.500".
    if binary:
        step = _BINARY_SUFFIXES.index(binary)
        short = not fraction and len(digits) + 3 * step <= 14
        keep = short and number % 8 != 0
        value = _round_away(Fraction(number << 10 * step, 10 ** len(fraction)))
        value = max(Fraction(-_LARGEST_BINARY), min(value, Fraction(_LARGEST_BINARY)))
        notation = Notation.DECIMAL if 0 < abs(value) < 1 else Notation.BINARY
    else:
        power = (int(exponent) if exponent else _DECIMAL_SUFFIXES[decimal]) - len(fraction)
        if number and power > MAX_EXPONENT:
            raise ValueError(f"a quantity's exponent may be at most {MAX_EXPONENT}")
        short = len(digits) <= 18 and power >= -9
        keep = short and power % 3 == 0 and digits[0] != "0" and not digits.endswith("000")
        bounded = max(-9 - len(digits), min(power, MAX_EXPONENT))
        value = _round_away(number * Fraction(10) ** bounded)
        notation = Notation.EXPONENT if exponent else Notation.DECIMAL
    if not (short or whole or fraction):
        raise ValueError("a quantity needs a number")
    return Quantity(value, notation, text if keep else "")


def _round_away(value: Fraction, unit: Fraction = Fraction(1, _NANOS)) -> Fraction:
    return (math.ceil if value > 0 else math.floor)(value / unit) * unit
