"""A kind's schema as others see it, with the fields that every resource has spelled out."""

from dataclasses import replace

from apiplane.api.objects import Json
from apiplane.schema.builtin import OBJECT_META, builtin_schema
from apiplane.schema.builtin.components import METADATA_DESCRIPTION, TYPE_PROPERTIES, reference
from apiplane.schema.node import Node
from apiplane.schema.structural.embedded import TYPE_FIELDS
from apiplane.schema.structural.keywords import OpenApi

INT_OR_STRING = [{"type": "integer"}, {"type": "string"}]

_RESOURCE_PROPERTIES: Json = {
    **TYPE_PROPERTIES,
    "metadata": {"description": METADATA_DESCRIPTION, "allOf": [reference(OBJECT_META)]},
}
_UNPUBLISHED = ("example", "externalDocs")
_ANY = Node(preserve_unknown=True, nullable=True)


def complete_tree(node: Node, *, is_root: bool = False) -> Node:
    """The tree with apiVersion, kind and metadata in every resource. Shares what is unchanged."""
    properties = {name: complete_tree(child) for name, child in node.properties.items()}
    if is_root or node.embedded_resource:
        properties |= {name: Node("string") for name in TYPE_FIELDS}
        properties["metadata"] = builtin_schema(OBJECT_META).root
    items = node.items and complete_tree(node.items)
    additional = node.additional and complete_tree(node.additional)
    if node.source.get("additionalProperties") is True:
        additional = _ANY
    if (properties, items, additional) == (node.properties, node.items, node.additional):
        return node
    return replace(node, properties=properties, items=items, additional=additional)


def publish(schema: OpenApi, *, is_root: bool = False) -> Json:
    """The schema for an OpenAPI v3 document."""
    published = {name: value for name, value in schema.items() if name not in _UNPUBLISHED}
    if "properties" in schema:
        published["properties"] = {
            name: publish(each) for name, each in schema["properties"].items()
        }
    for keyword in ("items", "additionalProperties"):
        if type(schema.get(keyword)) is dict:
            published[keyword] = publish(schema[keyword])
    if schema.get("x-kubernetes-int-or-string") and not spells_out_int_or_string(schema):
        if "anyOf" in schema:
            published["allOf"] = [{"anyOf": INT_OR_STRING}, *schema.get("allOf", ())]
        else:
            published["anyOf"] = INT_OR_STRING
    if is_root or schema.get("x-kubernetes-embedded-resource"):
        published["properties"] = published.get("properties", {}) | _RESOURCE_PROPERTIES
    if schema.get("x-kubernetes-embedded-resource"):
        published["required"] = list(
            dict.fromkeys([*schema.get("required", ()), "kind", "apiVersion"])
        )
    return published


def spells_out_int_or_string(schema: OpenApi) -> bool:
    return any(
        each.get("anyOf") == INT_OR_STRING for each in (schema, *schema.get("allOf", ())[:1])
    )
