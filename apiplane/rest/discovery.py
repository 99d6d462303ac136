"""The discovery documents, aggregated and classic. The classic ones derive from the other."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from apiplane.api.objects import Json, join_api_version
from apiplane.rest.published import Published
from apiplane.rest.resource import Resource

Groups = Mapping[str, Sequence[Published]]

_VERSION = re.compile(r"v([0-9]+)(?:(alpha|beta)([0-9]+))?")
_MATURITY = {None: 0, "beta": 1, "alpha": 2}
_KIND_FIELDS = ("group", "version", "kind")


def version_order(version: str) -> tuple[int, int, int, str]:
    """Sorts the most preferred first: v2, v1, v1beta2, v1beta1, v1alpha1, then the rest."""
    if match := _VERSION.fullmatch(version):
        return _MATURITY[match[2]], -int(match[1]), -int(match[3] or 0), ""
    return len(_MATURITY), 0, 0, version


def describe(resource: Resource) -> Json:
    def kind_at(name: str) -> Json:
        return dict(zip(_KIND_FIELDS, resource.kind_at(name), strict=True))

    optional = {
        "shortNames": list(resource.short_names),
        "categories": list(resource.categories),
        "subresources": [
            {"subresource": name, "responseKind": kind_at(name), "verbs": list(verbs)}
            for name, verbs in sorted(resource.endpoints.items())
            if name and verbs
        ],
    }
    return {
        "resource": resource.plural,
        "responseKind": kind_at(""),
        "scope": "Namespaced" if resource.namespaced else "Cluster",
        "singularResource": resource.singular,
        "verbs": list(resource.endpoints[""]),
        **{name: value for name, value in optional.items() if value},
    }


def by_group(published: Iterable[Published]) -> Groups:
    """Groups and their versions, each in the order that clients should prefer them."""
    groups: dict[str, list[Published]] = defaultdict(list)
    for entry in sorted(published, key=lambda p: (-p.version_priority, version_order(p.version))):
        groups[entry.group].append(entry)
    rank = {name: -max(p.group_priority for p in versions) for name, versions in groups.items()}
    return {name: groups[name] for name in sorted(groups, key=lambda name: (rank[name], name))}


def aggregated(groups: Groups) -> Json:
    items = [
        {
            "metadata": {"name": name} if name else {},
            "versions": [
                {"version": p.version, "resources": p.resources, "freshness": "Current"}
                for p in versions
            ],
        }
        for name, versions in groups.items()
    ]
    kind = {"kind": "APIGroupDiscoveryList", "apiVersion": "apidiscovery.k8s.io/v2"}
    return {**kind, "metadata": {}, "items": items}


def core_versions(versions: Sequence[Published]) -> Json:
    names = [entry.version for entry in versions]
    return {"kind": "APIVersions", "versions": names, "serverAddressByClientCIDRs": []}


def _group(versions: Sequence[Published]) -> Json:
    listed = [
        {"groupVersion": join_api_version(entry.group, entry.version), "version": entry.version}
        for entry in versions
    ]
    return {"name": versions[0].group, "versions": listed, "preferredVersion": listed[0]}


def group(versions: Sequence[Published]) -> Json:
    return {"kind": "APIGroup", "apiVersion": "v1", **_group(versions)}


def group_list(groups: Groups) -> Json:
    listed = [_group(versions) for versions in groups.values()]
    return {"kind": "APIGroupList", "apiVersion": "v1", "groups": listed}


def resource_list(published: Published) -> Json:
    return {
        "kind": "APIResourceList",
        "apiVersion": "v1",
        "groupVersion": join_api_version(published.group, published.version),
        "resources": [row for entry in published.resources for row in _rows(published, entry)],
    }


def _rows(published: Published, entry: Json) -> Iterator[Json]:
    def row(name: str, singular: str, source: Json) -> Json:
        kind = source.get("responseKind") or {}
        home = {field: kind.get(field) for field in ("group", "version")}
        is_home = tuple(home.values()) == (published.group, published.version)
        return {
            "name": name,
            "singularName": singular,
            "namespaced": entry.get("scope") == "Namespaced",
            **({} if is_home else {field: value for field, value in home.items() if value}),
            "kind": kind.get("kind", ""),
            "verbs": source.get("verbs") or [],
            **{field: source[field] for field in ("shortNames", "categories") if field in source},
        }

    if entry["responseKind"]["kind"]:
        yield row(entry["resource"], entry.get("singularResource", ""), entry)
    for below in entry.get("subresources") or ():
        yield row(f"{entry['resource']}/{below['subresource']}", "", below)
