"""Schemas written in OpenAPI v3, as those of CRDs and SDK classes are."""

from apiplane.schema.structural.schema import StructuralSchema

__all__ = ["StructuralSchema"]
