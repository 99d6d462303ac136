"""Kubernetes' built-in kinds: their resources, and the structure of their types."""

from apiplane.schema.builtin.resources import BuiltInResource, BuiltInSubresource, builtin_resources
from apiplane.schema.builtin.schema import BuiltInSchema, builtin_schema, schema_of
from apiplane.schema.builtin.table import OBJECT_META

__all__ = [
    "OBJECT_META",
    "BuiltInResource",
    "BuiltInSchema",
    "BuiltInSubresource",
    "builtin_resources",
    "builtin_schema",
    "schema_of",
]
