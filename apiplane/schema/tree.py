"""The tree of nodes that a structural OpenAPI v3 schema describes."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from apiplane.schema.node import Node


def build_tree(schema: Mapping[str, Any], *, defaults: bool = True) -> Node:
    """The nodes exactly as declared: metadata has only the fields that the schema spells out."""
    additional, items = schema.get("additionalProperties"), schema.get("items")
    build = partial(build_tree, defaults=defaults)
    strategies = schema.get("x-kubernetes-patch-strategy")
    return Node(
        type=schema.get("type", ""),
        properties={name: build(each) for name, each in schema.get("properties", {}).items()},
        additional=build(additional) if type(additional) is dict else None,
        items=build(items) if type(items) is dict else None,
        nullable=schema.get("nullable", False),
        default=schema.get("default") if defaults else None,
        preserve_unknown=schema.get("x-kubernetes-preserve-unknown-fields", False),
        embedded_resource=schema.get("x-kubernetes-embedded-resource", False),
        int_or_string=schema.get("x-kubernetes-int-or-string", False),
        list_type=schema.get("x-kubernetes-list-type", "atomic"),
        list_keys=tuple(schema.get("x-kubernetes-list-map-keys", ())),
        map_type=schema.get("x-kubernetes-map-type", "granular"),
        patch_strategies=tuple(strategies.split(",")) if strategies else (),
        patch_merge_key=schema.get("x-kubernetes-patch-merge-key", ""),
        source=schema,
    )
