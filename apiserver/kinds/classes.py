"""The default StorageClass or IngressClass, for an object that names none."""

from collections.abc import Sequence

from apiplane.api.objects import Json, parse_timestamp
from apiplane.storage.contract import EVERYTHING, Storage

_PAGE = 500


def is_default(obj: Json, markers: Sequence[str]) -> bool:
    annotations = obj["metadata"].get("annotations", {})
    return any(annotations.get(marker) == "true" for marker in markers)


async def default_class(classes: Storage, markers: Sequence[str]) -> str | None:
    """The newest class that has one of the marking annotations; of equals, the first by name."""
    page = await classes.scan(EVERYTHING, limit=_PAGE)
    records = list(page.records)
    while page.remaining:
        page = await classes.scan(EVERYTHING, limit=_PAGE, after=records[-1].key)
        records += page.records
    readable = (record.load() for record in records if record.body)
    marked = [obj["metadata"] for obj in readable if is_default(obj, markers)]
    if not marked:
        return None
    return str(max(marked, key=lambda meta: parse_timestamp(meta["creationTimestamp"]))["name"])
