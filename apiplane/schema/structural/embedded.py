"""The three fields that make an object a resource, at the root or embedded in another."""

from collections.abc import Iterator
from functools import partial

from apiplane.api import causes, names
from apiplane.api.causes import Cause
from apiplane.api.errors import BadRequest
from apiplane.api.metadata import validate_metadata
from apiplane.api.objects import Json
from apiplane.schema.builtin import OBJECT_META, builtin_schema
from apiplane.schema.structural.faults import Concern, Faults, Flaw

TYPE_FIELDS = ("apiVersion", "kind")
RESOURCE_FIELDS = (*TYPE_FIELDS, "metadata")


def coerce_resource(value: Json, place: str) -> list[str]:
    """Give the fields that are present their types. Returns the unknown fields of metadata."""
    for name in TYPE_FIELDS:
        if type(value.get(name, "")) is not str:
            raise BadRequest(f"{place}{name} must be a string")
    if "metadata" not in value:
        return []
    if value["metadata"] is None:
        value["metadata"] = {}
    if type(value["metadata"]) is not dict:
        raise BadRequest(f"{place}metadata must be an object")
    try:
        unknown = builtin_schema(OBJECT_META).normalize(value["metadata"])
    except BadRequest as error:
        raise BadRequest(f"{place}metadata: {error.message}") from None
    return [f".metadata.{path}" for path in unknown]


def drop_malformed(value: Json) -> None:
    """Remove what `coerce_resource` would refuse: of metadata, only the fields at fault."""
    for name in TYPE_FIELDS:
        if type(value.get(name, "")) is not str:
            del value[name]
    if type(metadata := value.get("metadata")) is not dict:
        value.pop("metadata", None)
        return
    for name, field in list(metadata.items()):
        try:
            builtin_schema(OBJECT_META).normalize({name: field})
        except BadRequest:
            del metadata[name]


def check_kind(kind: str) -> list[str]:
    problems = names.dns_1035_label(kind.lower())
    return [f"apart from case, it {', and '.join(problems)}"] if problems else []


def check_embedded(value: Json) -> Faults:
    return [Flaw(partial(_below, cause), Concern.EMBEDDED) for cause in _problems(value)]


def _below(cause: Cause, path: str) -> Cause:
    return cause._replace(field=f"{path}.{cause.field}")


def _problems(value: Json) -> Iterator[Cause]:
    for name in TYPE_FIELDS:
        if name not in value:
            yield causes.required(name)
        elif not value[name]:
            yield causes.invalid(name, "", "must not be empty")
    if value.get("apiVersion", "").count("/") > 1:
        yield causes.invalid("apiVersion", value["apiVersion"], "must be GROUP/VERSION or VERSION")
    if value.get("kind"):
        yield from names.check(check_kind, value["kind"], "kind")
    if metadata := value.get("metadata"):
        named = {"name": "unnamed", **metadata}
        yield from validate_metadata(named, "metadata", names.path_segment, "namespace" in metadata)
