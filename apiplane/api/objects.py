"""API objects as plain JSON values."""

import time
from collections.abc import Iterable
from datetime import datetime
from typing import Any

import msgspec

Json = dict[str, Any]

encode = msgspec.json.Encoder().encode
decode = msgspec.json.Decoder().decode
encode_sorted = msgspec.json.Encoder(order="sorted").encode


def clone(value: Any) -> Any:
    """A deep copy of a JSON value."""
    return decode(encode(value))


def same(left: Any, right: Any) -> bool:
    """JSON equality. Python's `==` alone takes `true` for 1."""
    return bool(left == right) and encode_sorted(left) == encode_sorted(right)


def dig(value: Any, *names: str) -> Any:
    """The value under nested field names, or None where the way is missing."""
    for name in names:
        if type(value) is not dict:
            return None
        value = value.get(name)
    return value


def copy_fields(source: Json, target: Json, names: Iterable[str]) -> None:
    """Make `target` agree with `source` on the named fields, absence included."""
    for name in names:
        if name in source:
            target[name] = source[name]
        else:
            target.pop(name, None)


def timestamp(seconds: float | None = None) -> str:
    """A time since the epoch, by default now, as objects carry it."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def parse_timestamp(text: str) -> float:
    """Seconds since the epoch."""
    return datetime.fromisoformat(text).timestamp()


def join_api_version(group: str, version: str) -> str:
    return f"{group}/{version}" if group else version


def split_api_version(api_version: str) -> tuple[str, str]:
    group, _, version = api_version.rpartition("/")
    return group, version
