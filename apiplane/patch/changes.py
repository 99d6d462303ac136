"""Which fields differ between two objects. Every write comes through here, so it is kept lean."""

from typing import Any, NamedTuple

from apiplane.api.objects import Json, same
from apiplane.patch.elements import ANY, field_node, group_items, is_granular, item_element
from apiplane.patch.fieldsets import Fields, union
from apiplane.schema.node import Node

_CONTAINERS = (dict, list)
_SKIPPING_DEPTH = 12
"""Down to here, equal values are passed over whole. Doing so at every level would be quadratic."""


class _Difference(NamedTuple):
    written: Fields
    removed: Fields


class Changes(NamedTuple):
    written: Fields
    """Added or modified."""
    touched: Fields
    """Written or removed."""
    root: Node


def compare(old: Json, new: Json, root: Node) -> Changes:
    """Raises Unidentifiable."""
    written, removed = _compare_fields(old, new, root, 0)
    return Changes(written, union(written, removed) if removed else written, root)


def _whole(value: Any, node: Node) -> Fields:
    """What lies below a path that has come or gone: itself and all its parts."""
    if type(value) is dict:
        if not value or node.map_type == "atomic":
            return {}
        fields: Fields = {".": {}}
        for name, child in value.items():
            if type(child) in _CONTAINERS and child:
                child_node = node.properties.get(name) or node.additional or ANY
                fields["f:" + name] = _whole(child, child_node)
            else:
                fields["f:" + name] = {}
        return fields
    if type(value) is not list or not value or node.list_type == "atomic":
        return {}
    fields = {".": {}}
    for item in value:
        element = item_element(item, node)
        # Items that share their keys are owned as one.
        fields[element] = {} if element in fields else _whole(item, node.items or ANY)
    return fields


def _compare_fields(old: Json, new: Json, node: Node, depth: int) -> _Difference:
    written, removed = difference = _Difference({}, {})
    shared = 0
    for name, value in new.items():
        if name in old:
            shared += 1
            before = old[name]
            if before is value or (
                depth < _SKIPPING_DEPTH
                and before == value
                and (type(value) is str or same(before, value))
            ):
                continue
            _compare_values(before, value, field_node(node, name), depth, "f:" + name, difference)
        elif type(value) in _CONTAINERS:
            written["f:" + name] = _whole(value, field_node(node, name))
        else:
            written["f:" + name] = {}
    if shared < len(old):
        for name in old.keys() - new.keys():
            removed["f:" + name] = _whole(old[name], field_node(node, name))
    return difference


def _compare_items(old: list[Any], new: list[Any], node: Node, depth: int) -> _Difference:
    written, removed = difference = _Difference({}, {})
    item_node = node.items or ANY
    gone = group_items(old, node)
    for element, group in group_items(new, node).items():
        before = gone.get(element, [])
        if len(before) == len(group) == 1:
            del gone[element]
            if depth >= _SKIPPING_DEPTH or not same(before, group):
                _compare_values(before[0], group[0], item_node, depth, element, difference)
        elif len(before) > 1 and len(group) > 1:
            if not same(gone.pop(element), group):
                written[element] = {}
        else:
            written[element] = _whole(group[0], item_node) if len(group) == 1 else {}
    for element, group in gone.items():
        removed[element] = _whole(group[0], item_node) if len(group) == 1 else {}
    return difference


def _compare_values(
    old: Any, new: Any, node: Node, depth: int, element: str, difference: _Difference
) -> None:
    """Record under `element` how two values differ."""
    if old and is_granular(old, node):
        pair = old, new if type(new) is type(old) else type(old)()
    elif new and is_granular(new, node):
        pair = type(new)(), new
    else:
        if not same(old, new):
            difference.written[element] = {}
        return
    compare_parts = _compare_fields if type(pair[0]) is dict else _compare_items
    written, removed = compare_parts(*pair, node, depth + 1)
    # Null stands for an empty container. Any other change of type writes the field itself.
    if type(old) is not type(new) and old is not None and new is not None:
        difference.written[element] = _whole(new, node)
    elif written:
        difference.written[element] = written
    if removed:
        difference.removed[element] = removed
