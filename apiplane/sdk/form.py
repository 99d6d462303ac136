"""Between plain JSON objects, which the library works on, and an author's classes."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import msgspec

from apiplane.api.causes import Cause
from apiplane.api.errors import Invalid, Subject
from apiplane.api.objects import Json, dig, encode, join_api_version
from apiplane.schema.structural import StructuralSchema
from apiplane.sdk.marked import columns_of, scale_of, selectable_fields_of
from apiplane.sdk.schemas import plain, schema_of
from apiplane.sdk.types import Object

T = TypeVar("T", bound=Object)


class Form(Generic[T]):
    """One version of a kind. Making it raises TypeError for each mistake in the class."""

    def __init__(self, cls: type[T]) -> None:
        if not (isinstance(cls, type) and issubclass(cls, Object)):
            raise TypeError(f"a kind is a subclass of Object, which {cls!r} is not")
        if cls.__names__ is None:
            raise TypeError(f'a kind needs a group: class {cls.__name__}(Object, group="...")')
        self.cls, self.names = cls, cls.__names__
        self.api_version = join_api_version(self.names.group, self.names.version)
        source = schema_of(cls)
        self.schema = StructuralSchema(source)
        self.has_status = "status" in source["properties"]
        self.columns = columns_of(cls)
        self.selectable_fields = selectable_fields_of(cls)
        self.scale = scale_of(cls)
        self.decode = msgspec.json.Decoder(cls).decode

    def read(self, obj: Json) -> T:
        """Raises Invalid for what the class, or its `__post_init__`, refuses."""
        try:
            return self.decode(encode(obj))
        except msgspec.ValidationError as error:
            raise Invalid.of(self.subject(obj), [cause_of(error)]) from None

    def read_if_fit(self, obj: Json | None) -> T | None:
        try:
            return None if obj is None else self.read(obj)
        except Invalid:
            return None

    def write(self, typed: T) -> Json:
        if not isinstance(typed, self.cls):
            raise TypeError(f"expected a {self.cls.__name__}, not {type(typed).__name__}")
        return {"apiVersion": self.api_version, "kind": self.names.kind, **plain(typed)}

    def edit(self, obj: Json, typed: T, change: Callable[[T], object]) -> None:
        """Do to `obj` what `change` does to `typed`. What the class does not know of stays."""
        before = plain(typed)
        change(typed)
        overlay(obj, before, plain(typed))

    def subject(self, obj: Json) -> Subject:
        return Subject(self.names.group, self.names.kind, dig(obj, "metadata", "name") or "")


def cause_of(error: msgspec.ValidationError) -> Cause:
    why, _, path = str(error).partition(" - at `$")
    return Cause("FieldValueInvalid", path.strip(".`"), why)


def overlay(target: Json, before: Json, after: Json) -> None:
    """Nested dicts are replaced, not changed: `target` may share them with the stored object."""
    for name in before.keys() - after.keys():
        target.pop(name, None)
    for name, value in after.items():
        old: Any = before.get(name)
        if name in before and old == value:
            continue
        if type(value) is type(old) is type(target.get(name)) is dict:
            target[name] = dict(target[name])
            overlay(target[name], old, value)
        else:
            target[name] = value
