"""Reads JSON and YAML from users into the values that Kubernetes would see, within limits."""

import json
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import msgspec

from apiplane.api.errors import BadRequest
from apiplane.api.objects import encode
from apiplane.api.tasks import checkpoint

MAX_BODY_BYTES = 3 * 1024 * 1024
MAX_DEPTH = 256
RECURSION_LIMIT = 10_000
"""Servers allow this many frames, so that a recursive walk copes with MAX_DEPTH."""

_MANY_CONTAINERS = 4096
"""Each later step walks them all."""
_LONG_NUMBER = b"0" * 19
_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_MAX_DUPLICATES = 100
_MAX_SHOWN_STEP = 256


def narrow_number(text: str) -> float | int:
    """Kubernetes writes 1.0 back as 1."""
    number = float(text)
    if number - number != 0:
        raise ValueError(f"the number {text[:40]} is out of range")
    return int(number) if number.is_integer() and abs(number) < 2**63 else number


def _narrow_integer(text: str) -> float | int:
    """Beyond 64 bits, Kubernetes reads it as a float."""
    number = int(text)
    return number if -(2**63) <= number < 2**63 else narrow_number(text)


_decode = msgspec.json.Decoder(float_hook=narrow_number).decode


def too_deep() -> BadRequest:
    return BadRequest(f"the document nests more than {MAX_DEPTH} levels deep")


def check_depth(value: Any, encoded: bytes) -> None:
    """Refuse a value that nests too deeply. Its JSON text spares most values the walk."""
    containers = encoded.count(b"{") + encoded.count(b"[")
    if containers <= MAX_DEPTH:
        return
    checkpoint(heavy=containers > _MANY_CONTAINERS)
    if any(islice(levels_of(value), MAX_DEPTH, None)):
        raise too_deep()


def levels_of(value: Any) -> Iterator[list[Any]]:
    """The maps and lists at each depth."""
    level = [value] if type(value) in (dict, list) else []
    while level:
        yield level
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]


def load_json(data: bytes, duplicates: list[str] | None = None) -> Any:
    """The last of repeated keys wins; their paths are added to `duplicates`."""
    try:
        value = _decode(data)
        if _LONG_NUMBER in data.translate(_DIGITS_AS_ZEROS):
            value = json.loads(data, parse_int=_narrow_integer, parse_float=narrow_number)
    except RecursionError:
        raise too_deep() from None
    except ValueError as error:
        raise BadRequest(f"the document is not valid JSON: {error}") from None
    check_depth(value, data)
    # A dropped key takes its colon with it, so most documents need no second parse.
    nested = type(value) is dict or type(value) is list
    if duplicates is not None and nested and data.count(b":") != encode(value).count(b":"):
        _find_repeated_keys(json.loads(data, object_pairs_hook=_pairs), [], duplicates)
    return value


def _pairs(pairs: list[tuple[str, Any]]) -> tuple[tuple[str, Any], ...]:
    """Being Python, this lets other threads run during the parse."""
    return tuple(pairs)


def note_duplicate(duplicates: list[str], path: Sequence[str | int]) -> None:
    if len(duplicates) < _MAX_DUPLICATES:
        steps = (f".{s[:_MAX_SHOWN_STEP]}" if type(s) is str else f"[{s}]" for s in path)
        duplicates.append("".join(steps).removeprefix("."))


def _find_repeated_keys(value: Any, path: list[str | int], duplicates: list[str]) -> None:
    seen = set()
    for step, item in enumerate(value) if type(value) is list else value:
        path.append(step)
        if step in seen:
            note_duplicate(duplicates, path)
        elif type(step) is str:
            seen.add(step)
        if type(item) is list or type(item) is tuple:
            _find_repeated_keys(item, path, duplicates)
        path.pop()


def load_yaml_documents(data: bytes, duplicates: list[str] | None = None) -> list[Any]:
    """Every document that is not empty. Repeated keys are treated as in `load_json`."""
    if data.startswith(b"{"):
        # JSON is much quicker to read as such, and YAML refuses its surrogate pairs.
        try:
            return [load_json(data, duplicates)]
        except BadRequest:
            pass
    from apiplane.api.yaml import read_documents

    return read_documents(data, [] if duplicates is None else duplicates)


def load_yaml(data: bytes, duplicates: list[str] | None = None) -> Any:
    """The one document of a request body."""
    documents = load_yaml_documents(data, duplicates)
    if len(documents) > 1:
        raise BadRequest(f"the body holds {len(documents)} YAML documents; send one at a time")
    return documents[0] if documents else None
