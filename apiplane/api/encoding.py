"""Reads JSON and YAML from users into the values that Kubernetes would see, within limits."""

import json
from collections.abc import Iterator
from typing import Any

import msgspec

from apiplane.api.errors import BadRequest
from apiplane.api.objects import encode

MAX_BODY_BYTES = 3 * 1024 * 1024
MAX_DEPTH = 256
RECURSION_LIMIT = 10_000
"""Servers allow this many frames, so that a recursive walk copes with MAX_DEPTH."""


def narrow_number(text: str) -> float | int:
    """Kubernetes writes 1.0 back as 1."""
    number = float(text)
    if number - number != 0:
        raise ValueError(f"the number {text[:40]} is out of range")
    return int(number) if number.is_integer() and abs(number) < 2**63 else number


_decode = msgspec.json.Decoder(float_hook=narrow_number).decode


def too_deep() -> BadRequest:
    return BadRequest(f"the document nests more than {MAX_DEPTH} levels deep")


def check_depth(value: Any, encoded: bytes) -> None:
    """Refuse a value that nests too deeply. Its JSON text spares most values the walk."""
    if encoded.count(b"{") + encoded.count(b"[") <= MAX_DEPTH:
        return
    level = [value] if type(value) in (dict, list) else []
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return
    raise too_deep()


def load_json(data: bytes, duplicates: list[str] | None = None) -> Any:
    """The last of repeated keys wins; their paths are added to `duplicates`."""
    try:
        value = _decode(data)
    except RecursionError:
        raise too_deep() from None
    except ValueError as error:
        raise BadRequest(f"the document is not valid JSON: {error}") from None
    check_depth(value, data)
    # A dropped key takes its colon with it, so most documents need no second parse.
    if duplicates is not None and data.count(b":") != encode(value).count(b":"):
        duplicates += _repeated_keys(json.loads(data, object_pairs_hook=tuple), "")
    return value


def _repeated_keys(value: Any, path: str) -> Iterator[str]:
    if type(value) is list:
        for index, item in enumerate(value):
            yield from _repeated_keys(item, f"{path}[{index}]")
    elif type(value) is tuple:
        seen = set()
        for name, item in value:
            child = f"{path}.{name}" if path else name
            if name in seen:
                yield child
            seen.add(name)
            yield from _repeated_keys(item, child)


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
