"""The table's types as nodes, for patches and field ownership."""

import threading

from apiplane.api.objects import Json
from apiplane.schema.builtin import table
from apiplane.schema.builtin.components import REFERENCE_PREFIX, component, reference
from apiplane.schema.node import Node

_FREE_FORM = (table.RAW_EXTENSION, table.FIELDS_V1)

_properties: dict[str, dict[str, Node]] = {}
"""By type. An entry is made before it is filled, so that a type can hold itself."""
_building = threading.Lock()


def root_node(name: str) -> Node:
    with _building:
        return _node(reference(name))


def _node(schema: Json) -> Node:
    name = schema.get("allOf", [schema])[0].get("$ref", "").removeprefix(REFERENCE_PREFIX)
    if name:
        own = {key: value for key, value in schema.items() if key not in ("allOf", "$ref")}
        schema = component(name) | own
    strategies = schema.get("x-kubernetes-patch-strategy")
    return Node(
        type=schema.get("type", ""),
        properties=_properties_of(name) if name else {},
        additional=_child(schema, "additionalProperties"),
        items=_child(schema, "items"),
        # As a list's key, a missing enum counts as empty, though the documents do not say so.
        default=schema.get("default", "" if "enum" in schema else None),
        preserve_unknown=name in _FREE_FORM or not schema.keys() & {"type", "oneOf"},
        int_or_string=name == table.INT_OR_STRING,
        list_type=schema.get("x-kubernetes-list-type", "atomic"),
        list_keys=tuple(schema.get("x-kubernetes-list-map-keys", ())),
        map_type=schema.get(
            "x-kubernetes-map-type", "atomic" if name in _FREE_FORM else "granular"
        ),
        patch_strategies=tuple(strategies.split(",")) if strategies else (),
        patch_merge_key=schema.get("x-kubernetes-patch-merge-key", ""),
        source=schema,
    )


def _child(schema: Json, keyword: str) -> Node | None:
    return _node(schema[keyword]) if keyword in schema else None


def _properties_of(name: str) -> dict[str, Node]:
    if name not in _properties:
        properties = _properties[name] = {}
        for key, schema in component(name).get("properties", {}).items():
            properties[key] = _node(schema)
    return _properties[name]
