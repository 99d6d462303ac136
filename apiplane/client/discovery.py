"""Finds out from a server where it serves a kind."""

import asyncio
from dataclasses import dataclass
from urllib.parse import quote

from apiplane.api.errors import ApiError, NotFound, Unavailable
from apiplane.api.objects import split_api_version
from apiplane.client.session import Client

_CONCURRENT_REQUESTS = 16


@dataclass(frozen=True)
class ApiResource:
    """What discovery says of a resource. A caller that knows it can build one and skip asking."""

    api_version: str
    kind: str
    plural: str
    namespaced: bool
    singular: str = ""
    short_names: tuple[str, ...] = ()
    verbs: frozenset[str] = frozenset()
    subresources: frozenset[str] = frozenset()


def api_path(api_version: str) -> str:
    group, version = (quote(part, safe="") for part in split_api_version(api_version))
    return f"/apis/{group}/{version}" if group else f"/api/{version}"


async def find_kind(client: Client, api_version: str, kind: str) -> ApiResource:
    """The resource that a manifest belongs to."""
    try:
        resources = await _resources(client, api_version)
    except NotFound:
        resources = []
    for resource in resources:
        if resource.kind == kind:
            return resource
    raise NotFound(f"the server has no kind {kind} in {api_version}")


async def find_resource(client: Client, typed: str) -> ApiResource:
    """The resource that a user means by NAME, NAME.GROUP or NAME.VERSION.GROUP.

    NAME is a kind, plural, singular or short name, in any case. As in kubectl, a full name beats a
    short one, and an earlier group a later one. A group that is down hides only its own resources.
    """
    name, _, qualifier = typed.lower().partition(".")
    wanted = [each for each in await _api_versions(client) if _qualifies(each, qualifier)]
    turns = asyncio.Semaphore(_CONCURRENT_REQUESTS)
    failures: list[str] = []

    async def read(api_version: str) -> list[ApiResource]:
        try:
            async with turns:
                return await _resources(client, api_version)
        except ApiError as error:
            failures.append(f"{api_version} ({error})")
            return []

    resources = [each for found in await asyncio.gather(*map(read, wanted)) for each in found]
    by_name = [
        each for each in resources if name in (each.plural, each.singular, each.kind.lower())
    ]
    if matches := by_name or [each for each in resources if name in each.short_names]:
        return matches[0]
    if failures:
        raise Unavailable(
            f"found no resource type {typed!r}, but could not ask {', '.join(failures)}"
        )
    raise NotFound(f"the server has no resource type {typed!r}")


async def _api_versions(client: Client) -> list[str]:
    """In the server's order of preference."""
    groups = (await client.request("GET", "/apis")).get("groups") or ()
    versions = (
        version["groupVersion"]
        for group in groups
        for version in (group.get("preferredVersion"), *group["versions"])
        if version
    )
    return ["v1", *dict.fromkeys(versions)]


def _qualifies(api_version: str, qualifier: str) -> bool:
    group, version = split_api_version(api_version)
    return not qualifier or qualifier in (group, f"{version}.{group}")


async def _resources(client: Client, api_version: str) -> list[ApiResource]:
    entries = (await client.request("GET", api_path(api_version))).get("resources") or ()
    subresources: dict[str, set[str]] = {}
    for entry in entries:
        plural, _, subresource = entry["name"].partition("/")
        subresources.setdefault(plural, set()).add(subresource)
    return [
        ApiResource(
            api_version,
            entry["kind"],
            entry["name"],
            entry["namespaced"],
            entry.get("singularName", ""),
            tuple(entry.get("shortNames") or ()),
            frozenset(entry.get("verbs") or ()),
            frozenset(subresources[entry["name"]] - {""}),
        )
        for entry in entries
        if "/" not in entry["name"]
    ]
