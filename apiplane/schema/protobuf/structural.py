"""Protobuf messages for a kind whose structural schema numbers its fields."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from apiplane.api.objects import Json
from apiplane.schema.builtin import table
from apiplane.schema.protobuf.codecs import list_codec, map_codec, struct_codec, wrapped
from apiplane.schema.protobuf.layout import Layout, Slot, attribute
from apiplane.schema.protobuf.scalars import SCALARS, Codec, message_of

NUMBER = "x-apiplane-protobuf-field"
_USUAL_NUMBERS = {"spec": 2, "status": 3}
_RESERVED = range(19_000, 20_000)
_MAX_NUMBER = 2**29 - 1
_MICRO_TIME = SCALARS[table.MICRO_TIME]
_TIME = _MICRO_TIME._replace(
    read=lambda message: (_MICRO_TIME if message.f2 else SCALARS[table.TIME]).read(message)
)
# The same on the wire as Kubernetes' own, which would not hold every integer that JSON may.
_INT_OR_STRING = SCALARS[table.INT_OR_STRING]._replace(
    slot=Slot(message_of("int64", "int64", "string"))
)
_BY_FORMAT = {"byte": SCALARS["bytes"], "date-time": _TIME}
_BY_TYPE = {"string": "string", "boolean": "bool", "integer": "int64", "number": "float64"}

offered_kinds: dict[tuple[str, str], Codec] = {}
"""By apiVersion and kind: those that this process serves now, beyond the built-in ones."""
offered_resources: set[tuple[str, str]] = set()
"""The same, by apiVersion and plural."""


class Messages:
    """Those of a kind and of its list. Raises TypeError for what protobuf cannot carry."""

    def __init__(self, api_version: str, kind: str, plural: str, schema: Json) -> None:
        own = {
            name: {NUMBER: _USUAL_NUMBERS.get(name)} | field
            for name, field in schema["properties"].items()
            if name not in ("apiVersion", "kind", "metadata")
        }
        metadata = {1: ("metadata", struct_codec(table.OBJECT_META))}
        one = _struct(schema | {"properties": own}, kind, metadata)
        listed = {
            1: ("metadata", struct_codec(f"{table.META}ListMeta")),
            2: ("items", list_codec(one)),
        }
        self._kinds = {(api_version, kind): one, (api_version, f"{kind}List"): _message(listed, {})}
        self._resource = api_version, plural

    @contextmanager
    def offered(self) -> Iterator[None]:
        offered_kinds.update(self._kinds)
        offered_resources.add(self._resource)
        try:
            yield
        finally:
            offered_resources.discard(self._resource)
            for name in self._kinds:
                offered_kinds.pop(name, None)


def _codec(schema: Json, path: str) -> Codec:
    if schema.get("nullable"):
        raise TypeError(f"{path} may be null, which protobuf cannot tell from absent")
    if schema.get("x-kubernetes-preserve-unknown-fields"):
        return SCALARS[table.RAW_EXTENSION]
    if schema.get("x-kubernetes-int-or-string"):
        return _INT_OR_STRING
    if "items" in schema:
        item = _codec(schema["items"], f"{path}[]")
        return list_codec(_whole(item))
    if "additionalProperties" in schema:
        return map_codec(_whole(_codec(schema["additionalProperties"], f"{path}[]")))
    if "properties" in schema:
        return _struct(schema, path, {})
    return _BY_FORMAT.get(schema.get("format", "")) or SCALARS[_BY_TYPE[schema["type"]]]


def _whole(codec: Codec) -> Codec:
    """A list or map inside another needs a message around it."""
    if not codec.slot.repeated:
        return codec
    return wrapped(codec)._replace(read=lambda message: codec.read(message.f1))


def _struct(schema: Json, path: str, given: Mapping[int, tuple[str, Codec]]) -> Codec:
    fields = dict(given)
    for name, field in schema["properties"].items():
        number = field.get(NUMBER)
        if type(number) is not int or not 0 < number <= _MAX_NUMBER or number in _RESERVED:
            raise TypeError(f"{path}.{name} needs a valid number for protobuf, as ProtoField(1)")
        if number in fields:
            raise TypeError(f"{path}.{name} and {fields[number][0]} share ProtoField({number})")
        fields[number] = name, _codec(field, f"{path}.{name}")
    required = schema.get("required", ())
    # An empty list or map takes no bytes, yet a required one is there.
    empty = {name: c for name, c in fields.values() if name in required and c.slot.repeated}
    return _message(fields, empty)


def _message(fields: Mapping[int, tuple[str, Codec]], empty: Mapping[str, Codec]) -> Codec:
    def write(obj: Json) -> Json:
        return {
            attribute(number): codec.write(obj[name])
            for number, (name, codec) in fields.items()
            if obj.get(name) is not None
        }

    def read(message: Any) -> Json:
        obj = {name: codec.read(()) for name, codec in empty.items()}
        for field, value in message.ListFields():
            name, codec = fields[field.number]
            obj[name] = codec.read(value)
        return obj

    layout = Layout({number: codec.slot for number, (_, codec) in fields.items()})
    return Codec(Slot(layout), write, read)
