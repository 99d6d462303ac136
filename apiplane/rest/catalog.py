"""Everything that a server serves. Routing, discovery and OpenAPI all come from here."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial

from apiplane.api.objects import Json
from apiplane.rest.discovery import describe
from apiplane.rest.published import Published
from apiplane.rest.resource import Resource

GroupVersion = tuple[str, str]


class Catalog:
    """Never changes. `with_resources` makes the next one."""

    def __init__(
        self,
        resources: Iterable[Resource],
        priorities: Mapping[GroupVersion, tuple[int, int]] | None = None,
    ) -> None:
        """`priorities` are those of the group and the version, where they are not a CRD's."""
        self._resources = {(each.group, each.version, each.plural): each for each in resources}
        self._priorities = priorities or {}
        self._known: dict[tuple[Resource, ...], Published] = {}

    def with_resources(self, resources: Iterable[Resource]) -> "Catalog":
        """Group versions that stay the same keep their `Published`, and so their documents."""
        catalog = Catalog(resources, self._priorities)
        catalog._known = self._known
        return catalog

    def __iter__(self) -> Iterator[Resource]:
        return iter(self._resources.values())

    def find(self, group: str, version: str, plural: str) -> Resource | None:
        return self._resources.get((group, version, plural))

    @cached_property
    def published(self) -> Sequence[Published]:
        grouped: dict[GroupVersion, list[Resource]] = defaultdict(list)
        for (group, version, _), resource in sorted(self._resources.items()):
            grouped[group, version].append(resource)
        self._known = {
            members: self._known.get(members) or self._publish(members)
            for members in map(tuple, grouped.values())
        }
        return tuple(self._known.values())

    def _publish(self, resources: Sequence[Resource]) -> Published:
        group, version = resources[0].group, resources[0].version
        entries = [describe(resource) for resource in resources]
        priorities = self._priorities.get((group, version), ())
        return Published(group, version, entries, partial(_openapi, resources), *priorities)


def _openapi(resources: Sequence[Resource]) -> Json:
    from apiplane.rest.openapi import v3_document

    return v3_document(resources)
