"""Regular expressions in Go's syntax, matched in linear time and kept in bounded memory."""

import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from apiplane.api.errors import TooLarge
from apiplane.api.tasks import checkpoint

MAX_PATTERN_LENGTH = 64 * 1024
MAX_UNICODE_CLASSES = 256
"""Each, such as \\pL, is hundreds of ranges to parse."""
MAX_STEPS = 4_000_000_000
"""A search cannot be interrupted, and at worst takes a step for each byte and instruction."""
CACHE_BYTES = 256 << 20

_FEW_STEPS, _HEAVY_STEPS = 20_000, 1_000_000
# What RE2 may use for a program and the states that it remembers. A pattern gets the least that
# holds it. Counted repeats of Unicode classes, which Go accepts, need the most.
_ALLOWANCES = (256 << 10, 2 << 20, 8 << 20, 32 << 20)


class _Program(NamedTuple):
    search: Callable[..., Any]
    size: int
    allowance: int


_programs: dict[str, _Program] = {}
_changing = threading.Lock()


def _compile(pattern: str) -> _Program:
    import re2  # type: ignore[import-untyped, unused-ignore]

    if len(pattern) > MAX_PATTERN_LENGTH:
        raise ValueError(f"a pattern may have at most {MAX_PATTERN_LENGTH} characters")
    if pattern.lower().count("\\p") > MAX_UNICODE_CLASSES:
        raise ValueError(f"a pattern may name at most {MAX_UNICODE_CLASSES} Unicode classes")
    for allowance in _ALLOWANCES:
        checkpoint(heavy=allowance > _ALLOWANCES[1])
        options = re2.Options()
        options.log_errors, options.never_capture, options.max_mem = False, True, allowance
        try:
            compiled = re2.compile(pattern.encode(), options)
        except re2.error as error:
            problem = error.args[0].decode(errors="replace")
            if "too large" not in problem:
                break
        else:
            # The library's own cache is bounded by count, not bytes.
            re2.purge()
            return _Program(compiled.search, compiled.programsize, allowance)
    raise ValueError(problem)


def _program(pattern: str) -> _Program:
    program = _compile(pattern)
    with _changing:
        _programs[pattern] = program
        excess = sum(each.allowance for each in _programs.values()) - CACHE_BYTES
        while excess > 0:
            excess -= _programs.pop(next(iter(_programs))).allowance
    return program


def compile_search(pattern: str, length: int = 0) -> Callable[..., Any]:
    """RE2's `search`, for `length` UTF-8 bytes. Raises ValueError for a malformed pattern."""
    search, size, _ = _programs.get(pattern) or _program(pattern)
    if (steps := size * length) > _FEW_STEPS:
        if steps > MAX_STEPS:
            raise TooLarge(f"a text of {length} bytes is too long for the pattern {pattern[:80]!r}")
        checkpoint(heavy=steps > _HEAVY_STEPS)
    return search


def compile_pattern(pattern: str) -> Callable[[str], bool]:
    """Tells whether a text contains a match. Raises ValueError for a malformed pattern."""
    compile_search(pattern)

    def matches(text: str) -> bool:
        # Given text, the binding spends most of its time translating offsets that are not needed.
        encoded = text.encode()
        return compile_search(pattern, len(encoded))(encoded) is not None

    return matches
