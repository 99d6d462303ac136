"""The versions of a kind, each converted to and from the one that is stored."""

from collections.abc import Callable, Iterator
from typing import Any, Generic, NamedTuple

from apiplane.api.errors import ApiError
from apiplane.api.objects import Json, copy_fields
from apiplane.api.tasks import paced
from apiplane.schema.node import Node
from apiplane.sdk.form import Form, T

_SHARED_NAMES = ("kind", "group", "plural", "namespaced")


class _Version(NamedTuple):
    form: Form[Any]
    from_stored: Callable[[Any], Any]
    to_stored: Callable[[Any], Any]


class Versions(Generic[T]):
    """The kind's `Conversion`."""

    def __init__(self, stored: Form[T]) -> None:
        self.stored = stored
        self.stored_as = stored.api_version
        self._versions = {self.stored_as: _Version(stored, _itself, _itself)}

    def __iter__(self) -> Iterator[Form[Any]]:
        return (version.form for version in self._versions.values())

    def add(
        self, form: Form[Any], from_stored: Callable[[Any], Any], to_stored: Callable[[Any], Any]
    ) -> None:
        for name in _SHARED_NAMES:
            if getattr(form.names, name) != (wanted := getattr(self.stored.names, name)):
                raise TypeError(
                    f"as a version of {self.stored.cls.__name__}, "
                    f"class {form.cls.__name__} needs {name}={wanted!r}"
                )
        if form.has_status != self.stored.has_status:
            raise TypeError(f"every version of {form.names.kind} has a status, or none has")
        if form.api_version in self._versions:
            raise TypeError(f"{form.names.kind} already has the version {form.names.version}")
        self._versions[form.api_version] = _Version(form, from_stored, to_stored)

    def moved_root(self, api_version: str) -> Node | None:
        version = self._versions.get(api_version) if len(self._versions) > 1 else None
        return version.form.schema.root if version else None

    async def convert(self, objects: list[Json], api_version: str) -> list[Json]:
        return await paced(lambda obj: self.converted(obj, api_version), objects)

    def converted(self, obj: Json, api_version: str) -> Json:
        """An object that is in `api_version` already gets its present schema, in place."""
        source, target = self._version_of(obj), self._versions[api_version]
        if source is target:
            target.form.schema.refresh(obj)
            return obj
        typed = target.from_stored(source.to_stored(source.form.read(obj)))
        result = target.form.write(typed)
        meta = dict(obj["metadata"])
        copy_fields(result["metadata"], meta, ("labels", "annotations"))
        result["metadata"] = meta
        target.form.schema.normalize(result)
        return result

    def as_stored(self, obj: Json) -> Json:
        return obj if obj["apiVersion"] == self.stored_as else self.converted(obj, self.stored_as)

    def _version_of(self, obj: Json) -> _Version:
        if (version := self._versions.get(obj["apiVersion"])) is None:
            raise ApiError(
                f"{self.stored.subject(obj)} is stored as {obj['apiVersion']}, "
                "a version that its extension no longer has"
            )
        return version


def _itself(typed: Any) -> Any:
    return typed
