"""An applied configuration: whether it fits its kind, and which fields it claims."""

from typing import Any

from apiplane.api.objects import Json
from apiplane.patch.elements import (
    ANY,
    Unidentifiable,
    field_node,
    is_granular,
    item_element,
    show_element,
)
from apiplane.patch.errors import misfit
from apiplane.patch.fieldsets import Fields
from apiplane.schema.node import Node

_NUMBER = (int, float)
_TYPES: dict[str, tuple[type, ...]] = {
    "object": (dict,),
    "array": (list,),
    "string": (str,),
    "boolean": (bool,),
    "integer": _NUMBER,
    "number": _NUMBER,
}
_SCALARS = (str, bool, *_NUMBER)


class _Problem(Exception):
    """Gathers its path on the way up, so that a sound configuration pays for none."""

    path = ""


def check_configuration(config: Json, root: Node) -> None:
    """Refuse undeclared fields, values of the wrong type, and list items with unsound keys."""
    try:
        _check(config, root, open_ended=False)
    except _Problem as problem:
        raise misfit(
            f"the applied object does not fit its kind: {problem.path}: {problem}"
        ) from None


def _accepted_types(node: Node) -> tuple[type, ...] | None:
    # Validation has the say on strings that have a format, such as times.
    if node.type == "string" and node.source.get("format") not in (None, "byte"):
        return _SCALARS
    return _TYPES.get(node.type)


def _check(value: Any, node: Node, open_ended: bool) -> None:
    """`open_ended`: an ancestor preserves unknown fields, so none is refused below it."""
    accepted = _accepted_types(node)
    if value is not None and accepted and type(value) not in accepted:
        raise _Problem(f"expected {node.type}")
    if type(value) is dict:
        _check_fields(value, node, open_ended or node.preserve_unknown)
    elif type(value) is list:
        _check_items(value, node, open_ended or node.preserve_unknown)


def _check_fields(value: Json, node: Node, open_ended: bool) -> None:
    closed = node.properties and not open_ended and not node.source.get("additionalProperties")
    for name, child in value.items():
        try:
            if closed and name not in node.properties:
                raise _Problem("field not declared in schema")
            _check(child, field_node(node, name), open_ended)
        except _Problem as problem:
            problem.path = f".{name}{problem.path}"
            raise


def _check_items(items: list[Any], node: Node, open_ended: bool) -> None:
    seen = set()
    for index, item in enumerate(items):
        element = ""
        if node.list_type != "atomic":
            try:
                element = item_element(item, node)
            except Unidentifiable as why:
                raise _Problem(f"item {index}: {why}") from None
            if element in seen:
                raise _Problem(f"duplicate entries for key {show_element(element)}")
            seen.add(element)
        try:
            _check(item, node.items or ANY, open_ended)
        except _Problem as problem:
            problem.path = (show_element(element) if element else f"[{index}]") + problem.path
            raise


def claimed_fields(value: Any, node: Node) -> Fields:
    """What applying a granular value claims.

    That is its leaves, list items and map entries, but not the declared fields that only lead
    to those. Raises Unidentifiable.
    """
    if type(value) is list:
        return {item_element(item, node): _claimed_with(item, node.items or ANY) for item in value}
    fields = {}
    for name, child in value.items():
        declared = node.properties.get(name)
        if declared is None:
            fields["f:" + name] = _claimed_with(child, node.additional or ANY)
        elif not is_granular(child, declared) or child == {}:
            fields["f:" + name] = {}
        elif below := claimed_fields(child, declared):
            fields["f:" + name] = below
    return fields


def _claimed_with(value: Any, node: Node) -> Fields:
    """What lies below a path that is itself claimed."""
    below = claimed_fields(value, node) if is_granular(value, node) else {}
    return {".": {}} | below if below else below
