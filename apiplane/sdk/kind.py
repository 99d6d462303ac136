"""A kind that was added to a server: its versions, its store and its author's functions."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, TypeVar

from apiplane.api.objects import decode
from apiplane.api.replies import Document, Service
from apiplane.api.request import Request
from apiplane.rest.resource import Resource
from apiplane.sdk import signatures
from apiplane.sdk.form import Form, T
from apiplane.sdk.handlers import Handlers
from apiplane.sdk.hooks import Attempt, HookedBehavior, Hooks, Problem
from apiplane.sdk.objects import Objects
from apiplane.sdk.reconciler import Reconciler
from apiplane.sdk.types import Object
from apiplane.sdk.versions import Versions
from apiplane.storage.contract import EVERYTHING, Storage

Other = TypeVar("Other", bound=Object)
Default = Callable[[T], None]
Validator = Callable[[T, T | None], Iterable[Problem] | None]
Admitter = Callable[[Attempt[T]], Awaitable[None]]
Reconcile = Callable[[T], Awaitable[float | None]]
Finalize = Callable[[T], Awaitable[None]]


class Kind(Handlers[T]):
    def __init__(self, cls: type[T], storage: Storage) -> None:
        super().__init__()
        self._form = Form(cls)
        if not isinstance(storage, Storage):
            raise TypeError(f"storage must be a Storage, such as MemoryStorage(), not {storage!r}")
        self.names, self.storage = self._form.names, storage
        self.objects = Objects(self._form)
        """For the author's own reads and writes."""
        self._versions = Versions(self._form)
        self._hooks = Hooks(self._versions)
        self._reconciler = Reconciler(self._form, storage, self.objects)

    def version(
        self,
        cls: type[Other],
        *,
        from_stored: Callable[[T], Other],
        to_stored: Callable[[Other], T],
    ) -> None:
        """Serve another version too. Hooks and handlers still see the class that was added."""
        for convert in (from_stored, to_stored):
            signatures.require(convert, "a conversion", "obj", is_async=False)
        self._versions.add(Form(cls), from_stored, to_stored)

    def default(self, hook: Default[T]) -> Default[T]:
        """Decorates a function that fills in an object, in place, before it is validated.

        It is called for each write but those of /status, and may give a new object its status.
        """
        signatures.require(hook, "a default hook", "obj", is_async=False)
        self._hooks.defaults.append(hook)
        return hook

    def validate(self, hook: Validator[T]) -> Validator[T]:
        """Decorates a function of `(obj, old)` that yields a Problem for each fault."""
        signatures.require(hook, "a validate hook", "obj", "old", is_async=False)
        self._hooks.validators.append(hook)
        return hook

    def admit(self, hook: Admitter[T]) -> Admitter[T]:
        """Decorates the last check of a write or a delete. It may wait, and refuses by raising."""
        signatures.require(hook, "an admit hook", "attempt", is_async=True)
        self._hooks.admitters.append(hook)
        return hook

    def reconcile(self, hook: Reconcile[T]) -> Reconcile[T]:
        """Decorates what is done for each object at the start, and after each change to it.

        Calls for one object never overlap. One that raises is repeated, ever later; one that
        returns a number is repeated after that many seconds.
        """
        self._require_follower(hook, "reconcile", self._reconciler.reconcile)
        self._reconciler.reconcile = hook
        return hook

    def finalize(self, hook: Finalize[T]) -> Finalize[T]:
        """Decorates what must be done before an object goes. It is repeated until it returns."""
        self._require_follower(hook, "finalize", self._reconciler.finalize)
        self._reconciler.finalize = hook
        self._hooks.finalizer = self._reconciler.finalizer
        return hook

    def _require_follower(self, hook: Callable[..., object], role: str, present: object) -> None:
        signatures.require(hook, f"a {role} hook", "obj", is_async=True)
        if present is not None:
            raise TypeError(f"{self.names.kind} already has a {role} hook")
        if not self.storage.can_watch:
            raise TypeError(f"a {role} hook needs a store that has `changes`")

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[int]:
        """Gives the version at which the store was found."""
        async with AsyncExitStack() as stack:
            await self.storage.open()
            stack.push_async_callback(self.storage.close)
            for form in self._versions:
                if form.messages:
                    stack.enter_context(form.messages.offered())
            yield (await self.storage.scan(EVERYTHING, limit=1)).version

    async def follow(self) -> None:
        """Call `reconcile` and `finalize` until cancelled."""
        if self._reconciler.reconcile or self._reconciler.finalize:
            await self._reconciler.run()

    def resources(self, current_since: int = 0) -> list[Resource]:
        """Objects up to the version `current_since` may be from before the classes changed."""
        return [self._resource(form, current_since) for form in self._versions]

    def _resource(self, form: Form[Any], current_since: int) -> Resource:
        names = self.names
        return Resource(
            group=names.group,
            version=form.names.version,
            kind=names.kind,
            plural=names.plural,
            singular=names.kind.lower(),
            namespaced=names.namespaced,
            schema=form.schema,
            storage=self.storage,
            behavior=HookedBehavior(form, self._hooks),
            short_names=names.short_names,
            categories=names.categories,
            columns=form.columns,
            selectable_fields=form.selectable_fields,
            scale=form.scale,
            subresources=dict(self.subresources),
            conversion=self._versions,
            current_since=current_since,
            strategic_merge=True,
            protobuf=form.messages is not None,
        )

    async def _load(self, request: Request, service: Service) -> T:
        place = (request.group, self.names.version, request.resource, request.namespace)
        reply = await service.serve(Request("get", *place, request.name, user=request.user))
        assert isinstance(reply, Document)
        return self._form.read(decode(reply.body))
