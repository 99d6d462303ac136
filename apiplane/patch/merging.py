"""The object that an apply leads to: the configuration laid over it, less what was given up."""

from collections import Counter, deque
from typing import Any

from apiplane.patch.configuration import claimed_fields
from apiplane.patch.elements import ANY, field_node, is_granular, item_element
from apiplane.patch.fieldsets import Fields, has_itself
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


def release(value: Any, node: Node, previous: Fields, owned: Fields, applied: Fields) -> Any:
    """Drop what the applier claimed last time and nobody owns now. Does not change `value`.

    `applied` is what it claims now. A container that loses all its parts becomes null, unless
    it is applied as empty.
    """
    if not previous or not value or not is_granular(value, node):
        return value
    if type(value) is dict:
        parts = [("f:" + name, name, each, field_node(node, name)) for name, each in value.items()]
    else:
        parts = [(item_element(item, node), None, item, node.items or ANY) for item in value]
    kept = []
    for element, name, part, part_node in parts:
        if element in previous:
            # A declared field belongs to whoever owns something under it.
            declared = name in node.properties
            was_claimed = declared or has_itself(previous[element])
            is_owned = element in owned and (declared or has_itself(owned[element]))
            if was_claimed and not is_owned and (not declared or _is_claimable(part, part_node)):
                continue
            below = owned.get(element, {}), applied.get(element, {})
            rest = release(part, part_node, previous[element], *below)
            emptied = rest is None and part is not None
            part = type(part)() if emptied and applied.get(element) == {} else rest
        kept.append((name, part))
    if not kept:
        return None
    return dict(kept) if type(value) is dict else [part for _, part in kept]


def _is_claimable(value: Any, node: Node) -> bool:
    """False for an empty granular list, and for an object that holds only such lists."""
    return not is_granular(value, node) or value == {} or bool(claimed_fields(value, node))
