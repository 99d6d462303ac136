"""Functions of strings, regular expressions among them."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from apiplane.schema.cel.budget import Budget, scan_cost
from apiplane.schema.cel.functions.overload import Overload, first_size, scan_first, unit_cost
from apiplane.schema.cel.syntax import Expr, Kind
from apiplane.schema.cel.values import no_overload
from apiplane.schema.patterns import compile_search

_SPACES = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)
_QUOTED = str.maketrans(
    {
        character: f"\\{letter}"
        for character, letter in zip('\a\b\f\n\r\t\v\\"', 'abfnrtv\\"', strict=True)
    }
)


def _within(text: str, *places: int) -> None:
    for place in places:
        if not 0 <= place <= len(text):
            raise ValueError(f"index out of range: {place}")


def _character(text: str, place: int) -> str:
    _within(text, place)
    return text[place : place + 1]


def _substring(text: str, start: int, end: int | None = None) -> str:
    end = len(text) if end is None else end
    _within(text, start, end)
    if start > end:
        raise ValueError(f"invalid substring range: from {start} to {end}")
    return text[start:end]


def _index(text: str, part: str, offset: int = 0) -> int:
    if not part:
        return offset
    _within(text, min(offset, 0))
    return text.find(part, offset)


def _last_index(text: str, part: str, offset: int | None = None) -> int:
    if offset is None:
        return _rfind(text, part)
    if not part:
        return offset
    _within(text, min(offset, 0))
    return _rfind(text[: offset + len(part)], part) if offset < len(text) else -1


def _rfind(text: str, part: str) -> int:
    """`str.rfind` can take quadratic time, and `str.find` cannot."""
    from_end = text[::-1].find(part[::-1])
    return from_end if from_end < 0 else len(text) - len(part) - from_end


def _replace(budget: Budget, text: str, old: str, new: str, limit: int = -1) -> str:
    count = text.count(old) if limit < 0 else min(text.count(old), limit)
    # The result may dwarf the input, by which alone kube-apiserver charges.
    budget.spend(scan_cost(max(2 * len(text), count * len(new))))
    return text.replace(old, new, count)


def _split(text: str, separator: str, limit: int = -1) -> list[str]:
    if limit == 0:
        return []
    if separator:
        return text.split(separator, max(limit - 1, -1))
    return [*text[: limit - 1], text[limit - 1 :]] if 0 < limit < len(text) else list(text)


def _join(budget: Budget, parts: list[Any], separator: str = "") -> str:
    if any(type(part) is not str for part in parts):
        raise no_overload("join", parts)
    budget.spend(scan_cost(2 * (sum(map(len, parts)) + len(separator) * len(parts[1:]))))
    return separator.join(parts)


def quote(text: str) -> str:
    return f'"{text.translate(_QUOTED)}"'


def _matches(text: str, pattern: str) -> bool:
    return compile_search(pattern, len(text))(text.encode()) is not None


def _find(text: str, pattern: str) -> str:
    found = compile_search(pattern, len(text))(text.encode())
    return found[0].decode() if found else ""


def _find_all(budget: Budget, text: str, pattern: str, limit: int = -1) -> list[str]:
    """As in Go, an empty match counts neither right after another nor inside a character."""
    encoded, search = text.encode(), compile_search(pattern, len(text))
    matches: list[str] = []
    position, last_end = 0, -1
    while len(matches) != limit and position <= len(encoded):
        budget.spend()
        found = search(encoded, position)
        if found is None:
            break
        start, end = found.span()
        inside_character = start < len(encoded) and encoded[start] & 0xC0 == 0x80
        if end > start or not (start == last_end or inside_character):
            matches.append(encoded[start:end].decode())
        position, last_end = end + (end == start), end
    return matches


def _vet_pattern(args: Sequence[Expr]) -> None:
    if args[1].kind is Kind.LITERAL:
        compile_search(args[1].value)


def regex_cost(text: int, pattern: int, limit: int = 1) -> int:
    return scan_cost(text + 1) * math.ceil(pattern / 4)


def _scan_twice(size: int, *others: int) -> int:
    return scan_cost(2 * size)


def overloads() -> Iterator[Overload]:
    for name, test in (("startsWith", str.startswith), ("endsWith", str.endswith)):
        signature = f".{name}(string, string) bool"
        yield Overload(signature, test, scan_first, estimate=lambda _, part: scan_cost(part))
    yield Overload(
        ".contains(string, string) bool",
        str.__contains__,
        lambda text, part: scan_cost(text) * scan_cost(part),
    )
    yield Overload(".charAt(string, int) string", _character)
    changes: dict[str, Callable[..., str]] = {
        ".lowerAscii(string) string": lambda text: text.encode().lower().decode(),
        ".upperAscii(string) string": lambda text: text.encode().upper().decode(),
        ".trim(string) string": lambda text: text.strip(_SPACES),
        ".substring(string, int) string": _substring,
        ".substring(string, int, int) string": _substring,
    }
    for signature, change in changes.items():
        yield Overload(signature, change, scan_first, size=first_size)
    yield Overload("strings.quote(string) string", quote, scan_cost, size=lambda n: 2 * n + 2)
    yield Overload(".join(list(string)) string", _join, metered=True)
    yield Overload(".join(list(string), string) string", _join, metered=True)
    yield Overload(".matches(string, string) bool", _matches, regex_cost, vet=_vet_pattern)
    yield Overload(
        "matches(string, string) bool", _matches, regex_cost, estimate=unit_cost, vet=_vet_pattern
    )
    yield Overload(
        ".find(string, string) string", _find, regex_cost, size=first_size, vet=_vet_pattern
    )
    for extra in ("", ", int"):
        yield Overload(f".indexOf(string, string{extra}) int", _index, scan_first)
        yield Overload(f".lastIndexOf(string, string{extra}) int", _last_index, scan_first)
        yield Overload(f".replace(string, string, string{extra}) string", _replace, metered=True)
        yield Overload(f".split(string, string{extra}) list(string)", _split, _scan_twice)
        yield Overload(
            f".findAll(string, string{extra}) list(string)",
            _find_all,
            regex_cost,
            metered=True,
            size=first_size,
            vet=_vet_pattern,
        )
