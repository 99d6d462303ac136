"""What built-in kinds have in common."""

from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar

from apiplane.api.metadata import FOREGROUND, ORPHAN
from apiplane.api.objects import Json, copy_fields
from apiplane.rest.behavior import Behavior, FieldPath
from apiplane.rest.resource import Column, Conversion, Scale, Subresource
from apiplane.schema.builtin import BuiltInSchema
from apiplane.storage.contract import Storage

Storages = Callable[[str, str], Storage]
"""The store of a group and plural. All of them share transactions."""


class BuiltIn(Behavior):
    """The behavior of a built-in kind at one version, and the parts of its Resource."""

    unconditional_update = True
    has_generation = False

    columns: ClassVar[Sequence[Column]] = ()
    selectable_fields: ClassVar[Mapping[str, Callable[[Json], str]]] = {}
    partial_updates: ClassVar[Sequence[str]] = ()
    scale: ClassVar[Scale | None] = None
    subresources: ClassVar[Mapping[str, Subresource]] = {}
    conversion: ClassVar[Conversion | None] = None
    stored_in: ClassVar[tuple[str, str] | None] = None
    """The group and plural of its store, where that is another resource's."""
    deprecation: ClassVar[str] = ""
    any_finalizer: ClassVar[bool] = False
    """Its own finalizers may lack a domain prefix, as those of custom resources may."""

    def __init__(self, schema: BuiltInSchema, storages: Storages, *, has_status: bool) -> None:
        super().__init__(has_status=has_status)
        self.schema = schema
        self.storages = storages

    def check_finalizer(self, name: str) -> list[str]:
        if self.any_finalizer or "/" in name or name in ("kubernetes", ORPHAN, FOREGROUND):
            return []
        return ["must be a standard finalizer, or have a domain prefix"]

    def confine(self, obj: Json, old: Json | None, subresource: str) -> None:
        if subresource and old is not None:
            copy_fields(old, obj, ["spec"])
        elif self.has_status:
            copy_fields(old or self.blank(), obj, ["status"])

    def settle(self, obj: Json) -> None:
        self.schema.as_stored(obj)

    def unowned_fields(self, subresource: str) -> Sequence[FieldPath]:
        return (("spec",),) if subresource else super().unowned_fields(subresource)

    def blank(self) -> Json:
        """An object with nothing set: only the fields that Kubernetes always writes."""
        obj: Json = {}
        self.schema.normalize(obj)
        return obj
