"""Reads classic discovery, which every extension over HTTPS serves, into the aggregated form."""

import msgspec

from apiplane.api.errors import BadGateway
from apiplane.api.objects import Json


class _Entry(msgspec.Struct, rename="camel"):
    name: str
    kind: str = ""
    singular_name: str = ""
    namespaced: bool = False
    group: str = ""
    version: str = ""
    verbs: list[str] | None = None
    short_names: list[str] | None = None
    categories: list[str] | None = None


class _ResourceList(msgspec.Struct):
    resources: list[_Entry] | None


def read_resource_list(document: bytes, group: str, version: str) -> list[Json]:
    try:
        entries = msgspec.json.decode(document, type=_ResourceList).resources or ()
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadGateway(f"its discovery document is no APIResourceList: {error}") from None
    resources: dict[str, Json] = {}
    for entry in entries:
        plural, _, subresource = entry.name.partition("/")
        kind = {"group": group, "version": version, "kind": entry.kind}
        if entry.version:
            kind |= {"group": entry.group, "version": entry.version}
        described = {"responseKind": kind, "verbs": entry.verbs or []}
        # Metrics servers list subresources without their parents, which then have no kind.
        resource = resources.setdefault(
            plural,
            {
                "resource": plural,
                "responseKind": {"group": "", "version": "", "kind": ""},
                "scope": "Namespaced" if entry.namespaced else "Cluster",
                "singularResource": "",
                "verbs": [],
            },
        )
        if subresource:
            below = {"subresource": subresource, **described}
            resource.setdefault("subresources", []).append(below)
        else:
            aliases = {"shortNames": entry.short_names, "categories": entry.categories}
            resource |= described | {name: value for name, value in aliases.items() if value}
            resource["singularResource"] = entry.singular_name or entry.kind.lower()
    return list(resources.values())
