"""Carries the ownership of an object's replica count to its Scale, and back."""

from collections.abc import Sequence

from apiplane.api.objects import Json
from apiplane.patch import fieldsets
from apiplane.patch.entries import by_identity, identity, with_fields

_IN_SCALE = fieldsets.of_path(("spec", "replicas"))


def entries_for_scale(obj: Json, path: Sequence[str], scale_version: str) -> list[Json]:
    replicas = fieldsets.of_path(path)
    return [
        entry | {"apiVersion": scale_version, "fieldsV1": _IN_SCALE}
        for entry in by_identity(obj["metadata"].get("managedFields", ())).values()
        if fieldsets.intersection(entry["fieldsV1"], replicas)
    ]


def entries_after_scaling(obj: Json, path: Sequence[str], scale: Json) -> list[Json]:
    """The entries of `obj`, once `scale` was written in its place.

    As in Kubernetes, whoever owns the count by an update gets an entry for it alone, and an entry
    that arises here has no time.
    """
    replicas = fieldsets.of_path(path)
    owners = by_identity(
        entry
        for entry in scale["metadata"].get("managedFields", ())
        if fieldsets.intersection(entry["fieldsV1"], _IN_SCALE)
    )
    entries = []
    for entry in by_identity(obj["metadata"].get("managedFields", ())).values():
        rest = fieldsets.difference(entry["fieldsV1"], replicas)
        if rest is entry["fieldsV1"]:
            entries.append(entry)
        elif identity(entry) in owners:
            del owners[identity(entry)]
            entries.append(entry)
        elif rest:
            entries.append(with_fields(entry, rest))
    for owner in owners.values():
        entry = owner | {"apiVersion": obj["apiVersion"], "fieldsV1": replicas}
        entry.pop("time", None)
        entries.append(entry)
    return entries
