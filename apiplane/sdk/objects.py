"""How an author's own code reads and writes a kind: typed, and by the rules that callers meet."""

from collections.abc import Callable
from typing import Generic

from apiplane.api.errors import Conflict, NotFound, SetupError
from apiplane.api.objects import Json
from apiplane.api.replies import Service
from apiplane.api.request import AUTHENTICATED, User
from apiplane.client import ApiResource, Collection
from apiplane.client.inprocess import InProcessClient
from apiplane.sdk.form import Form, T

AGENT = "apiplane-extension"
"""The field manager of an extension's own writes."""
ITSELF = User("system:apiplane:extension", (AUTHENTICATED,))


class Objects(Generic[T]):
    """Usable while the server runs. A method that takes an object means that one, by its uid."""

    def __init__(self, form: Form[T]) -> None:
        self._form = form
        self._client: InProcessClient | None = None

    def connect(self, service: Service) -> None:
        self._client = InProcessClient(service, ITSELF, AGENT)

    def collection(self, namespace: str = "") -> Collection:
        """The objects as plain JSON, with every verb."""
        names = self._form.names
        if self._client is None:
            raise SetupError(f"{names.plural} can be used only while their server runs")
        resource = ApiResource(self._form.api_version, names.kind, names.plural, names.namespaced)
        return Collection(self._client, resource, namespace)

    async def get(self, name: str, namespace: str = "") -> T:
        """Raises NotFound."""
        return self._form.read(await self._within(namespace).get(name))

    async def list(self, namespace: str = "", *, labels: str = "", fields: str = "") -> list[T]:
        """Without a namespace, those of all."""
        found = await self.collection(namespace).list(labels=labels, fields=fields)
        return [self._form.read(obj) for obj in found.items]

    async def create(self, obj: T) -> T:
        written = self._form.write(obj)
        return self._form.read(await self._within(obj.metadata.namespace).create(written))

    async def update(self, obj: T, change: Callable[[T], object]) -> T:
        """Let `change` alter a current copy in place, again each time that another writer wins.

        Raises NotFound if the object is gone. Changes to the status are ignored.
        """
        return await self._change(obj, change, "")

    async def update_status(self, obj: T, change: Callable[[T], object]) -> T:
        """Like `update`, for the status alone."""
        return await self._change(obj, change, "status")

    async def delete(self, obj: T) -> None:
        """Finalizers apply. An object that is already gone is no error."""
        meta = obj.metadata
        options = {"preconditions": {"uid": meta.uid}} if meta.uid else None
        try:
            await self._within(meta.namespace).delete(meta.name, options)
        except (NotFound, Conflict):
            return

    async def _change(self, obj: T, change: Callable[[T], object], subresource: str) -> T:
        collection = self._within(obj.metadata.namespace)
        current = await self._current(collection, obj)
        while True:
            version = current["metadata"]["resourceVersion"]
            self._form.edit(current, self._form.read(current), change)
            try:
                return self._form.read(await collection.update(current, subresource))
            except Conflict:
                current = await self._current(collection, obj)
                if current["metadata"]["resourceVersion"] == version:
                    raise

    async def _current(self, collection: Collection, obj: T) -> Json:
        current = await collection.get(obj.metadata.name)
        if obj.metadata.uid not in ("", current["metadata"]["uid"]):
            raise NotFound(f"{self._form.subject(current)} is another object by now")
        return current

    def _within(self, namespace: str) -> Collection:
        if self._form.names.namespaced and not namespace:
            raise ValueError(f"a {self._form.names.kind} is in a namespace, and none was given")
        return self.collection(namespace)
