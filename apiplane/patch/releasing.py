"""Removes from an object what an applier no longer applies, and nobody else owns."""

from functools import reduce
from typing import Any

from apiplane.api.objects import Json, same
from apiplane.patch import fieldsets
from apiplane.patch.changes import compare
from apiplane.patch.configuration import claimed_fields
from apiplane.patch.elements import ANY, field_node, is_granular, item_element
from apiplane.patch.fieldsets import Fields, has_itself
from apiplane.patch.writer import Writer
from apiplane.schema.node import Node

_IDENTITY: Fields = {"f:apiVersion": {}, "f:kind": {}, "f:metadata": {"f:name": {}}}


def release(
    obj: Json, root: Node, writer: Writer, previous: Json, claimed: Fields, others: list[Json]
) -> Json:
    """`previous` is the applier's last entry, and `claimed` what it applies now.

    Does not change `obj`, and shares parts with it. Raises Unidentifiable.
    """
    roots = writer.foreign_roots([previous, *others]) | {writer.api_version: root}

    def version_of(entry: Json) -> str:
        return entry["apiVersion"] if entry["apiVersion"] in roots else writer.api_version

    def owned_in(version: str) -> Fields:
        sets = (entry["fieldsV1"] for entry in others if version_of(entry) == version)
        own = claimed if version == writer.api_version else {}
        return reduce(fieldsets.union, sets, fieldsets.union(own, _IDENTITY))

    def drop(whole: Json, version: str, candidates: Fields, kept: Fields) -> Json:
        applied = claimed if version == writer.api_version else {}
        rest: Json = _drop(whole, roots[version], candidates, kept, applied)
        return rest

    home = version_of(previous)
    (at_home,) = writer.convert([obj], home)
    rest = drop(at_home, home, previous["fieldsV1"], owned_in(home))
    if len(roots) == 1:
        return rest
    # Each other version wins back what is owned in it; then the rest of what was given up goes.
    for version in [*sorted(roots.keys() - {home}), home]:
        if same(rest, at_home):
            return obj
        (whole,), (rest,) = writer.convert([obj], version), writer.convert([rest], version)
        kept = fieldsets.union(owned_in(version), _intact(whole, rest, roots[version]))
        every = previous["fieldsV1"] if version == home else claimed_fields(whole, roots[version])
        rest = drop(whole, version, every, kept)
    return writer.convert([rest], writer.api_version)[0]


def _intact(whole: Json, rest: Json, root: Node) -> Fields:
    """A field that was dropped may be back with its default, and so does not count."""
    return fieldsets.difference(claimed_fields(rest, root), compare(whole, rest, root).written)


def _drop(value: Any, node: Node, previous: Fields, owned: Fields, applied: Fields) -> Any:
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
            rest = _drop(part, part_node, previous[element], *below)
            emptied = rest is None and part is not None
            part = type(part)() if emptied and applied.get(element) == {} else rest
        kept.append((name, part))
    if not kept:
        return None
    return dict(kept) if type(value) is dict else [part for _, part in kept]


def _is_claimable(value: Any, node: Node) -> bool:
    """False for an empty granular list, and for an object that holds only such lists."""
    return not is_granular(value, node) or value == {} or bool(claimed_fields(value, node))
