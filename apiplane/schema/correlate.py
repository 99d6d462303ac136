"""Pairs the parts of an updated object with what they were, for ratcheting and transition rules.

Only what the schema identifies has a past: declared fields, the values of maps, and the items
of lists of type `map`.
"""

from typing import Any

from apiplane.api.objects import same
from apiplane.schema.node import Node

_SCALARS = frozenset({str, int, float, bool})


def _key(node: Node, item: Any) -> tuple[Any, ...] | None:
    if type(item) is not dict:
        return None
    key = tuple((type(value), value) for value in map(item.get, node.list_keys))
    return key if all(kind in _SCALARS for kind, _ in key) else None


def old_items(node: Node, items: list[Any], old: Any) -> list[Any]:
    """For each item of a list, the old item with the same keys, or None."""
    if node.list_type != "map" or type(old) is not list:
        return [None] * len(items)
    by_key = {_key(node, item): item for item in reversed(old)}
    by_key.pop(None, None)
    return [by_key.get(_key(node, item)) for item in items]


def unchanged(node: Node, value: Any, old: Any, changed: set[int] | None = None) -> bool:
    """Whether an update left a value alone. The order of a `map` list does not count.

    An object that holds a field without a schema always counts as changed, as in Kubernetes.
    `changed` remembers objects by identity, for a caller that goes on to ask about their parts.
    """
    if type(value) is dict and type(old) is dict:
        if changed and id(value) in changed:
            return False
        is_same = value.keys() == old.keys() and all(
            (child := node.properties.get(name, node.additional)) is not None
            and unchanged(child, value[name], old[name], changed)
            for name in value
        )
        if not is_same and changed is not None:
            changed.add(id(value))
        return is_same
    if type(value) is list and type(old) is list and node.list_type == "map" and node.items:
        return len(value) == len(old) and all(
            before is not None and unchanged(node.items, item, before, changed)
            for item, before in zip(value, old_items(node, value, old), strict=True)
        )
    return same(value, old)
