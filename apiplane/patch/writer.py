"""Who writes, and how the write looks to those who own fields in other versions of the kind."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

from apiplane.api.objects import Json, split_api_version
from apiplane.patch import fieldsets
from apiplane.patch.changes import Changes, compare
from apiplane.patch.entries import by_identity, new_entry
from apiplane.patch.fieldsets import Fields
from apiplane.schema.node import Node


class Versions(Protocol):
    """For a kind whose fields move between versions. An entry's paths are its own version's."""

    def root(self, api_version: str) -> Node | None:
        """None where that version's paths can be taken for the writer's."""

    def convert(self, objects: list[Json], api_version: str) -> list[Json]:
        """Does not change the objects."""


class Writer(NamedTuple):
    manager: str
    api_version: str
    subresource: str
    unowned: Sequence[tuple[str, ...]]
    """What a writer to this endpoint neither gains nor takes from others."""
    time: str
    versions: Versions | None = None
    spares_all_versions: bool = True
    """False where `unowned` spares only owners in the writer's version, as for custom kinds."""

    def entry(self, operation: str, fields: Fields) -> Json:
        return new_entry(
            self.manager, operation, self.api_version, self.subresource, self.time, fields
        )

    def recognized(self, entries: list[Json]) -> list[Json]:
        """One entry for each owner. Those who wrote through another API group are forgotten."""
        if len(entries) == 1 and entries[0]["apiVersion"] == self.api_version:
            return entries
        group = split_api_version(self.api_version)[0]
        in_group = (each for each in entries if split_api_version(each["apiVersion"])[0] == group)
        return list(by_identity(in_group).values())

    def within_reach(self, fields: Fields) -> Fields:
        for path in self.unowned:
            fields = fieldsets.without_subtree(fields, path)
        return fields

    def foreign_roots(self, entries: Iterable[Json]) -> dict[str, Node]:
        """Of the entries' versions, those whose paths are not the writer's."""
        names = self._other_versions(entries)
        return {
            name: root for name in names if (root := self.versions and self.versions.root(name))
        }

    def convert(self, objects: list[Json], api_version: str) -> list[Json]:
        if self.versions is None or objects[0]["apiVersion"] == api_version:
            return objects
        return self.versions.convert(objects, api_version)

    def effect(self, old: Json, new: Json, root: Node, entries: list[Json]) -> "Effect":
        """Raises Unidentifiable."""
        whole = compare(old, new, root)
        own = self._within_reach(whole)
        elsewhere = {}
        for version in self._other_versions(entries) if entries else ():
            changes = whole
            if foreign := self.versions and self.versions.root(version):
                before, after = self.convert([old, new], version)
                changes = compare(before, after, foreign)
            elsewhere[version] = (
                self._within_reach(changes) if self.spares_all_versions else changes
            )
        return Effect(own, elsewhere)

    def _other_versions(self, entries: Iterable[Json]) -> list[str]:
        return sorted({entry["apiVersion"] for entry in entries} - {self.api_version})

    def _within_reach(self, changes: Changes) -> Changes:
        written, touched, root = changes
        return Changes(self.within_reach(written), self.within_reach(touched), root)


class Effect(NamedTuple):
    """What one write changes."""

    own: Changes
    elsewhere: dict[str, Changes]

    def seen_by(self, entry: Json) -> Changes:
        return self.elsewhere.get(entry["apiVersion"], self.own)
