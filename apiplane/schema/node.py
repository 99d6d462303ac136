"""The structure of a kind, in the one form that CRDs, built-in kinds and SDK classes share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from apiplane.api.causes import Cause
from apiplane.api.objects import Json


@dataclass(slots=True, eq=False)
class Node:
    """One position in an object. Nodes may form cycles, and never change once a root is in use."""

    type: str = ""
    """object, array, string, integer, number or boolean; empty where several may stand."""
    properties: dict[str, "Node"] = field(default_factory=dict)
    additional: "Node | None" = None
    """The values of a map with free keys."""
    items: "Node | None" = None
    nullable: bool = False
    default: Any = None
    preserve_unknown: bool = False
    embedded_resource: bool = False
    int_or_string: bool = False
    list_type: str = "atomic"
    """atomic, set or map."""
    list_keys: tuple[str, ...] = ()
    map_type: str = "granular"
    """granular or atomic, for structs and maps alike."""
    patch_strategies: tuple[str, ...] = ()
    """For strategic merge: merge, retainKeys, replace."""
    patch_merge_key: str = ""
    source: Mapping[str, Any] = field(default_factory=dict)
    """The OpenAPI schema at this position, for the keywords that have no field here."""


class Schema(Protocol):
    """A kind's structure at one version. Implementations compile lazily."""

    @property
    def root(self) -> Node:
        """Includes apiVersion, kind and the whole of metadata."""

    def normalize(self, obj: Json) -> list[str]:
        """Prune and default in place, and return the paths of the unknown fields dropped.

        Afterwards `obj["metadata"]` is there and well typed. Raises BadRequest for a value
        that Kubernetes would fail to decode.
        """

    def validate(
        self, obj: Json, old: Json | None, subresource: str = "", warnings: list[str] | None = None
    ) -> list[Cause]:
        """Check a normalized object. `old` serves transition rules and ratcheting.

        Rules that fail, but are forgiven as they did before, are appended to `warnings`.
        """

    def definitions(self) -> tuple[Json, Mapping[str, Json]]:
        """The kind's OpenAPI v3 schema, and by name every component that it refers to."""
