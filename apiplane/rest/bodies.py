"""Decodes request bodies into normalized objects of a resource."""

from collections.abc import Sequence
from typing import Any

from apiplane.api import causes
from apiplane.api.encoding import levels_of, load_json, load_yaml
from apiplane.api.errors import BadRequest, Invalid, Subject, TooLarge, UnsupportedMediaType
from apiplane.api.objects import Json, dig, encode
from apiplane.api.request import JSON, PROTOBUF, YAML, Request
from apiplane.api.tasks import HEAVY_BYTES
from apiplane.rest.resource import Resource

MAX_CONTAINERS = 150_000
_MAX_REPORTED_FIELDS = 100


def load_body(request: Request, duplicates: list[str] | None = None, kind: str = "") -> Json:
    """The body of a create, an update or a delete, not yet checked against any kind.

    A protobuf body that names no kind is read as `kind`.
    """
    if request.media_type == JSON:
        value = load_json(request.body, duplicates)
    elif request.media_type == YAML:
        value = load_yaml(request.body, duplicates)
    elif request.media_type == PROTOBUF:
        from apiplane.schema import protobuf

        value = protobuf.decode(request.body, request.api_version, kind)
    else:
        raise unsupported(request, (JSON, YAML, PROTOBUF))
    return require_object({} if value is None else value)


def unsupported(request: Request, accepted: Sequence[str]) -> UnsupportedMediaType:
    return UnsupportedMediaType(
        f"the body's format, {request.media_type[:80]!r}, is not one of {', '.join(accepted)}"
    )


def require_object(value: Any) -> Json:
    if type(value) is not dict:
        raise BadRequest("the body must be an object, not a list or a single value")
    return value


def decode_object(resource: Resource, request: Request) -> Json:
    if request.media_type == PROTOBUF and not (resource.typed or resource.protobuf):
        raise unsupported(request, (JSON, YAML))
    duplicates = duplicates_wanted(request)
    obj = load_body(request, duplicates, resource.kind)
    conform(resource, request, obj, duplicates)
    return obj


def duplicates_wanted(request: Request) -> list[str] | None:
    return None if request.options.field_validation == "Ignore" else []


def conform(
    resource: Resource,
    request: Request,
    obj: Json,
    duplicates: list[str] | None,
    unknown_in_patch: Sequence[str] = (),
) -> None:
    """Make a decoded value an object of the resource: checked for type, pruned and defaulted."""
    _check_type(resource, request, obj)
    if resource.typed and dig(obj, "metadata", "managedFields") == []:
        # The form of this reset that survives normalizing.
        obj["metadata"]["managedFields"] = [{}]
    # A built-in kind's defaults make each `{}` of a list a hundred times larger.
    if (
        resource.typed
        and len(request.body) > HEAVY_BYTES
        and sum(map(len, levels_of(obj))) > MAX_CONTAINERS
    ):
        raise TooLarge(f"the object has more than {MAX_CONTAINERS} maps and lists")
    unknown = [*unknown_in_patch, *resource.schema.normalize(obj)]
    if duplicates is not None and (unknown or duplicates):
        found = [f"duplicate field {encode(path).decode()}" for path in duplicates]
        found += [f"unknown field {encode(path).decode()}" for path in unknown]
        found = list(dict.fromkeys(found))[:_MAX_REPORTED_FIELDS]
        if request.options.field_validation == "Strict":
            raise BadRequest(
                f'{resource.kind} in version "{resource.version}" cannot be handled as a '
                f"{resource.kind}: strict decoding error: {', '.join(found)}"
            )
        request.warnings += found
    if len(owners := obj["metadata"].get("ownerReferences", ())) > 1:
        distinct = {encode(sorted(owner.items())): owner for owner in owners}
        if len(distinct) < len(owners):
            obj["metadata"]["ownerReferences"] = list(distinct.values())
            request.warnings.append("metadata.ownerReferences had duplicates, which were dropped")
    resource.behavior.default(obj)


def _check_type(resource: Resource, request: Request, obj: Json) -> None:
    api_version, kind = obj.get("apiVersion"), obj.get("kind")
    if resource.typed:
        api_version = obj["apiVersion"] = api_version or resource.api_version
        kind = obj["kind"] = kind or resource.kind
    if kind == resource.kind and api_version == resource.api_version:
        return
    if api_version == resource.api_version and kind and type(kind) is str and not resource.typed:
        subject = Subject(resource.group, kind[:80])
        raise Invalid.of(subject, [causes.invalid("kind", kind, f"must be {resource.kind}")])
    if request.verb == "patch" and api_version and kind == resource.kind and not resource.typed:
        cause = causes.invalid("apiVersion", api_version, f"must be {resource.api_version}")
        raise Invalid.of(Subject(resource.group, kind, request.name), [cause])
    raise BadRequest(
        f"the object has apiVersion {str(api_version)[:80]!r} and kind {str(kind)[:80]!r}, "
        f"but this path takes {resource.api_version!r} and {resource.kind!r}"
    )


def place(resource: Resource, request: Request, obj: Json) -> None:
    """Hold an object to the namespace and name in the request's path."""
    meta = obj["metadata"]
    if not resource.namespaced:
        meta.pop("namespace", None)
    elif meta.setdefault("namespace", request.namespace) != request.namespace:
        raise BadRequest(
            f"the namespace of the object ({meta['namespace'][:80]}) does not match "
            f"the namespace of the request ({request.namespace})"
        )
    if request.name and meta.get("name") != request.name:
        raise BadRequest(
            f"the name of the object ({meta.get('name', '')[:300]}) does not match "
            f"the name on the URL ({request.name})"
        )
