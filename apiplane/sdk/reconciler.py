"""Calls an author's business logic for each object: at the start, and after every change."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from typing import Generic

from apiplane.api.errors import ApiError, Expired, NotFound
from apiplane.api.tasks import background
from apiplane.controllers.queue import WorkQueue
from apiplane.controllers.updates import add_finalizer, remove_finalizer
from apiplane.sdk.form import Form, T
from apiplane.sdk.objects import Objects
from apiplane.storage.contract import EVERYTHING, Storage
from apiplane.storage.record import Key

log = logging.getLogger(__name__)

_PAUSE = 0.5
_WORKERS = 16
_PAGE = 1000
_IDLE_SECONDS = 60


class Reconciler(Generic[T]):
    def __init__(self, form: Form[T], storage: Storage, objects: Objects[T]) -> None:
        self.reconcile: Callable[[T], Awaitable[float | None]] | None = None
        self.finalize: Callable[[T], Awaitable[object]] | None = None
        self.finalizer = f"{form.names.group}/cleanup"
        self._form, self._storage, self._objects = form, storage, objects

    async def run(self) -> None:
        queue = WorkQueue[Key]()

        async def handle(key: Key) -> None:
            if delay := await self._handle(key):
                queue.add(key, delay)

        async with background(queue.run(handle, _WORKERS)):
            while True:
                try:
                    await self._follow(queue)
                except ApiError as error:
                    if not isinstance(error, Expired):
                        log.warning("cannot follow %s: %s", self._form.names.plural, error)
                await asyncio.sleep(_PAUSE)

    async def _follow(self, queue: WorkQueue[Key]) -> None:
        page = await self._storage.scan(EVERYTHING, limit=_PAGE)
        while True:
            for record in page.records:
                queue.add(record.key)
            if not page.remaining:
                break
            after = page.records[-1].key
            page = await self._storage.scan(EVERYTHING, limit=_PAGE, after=after, at=page.version)
        changes = self._storage.changes(EVERYTHING, page.version, _IDLE_SECONDS)
        async with aclosing(changes):
            async for progress in changes:
                for change in progress.changes:
                    queue.add(change.key)

    async def _handle(self, key: Key) -> float | None:
        collection = self._objects.collection(key.namespace)
        try:
            obj = await collection.get(key.name)
        except NotFound:
            return None
        meta = obj["metadata"]
        if "deletionTimestamp" not in meta:
            if self.finalize:
                # It may be from before the kind had this hook.
                obj = await add_finalizer(collection, obj, self.finalizer)
            return await self.reconcile(self._form.read(obj)) if self.reconcile else None
        if self.finalize and self.finalizer in meta.get("finalizers", ()):
            await self.finalize(self._form.read(obj))
            with suppress(NotFound):
                await remove_finalizer(collection, obj, self.finalizer)
        return None
