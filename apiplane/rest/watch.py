"""Watch: the present state if asked for, then every change, with bookmarks between."""

import asyncio
import random
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing

from apiplane.api.objects import Json
from apiplane.api.replies import Events, WatchEvent
from apiplane.api.request import Request, View
from apiplane.api.tasks import paced
from apiplane.rest.forms import encode_object, served_bodies, stub
from apiplane.rest.options import check_list_options, parse_version
from apiplane.rest.reads import Found, find, require_reached
from apiplane.rest.resource import Resource
from apiplane.rest.selection import Selection
from apiplane.rest.views import Presenter
from apiplane.storage.contract import Change
from apiplane.storage.record import Record

_BOOKMARK_INTERVAL = 10.0
_DEFAULT_TIMEOUT = 1800
"""Seconds. A watch that names none gets up to twice this, so that clients return at odd times."""
_MAX_TIMEOUT = 365 * 86400
_INITIAL_EVENTS_PER_BATCH = 500


async def watch(resource: Resource, request: Request) -> Events:
    options = request.options
    check_list_options(options, watching=True)
    since = parse_version(options.resource_version)
    watcher = _Watcher(resource, request)
    wants_state = not since if options.send_initial_events is None else options.send_initial_events
    if wants_state:
        found = await find(resource, watcher.selection)
        require_reached(found.version, since)
    else:
        # Also with a version to start from: a store that is cut off must refuse the watch.
        current = await resource.storage.scan(watcher.selection.scope, limit=1)
        found = Found([], since or current.version, 0)
    return Events(watcher.batches(found.records, found.version))


class _Watcher:
    def __init__(self, resource: Resource, request: Request) -> None:
        self.selection = Selection(resource, request)
        self._resource = resource
        self._request = request
        self._presenter = Presenter(resource, request)

    async def batches(
        self, state: list[Record], version: int
    ) -> AsyncGenerator[Sequence[WatchEvent], None]:
        options = self._request.options
        while state:
            records = state[:_INITIAL_EVENTS_PER_BATCH]
            del state[:_INITIAL_EVENTS_PER_BATCH]
            yield await self._events(["ADDED"] * len(records), records)
            await asyncio.sleep(0)
        if options.send_initial_events and options.allow_watch_bookmarks:
            yield [self._bookmark(version, {"annotations": {"k8s.io/initial-events-end": "true"}})]

        clock = asyncio.get_running_loop().time
        timeout = float(min(max(options.timeout_seconds, 0), _MAX_TIMEOUT))
        timeout = timeout or _DEFAULT_TIMEOUT * (1 + random.random())
        interval = min(_BOOKMARK_INTERVAL, timeout / 3)
        deadline, bookmark_due = clock() + timeout, clock() + interval
        changes = self._resource.storage.changes(self.selection.scope, version, interval)
        async with aclosing(changes):
            while (now := clock()) < deadline:
                try:
                    # The store reports at least once an interval, so only the last needs a timer.
                    if now + interval < deadline:
                        progress = await anext(changes)
                    else:
                        progress = await asyncio.wait_for(anext(changes), deadline - now)
                except (TimeoutError, StopAsyncIteration):
                    return
                events = await self._events(*await self._visible(progress.changes))
                if options.allow_watch_bookmarks and (
                    not progress.changes or clock() >= bookmark_due
                ):
                    events.append(self._bookmark(progress.version, {}))
                    bookmark_due = clock() + interval
                if events:
                    yield events

    async def _visible(self, changes: Sequence[Change]) -> tuple[list[str], list[Record]]:
        """An object that starts or stops being selected is ADDED or DELETED."""
        chosen = None
        if not self.selection.is_whole_scope:
            involved = [r for change in changes for r in (change.before, change.after) if r]
            chosen = set(await self.selection.filter([r for r in involved if r.body]))
        types, records = [], []
        hides = self.selection.hides_uninitialized
        for key, version, before, after in changes:
            if chosen is not None:
                before = before if before in chosen else None
                after = after if after in chosen else None
            elif hides:
                before = None if before is None or before.uninitialized else before
                after = None if after is None or after.uninitialized else after
            if after is not None:
                types.append("ADDED" if before is None else "MODIFIED")
                records.append(after)
            elif before is not None:
                types.append("DELETED")
                if before.body:
                    records.append(before.at(version))
                else:
                    body = encode_object(stub(self._resource, key, version))
                    records.append(Record(key, version, body, {}))
        return types, records

    async def _events(self, types: list[str], records: list[Record]) -> list[WatchEvent]:
        bodies = await served_bodies(self._resource, records)
        if self._request.view is not View.OBJECT:
            bodies = await paced(self._presenter.one, bodies)
        return list(map(WatchEvent, types, bodies))

    def _bookmark(self, version: int, extra: Json) -> WatchEvent:
        meta = {"resourceVersion": str(version), **extra}
        return WatchEvent("BOOKMARK", self._presenter.bookmark(meta))
