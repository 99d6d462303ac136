"""Who owns which fields after a create, an update or a patch other than apply."""

from apiplane.api.objects import Json
from apiplane.patch import fieldsets
from apiplane.patch.elements import Unidentifiable
from apiplane.patch.entries import (
    MAX_UPDATE_ENTRIES,
    UPDATE,
    cap_updates,
    identity,
    parse_entries,
    store_entries,
    with_fields,
)
from apiplane.patch.fieldsets import Fields
from apiplane.patch.writer import Effect, Writer
from apiplane.schema.node import Node

_NEVER_OWNED_METADATA = frozenset(
    (
        ".",
        "f:creationTimestamp",
        "f:generation",
        "f:managedFields",
        "f:name",
        "f:namespace",
        "f:resourceVersion",
        "f:selfLink",
        "f:uid",
    )
)


def record_update(live: Json | None, obj: Json, root: Node, writer: Writer, blank: Json) -> None:
    """Set the managedFields of `obj`, which replaces `live`, or is new and replaces `blank`."""
    meta = obj["metadata"]
    stored = live["metadata"].get("managedFields") if live else None
    supplied = meta.pop("managedFields", None)
    if supplied is None or writer.subresource or supplied == stored:
        entries = stored
    elif supplied in ([], [{}]):
        entries = None
    else:
        entries = parse_entries(supplied) or stored
    if live is not None and not entries:
        # Ownership that was cleared stays so until the next apply.
        return
    if live is None and entries:
        # The blank has no version to be converted from.
        writer = writer._replace(versions=None)
    if stored:
        # Then the comparison passes over them.
        meta["managedFields"] = stored
    try:
        entries = after_update(
            writer.recognized(entries) if entries else [], live or blank, obj, root, writer
        )
    except Unidentifiable:
        entries = []
    store_entries(obj, entries)


def after_update(
    entries: list[Json], old: Json, new: Json, root: Node, writer: Writer
) -> list[Json]:
    """The writer gains what it wrote, and everyone else loses that and what was removed."""
    effect = writer.effect(old, new, root, entries)
    gained = ownable(effect.own.written)
    entries = take_away(entries, effect)
    if gained:
        own = writer.entry(UPDATE, gained)
        for index, entry in enumerate(entries):
            if identity(entry) == identity(own):
                own["fieldsV1"] = fieldsets.union(entries.pop(index)["fieldsV1"], gained)
                break
        entries.append(own)
    return cap_updates(entries) if len(entries) > MAX_UPDATE_ENTRIES else entries


def take_away(entries: list[Json], effect: Effect) -> list[Json]:
    """The entries without the changed fields, and without those that are left with none."""
    kept = []
    for entry in entries:
        changes = effect.seen_by(entry)
        fields = fieldsets.fit_to_schema(entry["fieldsV1"], changes.root, changes.touched)
        if fields := fieldsets.difference(fields, changes.touched):
            kept.append(with_fields(entry, fields))
    return kept


def ownable(fields: Fields) -> Fields:
    """Without the fields that identify an object or are the server's bookkeeping."""
    result = dict(fields)
    result.pop("f:apiVersion", None)
    result.pop("f:kind", None)
    metadata = result.pop("f:metadata", {})
    if metadata := {k: below for k, below in metadata.items() if k not in _NEVER_OWNED_METADATA}:
        result["f:metadata"] = metadata
    return result
