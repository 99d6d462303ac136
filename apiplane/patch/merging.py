"""Lays an applied configuration over an object."""

from collections import Counter, deque
from typing import Any

from apiplane.patch.elements import ANY, field_node, is_granular, item_element
from apiplane.schema.node import Node


def overlay(live: Any, config: Any, node: Node) -> Any:
    """Changes neither value, and shares parts with both. Raises Unidentifiable."""
    if not live or not is_granular(live, node):
        return config
    if config is None:
        # Null claims the field but removes nothing, for other managers may own its parts.
        return live
    if type(config) is not type(live):
        return config
    if type(live) is list:
        return _overlay_items(live, config, node)
    merged = dict(live)
    for name, value in config.items():
        merged[name] = overlay(live.get(name), value, field_node(node, name))
    return merged


def _overlay_items(live: list[Any], config: list[Any], node: Node) -> list[Any]:
    """Applied items come in the applied order, and the others stay behind what they followed."""
    applied = {item_element(item, node): item for item in config}
    waiting = deque((item_element(item, node), item) for item in live)
    counts = Counter(element for element, _ in waiting)
    # An applied item replaces live ones that share their keys.
    bases = {element: item for element, item in waiting if counts[element] == 1}
    shared = deque(element for element in applied if element in counts)
    merged = []
    for element, item in applied.items():
        anchor = shared[0] if shared else None
        while waiting and waiting[0][0] != anchor:
            passed, live_item = waiting.popleft()
            if passed not in applied:
                merged.append(live_item)
            elif anchor is None:
                break
        if element == anchor:
            shared.popleft()
            if waiting:
                waiting.popleft()
        merged.append(overlay(bases.get(element), item, node.items or ANY))
    return merged + [item for element, item in waiting if element not in applied]
