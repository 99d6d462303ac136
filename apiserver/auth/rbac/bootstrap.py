"""At start, gives the default roles and bindings back whatever they lack. Additions stay."""

import logging
from contextlib import suppress

from apiplane.api.errors import AlreadyExists, ApiError, Conflict, NotFound
from apiplane.api.objects import Json, dig, encode
from apiplane.api.tasks import each_of
from apiplane.client import ApiResource, Collection
from apiplane.client.session import Connection
from apiplane.storage.etcd import EtcdStore
from apiplane.storage.record import Key
from apiserver.auth.rbac.coverage import Coverage, TooIntricate
from apiserver.auth.rbac.defaults import AUTOUPDATE, default_objects
from apiserver.auth.rbac.rules import decode_rules
from apiserver.kinds.policy.rbac import GROUP
from apiserver.local import storage_of

log = logging.getLogger(__name__)


def rbac_resource(kind: str) -> ApiResource:
    return ApiResource(f"{GROUP}/v1", kind, f"{kind.lower()}s", not kind.startswith("Cluster"))


async def restore_defaults(store: EtcdStore, client: Connection) -> None:
    async def restore(wanted: Json) -> None:
        resource, meta = rbac_resource(wanted["kind"]), wanted["metadata"]
        key = Key(meta.get("namespace", ""), meta["name"])
        record = storage_of(store, resource).peek(key)
        # These mean that another replica is at the same work.
        with suppress(AlreadyExists, Conflict, NotFound):
            collection = Collection(client, resource, key.namespace)
            await _restore(collection, wanted, record.load() if record else None)

    try:
        await each_of(restore, default_objects())
    except ApiError as error:
        # Neither a full etcd nor a webhook that is down may keep the server from starting.
        log.warning("the default roles and bindings are incomplete: %s", error)


async def _restore(collection: Collection, wanted: Json, stored: Json | None) -> None:
    if stored is None:
        await collection.create(wanted)
    elif dig(stored, "metadata", "annotations", AUTOUPDATE) == "false":
        return
    elif stored.get("roleRef") != wanted.get("roleRef"):
        unchanged = {"preconditions": {"uid": stored["metadata"]["uid"]}}
        await collection.delete(stored["metadata"]["name"], unchanged)
        await collection.create(wanted)
    elif (repaired := _repaired(stored, wanted)) != stored:
        await collection.update(repaired)


def _repaired(stored: Json, wanted: Json) -> Json:
    meta = stored["metadata"]
    marks = {
        name: wanted["metadata"][name] | meta.get(name, {}) for name in ("labels", "annotations")
    }
    repaired = stored | {"metadata": meta | marks}
    if "subjects" in wanted:
        repaired["subjects"] = _joined(stored.get("subjects"), wanted["subjects"])
    elif "rules" in wanted:
        repaired.pop("aggregationRule", None)
        repaired["rules"] = _covering(stored.get("rules") or [], wanted["rules"])
    else:
        selectors = (
            dig(one, "aggregationRule", "clusterRoleSelectors") for one in (stored, wanted)
        )
        repaired["aggregationRule"] = {"clusterRoleSelectors": _joined(*selectors)}
    return repaired


def _joined(present: list[Json] | None, wanted: list[Json]) -> list[Json]:
    present = present or []
    return present + [item for item in wanted if item not in present]


def _covering(present: list[Json], wanted: list[Json]) -> list[Json]:
    if present == wanted:
        return present
    listed = encode(present)
    coverage = Coverage(decode_rules(listed), len(listed))
    with suppress(TooIntricate):
        lacking = map(coverage.lacks, decode_rules(encode(wanted)))
        wanted = [rule for rule, lack in zip(wanted, lacking, strict=True) if lack]
    return _joined(present, wanted)
