"""The entries of `metadata.managedFields`. An entry is never changed, only replaced."""

from collections.abc import Iterable
from typing import Any

from apiplane.api.objects import Json
from apiplane.patch import fieldsets
from apiplane.patch.fieldsets import Fields

APPLY = "Apply"
UPDATE = "Update"
MAX_UPDATE_ENTRIES = 10

Identity = tuple[str, str, str, str]


def new_entry(
    manager: str, operation: str, api_version: str, subresource: str, time: str, fields: Fields
) -> Json:
    entry = {
        "manager": manager or "unknown",
        "operation": operation,
        "apiVersion": api_version,
        "time": time,
        "fieldsType": "FieldsV1",
        "fieldsV1": fields,
    }
    if not time:
        del entry["time"]
    if subresource:
        entry["subresource"] = subresource
    return entry


def identity(entry: Json) -> Identity:
    """A manager has one entry for what it applies, and one for each version that it updates."""
    operation = entry["operation"]
    api_version = entry["apiVersion"] if operation == UPDATE else ""
    return entry.get("manager", ""), operation, api_version, entry.get("subresource", "")


def by_identity(entries: Iterable[Json]) -> dict[Identity, Json]:
    """Of entries with one identity, the last counts."""
    return {identity(entry): entry for entry in entries}


def with_fields(entry: Json, fields: Fields) -> Json:
    return entry if fields is entry["fieldsV1"] else entry | {"fieldsV1": fields}


def parse_entries(supplied: Any) -> list[Json]:
    """Entries as a client wrote them, or none if any is unsound."""
    entries = []
    for entry in supplied:
        if not (
            type(entry) is dict
            and entry.get("operation") in (APPLY, UPDATE)
            and entry.get("apiVersion")
            and entry.get("fieldsType") == "FieldsV1"
        ):
            return []
        try:
            fields = fieldsets.parse(entry.get("fieldsV1"))
        except (ValueError, RecursionError):
            return []
        entries.append(entry | {"fieldsV1": fields})
    return entries


def store_entries(obj: Json, entries: list[Json]) -> None:
    """Give an object these entries, appliers first and then by age."""
    if len(entries) > 1:
        entries.sort(key=_rank)
    if entries:
        obj["metadata"]["managedFields"] = entries
    else:
        obj["metadata"].pop("managedFields", None)


def _rank(entry: Json) -> tuple[str, ...]:
    return (
        entry["operation"],
        entry.get("time") or "",
        entry.get("manager", ""),
        entry["apiVersion"],
        entry.get("subresource", ""),
    )


def cap_updates(entries: list[Json]) -> list[Json]:
    """Keep the number of update entries down by pooling the oldest, version by version."""
    updates = sorted((entry for entry in entries if entry["operation"] == UPDATE), key=_rank)
    excess = len(updates) - MAX_UPDATE_ENTRIES
    kept = by_identity(entries)
    oldest: dict[str, Json] = {}
    for entry in updates:
        if excess <= 0:
            break
        first = oldest.setdefault(entry["apiVersion"], entry)
        pool = new_entry(
            "ancient-changes", UPDATE, entry["apiVersion"], "", entry.get("time", ""), {}
        )
        if entry is first or identity(entry) == identity(pool):
            continue
        pooled = kept.get(identity(pool)) or kept.pop(identity(first))
        pool["fieldsV1"] = fieldsets.union(pooled["fieldsV1"], entry["fieldsV1"])
        kept[identity(pool)] = pool
        del kept[identity(entry)]
        excess -= 1
    return list(kept.values())
