"""How the values that are scalars in JSON travel in protobuf."""

from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from apiplane.api.encoding import load_json
from apiplane.api.objects import Json, encode
from apiplane.schema.builtin import table
from apiplane.schema.builtin.scalars import format_time, unchanged
from apiplane.schema.protobuf.layout import Layout, Slot

_EPOCH = datetime.fromtimestamp(0, UTC)


class Codec(NamedTuple):
    slot: Slot
    write: Callable[[Any], Any] = unchanged
    """From JSON to what a message's constructor takes."""
    read: Callable[[Any], Any] = unchanged
    """From what a message holds to JSON. Raises BadRequest or OverflowError."""


def message_of(*types: str | Layout) -> Layout:
    """A message whose fields are numbered from 1."""
    return Layout({number: Slot(held) for number, held in enumerate(types, 1)})


def text(value: str | bytes) -> str:
    # The library hands over a string that is not UTF-8 as bytes. Kubernetes accepts those.
    return value if isinstance(value, str) else value.decode(errors="replace")


def _time(*, micro: bool) -> Codec:
    def write(value: str | None) -> Json:
        if value is None:
            return {}
        elapsed = datetime.fromisoformat(value) - _EPOCH
        return {"f1": elapsed.days * 86400 + elapsed.seconds, "f2": elapsed.microseconds * 1000}

    def read(message: Any) -> str | None:
        if not message.ListFields():
            return None
        elapsed = timedelta(seconds=message.f1, microseconds=message.f2 // 1000 if micro else 0)
        return format_time(_EPOCH + elapsed, micro=micro)

    return Codec(Slot(message_of("int64", "int32")), write, read)


_EMBEDDED_JSON = Codec(
    Slot(message_of("bytes")),
    lambda value: {"f1": encode(value)},
    lambda message: load_json(message.f1) if message.f1 else None,
)

SCALARS: Mapping[str, Codec] = {
    "string": Codec(Slot("string"), read=text),
    "bool": Codec(Slot("bool")),
    "int32": Codec(Slot("int32")),
    "int64": Codec(Slot("int64")),
    "float64": Codec(Slot("double")),
    "bytes": Codec(Slot("bytes"), b64decode, lambda value: b64encode(value).decode()),
    table.QUANTITY: Codec(
        Slot(message_of("string")),
        lambda value: {"f1": value},
        lambda message: text(message.f1) if message.HasField("f1") else "0",
    ),
    table.INT_OR_STRING: Codec(
        Slot(message_of("int64", "int32", "string")),
        lambda value: {"f1": 1, "f3": value} if type(value) is str else {"f1": 0, "f2": value},
        lambda message: text(message.f3) if message.f1 else message.f2,
    ),
    table.TIME: _time(micro=False),
    table.MICRO_TIME: _time(micro=True),
    table.FIELDS_V1: _EMBEDDED_JSON,
    table.RAW_EXTENSION: _EMBEDDED_JSON,
    table.ANY_JSON: _EMBEDDED_JSON,
}
