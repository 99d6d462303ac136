"""Whole objects in Kubernetes' protobuf format: a magic number, their kind, then their message."""

from functools import cache
from typing import Any, cast

from apiplane.api import objects
from apiplane.api.encoding import check_depth
from apiplane.api.errors import BadRequest
from apiplane.api.objects import Json
from apiplane.api.tasks import checkpoint
from apiplane.schema.builtin import builtin_schema, table
from apiplane.schema.protobuf.codecs import struct_codec
from apiplane.schema.protobuf.layout import Layout, message_class
from apiplane.schema.protobuf.scalars import Codec, message_of, text
from apiplane.schema.protobuf.structural import offered_kinds

MAGIC = b"k8s\0"
_HEAVY_BYTES = 16 * 1024
"""Two bytes can be a whole container of a pod."""


@cache
def _envelope() -> Any:
    return message_class(message_of(message_of("string", "string"), "bytes"))


@cache
def _watch_event() -> Any:
    return message_class(message_of("string", message_of("bytes")))


@cache
def _message_class(layout: Layout) -> Any:
    return message_class(layout)


def _compiled(api_version: str, kind: str) -> tuple[Any, Codec]:
    codec = offered_kinds.get((api_version, kind)) or _builtin(_type_name(api_version, kind))
    return _message_class(cast(Layout, codec.slot.type)), codec


_builtin = cache(struct_codec)


@cache
def _has_message(name: str) -> bool:
    return any(field.proto for field in table.lookup(name).fields.values())


def supports(api_version: str, kind: str) -> bool:
    name = table.type_of_kind(api_version, kind)
    return name is not None and _has_message(name)


def encode(obj: Json, more: bytes = b"") -> bytes:
    """A normalized object of a supported kind. The items of a list need not name theirs.

    `more` is further `encode_fields` of the same kind, so that a list can be encoded in parts.
    """
    kind = {"f1": obj["apiVersion"], "f2": obj["kind"]}
    envelope: bytes = _envelope()(f1=kind, f2=encode_fields(obj) + more).SerializeToString()
    return MAGIC + envelope


def encode_fields(obj: Json) -> bytes:
    message, codec = _compiled(obj["apiVersion"], obj["kind"])
    fields: bytes = message(**codec.write(obj)).SerializeToString()
    return fields


def encode_watch_event(event_type: str, obj: Json) -> bytes:
    """One frame of a watch: its length, then the event, which has no envelope of its own."""
    event: bytes = _watch_event()(f1=event_type, f2={"f1": encode(obj)}).SerializeToString()
    return len(event).to_bytes(4) + event


def decode(data: bytes, api_version: str = "", kind: str = "") -> Json:
    """The normalized object. The arguments stand in for what its envelope leaves out.

    Raises BadRequest.
    """
    from google.protobuf.message import DecodeError

    if not data.startswith(MAGIC) or data == MAGIC:
        raise BadRequest("the body is not Kubernetes protobuf, which is k8s, a zero and a message")
    checkpoint(heavy=len(data) > _HEAVY_BYTES)
    try:
        envelope = _envelope().FromString(data[len(MAGIC) :])
        api_version, kind = text(envelope.f1.f1) or api_version, text(envelope.f1.f2) or kind
        message, codec = _compiled(api_version, kind)
        obj = {
            "kind": kind,
            "apiVersion": api_version,
            **codec.read(message.FromString(envelope.f2)),
        }
    except DecodeError:
        raise BadRequest("the protobuf body is malformed, or nests over 100 levels deep") from None
    except OverflowError:
        raise BadRequest("the protobuf body has a time outside the years 1 to 9999") from None
    if (api_version, kind) not in offered_kinds:
        # Go sends every field that is not a pointer, set or not.
        builtin_schema(_type_name(api_version, kind)).normalize(obj)
    check_depth(obj, objects.encode(obj))
    return obj


def _type_name(api_version: str, kind: str) -> str:
    name = table.type_of_kind(api_version, kind)
    if name is None or not _has_message(name):
        raise BadRequest(f'no kind "{kind}" is registered for version "{api_version}" in protobuf')
    return name
