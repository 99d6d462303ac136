"""Which fields differ between two objects. Every write comes through here, so it is kept lean."""

from typing import Any, NamedTuple

from apiplane.api.objects import Json, same
from apiplane.patch.elements import ANY, group_items, is_granular, item_element
from apiplane.patch.fieldsets import Fields, union
from apiplane.schema.node import Node

_CONTAINERS = (dict, list)


class Changes(NamedTuple):
    written: Fields
    """Added or modified."""
    touched: Fields
    """Written or removed."""
    root: Node


def compare(old: Json, new: Json, root: Node) -> Changes:
    """Raises Unidentifiable."""
    written: Fields = {}
    removed: Fields = {}
    _compare_fields(old, new, root, written, removed)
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


def _compare_fields(old: Json, new: Json, node: Node, written: Fields, removed: Fields) -> None:
    kept = 0
    for name, value in new.items():
        if name in old:
            kept += 1
            before = old[name]
            if before is value or (before == value and (type(value) is str or same(before, value))):
                continue
            child_node = node.properties.get(name) or node.additional or ANY
            _compare_values(before, value, child_node, "f:" + name, written, removed)
        elif type(value) in _CONTAINERS:
            child_node = node.properties.get(name) or node.additional or ANY
            written["f:" + name] = _whole(value, child_node)
        else:
            written["f:" + name] = {}
    if kept < len(old):
        for name in old.keys() - new.keys():
            child_node = node.properties.get(name) or node.additional or ANY
            removed["f:" + name] = _whole(old[name], child_node)


def _compare_items(
    old: list[Any], new: list[Any], node: Node, written: Fields, removed: Fields
) -> None:
    item_node = node.items or ANY
    gone = group_items(old, node)
    for element, group in group_items(new, node).items():
        before = gone.get(element, [])
        if len(before) == len(group) == 1:
            if not same(before[0], group[0]):
                _compare_values(before[0], group[0], item_node, element, written, removed)
            del gone[element]
        elif len(before) > 1 and len(group) > 1:
            if not same(gone.pop(element), group):
                written[element] = {}
        else:
            written[element] = _whole(group[0], item_node) if len(group) == 1 else {}
    for element, group in gone.items():
        removed[element] = _whole(group[0], item_node) if len(group) == 1 else {}


def _compare_values(
    old: Any, new: Any, node: Node, element: str, written: Fields, removed: Fields
) -> None:
    """Record under `element` how two unequal values differ."""
    old_has_parts, new_has_parts = old and is_granular(old, node), new and is_granular(new, node)
    if not old_has_parts and not new_has_parts:
        written[element] = {}
        return
    written_below: Fields = {}
    removed_below: Fields = {}
    empty = type(old if old_has_parts else new)()
    parts = (old if old_has_parts else empty, new if type(new) is type(empty) else empty)
    if type(empty) is dict:
        _compare_fields(*parts, node, written_below, removed_below)
    else:
        _compare_items(*parts, node, written_below, removed_below)
    if written_below:
        written[element] = written_below
    if removed_below:
        removed[element] = removed_below
    if type(old) is not type(new) and old is not None and new is not None:
        written[element] = _whole(new, node)
