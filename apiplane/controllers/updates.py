"""Changes to objects that others write too."""

from apiplane.api.objects import Json
from apiplane.client import Collection


async def patch_metadata(collection: Collection, meta: Json, **fields: object) -> Json:
    """Set metadata fields, if the object is still at the version that `meta` is from."""
    patch = {"metadata": {"resourceVersion": meta["resourceVersion"], **fields}}
    return await collection.patch(meta["name"], patch)


async def remove_finalizer(collection: Collection, meta: Json, finalizer: str) -> None:
    """Raises Conflict if the object has changed since `meta` was read."""
    if finalizer in (finalizers := meta.get("finalizers", ())):
        kept = [name for name in finalizers if name != finalizer]
        await patch_metadata(collection, meta, finalizers=kept)
