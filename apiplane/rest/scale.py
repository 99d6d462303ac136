"""The /scale subresource: a Scale that stands for a few fields of its object."""

from dataclasses import replace
from functools import lru_cache

from apiplane.api import causes
from apiplane.api.errors import ApiError, BadRequest, Invalid, Subject
from apiplane.api.objects import Json, clone, copy_fields, decode, dig, encode
from apiplane.api.request import Request
from apiplane.patch.entries import store_entries
from apiplane.patch.scaling import entries_after_scaling, entries_for_scale
from apiplane.rest import proposals
from apiplane.rest.behavior import Behavior, FieldPath
from apiplane.rest.resource import Column, Resource, Scale
from apiplane.rest.tables import AGE, NAME
from apiplane.rest.views import present
from apiplane.schema.builtin import schema_of

_COLUMNS = (
    NAME,
    Column("Desired", lambda scale: scale["spec"].get("replicas", 0), "integer"),
    Column("Available", lambda scale: scale["status"]["replicas"], "integer"),
    AGE,
)
_SHARED_METADATA = ("name", "namespace", "uid", "resourceVersion", "creationTimestamp")
_UNSET = -(2**31)
"""Stands for a missing count, which a Scale could not tell from 0."""


@lru_cache(64)
def _as_scale(resource: Resource) -> Resource:
    return replace(
        resource,
        group="autoscaling",
        version="v1",
        kind="Scale",
        schema=schema_of("autoscaling/v1", "Scale"),
        behavior=Behavior(),
        columns=_COLUMNS,
        typed=True,
    )


def scale_of(paths: Scale, obj: Json, with_owners: bool = False) -> Json:
    meta: Json = {}
    copy_fields(obj["metadata"], meta, _SHARED_METADATA)
    wanted, selector = dig(obj, *paths.spec_replicas), paths.selector(obj)
    status = {"replicas": dig(obj, *paths.status_replicas) or 0}
    scale = {
        "apiVersion": "autoscaling/v1",
        "kind": "Scale",
        "metadata": meta,
        "spec": {"replicas": wanted} if wanted else {},
        "status": status | {"selector": selector} if selector else status,
    }
    if with_owners:
        store_entries(scale, entries_for_scale(obj, paths.spec_replicas, "autoscaling/v1"))
    return scale


def _put(obj: Json, path: FieldPath, replicas: object) -> None:
    for name in path[:-1]:
        if type(obj := obj.setdefault(name, {})) is not dict:
            raise BadRequest(f"the object's {name} is no object, so it cannot hold the replicas")
    obj[path[-1]] = replicas


def present_scale(resource: Resource, paths: Scale, request: Request, body: bytes) -> bytes:
    obj = decode(body)
    if request.verb == "get" and dig(obj, *paths.spec_replicas) is None:
        raise ApiError(f"the replicas field .{'.'.join(paths.spec_replicas)} does not exist")
    return present(_as_scale(resource), request, encode(scale_of(paths, obj)))


def propose_scale(resource: Resource, paths: Scale, request: Request, old: Json) -> Json:
    as_scale, before = _as_scale(resource), scale_of(paths, old, with_owners=True)
    if dig(old, *paths.spec_replicas) is None and not proposals.is_apply(request):
        before["spec"]["replicas"] = _UNSET
    return proposals.propose(as_scale, request, before)


def scaled(resource: Resource, paths: Scale, old: Json, scale: Json) -> Json:
    """The whole object, as a write of its Scale would leave it."""
    replicas = scale["spec"].get("replicas", 0)
    if replicas == _UNSET:
        raise BadRequest("the object has no replica count yet, so the Scale must give one")
    if replicas < 0 and resource.typed:
        cause = causes.invalid("spec.replicas", replicas, "must not be negative")
        raise Invalid.of(Subject("autoscaling", "Scale", old["metadata"]["name"]), [cause])
    obj: Json = clone(old)
    _put(obj, paths.spec_replicas, replicas)
    obj["metadata"].update(
        (name, value)
        for name in ("resourceVersion", "uid")
        if (value := scale["metadata"].get(name))
    )
    resource.schema.normalize(obj)
    store_entries(obj, entries_after_scaling(old, paths.spec_replicas, scale))
    return obj
