"""The resources that kube-apiserver serves by default."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from apiplane.api.objects import split_api_version
from apiplane.schema.builtin import table


class BuiltInSubresource(NamedTuple):
    group: str
    version: str
    kind: str
    verbs: tuple[str, ...]


class BuiltInResource(NamedTuple):
    group: str
    version: str
    kind: str
    plural: str
    singular: str
    namespaced: bool
    short_names: tuple[str, ...]
    categories: tuple[str, ...]
    verbs: tuple[str, ...]
    subresources: Mapping[str, BuiltInSubresource]
    type_name: str
    """What `builtin_schema` takes."""
    group_priority: int
    version_priority: int


@cache
def builtin_resources() -> tuple[BuiltInResource, ...]:
    return tuple(
        _resource(api_version, plural, served)
        for api_version, served in table.group_versions().items()
        for plural in served.resources
        if "/" not in plural
    )


def _resource(api_version: str, plural: str, served: table.GroupVersion) -> BuiltInResource:
    group, version = split_api_version(api_version)
    entry = served.resources[plural]
    subresources = {
        path.removeprefix(f"{plural}/"): BuiltInSubresource(
            below.group or group, below.version or version, below.kind, below.verbs
        )
        for path, below in served.resources.items()
        if path.startswith(f"{plural}/")
    }
    return BuiltInResource(
        group=group,
        version=version,
        kind=entry.kind,
        plural=plural,
        singular=entry.singular_name,
        namespaced=entry.namespaced,
        short_names=entry.short_names,
        categories=entry.categories,
        verbs=entry.verbs,
        subresources=subresources,
        type_name=table.kinds()[f"{api_version}/{entry.kind}"],
        group_priority=served.group_priority,
        version_priority=served.version_priority,
    )
