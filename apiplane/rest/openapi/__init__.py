"""OpenAPI documents: v3 for each group version, and the one v2 that older clients read."""

from apiplane.rest.openapi.gnostic import v2_protobuf
from apiplane.rest.openapi.v2 import v2_document
from apiplane.rest.openapi.v3 import v3_document

__all__ = ["v2_document", "v2_protobuf", "v3_document"]
