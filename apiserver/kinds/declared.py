"""Built-in kinds whose defaults and rules can be stated as tables."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from typing import Any, ClassVar

from apiplane.api import causes
from apiplane.api.causes import Cause
from apiplane.api.objects import Json, copy_fields, dig
from apiplane.rest.behavior import FieldPath
from apiserver.kinds.base import BuiltIn
from apiserver.kinds.checks import ANYTHING, Check, run

_USERS_METADATA = ("labels", "annotations", "finalizers", "ownerReferences")


def reach(value: Any, path: str) -> Iterator[Any]:
    """Every value at a dotted path. A list, on the way or at the end, stands for its items."""
    if type(value) is list:
        for item in value:
            yield from reach(item, path)
    elif not path:
        yield value
    else:
        name, _, rest = path.partition(".")
        if value.get(name) is not None:
            yield from reach(value[name], rest)


def locate(value: Any, path: str, field: str = "") -> Iterator[tuple[str, Any]]:
    """Like `reach`, with the field path of each value."""
    if type(value) is list:
        for index, item in enumerate(value):
            yield from locate(item, path, f"{field}[{index}]")
    elif not path:
        yield field, value
    else:
        name, _, rest = path.partition(".")
        if value.get(name) is not None:
            yield from locate(value[name], rest, f"{field}.{name}" if field else name)


class Declared(BuiltIn):
    """Paths are dotted, as `reach` takes them."""

    defaults: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    """For the objects at each path, the values of absent fields. Applied in order."""
    dropped: ClassVar[Sequence[str]] = ()
    """Fields that are accepted but not stored, most because their feature gate is off."""
    rules: ClassVar[Check] = ANYTHING
    """Gets the whole object, on writes to the main resource."""
    status_rules: ClassVar[Check] = ANYTHING
    """Gets `status`, on writes to a subresource."""
    immutable: ClassVar[Sequence[str]] = ()
    status_keeps_metadata: ClassVar[bool] = False
    """A write to /status cannot change labels, annotations, finalizers or owners."""

    def default(self, obj: Json) -> None:
        for path, values in self.defaults.items():
            for holder in reach(obj, path):
                for name, value in values.items():
                    if holder.get(name) is None:
                        holder[name] = copy(value)

    def confine(self, obj: Json, old: Json | None, subresource: str) -> None:
        super().confine(obj, old, subresource)
        if subresource and old is not None and self.status_keeps_metadata:
            copy_fields(old["metadata"], obj["metadata"], _USERS_METADATA)

    def unowned_fields(self, subresource: str) -> Sequence[FieldPath]:
        unowned = super().unowned_fields(subresource)
        return (*unowned, ("metadata",)) if subresource and self.status_keeps_metadata else unowned

    def prepare(self, obj: Json, old: Json | None, subresource: str) -> None:
        for path in self.dropped:
            parent, _, name = path.rpartition(".")
            for holder in reach(obj, parent):
                holder.pop(name, None)

    def validate(self, obj: Json, old: Json | None, subresource: str) -> Iterable[Cause]:
        if subresource:
            return run(type(self).status_rules, obj["status"], "status")
        found = run(type(self).rules, obj)
        if old is None:
            return [*found, *self.validate_creation(obj)]
        for path in self.immutable:
            names = path.split(".")
            if dig(obj, *names) != dig(old, *names):
                found.append(causes.immutable(path, dig(obj, *names)))
        return [*found, *self.validate_change(obj, old)]

    def validate_creation(self, obj: Json) -> Iterable[Cause]:
        """What only a new object must satisfy."""
        return ()

    def validate_change(self, obj: Json, old: Json) -> Iterable[Cause]:
        """What an update of the main resource must satisfy, beyond `immutable`."""
        return ()
