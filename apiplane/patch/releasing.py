"""Removes from an object what an applier no longer applies, and nobody else owns."""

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
        sets = [entry["fieldsV1"] for entry in others if version_of(entry) == version]
        own = claimed if version == writer.api_version else {}
        return fieldsets.union_of([_IDENTITY, own, *sets])

    home = version_of(previous)
    (whole,) = writer.convert([obj], home)
    kept = owned_in(home)
    if len(roots) > 1:
        # Each other version in turn wins back what is owned in it.
        rest = _drop(whole, roots[home], previous["fieldsV1"], kept, None)
        if same(rest, whole):
            return obj
        for version in sorted(roots.keys() - {home}):
            (there,), (rest,) = writer.convert([obj], version), writer.convert([rest], version)
            node = roots[version]
            wanted = fieldsets.union(owned_in(version), _intact(there, rest, node))
            rest = _drop(there, node, claimed_fields(there, node), wanted, None)
        kept = fieldsets.union(kept, _intact(whole, writer.convert([rest], home)[0], roots[home]))
    rest = _drop(whole, roots[home], previous["fieldsV1"], kept, claimed)
    return writer.convert([rest], writer.api_version)[0]


def _intact(whole: Json, rest: Json, root: Node) -> Fields:
    """A field that was dropped may be back with its default, and so does not count."""
    return fieldsets.difference(compare({}, rest, root).written, compare(whole, rest, root).written)


def _drop(value: Any, node: Node, previous: Fields, owned: Fields, applied: Fields | None) -> Any:
    """Drop what the applier claimed last time and nobody owns now. Does not change `value`.

    A container that loses all its parts becomes null. It stays, empty, where `applied` claims it
    so, and everywhere if that is None.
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
            below = owned.get(element, {}), applied and applied.get(element, {})
            rest = _drop(part, part_node, previous[element], *below)
            stays = part is not None and (applied is None or applied.get(element) == {})
            part = type(part)() if rest is None and stays else rest
        kept.append((name, part))
    if not kept:
        return None
    return dict(kept) if type(value) is dict else [part for _, part in kept]


def _is_claimable(value: Any, node: Node) -> bool:
    """False for an empty granular list, and for an object that holds only such lists."""
    return not is_granular(value, node) or value == {} or bool(claimed_fields(value, node))
