"""Plans a delete: at once, or by marking the object for its finalizers or grace period."""

import time
from collections.abc import Sequence
from dataclasses import replace

from msgspec import structs

from apiplane.api.errors import BadRequest, Conflict, NotFound
from apiplane.api.metadata import FOREGROUND, ORPHAN
from apiplane.api.objects import Json, clone, encode, parse_timestamp, timestamp
from apiplane.api.replies import Document
from apiplane.api.request import Options, Request
from apiplane.rest.attempts import Plan
from apiplane.rest.behavior import Admission, Behavior, Write
from apiplane.rest.bodies import load_body
from apiplane.rest.forms import encode_object, served_object, stub
from apiplane.rest.options import check_delete_options
from apiplane.rest.views import present
from apiplane.rest.writes import is_released, plan_removal, plan_update
from apiplane.schema.builtin import schema_of
from apiplane.storage.record import Record

_FINALIZER_OF = {"Orphan": ORPHAN, "Foreground": FOREGROUND}
_MAX_GRACE_SECONDS = 1000 * 365 * 86400


def read_delete_options(request: Request) -> tuple[Request, Json]:
    """The request with the options of its body, if it has one, and its preconditions."""
    preconditions: Json = {}
    if request.body:
        given = load_body(request, kind="DeleteOptions")
        if given.get("kind", "DeleteOptions") not in ("DeleteOptions", "", None):
            raise BadRequest("the body of a DELETE must be DeleteOptions")
        schema_of("v1", "DeleteOptions").normalize(given)
        preconditions = given.get("preconditions", {})
        options = structs.replace(
            request.options,
            # Kubernetes ignores the query here, and so deletes for real what was meant as a trial.
            dry_run=tuple(given.get("dryRun", request.options.dry_run)),
            grace_period_seconds=given.get("gracePeriodSeconds"),
            propagation_policy=given.get("propagationPolicy"),
            orphan_dependents=given.get("orphanDependents"),
        )
        request = replace(request, options=options)
    check_delete_options(request.options)
    return request, preconditions


async def plan_delete(
    admissions: Sequence[Admission], preconditions: Json, write: Write, record: Record | None
) -> Plan:
    request, resource = write.request, write.resource
    request.warnings += resource.behavior.deletion_warnings(request.options)
    if record is None:
        raise NotFound.of(request.subject)
    readable = bool(record.body)
    old = write.old = (
        await served_object(resource, record)
        if readable
        else stub(resource, record.key, record.version)
    )
    for name, wanted in preconditions.items():
        if (found := old["metadata"].get(name)) != wanted:
            why = f"Precondition failed: the {name} is {found}, not {wanted}"
            raise Conflict.of(request.subject._replace(kind=resource.kind), why)
    for admission in admissions:
        await admission.mutate(write)
    for admission in admissions:
        await admission.validate(write)
    if not readable:
        return await plan_removal(write, record, _success(request, old))

    obj, graceful = _marked(resource.behavior, clone(old), request.options)
    if not is_released(resource, obj):
        code = 202 if request.options.orphan_dependents is False else 200
        return await plan_update(write, record, obj, code)
    if not resource.behavior.returns_deleted:
        return await plan_removal(write, record, _success(request, old))
    body = encode_object(obj if graceful else old)
    return await plan_removal(write, record, Document(present(resource, request, body)))


def _success(request: Request, old: Json) -> Document:
    details = {**request.subject._asdict(), "uid": old["metadata"].get("uid")}
    status = {"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success"}
    return Document(encode(status | {"details": {k: v for k, v in details.items() if v}}))


def _marked(behavior: Behavior, obj: Json, options: Options) -> tuple[Json, bool]:
    """The object as this DELETE leaves it, and whether its kind has grace periods."""
    meta = obj["metadata"]
    requested = options.grace_period_seconds
    if requested is not None:
        requested = 1 if requested < 0 else min(requested, _MAX_GRACE_SECONDS)
    grace = behavior.grace_period(obj, requested)
    if "deletionTimestamp" not in meta:
        meta["deletionTimestamp"] = timestamp(time.time() + min(grace or 0, _MAX_GRACE_SECONDS))
        if grace is not None:
            meta["deletionGracePeriodSeconds"] = grace
        behavior.begin_deletion(obj)
    elif granted := meta.get("deletionGracePeriodSeconds"):
        # A later DELETE can only shorten the wait.
        if requested is None or requested >= granted:
            return obj, True
        began = parse_timestamp(meta["deletionTimestamp"]) - min(granted, _MAX_GRACE_SECONDS)
        meta["deletionTimestamp"] = timestamp(max(began + requested, time.time()))
        meta["deletionGracePeriodSeconds"] = requested
    if behavior.default_propagation is not None:
        _request_propagation(meta, options, behavior.default_propagation)
    return obj, grace is not None


def _request_propagation(meta: Json, options: Options, default: str) -> None:
    """Leave the one finalizer, if any, that tells the garbage collector what to do."""
    finalizers = meta.get("finalizers", [])
    policy = options.propagation_policy
    if options.orphan_dependents is not None:
        policy = "Orphan" if options.orphan_dependents else "Background"
    if policy is None and (ORPHAN in finalizers or FOREGROUND in finalizers):
        return
    wanted = _FINALIZER_OF.get(policy or default)
    kept = [name for name in finalizers if name == wanted or name not in (ORPHAN, FOREGROUND)]
    if wanted and wanted not in kept:
        kept.append(wanted)
    meta["finalizers"] = kept
    if not kept:
        del meta["finalizers"]
