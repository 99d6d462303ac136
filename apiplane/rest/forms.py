"""Turns stored records into the version and schema that a resource serves."""

from collections.abc import Sequence
from operator import attrgetter

from apiplane.api.errors import ApiError, Subject
from apiplane.api.objects import Json, decode, encode
from apiplane.api.tasks import paced
from apiplane.rest.resource import Resource
from apiplane.storage.record import Key, Record

_body_of = attrgetter("body")


def encode_object(obj: Json) -> bytes:
    """With apiVersion and kind first, as `Resource.type_prefix` expects."""
    return encode({"apiVersion": None, "kind": None, **obj})


def stub(resource: Resource, key: Key, version: int) -> Json:
    """Stands in for an object that cannot be decoded, so that it can be deleted."""
    meta = {"name": key.name, "namespace": key.namespace, "resourceVersion": str(version)}
    obj = {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": meta}
    resource.schema.normalize(obj)
    return obj


def require_readable(resource: Resource, records: Sequence[Record]) -> None:
    if not all(map(_body_of, records)):
        key = next(record.key for record in records if not record.body)
        subject = Subject(resource.group, resource.plural, str(key))
        raise ApiError(f"the stored {subject} cannot be decoded; delete it to go on", subject)


async def served_bodies(resource: Resource, records: Sequence[Record]) -> list[bytes]:
    """Most records are served as they are. What the others become is kept with them."""
    require_readable(resource, records)
    if resource.conversion is None:
        return list(map(_body_of, records))
    since, prefix, token = resource.current_since, resource.type_prefix, resource.token
    bodies: list[bytes] = [
        record.body
        if record.version > since and record.body.startswith(prefix)
        else record.memo[1]
        if record.memo and record.memo[0] is token
        else b""
        for record in records
    ]
    if all(bodies):
        return bodies
    missing = [index for index, body in enumerate(bodies) if not body]
    stored = await paced(lambda index: records[index].load(), missing)
    converted = await resource.conversion.convert(stored, resource.api_version)
    for index, body in zip(missing, await paced(encode_object, converted), strict=True):
        record = records[index]
        bodies[index] = record.body if body == record.body else body
        record.memo = (token, bodies[index])
    return bodies


async def served_body(resource: Resource, record: Record) -> bytes:
    if resource.conversion is None and record.body:
        return record.body
    return (await served_bodies(resource, (record,)))[0]


async def served_object(resource: Resource, record: Record) -> Json:
    obj: Json = decode(await served_body(resource, record))
    return obj
