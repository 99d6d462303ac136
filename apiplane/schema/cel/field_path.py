"""A rule's `fieldPath`, which moves the blame to a place below the rule's own."""

import re

from apiplane.schema.node import Node

_STEP = re.compile(r"\.([^.\[\]]+)|\['((?:[^'\\]|\\[abfnrtv'\\])*+)'\]")
_ESCAPE = re.compile(r"\\(.)")
_CONTROLS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))


def resolve_field_path(path: str, node: Node) -> str | None:
    """The path as causes spell it, or None if it is malformed or leads out of the schema."""
    steps, position = [], 0
    while position < len(path):
        step = _STEP.match(path, position)
        if step is None:
            return None
        name = step[1] or _ESCAPE.sub(lambda found: _CONTROLS.get(found[1], found[1]), step[2])
        child = node.properties.get(name) if node.properties else node.additional
        if child is None:
            return None
        steps.append(f".{name}" if node.properties else f"[{name}]")
        node, position = child, step.end()
    return "".join(steps).removeprefix(".")
