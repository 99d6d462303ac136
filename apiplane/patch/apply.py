"""Server-side apply."""

from itertools import groupby, islice

from apiplane.api.causes import Cause
from apiplane.api.errors import MAX_CAUSES, BadRequest, Conflict
from apiplane.api.objects import Json, clone, dig, same
from apiplane.patch import fieldsets
from apiplane.patch.client_side import KUBECTL, applied_client_side, refresh_last_applied
from apiplane.patch.configuration import check_configuration, claimed_fields
from apiplane.patch.elements import Unidentifiable
from apiplane.patch.entries import APPLY, UPDATE, identity, store_entries, with_fields
from apiplane.patch.errors import misfit
from apiplane.patch.merging import overlay
from apiplane.patch.ownership import after_update, ownable, take_away
from apiplane.patch.releasing import release
from apiplane.patch.writer import Effect, Writer
from apiplane.schema.node import Node


def apply(
    live: Json | None, config: Json, root: Node, writer: Writer, blank: Json, *, force: bool
) -> Json:
    """The object after applying `config`, with its managedFields, but not yet normalized.

    `blank` is the kind's empty object. Raises Conflict, unless `force`, where another manager
    owns a field that would change.
    """
    if config.get("apiVersion") != writer.api_version:
        raise BadRequest(f"the applied object must have the apiVersion {writer.api_version}")
    if dig(config, "metadata", "managedFields") is not None:
        raise BadRequest("metadata.managedFields must be nil")
    check_configuration(config, root)
    current = dict(live or blank)
    current["metadata"] = dict(current.get("metadata") or {})
    entries = current["metadata"].pop("managedFields", None)
    try:
        if live is not None and not entries:
            founder = writer._replace(manager="before-first-apply")
            entries = after_update([], blank, current, root, founder)
        obj, entries = _merge(
            current, writer.recognized(entries or []), config, root, writer, force
        )
    except Unidentifiable as why:
        raise misfit(f"the stored object has a list that cannot be merged: {why}") from None
    if writer.manager == KUBECTL:
        refresh_last_applied(obj, config)
    obj["metadata"] = obj.get("metadata") or {}
    store_entries(obj, entries)
    return obj


def _merge(
    live: Json, entries: list[Json], config: Json, root: Node, writer: Writer, force: bool
) -> tuple[Json, list[Json]]:
    claimed = writer.within_reach(claimed_fields(config, root))
    own = writer.entry(APPLY, ownable(claimed))
    roots = writer.foreign_roots(entries)
    others = {
        identity(entry): _fitted(entry, roots.get(entry["apiVersion"], root)) for entry in entries
    }
    previous = others.pop(identity(own), {})
    entries = list(others.values())

    obj = overlay(live, config, root)
    if previous:
        obj = release(obj, root, writer, previous, claimed, entries)
    effect = writer.effect(live, obj, root, entries)
    if not force:
        _refuse_conflicts(entries, effect, live, writer)
    entries = take_away(entries, effect)
    if same(live, obj):
        del own["time"]
        own |= {"time": previous["time"]} if "time" in previous else {}
    return clone(obj), [*entries, own] if own["fieldsV1"] else entries


def _fitted(entry: Json, root: Node) -> Json:
    fields = entry["fieldsV1"]
    return with_fields(entry, fieldsets.fit_to_schema(fields, root, within=fields))


def _refuse_conflicts(others: list[Json], effect: Effect, live: Json, writer: Writer) -> None:
    contested = [
        (entry, fieldsets.intersection(entry["fieldsV1"], effect.seen_by(entry).written))
        for entry in others
    ]
    if writer.manager == KUBECTL and any(fields for _, fields in contested):
        its_own = applied_client_side(live, effect.own.root, writer.api_version)
        contested = [(entry, fieldsets.difference(fields, its_own)) for entry, fields in contested]
    paths = (
        (_show_manager(entry), path)
        for entry, fields in contested
        for path in fieldsets.show_paths(fields)
    )
    if conflicts := list(islice(paths, MAX_CAUSES)):
        causes = [
            Cause("FieldManagerConflict", path, f"conflict with {manager}")
            for manager, path in conflicts
        ]
        raise Conflict(_summary(conflicts), causes=causes)


def _show_manager(entry: Json) -> str:
    text = f'"{entry.get("manager", "")}"'
    if subresource := entry.get("subresource"):
        text += f' with subresource "{subresource}"'
    if entry["operation"] == UPDATE:
        text += f" using {entry['apiVersion']}"
    return text


def _summary(conflicts: list[tuple[str, str]]) -> str:
    if len(conflicts) == 1:
        return "Apply failed with 1 conflict: conflict with {}: {}".format(*conflicts[0])
    lines = []
    for manager, group in groupby(conflicts, key=lambda conflict: conflict[0]):
        lines += [f"conflicts with {manager}:", *(f"- {path}" for _, path in group)]
    return f"Apply failed with {len(conflicts)} conflicts: " + "\n".join(lines)
