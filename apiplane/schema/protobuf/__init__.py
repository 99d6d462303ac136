"""Kubernetes' protobuf encoding of the built-in kinds."""

from apiplane.schema.protobuf.envelope import (
    decode,
    encode,
    encode_fields,
    encode_watch_event,
    supports,
)

__all__ = ["decode", "encode", "encode_fields", "encode_watch_event", "supports"]
