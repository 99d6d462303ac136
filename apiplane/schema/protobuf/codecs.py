"""Moves the table's types between JSON values and protobuf messages."""

import threading
from collections.abc import Callable, Mapping
from typing import Any

from apiplane.api.objects import Json
from apiplane.schema.builtin import table
from apiplane.schema.builtin.scalars import unchanged
from apiplane.schema.protobuf.layout import Layout, Slot, attribute
from apiplane.schema.protobuf.scalars import SCALARS, Codec, text

_structs: dict[str, Codec] = {}
"""By type. An entry is made before it is filled, so that a type can hold itself."""
_building = threading.Lock()


def struct_codec(name: str) -> Codec:
    with _building:
        return _codec(name)


def _codec(spelling: str) -> Codec:
    prefix, held = table.split(spelling)
    if prefix == table.POINTER:
        return _codec(held)
    if prefix:
        return (list_codec if prefix == table.LIST else map_codec)(_codec(held))
    if spelling in SCALARS:
        return SCALARS[spelling]
    if spelling in table.SCHEMA_ALTERNATIVES:
        return _schema_or(spelling)
    if spelling not in _structs:
        struct = _Struct()
        _structs[spelling] = struct.codec
        struct.fill(table.lookup(spelling).fields, depth=0)
    return _structs[spelling]


def list_codec(item: Codec) -> Codec:
    write, read = item.write, item.read
    return Codec(
        Slot(item.slot.type, repeated=True),
        unchanged if write is unchanged else lambda items: list(map(write, items)),
        lambda items: list(map(read, items)),
    )


def wrapped(items: Codec) -> Codec:
    return Codec(
        Slot(Layout({1: items.slot})),
        lambda value: {"f1": items.write(value)},
        lambda message: items.read(message.f1) or None,
    )


def map_codec(value: Codec) -> Codec:
    """On the wire, a map is a list of messages with a key and a value."""
    slot, write, read = wrapped(value) if value.slot.repeated else value
    return Codec(
        Slot(Layout({1: Slot("string"), 2: slot}), repeated=True),
        lambda mapping: [{"f1": key, "f2": write(item)} for key, item in mapping.items()],
        lambda entries: {text(entry.f1): read(entry.f2) for entry in entries},
    )


def _schema_or(name: str) -> Codec:
    """A message with one field for a schema, and one for what may stand in its place."""
    schema, other = _codec(table.SCHEMA), _codec(table.SCHEMA_ALTERNATIVES[name])
    or_bool = name == table.SCHEMA_OR_BOOL
    schema_at, other_at = (2, 1) if or_bool else (1, 2)
    schema_key, other_key = attribute(schema_at), attribute(other_at)

    def write(value: Any) -> Json:
        if type(value) is not dict:
            return {other_key: other.write(value)}
        return {schema_key: schema.write(value), other_key: or_bool or None}

    def read(message: Any) -> Any:
        if message.HasField(schema_key):
            return schema.read(getattr(message, schema_key))
        return other.read(getattr(message, other_key))

    return Codec(Slot(Layout({schema_at: schema.slot, other_at: other.slot})), write, read)


class _Struct:
    def __init__(self) -> None:
        self._layout = Layout()
        self._writers: dict[str, tuple[str, Callable[[Any], Any]]] = {}
        self._readers: dict[int, tuple[str, Callable[[Any], Any]]] = {}
        self._embedded: dict[str, _Struct] = {}
        """Messages whose fields JSON shows as this one's own. Their readers have no name."""
        self.codec = Codec(Slot(self._layout), self._write, self._read)

    def fill(self, fields: Mapping[str, table.Field], depth: int) -> None:
        embedded: dict[int, dict[str, table.Field]] = {}
        for name, field in fields.items():
            if len(field.proto) > depth + 1:
                embedded.setdefault(field.proto[depth], {})[name] = field
            elif field.proto:
                codec = wrapped(_codec(field.type)) if field.wrapped else _codec(field.type)
                self._add(field.proto[depth], name, codec)
                self._writers[name] = attribute(field.proto[depth]), codec.write
        for number, inner_fields in embedded.items():
            inner = self._embedded[attribute(number)] = _Struct()
            inner.fill(inner_fields, depth + 1)
            self._add(number, "", inner.codec)

    def _add(self, number: int, name: str, codec: Codec) -> None:
        self._layout.slots[number] = codec.slot
        self._readers[number] = name, codec.read

    def _write(self, obj: Json) -> Json:
        writers = self._writers
        values = {}
        for name, value in obj.items():
            if value is not None and name in writers:
                key, write = writers[name]
                values[key] = value if write is unchanged else write(value)
        for key, inner in self._embedded.items():
            values[key] = inner._write(obj)
        return values

    def _read(self, message: Any) -> Json:
        obj = {}
        for field, value in message.ListFields():
            name, read = self._readers[field.number]
            if name:
                obj[name] = read(value)
            else:
                obj.update(read(value))
        return obj
