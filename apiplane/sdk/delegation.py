"""Has the main server's webhooks and policies judge a write, when its proxy says that some may."""

from typing import Any

import msgspec

from apiplane.api import delegation
from apiplane.api.delegation import MUTATE, VALIDATE, Answer, Conversion, Question
from apiplane.api.errors import ApiError, BadRequest, NotFound, Unavailable
from apiplane.api.objects import Json, clone, encode
from apiplane.api.replies import Document
from apiplane.api.request import Request
from apiplane.client import Client, Collection
from apiplane.client.wellknown import APISERVICES
from apiplane.rest import bodies, reviewed
from apiplane.rest.behavior import Admission, Write
from apiplane.rest.catalog import Catalog
from apiplane.rest.deletes import read_delete_options
from apiplane.schema.builtin import schema_of


class AsksMainServer(Admission):
    def __init__(self, client: Client) -> None:
        self._services = Collection(client, APISERVICES)

    async def mutate(self, write: Write) -> None:
        if MUTATE not in write.request.admission:
            return
        proposed, old = reviewed.shown(write, mutating=True)
        if (obj := await self._ask(MUTATE, write, proposed, old)) and proposed:
            if write.scale:
                schema_of("autoscaling/v1", "Scale").normalize(obj)
            else:
                bodies.conform(write.resource, write.request, obj, duplicates=None)
            reviewed.adopt(write, obj, proposed)

    async def validate(self, write: Write) -> None:
        if VALIDATE in write.request.admission:
            await self._ask(VALIDATE, write, *reviewed.shown(write, mutating=False))

    async def _ask(self, phase: Any, write: Write, obj: Json | None, old: Json | None) -> Any:
        """A write that is planned again gets the earlier answer, if the question is the same."""
        call = write.request
        gist = encode([reviewed.untimed(obj), old])
        asked, answer = write.kept.get(phase, (None, None))
        if asked != gist:
            question = Question(
                phase=phase,
                resource=call.resource,
                subresource=call.subresource,
                namespace=call.namespace,
                name=call.name,
                user=call.user,
                options=call.options,
                preconditions=read_delete_options(call)[1] if obj is None else None,
                of_collection=call.of_collection,
                object=obj,
                old_object=old,
            )
            answer = await self._post(call, question)
            write.kept[phase] = gist, answer
        call.warnings += answer.warnings
        if answer.failure:
            raise ApiError.from_status(answer.failure)
        return clone(answer.object)

    async def _post(self, call: Request, question: Question) -> Answer:
        path = self._services.path(f"{call.version}.{call.group}", delegation.SUBRESOURCE)
        try:
            reply = await self._services.client.request("POST", path, encode(question))
        except ApiError as error:
            # Its own status would pass for a verdict on the caller, or on the object.
            raise Unavailable(f"the extension cannot have this write admitted: {error}") from None
        return msgspec.convert(reply, Answer)


async def convert(catalog: Catalog, request: Request) -> Document:
    """For a webhook or a policy that wants another version than the caller used."""
    resource = catalog.find(request.group, request.version, request.resource)
    if resource is None or resource.conversion is None:
        raise NotFound.path()
    try:
        objects = msgspec.convert(bodies.load_body(request), Conversion).objects
    except msgspec.ValidationError as error:
        raise BadRequest(f"the objects to convert cannot be read: {error}") from None
    for obj in objects:
        _, _, version = str(obj.get("apiVersion")).partition("/")
        if (source := catalog.find(request.group, version, request.resource)) is None:
            raise BadRequest(f"{request.resource} have no version {version[:80]!r}")
        bodies.conform(source, request, obj, duplicates=None)
    converted = await resource.conversion.convert(objects, resource.api_version)
    return Document(encode(Conversion(converted)))
