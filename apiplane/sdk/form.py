"""Between plain JSON objects, which the library works on, and an author's classes."""

from collections.abc import Callable
from functools import cache
from typing import Any, Generic, TypeVar

import msgspec

from apiplane.api.causes import Cause
from apiplane.api.errors import Invalid, Subject
from apiplane.api.objects import Json, dig, encode, join_api_version
from apiplane.schema.protobuf.structural import Messages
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
        named = (self.api_version, self.names.kind, self.names.plural)
        self.messages = Messages(*named, source) if self.names.protobuf else None
        self._decode = msgspec.json.Decoder(cls).decode

    def read(self, obj: Json) -> T:
        """Raises Invalid for what the class, or its `__post_init__`, refuses."""
        try:
            return self._decode(encode(obj))
        except msgspec.ValidationError as error:
            raise Invalid.of(self.subject(obj), [cause_of(error)]) from None

    def write(self, typed: T) -> Json:
        if not isinstance(typed, self.cls):
            raise TypeError(f"expected a {self.cls.__name__}, not {type(typed).__name__}")
        return {"apiVersion": self.api_version, "kind": self.names.kind, **_sparse(typed)}

    def edit(self, obj: Json, typed: T, change: Callable[[T], object]) -> None:
        """Do to `obj` what `change` does to `typed`. What the class does not know of stays."""
        before = _sparse(typed)
        change(typed)
        overlay(obj, before, _sparse(typed))

    def subject(self, obj: Json) -> Subject:
        return Subject(self.names.group, self.names.kind, dig(obj, "metadata", "name") or "")


def _sparse(typed: Object) -> Json:
    """A field whose default is an empty collection is absent until it is set."""
    obj: Json = plain(typed)
    _drop_unset(typed, obj)
    return obj


def _drop_unset(typed: object, value: Any) -> None:
    if isinstance(typed, msgspec.Struct):
        for name, key, optional in _fields(type(typed)):
            if optional and value.get(key) in ([], {}):
                del value[key]
            elif key in value:
                _drop_unset(getattr(typed, name), value[key])
    elif isinstance(typed, list | tuple):
        for pair in zip(typed, value, strict=True):
            _drop_unset(*pair)
    elif isinstance(typed, dict):
        for key, item in typed.items():
            _drop_unset(item, value.get(key))


@cache
def _fields(cls: type[msgspec.Struct]) -> list[tuple[str, str, bool]]:
    return [
        (
            each.name,
            each.encode_name,
            each.default_factory in (list, dict, set) or each.default == (),
        )
        for each in msgspec.structs.fields(cls)
    ]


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
