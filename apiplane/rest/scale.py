"""The /scale subresource: a Scale that stands for a few fields of its object."""

from dataclasses import replace
from functools import lru_cache

from apiplane.api import causes
from apiplane.api.encoding import load_yaml
from apiplane.api.errors import ApiError, BadRequest, Invalid, Subject
from apiplane.api.objects import Json, clone, copy_fields, decode, dig, encode
from apiplane.api.request import Request
from apiplane.patch.ownership import record_update
from apiplane.rest import bodies, proposals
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


def _scale_of(paths: Scale, obj: Json) -> Json:
    meta: Json = {}
    copy_fields(obj["metadata"], meta, _SHARED_METADATA)
    wanted, selector = dig(obj, *paths.spec_replicas), paths.selector(obj)
    status = {"replicas": dig(obj, *paths.status_replicas) or 0}
    return {
        "apiVersion": "autoscaling/v1",
        "kind": "Scale",
        "metadata": meta,
        "spec": {"replicas": wanted} if wanted else {},
        "status": status | {"selector": selector} if selector else status,
    }


def _put(obj: Json, path: FieldPath, replicas: object) -> None:
    for name in path[:-1]:
        if type(obj := obj.setdefault(name, {})) is not dict:
            raise BadRequest(f"the object's {name} is no object, so it cannot hold the replicas")
    obj[path[-1]] = replicas


def present_scale(resource: Resource, paths: Scale, request: Request, body: bytes) -> bytes:
    obj = decode(body)
    if request.verb == "get" and dig(obj, *paths.spec_replicas) is None:
        raise ApiError(f"the replicas field .{'.'.join(paths.spec_replicas)} does not exist")
    return present(_as_scale(resource), request, encode(_scale_of(paths, obj)))


def propose_scaled(resource: Resource, paths: Scale, request: Request, old: Json) -> Json:
    """The whole object, as a write to its Scale would leave it."""
    if proposals.is_apply(request):
        return _applied(resource, paths, request, old)
    scale = proposals.replacement(_as_scale(resource), request, _scale_of(paths, old))
    replicas = scale["spec"].get("replicas", 0)
    if replicas < 0 and resource.typed:
        cause = causes.invalid("spec.replicas", replicas, "must not be negative")
        raise Invalid.of(Subject("autoscaling", "Scale", request.name), [cause])
    obj: Json = clone(old)
    _put(obj, paths.spec_replicas, replicas)
    obj["metadata"].update(
        (name, value)
        for name in ("resourceVersion", "uid")
        if (value := scale["metadata"].get(name))
    )
    resource.schema.normalize(obj)
    writer = proposals.writer_of(resource, request)
    record_update(old, obj, resource.schema.root, writer, resource.blank)
    return obj


def _applied(resource: Resource, paths: Scale, request: Request, old: Json) -> Json:
    given = bodies.require_object(load_yaml(request.body))
    scale = clone(given)
    bodies.conform(_as_scale(resource), request, scale, bodies.duplicates_wanted(request))
    config: Json = {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": {}}
    copy_fields(scale["metadata"], config["metadata"], ("name", "resourceVersion", "uid"))
    if (replicas := dig(given, "spec", "replicas")) is not None:
        _put(config, paths.spec_replicas, replicas)
    return proposals.applied(resource, request, old, config, None)
