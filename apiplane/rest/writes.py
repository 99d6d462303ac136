"""Plans a create, an update or a patch: what must hold, and what the server sets."""

import random
import uuid
from collections.abc import Sequence
from dataclasses import dataclass

from apiplane.api import causes, names
from apiplane.api.errors import AlreadyExists, ApiError, Conflict, Invalid, NotFound, Subject
from apiplane.api.metadata import validate_metadata, validate_metadata_update
from apiplane.api.objects import Json, clone, copy_fields, decode, encode, same, timestamp
from apiplane.api.replies import Document
from apiplane.api.request import Request
from apiplane.api.tasks import weighed
from apiplane.rest import proposals, scale
from apiplane.rest.attempts import Plan
from apiplane.rest.behavior import Admission, Write
from apiplane.rest.forms import encode_object, served_body
from apiplane.rest.options import parse_version
from apiplane.rest.ownership_versions import NotConverted, RecordedVersions
from apiplane.rest.resource import Conversion, Resource
from apiplane.rest.views import present
from apiplane.storage.contract import ABSENT, Step
from apiplane.storage.record import Key, Record, encode_document

_SUFFIX_ALPHABET = "bcdfghjklmnpqrstvwxz2456789"
_SUFFIX_LENGTH = 5
_MAX_PREFIX_LENGTH = 63 - _SUFFIX_LENGTH
_NAME_TRIES = 8
_MODIFIED = (
    "the object has been modified; please apply your changes to the latest version and try again"
)


@dataclass(slots=True, kw_only=True)
class Uninitialized(Document):
    """The reply to a write that stored an uninitialized object."""

    resource: Resource
    record: Record


async def plan_write(admissions: Sequence[Admission], write: Write, record: Record | None) -> Plan:
    request, resource = write.request, write.resource
    if record is None and not _may_create(resource, request):
        raise NotFound.of(request.subject)
    before = await served_body(resource, record) if record else b""
    size = len(request.body) + len(before)
    if record and resource.conversion:
        await _propose_across_versions(write, resource.conversion, before, size)
    else:
        await weighed(size, _propose, write, before)
    for admission in admissions:
        await admission.mutate(write)
    obj, old = write.obj, write.old
    assert obj is not None
    meta = obj["metadata"]
    if old is None:
        await _identify(write, meta)
    else:
        _check_preconditions(resource, request, meta, old["metadata"])
        _keep_server_fields(meta, old["metadata"])
    endpoint = "" if request.subresource == "scale" else request.subresource
    _prepare(resource, obj, old, endpoint)
    await resource.behavior.reserve(write)
    await weighed(size, _validate, resource, request, obj, old, endpoint)
    for admission in admissions:
        await admission.validate(write)
    if record is None or old is None:
        return await _plan_creation(write, obj)
    if is_released(resource, obj):
        return await plan_removal(write, record, _show(write, encode_object(obj)))
    return await plan_update(write, record, obj)


def _may_create(resource: Resource, request: Request) -> bool:
    if request.subresource:
        return False
    allowed = request.verb == "update" and resource.behavior.create_on_update
    return request.verb == "create" or allowed or proposals.is_apply(request)


async def _propose_across_versions(
    write: Write, conversion: Conversion, before: bytes, size: int
) -> None:
    versions = RecordedVersions(conversion, must_convert=proposals.is_apply(write.request))
    warned = len(write.request.warnings)
    while True:
        try:
            return await weighed(size, _propose, write, before, versions)
        except NotConverted as wanted:
            del write.request.warnings[warned:]
            await versions.extend(wanted)


def _propose(write: Write, before: bytes, versions: RecordedVersions | None = None) -> None:
    request, resource = write.request, write.resource
    old = write.old = decode(before) if before else None
    if resource.scale and request.subresource == "scale" and old is not None:
        write.scale = scale.propose_scale(resource, resource.scale, request, old)
        write.obj = scale.scaled(resource, resource.scale, old, write.scale)
    else:
        write.obj = proposals.propose(resource, request, old, versions)


async def _identify(write: Write, meta: Json) -> None:
    """Each attempt gives the same identity, so what webhooks said of it still holds."""
    request, kept = write.request, write.kept
    if request.verb != "create" and meta.get("uid"):
        raise Conflict.of(request.subject, f"no object has the uid {meta['uid']}")
    copy_fields({}, meta, proposals.NOT_AT_CREATION)
    if "identity" not in kept:
        kept["identity"] = str(uuid.uuid4()), timestamp()
    meta["uid"], meta["creationTimestamp"] = kept["identity"]
    if not meta.get("name") and (prefix := meta.get("generateName")):
        for _ in range(_NAME_TRIES):
            if "suffix" not in kept:
                kept["suffix"] = "".join(random.choices(_SUFFIX_ALPHABET, k=_SUFFIX_LENGTH))
            meta["name"] = prefix[:_MAX_PREFIX_LENGTH] + kept["suffix"]
            if not await write.resource.storage.guess(Key(request.namespace, meta["name"])):
                break
            del kept["suffix"]


def _check_preconditions(resource: Resource, request: Request, meta: Json, old: Json) -> None:
    if request.verb == "update" and meta.get("uid", old.get("uid")) != old.get("uid"):
        raise Conflict.of(request.subject, f"the uid is {old.get('uid')}, not {meta['uid']}")
    given = meta.get("resourceVersion", "")
    if given == old["resourceVersion"]:
        return
    if parse_version(given):
        raise Conflict.of(request.subject, _MODIFIED)
    if not resource.behavior.unconditional_update:
        cause = causes.invalid("metadata.resourceVersion", 0, "must be specified for an update")
        raise Invalid.of(request.subject, [cause])


def _keep_server_fields(meta: Json, old: Json) -> None:
    copy_fields(old, meta, ("resourceVersion", "generation", "creationTimestamp", "selfLink"))
    if "deletionTimestamp" in old:
        meta["deletionTimestamp"] = old["deletionTimestamp"]
    for name in ("uid", "deletionGracePeriodSeconds"):
        if name in old:
            meta.setdefault(name, old[name])


def _prepare(resource: Resource, obj: Json, old: Json | None, endpoint: str) -> None:
    behavior = resource.behavior
    behavior.confine(obj, old, endpoint)
    behavior.settle(obj)
    behavior.prepare(obj, old, endpoint)
    if not behavior.has_generation or endpoint == "status":
        return
    if old is None:
        obj["metadata"]["generation"] = 1
    elif behavior.changes_generation(obj, old):
        obj["metadata"]["generation"] = old["metadata"].get("generation", 0) + 1


def _validate(
    resource: Resource, request: Request, obj: Json, old: Json | None, endpoint: str
) -> None:
    behavior, meta = resource.behavior, obj["metadata"]
    found = validate_metadata(meta, "metadata", behavior.check_name, resource.namespaced)
    for index, name in enumerate(meta.get("finalizers", ())):
        found += names.check(behavior.check_finalizer, name, f"metadata.finalizers[{index}]")
    if old is not None:
        found += validate_metadata_update(meta, old["metadata"])
    found += resource.schema.validate(obj, old, endpoint, request.warnings)
    found += behavior.validate(obj, old, endpoint)
    if found:
        raise Invalid.of(Subject(resource.group, resource.kind, meta.get("name", "")), found)
    if not endpoint:
        request.warnings += behavior.warnings(obj, old)


def is_released(resource: Resource, obj: Json) -> bool:
    """Whether an object was deleted, and nothing keeps it any longer."""
    meta = obj["metadata"]
    if "deletionTimestamp" not in meta or meta.get("deletionGracePeriodSeconds"):
        return False
    return not resource.behavior.held(obj)


async def _plan_creation(write: Write, obj: Json) -> Plan:
    request, resource, meta = write.request, write.resource, obj["metadata"]
    if meta.pop("resourceVersion", "0") != "0" and request.verb == "create" and not write.dry_run:
        error = ApiError("resourceVersion should not be set on objects to be created")
        error.reason = ""
        raise error
    key = Key(request.namespace, meta["name"])
    record = await resource.storage.guess(key)
    if record or write.dry_run:
        await write.rely_on(resource.storage, key)
    if record:
        subject = Subject(resource.group, resource.plural, key.name)
        raise AlreadyExists(f"{subject} already exists", subject)
    return await _plan_put(write, key, ABSENT, obj, 201)


async def plan_update(write: Write, record: Record, obj: Json, code: int = 200) -> Plan:
    assert write.old is not None
    if _differs(obj, write.old):
        return await _plan_put(write, record.key, record.version, obj, code)
    before = await served_body(write.resource, record)
    # Writing an unchanged object still moves it to the present version, schema and key.
    if write.resource.storage.is_outdated(record) or (
        before is not record.body and not same(await _stored(write, write.old), record.load())
    ):
        return await _plan_put(write, record.key, record.version, write.old, code)
    return settled(_show(write, before, code))


async def plan_removal(write: Write, record: Record, reply: Document) -> Plan:
    write.obj = None
    write.along = [step for step in write.along if step.document is None and not step.delete]
    await write.resource.behavior.reserve(write)
    step = Step(write.resource.storage, record.key, record.version, delete=True)
    return settled(reply, None if write.dry_run else step)


def settled(reply: Document, step: Step | None = None) -> Plan:
    """A plan whose reply is known before it is committed."""

    async def give(_: object) -> Document:
        return reply

    return Plan(step, give)


async def _plan_put(write: Write, key: Key, expected: int, obj: Json, code: int) -> Plan:
    resource = write.resource
    if write.without_owners:
        obj = obj | {"metadata": dict(obj["metadata"])}
        obj["metadata"].pop("managedFields", None)
    document = encode_document(await _stored(write, obj))
    if write.dry_run:
        return settled(_show(write, encode_object(obj), code))

    async def reply(record: Record | int | None) -> Document:
        assert isinstance(record, Record)
        shown = _show(write, await served_body(resource, record), code)
        if record.uninitialized:
            return Uninitialized(shown.body, shown.code, resource=resource, record=record)
        return shown

    return Plan(Step(resource.storage, key, expected, document), reply)


async def _stored(write: Write, obj: Json) -> Json:
    conversion = write.resource.conversion
    if conversion is None or conversion.stored_as == obj["apiVersion"]:
        return obj
    return (await conversion.convert([clone(obj)], conversion.stored_as))[0]


def _show(write: Write, body: bytes, code: int = 200) -> Document:
    request, resource = write.request, write.resource
    if resource.scale and request.subresource == "scale":
        return Document(scale.present_scale(resource, resource.scale, request, body))
    return Document(present(resource, request, body), code)


def _differs(obj: Json, old: Json) -> bool:
    """In more than the times in managedFields."""
    owners, old_owners = (each["metadata"].get("managedFields", ()) for each in (obj, old))
    if not same(_without_owners(obj), _without_owners(old)):
        return True
    return owners != old_owners and not same(_timeless(owners), _timeless(old_owners))


def _without_owners(obj: Json) -> Json:
    return obj | {"metadata": obj["metadata"] | {"managedFields": None}}


def _timeless(entries: Sequence[Json]) -> list[Json]:
    timeless = [entry | {"time": None} for entry in entries]
    fields = ("manager", "operation", "apiVersion", "subresource")
    return sorted(timeless, key=lambda entry: encode([entry.get(name) for name in fields]))
