"""Documents and watches for tests that use a store directly."""

import asyncio
from contextlib import aclosing

from apiplane.storage.contract import EVERYTHING
from apiplane.storage.record import encode_document


def document(key, **fields):
    meta = {"name": key.name, "namespace": key.namespace}
    return encode_document({"apiVersion": "v1", "kind": "Thing", "metadata": meta, **fields})


async def next_changes(storage, since, count, scope=EVERYTHING):
    found = []
    async with asyncio.timeout(60), aclosing(storage.changes(scope, since, 1)) as changes:
        while len(found) < count:
            found += (await anext(changes)).changes
    return found


async def version_of(storage):
    return (await storage.scan(EVERYTHING, limit=1)).version
