"""Who owns which fields after a create, an update or a patch other than apply."""

from collections.abc import Sequence
from typing import NamedTuple

from apiplane.api.objects import Json
from apiplane.patch import fieldsets
from apiplane.patch.changes import Changes, compare
from apiplane.patch.elements import Unidentifiable
from apiplane.patch.entries import (
    MAX_UPDATE_ENTRIES,
    UPDATE,
    cap_updates,
    identity,
    new_entry,
    parse_entries,
    store_entries,
    with_fields,
)
from apiplane.patch.fieldsets import Fields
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


class Writer(NamedTuple):
    manager: str
    api_version: str
    subresource: str
    unowned: Sequence[tuple[str, ...]]
    """What a writer to this endpoint neither gains nor takes from others."""
    time: str

    def entry(self, operation: str, fields: Fields) -> Json:
        return new_entry(
            self.manager, operation, self.api_version, self.subresource, self.time, fields
        )

    def within_reach(self, fields: Fields) -> Fields:
        for path in self.unowned:
            fields = fieldsets.without_subtree(fields, path)
        return fields

    def changes(self, old: Json, new: Json, root: Node) -> Changes:
        """Raises Unidentifiable."""
        written, removed = compare(old, new, root)
        return Changes(self.within_reach(written), removed and self.within_reach(removed))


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
    if stored:
        # Then the comparison passes over them.
        meta["managedFields"] = stored
    try:
        entries = after_update(
            entries or [], writer.changes(live or blank, obj, root), root, writer
        )
    except Unidentifiable:
        entries = []
    store_entries(obj, entries)


def after_update(entries: list[Json], changes: Changes, root: Node, writer: Writer) -> list[Json]:
    """The writer gains what it wrote, and everyone else loses that and what was removed."""
    gained = ownable(changes.written)
    entries = take_away(entries, changes, root) if entries else []
    if gained:
        own = writer.entry(UPDATE, gained)
        for index, entry in enumerate(entries):
            if identity(entry) == identity(own):
                own["fieldsV1"] = fieldsets.union(entries.pop(index)["fieldsV1"], gained)
                break
        entries.append(own)
    return cap_updates(entries) if len(entries) > MAX_UPDATE_ENTRIES else entries


def take_away(entries: list[Json], changes: Changes, root: Node) -> list[Json]:
    """The entries without the changed fields, and without those that are left with none."""
    lost = fieldsets.union(*changes) if changes.removed else changes.written
    return [
        with_fields(entry, fields)
        for entry in entries
        if (
            fields := fieldsets.difference(
                fieldsets.fit_to_schema(entry["fieldsV1"], root, lost), lost
            )
        )
    ]


def ownable(fields: Fields) -> Fields:
    """Without the fields that identify an object or are the server's bookkeeping."""
    result = dict(fields)
    result.pop("f:apiVersion", None)
    result.pop("f:kind", None)
    metadata = result.pop("f:metadata", {})
    if metadata := {k: below for k, below in metadata.items() if k not in _NEVER_OWNED_METADATA}:
        result["f:metadata"] = metadata
    return result
