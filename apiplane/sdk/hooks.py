"""Where an author's functions take part in the writes of a kind."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple

from apiplane.api import causes
from apiplane.api.causes import Cause
from apiplane.api.errors import Invalid
from apiplane.api.objects import Json, clone, dig, same
from apiplane.api.request import User
from apiplane.rest.behavior import Admission, Behavior, Write
from apiplane.sdk.form import Form, T, overlay
from apiplane.sdk.versions import Versions

_MAX_REPLICAS = 2**31 - 1


class Problem(NamedTuple):
    """Why an object is refused."""

    field: str
    """As callers write it, such as `spec.wingSpan`."""
    message: str


@dataclass(frozen=True)
class Attempt(Generic[T]):
    """A write that is valid. It may yet fail, or be tried again: cause no effects for it."""

    obj: T | None
    """None for a DELETE."""
    old: T | None
    """None for a creation, and for an object that no longer fits its class."""
    user: User
    subresource: str
    dry_run: bool
    warn: Callable[[str], None]
    """Sends the caller a warning."""


@dataclass
class Hooks(Generic[T]):
    """They all see the stored version, whichever was called."""

    versions: Versions[T]
    defaults: list[Callable[[T], object]] = field(default_factory=list)
    validators: list[Callable[[T, T | None], Iterable[Problem] | None]] = field(
        default_factory=list
    )
    admitters: list[Callable[[Attempt[T]], Awaitable[object]]] = field(default_factory=list)
    finalizer: str = ""
    """Given to each object that is not being deleted."""

    def fill(self, obj: Json, form: Form[Any]) -> None:
        """An object that fits no class is left as it is, for validation to explain."""
        versions, stored = self.versions, self.versions.stored
        try:
            filled = clone(versions.as_stored(obj))
            typed = stored.read(filled)
        except Invalid:
            return
        before = versions.converted(clone(filled), form.api_version)
        stored.edit(filled, typed, self._set_defaults)
        after = versions.converted(filled, form.api_version)
        identity = {name: obj["metadata"].get(name) for name in ("name", "namespace", "uid")}
        if any(after["metadata"].get(name) != value for name, value in identity.items()):
            raise TypeError("a default hook may not change an object's name, namespace or uid")
        overlay(obj, before, after)

    def _set_defaults(self, typed: T) -> None:
        for default in self.defaults:
            default(typed)

    async def check(self, write: Write) -> None:
        """So whatever is stored can be handed to a handler."""
        # An object from before its class or its rules changed must still be able to go.
        leaving = write.obj is None or "deletionTimestamp" in write.obj["metadata"]
        obj = None
        try:
            if write.obj is not None:
                obj = self._read(write.obj)
        except Invalid:
            if _changes_content(write):
                raise
            return
        if not self.validators and not self.admitters:
            return
        try:
            old = None if write.old is None else self._read(write.old)
        except Invalid:
            old = None
        if obj is None and old is None:
            return
        if write.obj and obj and (not leaving or _changes_content(write)):
            found = [each for validate in self.validators for each in validate(obj, old) or ()]
            if found:
                raise Invalid.of(self.versions.stored.subject(write.obj), map(_cause, found))
        request = write.request
        who = (request.user, request.subresource, write.dry_run, request.warnings.append)
        for admit in self.admitters:
            await admit(Attempt(obj, old, *who))

    def _read(self, obj: Json) -> T:
        return self.versions.stored.read(self.versions.as_stored(obj))


def _changes_content(write: Write) -> bool:
    obj, old = ((each or {}) | {"metadata": None} for each in (write.obj, write.old))
    return not same(obj, old)


def _cause(problem: Problem) -> Cause:
    if not isinstance(problem, Problem):
        raise TypeError(f"a validate hook yields Problem(field, message), not {problem!r}")
    return Cause("FieldValueInvalid", *problem)


class HookedBehavior(Behavior):
    def __init__(self, form: Form[Any], hooks: Hooks[Any]) -> None:
        super().__init__(has_status=form.has_status)
        self.form, self.hooks = form, hooks

    def prepare(self, obj: Json, old: Json | None, subresource: str) -> None:
        if self.has_status and "status" not in obj:
            # A new object loses the status that it was sent with, but not the default one.
            self.form.schema.normalize(obj)
        if subresource:
            return
        if self.hooks.defaults:
            self.hooks.fill(obj, self.form)
        meta, finalizer = obj["metadata"], self.hooks.finalizer
        held = meta.get("finalizers", [])
        if finalizer and finalizer not in held and "deletionTimestamp" not in meta:
            meta["finalizers"] = [*held, finalizer]

    def validate(self, obj: Json, old: Json | None, subresource: str) -> Iterable[Cause]:
        scale = self.form.scale
        for path in (scale.spec_replicas, scale.status_replicas) if scale else ():
            if type(count := dig(obj, *path)) is int and not 0 <= count <= _MAX_REPLICAS:
                yield causes.invalid(".".join(path), count, f"must be from 0 to {_MAX_REPLICAS}")


class RunsHooks(Admission):
    """Runs last, on objects that their schemas have accepted."""

    async def mutate(self, write: Write) -> None:
        if write.obj is not None:
            # Only the main server runs initializers: here the field would merely hide the object.
            write.obj["metadata"].pop("initializers", None)

    async def validate(self, write: Write) -> None:
        behavior = write.resource.behavior
        assert isinstance(behavior, HookedBehavior)
        await behavior.hooks.check(write)
