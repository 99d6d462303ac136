"""Semantic versions."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from apiplane.schema.cel.functions.overload import Overload, comparisons, scan_first, succeeds

_NUMBER = re.compile("0|[1-9][0-9]{0,19}")
_WORDS = r"[0-9A-Za-z-]++(?:\.[0-9A-Za-z-]++)*+"
_VERSION = re.compile(rf"([0-9]++)\.([0-9]++)\.([0-9]++)(?:-({_WORDS}))?(?:\+{_WORDS})?")
_PADDING = re.compile("^0+(?=[0-9])")


@dataclass(frozen=True, slots=True, order=True)
class Version:
    """The fields are in the order of precedence. Build metadata has no part in that."""

    type_name: ClassVar[str] = "semver"
    major: int
    minor: int
    patch: int
    released: bool
    prerelease: tuple[tuple[bool, int | str], ...]
    """Numbers come before words."""


def _number(digits: str) -> int:
    if not _NUMBER.fullmatch(digits) or int(digits) >= 2**64:
        raise ValueError("a number in a version has leading zeros or is too great")
    return int(digits)


def _normalized(text: str) -> str:
    parts = [_PADDING.sub("", part) for part in text.removeprefix("v").split(".", 2)]
    parts = [f"0{part}" if len(part) > 1 and not part[0].isdigit() else part for part in parts]
    return ".".join([*parts, "0", "0"][:3])


def _parse(text: str, normalize: bool = False) -> Version:
    found = _VERSION.fullmatch(_normalized(text) if normalize else text)
    if found is None:
        raise ValueError("a semantic version must look like 1.2.3 or 1.2.3-beta.1+build")
    words = found[4].split(".") if found[4] else []
    prerelease = tuple((False, _number(word)) if word.isdigit() else (True, word) for word in words)
    return Version(_number(found[1]), _number(found[2]), _number(found[3]), not words, prerelease)


def _signed(number: int) -> int:
    return number - 2**64 if number >= 2**63 else number


def overloads() -> Iterator[Overload]:
    for extra in ("", ", bool"):
        yield Overload(f"semver(string{extra}) semver", _parse, scan_first)
        yield Overload(f"isSemver(string{extra}) bool", succeeds(_parse), scan_first)
    yield from comparisons("semver")
    yield Overload(".major(semver) int", lambda version: _signed(version.major))
    yield Overload(".minor(semver) int", lambda version: _signed(version.minor))
    yield Overload(".patch(semver) int", lambda version: _signed(version.patch))
