"""Changes to objects that others write too."""

import asyncio
import random
from collections.abc import Callable

from apiplane.api.errors import Conflict
from apiplane.api.objects import Json, clone, same
from apiplane.client import Collection

_TRIES = 12
_FIRST_PAUSE = 0.002


async def modify(
    collection: Collection, name: str, change: Callable[[Json], object], subresource: str = ""
) -> Json:
    """Read an object, let `change` alter it in place and write it, afresh after each conflict."""
    tries = 0
    while True:
        current = await collection.get(name, subresource)
        change(changed := clone(current))
        try:
            return (
                current if same(changed, current) else await collection.update(changed, subresource)
            )
        except Conflict:
            if (tries := tries + 1) == _TRIES:
                raise
            await asyncio.sleep(random.random() * _FIRST_PAUSE * 2**tries)


async def set_status(collection: Collection, obj: Json, **fields: object) -> Json:
    """Merge fields into the status, if that changes it. Raises Conflict if `obj` is out of date."""
    status, meta = obj.get("status") or {}, obj["metadata"]
    if all(same(status.get(name), value) for name, value in fields.items()):
        return obj
    patch = {"metadata": {"resourceVersion": meta["resourceVersion"]}, "status": fields}
    return await collection.beside(obj).patch(meta["name"], patch, "status")


async def patch_metadata(collection: Collection, obj: Json, **fields: object) -> Json:
    """Set metadata fields. Raises Conflict if `obj` is out of date."""
    meta = obj["metadata"]
    patch = {"metadata": {"resourceVersion": meta["resourceVersion"], **fields}}
    return await collection.beside(obj).patch(meta["name"], patch)


async def add_finalizer(collection: Collection, obj: Json, finalizer: str) -> Json:
    """Gives the object with it. Raises Conflict if `obj` is out of date."""
    if finalizer in (finalizers := obj["metadata"].get("finalizers", ())):
        return obj
    return await patch_metadata(collection, obj, finalizers=[*finalizers, finalizer])


async def remove_finalizer(collection: Collection, obj: Json, finalizer: str) -> None:
    """Raises Conflict if `obj` is out of date."""
    if finalizer in (finalizers := obj["metadata"].get("finalizers", ())):
        kept = [name for name in finalizers if name != finalizer]
        await patch_metadata(collection, obj, finalizers=kept)
