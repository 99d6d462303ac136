"""A local copy of a collection that follows the server."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from apiplane.api.errors import ApiError, Expired
from apiplane.api.objects import Json, clone
from apiplane.api.tasks import background, paced
from apiplane.client import Collection
from apiplane.client.session import Query
from apiplane.controllers.queue import WorkQueue
from apiplane.storage.record import Key

log = logging.getLogger(__name__)

Subscriber = Callable[[Json | None, Json | None], object]
"""Takes the object before and after a change. A creation has no before, a deletion no after."""

_FIRST_DELAY = 0.05
_LONGEST_DELAY = 10.0
_POLL_EVERY = 5.0


def key_of(obj: Json) -> Key:
    meta = obj["metadata"]
    return Key(meta.get("namespace", ""), meta["name"])


class Informer:
    """Lists, then watches, and lists again only when the server has forgotten its place.

    A resource whose verbs lack watch is listed every few seconds.
    """

    def __init__(
        self,
        collection: Collection,
        *,
        labels: str | None = None,
        fields: str | None = None,
        query: Query | None = None,
        metadata_only: bool = False,
        trim: Callable[[Json], Json] = lambda obj: obj,
    ) -> None:
        """`trim` gives what to keep of each object: at least its name, namespace and uid."""
        self.collection = collection
        self.objects: dict[Key, Json] = {}
        """Shared by all readers, so copy an object before changing it."""
        self.synced = asyncio.Event()
        """Set once `objects` holds the first list."""
        self._query = {"labelSelector": labels, "fieldSelector": fields, **(query or {})}
        self._metadata_only, self._trim = metadata_only, trim
        self._subscribers: list[Subscriber] = []
        self._version: str | None = None

    def subscribe(self, subscriber: Subscriber) -> None:
        """Report each present object now, then each change. A subscriber does not wait."""
        self._subscribers.append(subscriber)
        for obj in list(self.objects.values()):
            subscriber(None, obj)

    async def run(self) -> None:
        """Until cancelled, through any failure of the server."""
        delay = _FIRST_DELAY
        while True:
            try:
                await self._follow()
                delay = _FIRST_DELAY
            except Expired:
                self._version = None
            except ApiError as error:
                if any(cause.reason == "ResourceVersionTooLarge" for cause in error.causes):
                    self._version = None
                log.warning("cannot follow %s: %s", self.collection.resource.plural, error)
                delay = max(min(2 * delay, _LONGEST_DELAY), error.retry_after)
            except Exception:
                log.exception("following %s failed", self.collection.resource.plural)
                self._version, delay = None, _LONGEST_DELAY
            await asyncio.sleep(delay)

    async def reconcile(
        self, handle: Callable[[Json], Awaitable[object]], workers: int = 4
    ) -> None:
        """`run`, and call `handle` with each object that is new or has changed.

        It gets the latest state, never two of one object at once, and is called again, each time
        later, if it raises. To act on a deletion, hold the object with a finalizer.
        """
        queue: WorkQueue[Key] = WorkQueue()

        async def handle_latest(key: Key) -> None:
            if key in self.objects:
                await handle(clone(self.objects[key]))

        def enqueue(before: Json | None, after: Json | None) -> None:
            if after is not None:
                queue.add(key_of(after))

        self.subscribe(enqueue)
        async with background(self.run()):
            await queue.run(handle_latest, workers)

    async def _follow(self) -> None:
        if self._version is None:
            listing = await self.collection.list(
                query=self._query, metadata_only=self._metadata_only
            )
            listed = {key_of(obj): obj for obj in await paced(self._trim, listing.items)}
            for key in self.objects.keys() - listed.keys():
                self._change(key, None)
            await paced(lambda entry: self._change(*entry), listed.items())
            self._version = listing.resource_version
            self.synced.set()
        if (verbs := self.collection.resource.verbs) and "watch" not in verbs:
            self._version = None
            await asyncio.sleep(_POLL_EVERY)
            return
        async with self.collection.watch(
            self._version, query=self._query, metadata_only=self._metadata_only
        ) as events:
            async for kind, obj in events:
                if kind != "BOOKMARK":
                    self._change(key_of(obj), None if kind == "DELETED" else self._trim(obj))
                self._version = obj["metadata"]["resourceVersion"]

    def _change(self, key: Key, after: Json | None) -> None:
        before = self.objects.get(key)
        if before and after and before["metadata"].get("uid") != after["metadata"].get("uid"):
            # It was deleted and made again while nobody was watching.
            self._change(key, None)
            before = None
        if before == after:
            return
        if after is None:
            del self.objects[key]
        else:
            self.objects[key] = after
        for subscriber in self._subscribers:
            subscriber(before, after)
