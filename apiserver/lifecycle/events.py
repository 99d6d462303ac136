"""Deletes Events some time after they were last written."""

import asyncio
import logging
import time
from contextlib import suppress

from apiplane.api.errors import ApiError, Conflict, NotFound
from apiplane.api.objects import parse_timestamp
from apiplane.api.tasks import each_of, paced
from apiplane.storage.etcd import EtcdStore
from apiplane.storage.record import Record
from apiserver.lifecycle.inventory import Inventory, metadata_of
from apiserver.local import EVENTS, storage_of

log = logging.getLogger(__name__)

_LONGEST_INTERVAL = 60.0


def _written_at(record: Record) -> float:
    meta = metadata_of(record)
    times = (entry.get("time", "") for entry in meta.get("managedFields", ()))
    latest = max([meta.get("creationTimestamp", ""), *times])
    # Times are cut to whole seconds.
    return parse_timestamp(latest) + 1 if latest else 0


async def expire_events(store: EtcdStore, inventory: Inventory, ttl: float) -> None:
    async def delete(record: Record) -> None:
        unchanged = {"preconditions": {"resourceVersion": str(record.version)}}
        with suppress(Conflict, NotFound):
            await inventory.collection(EVENTS, record.key[0]).delete(record.key.name, unchanged)

    while True:
        await asyncio.sleep(min(ttl / 10, _LONGEST_INTERVAL))
        records, cutoff = storage_of(store, EVENTS).peek_all(), time.time() - ttl
        times = await paced(_written_at, records)
        try:
            await each_of(delete, (r for r, at in zip(records, times, strict=True) if at < cutoff))
        except ApiError as error:
            log.warning("could not expire Events: %s", error)
