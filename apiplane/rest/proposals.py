"""For each way of writing, the object that it proposes in place of the current one."""

from functools import lru_cache

from apiplane.api import causes
from apiplane.api.encoding import load_json, load_yaml
from apiplane.api.errors import BadRequest, Invalid, Subject
from apiplane.api.initializers import drop_if_done, is_uninitialized
from apiplane.api.objects import Json, clone, copy_fields, dig, timestamp
from apiplane.api.request import APPLY_PATCH, JSON_PATCH, MERGE_PATCH, STRATEGIC_PATCH, Request
from apiplane.patch.apply import apply
from apiplane.patch.json_patch import apply_json_patch, unknown_members
from apiplane.patch.merge_patch import apply_merge_patch
from apiplane.patch.ownership import record_update
from apiplane.patch.strategic import apply_strategic_patch
from apiplane.patch.writer import Versions, Writer
from apiplane.rest import bodies
from apiplane.rest.resource import Resource

NOT_AT_CREATION = ("deletionTimestamp", "deletionGracePeriodSeconds", "selfLink")
_MAX_MANAGER_BYTES = 128


def is_apply(request: Request) -> bool:
    return request.verb == "patch" and request.media_type == APPLY_PATCH


def check_patch_type(resource: Resource, request: Request) -> None:
    strategic = resource.typed or resource.strategic_merge
    accepted = (JSON_PATCH, MERGE_PATCH, APPLY_PATCH, *[STRATEGIC_PATCH] * strategic)
    if request.media_type not in accepted:
        raise bodies.unsupported(request, accepted)


def writer_of(resource: Resource, request: Request, versions: Versions | None = None) -> Writer:
    return Writer(
        request.options.field_manager or _program_name(request.user_agent[:256]),
        resource.api_version,
        request.subresource,
        resource.behavior.unowned_fields(
            "" if request.subresource == "scale" else request.subresource
        ),
        timestamp(),
        versions,
        spares_all_versions=resource.typed,
    )


@lru_cache(256)
def _program_name(user_agent: str) -> str:
    name = "".join(filter(str.isprintable, user_agent.partition("/")[0]))
    return name.encode()[:_MAX_MANAGER_BYTES].decode(errors="ignore") or "unknown"


def propose(
    resource: Resource, request: Request, old: Json | None, versions: Versions | None = None
) -> Json:
    """Normalized, defaulted, and with its managedFields."""
    writer = writer_of(resource, request, versions)
    if is_apply(request):
        obj = _applied(resource, request, old, writer)
        bodies.place(resource, request, obj)
        return obj
    if request.verb == "patch" and old is not None:
        obj = _patched(resource, request, clone(old))
    else:
        obj = bodies.decode_object(resource, request)
    if request.verb == "create":
        copy_fields({}, obj["metadata"], NOT_AT_CREATION)
    bodies.place(resource, request, obj)
    if old is not None:
        _carry_initializers(
            request, obj, old, named=request.verb == "patch" or is_uninitialized(obj)
        )
    record_update(old, obj, resource.schema.root, writer, resource.blank)
    return obj


def _applied(resource: Resource, request: Request, old: Json | None, writer: Writer) -> Json:
    duplicates = bodies.duplicates_wanted(request)
    config = bodies.require_object(load_yaml(request.body, duplicates))
    if config.get("kind") != resource.kind:
        raise BadRequest(f"the applied object must have the kind {resource.kind}")
    force = bool(request.options.force)
    named = dig(config, "metadata", "initializers") is not None
    obj = apply(old, config, resource.schema.root, writer, resource.blank, force=force)
    bodies.conform(resource, request, obj, duplicates)
    if old is not None:
        _carry_initializers(request, obj, old, named=named)
    return obj


def _carry_initializers(request: Request, obj: Json, old: Json, *, named: bool) -> None:
    """A client that does not know the field leaves it out, and so that must not clear it."""
    if named and not request.subresource:
        drop_if_done(obj["metadata"])
    else:
        copy_fields(old["metadata"], obj["metadata"], ("initializers",))


def _patched(resource: Resource, request: Request, obj: Json) -> Json:
    duplicates = bodies.duplicates_wanted(request)
    patch = load_json(request.body, duplicates)
    unknown = []
    if request.media_type == JSON_PATCH:
        result = apply_json_patch(obj, patch)
        unknown = unknown_members(patch)
    elif request.media_type == MERGE_PATCH:
        result = apply_merge_patch(obj, patch)
    else:
        result = apply_strategic_patch(obj, patch, resource.schema.root)
    try:
        obj = bodies.require_object(result)
        bodies.conform(resource, request, obj, duplicates, unknown)
    except BadRequest as error:
        cause = causes.Cause("FieldValueInvalid", "patch", f"Invalid value: {error.message}")
        raise Invalid.of(Subject("", ""), [cause]) from None
    return obj
