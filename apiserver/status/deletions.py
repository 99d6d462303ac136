"""The objects that were deleted and are still there, and what each waits for."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from apiplane.api.errors import ApiError
from apiplane.api.objects import Json, dig, join_api_version
from apiplane.api.tasks import each_of, paced
from apiplane.client import ApiResource, Collection
from apiplane.storage.record import Record
from apiserver.crds.behavior import CLEANUP_FINALIZER
from apiserver.kinds.core.namespaces import CONTENT_FINALIZER
from apiserver.lifecycle.inventory import Inventory, is_deleted
from apiserver.local import local_client
from apiserver.plane import Plane

_MOST = 100
_EXTENSION_TIMEOUT = 5
_OUR_FINALIZERS = {
    CLEANUP_FINALIZER: "the objects of its kind",
    "foregroundDeletion": "its dependents",
    "orphan": "its dependents to be orphaned",
}


async def pending_deletions(plane: Plane) -> Json:
    """The oldest, and how many there are."""
    found: list[Json] = []
    for kind in list(Inventory(plane.registry.maintenance).kinds()):
        records = kind.storage.peek_all()
        marks = await paced(is_deleted, records)
        deleted = [record for record, marked in zip(records, marks, strict=True) if marked]
        found += await paced(partial(_entry, str(kind)), map(Record.load, deleted))

    async def ask(resource: ApiResource) -> None:
        """An extension that does not answer is in the report already."""
        name = f"{resource.plural}.{resource.api_version.partition('/')[0]}"
        with suppress(ApiError, TimeoutError):
            async with asyncio.timeout(_EXTENSION_TIMEOUT):
                items = (await Collection(local_client(plane), resource).list()).items
            found.extend(_entry(name, obj) for obj in items if _since(obj))

    await each_of(ask, list(_extension_resources(plane)))
    found.sort(key=lambda entry: entry["since"])
    return {"deletions": found[:_MOST], "deletionCount": len(found)}


def _extension_resources(plane: Plane) -> Iterator[ApiResource]:
    """Each in one version."""
    seen = {(each.group, each.plural) for each in plane.rest.catalog}
    for entry in plane.published():
        for resource in entry.resources:
            key = (entry.group, plural := resource["resource"])
            if key not in seen and {"list", "delete"} <= set(resource.get("verbs") or ()):
                seen.add(key)
                api_version = join_api_version(entry.group, entry.version)
                yield ApiResource(api_version, "", plural, namespaced=False)


def _since(obj: Json) -> str | None:
    since: str | None = dig(obj, "metadata", "deletionTimestamp")
    return since


def _entry(resource: str, obj: Json) -> Json:
    return {
        "resource": resource,
        "namespace": obj["metadata"].get("namespace", ""),
        "name": obj["metadata"]["name"],
        "since": _since(obj),
        "waitsFor": list(_obstacles(resource, obj)),
    }


def _obstacles(resource: str, obj: Json) -> Iterator[str]:
    finalizers = list(obj["metadata"].get("finalizers") or ())
    if resource == "namespaces":
        conditions = dig(obj, "status", "conditions") or ()
        finalizers += (n for n in dig(obj, "spec", "finalizers") or () if n != CONTENT_FINALIZER)
        yield from (each.get("message", "") for each in conditions if each["status"] == "True")
    elif resource == "pods" and obj["metadata"].get("deletionGracePeriodSeconds"):
        yield f"the node {dig(obj, 'spec', 'nodeName')} to stop it"
    yield from (_OUR_FINALIZERS.get(name, f"the finalizer {name}") for name in finalizers)
