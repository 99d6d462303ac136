"""A type of the table as a Schema."""

from collections.abc import Mapping
from functools import cache, cached_property

from apiplane.api.causes import Cause
from apiplane.api.objects import Json
from apiplane.schema.builtin import table
from apiplane.schema.builtin.components import component, referenced
from apiplane.schema.builtin.nodes import root_node
from apiplane.schema.builtin.normalize import converter
from apiplane.schema.builtin.stored import null_empty_lists
from apiplane.schema.node import Node


class BuiltInSchema:
    """Knows structure alone. A kind's defaults and rules are its Behavior's."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._convert = converter(name)

    @cached_property
    def root(self) -> Node:
        return root_node(self.name)

    def normalize(self, obj: Json) -> list[str]:
        unknown: list[str] = []
        self._convert(obj, (), unknown)
        return unknown

    def as_stored(self, obj: Json) -> None:
        """Make a normalized object what kube-apiserver would read back from its storage."""
        null_empty_lists(self.name, obj)

    def validate(
        self, obj: Json, old: Json | None, subresource: str = "", warnings: list[str] | None = None
    ) -> list[Cause]:
        return []

    def definitions(self) -> tuple[Json, Mapping[str, Json]]:
        return component(self.name), referenced(self.name)


@cache
def builtin_schema(name: str) -> BuiltInSchema:
    """By component name, such as io.k8s.api.core.v1.Pod. Raises KeyError."""
    if not table.is_named(name):
        raise KeyError(name)
    return BuiltInSchema(name)


def schema_of(api_version: str, kind: str) -> BuiltInSchema:
    """Raises KeyError for a kind that is not built in."""
    return builtin_schema(table.type_of_kind(api_version, kind) or f"{api_version}/{kind}")
