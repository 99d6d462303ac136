"""Path elements: the names that managedFields gives to the parts of a value.

`f:name` is a field, `k:{"port":80}` an item of a keyed list, and `v:"a"` an item of a set.
Scalars, atomic lists and atomic objects have no parts.
"""

from typing import Any

import msgspec

from apiplane.api.encoding import narrow_number
from apiplane.api.objects import decode
from apiplane.schema.node import Node

ANY = Node(preserve_unknown=True)
"""Stands where the schema is silent. Objects are granular there, and lists atomic."""

_encode_sorted = msgspec.json.Encoder(order="sorted").encode
_decode_narrowed = msgspec.json.Decoder(float_hook=narrow_number).decode
_GO_ESCAPES = {char: f"\\u{ord(char):04x}" for char in "<>&\u2028\u2029"}


class Unidentifiable(Exception):
    """Says why an item of a set or of a keyed list cannot be told from the others."""


def go_json(value: Any) -> str:
    """JSON text as Kubernetes writes it, for where that text becomes part of an object."""
    text = _encode_sorted(value).decode()
    if "<" in text or ">" in text or "&" in text or not text.isascii():
        for char, escape in _GO_ESCAPES.items():
            text = text.replace(char, escape)
    return text


def field_node(node: Node, name: str) -> Node:
    return node.properties.get(name) or node.additional or ANY


def element_node(node: Node, element: str) -> Node:
    return field_node(node, element[2:]) if element[0] == "f" else node.items or ANY


def is_granular(value: Any, node: Node) -> bool:
    """Whether the parts of a value can have different owners."""
    kind = type(value)
    if kind is dict:
        return node.map_type != "atomic"
    return kind is list and node.list_type != "atomic"


def item_element(item: Any, node: Node) -> str:
    """The name of an item in the granular list at `node`. A missing key has its default."""
    if not node.list_keys:
        if item is None or type(item) in (dict, list):
            raise Unidentifiable("an item of a set must be a scalar")
        return "v:" + go_json(item)
    if type(item) is not dict:
        raise Unidentifiable("an item of a keyed list must be an object")
    keys = {}
    for name in node.list_keys:
        if name in item:
            keys[name] = item[name]
        elif (default := field_node(node.items or ANY, name).default) is not None:
            keys[name] = default
    if not keys:
        raise Unidentifiable(f"an item has none of the list's keys: {', '.join(node.list_keys)}")
    return "k:" + go_json(keys)


def group_items(items: list[Any], node: Node) -> dict[str, list[Any]]:
    """The items by name. Writes other than apply may give several items the same keys."""
    groups: dict[str, list[Any]] = {}
    for item in items:
        groups.setdefault(item_element(item, node), []).append(item)
    return groups


def canonical_element(text: str) -> str | None:
    """An element that a client wrote, or None for one of an unknown sort. Raises ValueError."""
    if text[1:2] != ":":
        raise ValueError(f"{text} is not a path element")
    match text[0]:
        case "f":
            return text
        case "i":
            return f"i:{int(text[2:])}"
        case "k" | "v":
            value = _decode_narrowed(text[2:])
            if text[0] == "k" and type(value) is not dict:
                raise ValueError(f"{text} has no keys")
            return text[:2] + go_json(value)
    return None


def show_element(element: str) -> str:
    """As paths in errors have it: `.name`, `[port=80]` or `[="a"]`."""
    if element[0] == "f":
        return f".{element[2:]}"
    value = decode(element[2:])
    keys = value if element[0] == "k" else {"": value}
    pairs = (f"{name}={_encode_sorted(each).decode()}" for name, each in keys.items())
    return f"[{','.join(pairs)}]"
