"""After an uninitialized object is stored: its creator waits, and a failure deletes it."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

from apiplane.api.errors import ApiError, Conflict, Expired, NotFound, Subject, Timeout
from apiplane.api.objects import Json, dig
from apiplane.api.replies import Document
from apiplane.api.request import Request
from apiplane.client import ApiResource, Collection
from apiplane.rest.forms import served_body
from apiplane.rest.resource import Resource
from apiplane.rest.service import RestService
from apiplane.rest.views import present
from apiplane.rest.writes import Uninitialized
from apiplane.storage.contract import Scope, Storage
from apiplane.storage.record import Record
from apiserver.local import local_client

_PATIENCE = 0.98
"""The share of its time that a creator waits. In the rest, it learns what it waited for."""
_IDLE_SECONDS = 60.0


def failure_of(record: Record | None) -> Json | None:
    if record is None or not record.uninitialized:
        return None
    result: Json | None = dig(record.load(), "metadata", "initializers", "result")
    return result


async def discard(collection: Collection, record: Record) -> None:
    """Delete an object whose initialization failed."""
    meta = record.load()["metadata"]
    options = {"gracePeriodSeconds": 0, "preconditions": {"uid": meta["uid"]}}
    with suppress(NotFound, Conflict):
        await collection.delete(meta["name"], options)


async def conclude(service: RestService, request: Request, stored: Uninitialized) -> Document:
    """The answer to the request that stored it."""
    resource, record = stored.resource, stored.record
    subject = Subject(resource.group, resource.plural, record.key.name)
    waits = stored.code == 201 and not request.options.include_uninitialized
    if waits:
        if request.step_aside:
            request.step_aside(request)
        seconds = (request.deadline - time.monotonic()) * _PATIENCE
        record = await _outcome(resource.storage, record, subject, seconds)
    if (result := failure_of(record)) is not None:
        # Frees the name before anyone is answered. The life cycle tries again if this fails.
        with suppress(ApiError):
            await discard(_collection(service, resource, record), record)
        if waits:
            raise _refusal(result, subject)
    if not waits:
        return stored
    return Document(present(resource, request, await served_body(resource, record)), 201)


def _collection(service: RestService, resource: Resource, record: Record) -> Collection:
    named = ApiResource(resource.api_version, resource.kind, resource.plural, resource.namespaced)
    return Collection(local_client(service), named, record.key.namespace)


async def _outcome(storage: Storage, record: Record, subject: Subject, seconds: float) -> Record:
    """The object, once it is initialized or has failed."""
    uid = record.load()["metadata"]["uid"]
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds), aclosing(_states(storage, record)) as states:
            async for state in states:
                if state is None or state.load()["metadata"]["uid"] != uid:
                    raise Conflict.of(subject, "it was deleted before it was initialized")
                if not state.uninitialized or failure_of(state):
                    return state
                record = state
    awaited = record.load()["metadata"]["initializers"]["pending"][0]["name"]
    message = f"timed out waiting for the initialization of {subject}, which is stored"
    raise Timeout(f"{message} and still waits for {awaited}", subject)


async def _states(storage: Storage, record: Record) -> AsyncGenerator[Record | None, None]:
    """This record, and then whatever its key holds."""
    yield record
    scope, version = Scope(*record.key), record.version
    while True:
        with suppress(Expired):
            async with aclosing(storage.changes(scope, version, _IDLE_SECONDS)) as changes:
                async for progress in changes:
                    version = progress.version
                    for change in progress.changes:
                        yield change.after
        page = await storage.scan(scope, limit=1)
        version = page.version
        yield page.records[0] if page.records else None


def _refusal(result: Json, subject: Subject) -> ApiError:
    why = result.get("message", "no reason was given")
    error = ApiError.from_status(
        {"code": 403, "reason": "" if "code" in result else "Forbidden"} | result
    )
    error.message = f"the initialization of {subject} failed: {why}"
    # Clients would take this for a cue to send the request again.
    error.retry_after = 0
    return error
