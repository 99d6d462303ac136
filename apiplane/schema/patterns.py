"""Regular expressions in Go's syntax, matched in linear time."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

# Counted repeats of Unicode classes, which Go accepts, outgrow RE2's default of 8 MiB.
_MAX_PROGRAM_BYTES = 32 << 20


@lru_cache(maxsize=256)
def compile_search(pattern: str) -> Callable[..., Any]:
    """RE2's `search`, for UTF-8 bytes. Raises ValueError for a malformed pattern."""
    import re2  # type: ignore[import-untyped, unused-ignore]

    options = re2.Options()
    options.log_errors, options.never_capture, options.max_mem = False, True, _MAX_PROGRAM_BYTES
    try:
        search: Callable[..., Any] = re2.compile(pattern.encode(), options).search
    except re2.error as error:
        raise ValueError(error.args[0].decode(errors="replace")) from None
    return search


def compile_pattern(pattern: str) -> Callable[[str], bool]:
    """Tells whether a text contains a match. Raises ValueError for a malformed pattern."""
    search = compile_search(pattern)
    # Given text, the binding spends most of its time translating offsets that are not needed.
    return lambda text: search(text.encode()) is not None
