"""Applies webhooks and policies to what extensions and routed handlers serve.

Only an extension knows what a write makes of an object. So the proxy tells it when something may
match, and it posts the object back, to /admission of its APIService.
"""

from collections.abc import Iterable, Sequence
from functools import cache

import msgspec

from aggregator.extension import Extension
from aggregator.routes import Routes
from apiplane.api import delegation
from apiplane.api.delegation import MUTATE, VALIDATE, Answer, Conversion, Question
from apiplane.api.errors import ApiError, BadGateway, BadRequest, NotFound
from apiplane.api.objects import Json, encode
from apiplane.api.replies import Document
from apiplane.api.request import JSON, Request
from apiplane.rest.bodies import load_body
from apiplane.schema.structural import StructuralSchema
from apiserver.admission.dynamic.chain import Chain
from apiserver.admission.dynamic.request import (
    CONNECT,
    CREATE,
    DELETE,
    UPDATE,
    AdmissionRequest,
    Form,
    Kind,
    Versions,
)
from apiserver.local import SERVER

_OPERATIONS = {
    "create": (CREATE,),
    "update": (UPDATE, CREATE),
    "patch": (UPDATE, CREATE),
    "delete": (DELETE,),
    "deletecollection": (DELETE,),
}
"""What each verb may turn out to be."""


@cache
def _any_object() -> StructuralSchema:
    """Knows metadata, which is all that the chain itself reads."""
    return StructuralSchema({"type": "object", "x-kubernetes-preserve-unknown-fields": True})


def kind_at(extension: Extension, resource: str, subresource: str) -> Kind | None:
    """What the extension's discovery says that an endpoint takes."""
    for entry in extension.published.resources if extension.published else ():
        if entry["resource"] == resource:
            for each in (entry, *entry.get("subresources", ())):
                if each.get("subresource", "") == subresource:
                    kind = each["responseKind"]
                    return kind["group"], kind["version"], kind["kind"]
    return None


class _ActionVersions(Versions):
    """An action has one input, whichever version of its resource it is called through."""

    def __init__(self, forms: Sequence[Form]) -> None:
        self._forms = forms

    def equivalents(self) -> Sequence[Form]:
        return self._forms

    def normalize(self, obj: Json, form: Form) -> None:
        _any_object().normalize(obj)


class _ExtensionVersions(Versions):
    def __init__(self, routes: Routes, call: Request) -> None:
        self._extensions, self._call = routes.extensions, call

    def equivalents(self) -> Sequence[Form]:
        call = self._call
        return [
            Form(group, version, kind)
            for (group, version), extension in sorted(self._extensions.items())
            if group == call.group
            and version != call.version
            and (kind := kind_at(extension, call.resource, call.subresource))
        ]

    async def convert(self, objects: list[Json], form: Form) -> list[Json]:
        call = self._call
        place = (form.group, form.version, call.resource, call.namespace, call.name or "new")
        request = Request("create", *place, delegation.CONVERT, user=SERVER)
        request.body = encode(Conversion(objects))
        try:
            reply = await self._extensions[form.group, form.version].link.serve(request)
            assert isinstance(reply, Document)
            converted = msgspec.json.decode(reply.body, type=Conversion).objects
            for obj, _ in zip(converted, objects, strict=True):
                self.normalize(obj, form)
        except (ApiError, KeyError, ValueError, RecursionError) as error:
            raise BadGateway(f"the extension cannot convert to {form.version}: {error}") from None
        return converted

    def normalize(self, obj: Json, form: Form) -> None:
        """The extension prunes and defaults the rest."""
        _any_object().normalize(obj)


class ExtensionAdmission:
    def __init__(self, chain: Chain, routes: Routes) -> None:
        self._chain, self._routes = chain, routes
        self._candidates = chain.configuration.candidates

    def phases(self, request: Request) -> tuple[str, ...]:
        """Those in which something may match a write."""
        endpoint = (request.group, request.resource, request.subresource)
        operations = _OPERATIONS.get(request.verb, ())
        found = [each for name in operations if (each := self._candidates(*endpoint, name))]
        if not found:
            return ()
        mutating = any(each.mutating for each in found)
        validating = any(each.policies or each.validating for each in found)
        return (MUTATE,) * mutating + (VALIDATE,) * validating

    async def admit_action(self, request: Request, kind: Kind, served: Iterable[str]) -> None:
        """An action is a CONNECT, whose object is its input. Changes go into the request.

        `served` are the versions of the resource.
        """
        if not self._candidates(request.group, request.resource, request.subresource, CONNECT):
            return
        sent = load_body(request) if request.body else {}
        form = Form(request.group, request.version, kind)
        obj = sent | {"apiVersion": form.api_version, "kind": kind[2]}
        versions = _ActionVersions([Form(request.group, version, kind) for version in served])
        versions.normalize(obj, form)
        asked = AdmissionRequest(request, CONNECT, kind, obj, versions=versions)
        await self._chain.mutate(asked)
        await self._chain.validate(asked)
        # The handler reads what was judged, whatever another parser would make of the body.
        added = {"apiVersion", "kind", "metadata"} - sent.keys()
        judged = {name: value for name, value in (asked.obj or {}).items() if name not in added}
        request.body, request.media_type = encode(judged), JSON

    async def answer(self, request: Request) -> Document:
        """The APIService's name gives the group and version, so an extension asks for no other."""
        version, _, group = request.name.partition(".")
        try:
            question = msgspec.convert(load_body(request), Question)
        except msgspec.ValidationError as error:
            raise BadRequest(f"the question cannot be read: {error}") from None
        extension = self._routes.extensions.get((group, version))
        if not (kind := extension and kind_at(extension, question.resource, question.subresource)):
            raise NotFound(f"no extension at {request.name} serves {question.resource[:80]}")
        asked = self._request(request, question, kind)
        proposed, failure = asked.obj, None
        try:
            await (self._chain.mutate if question.phase == MUTATE else self._chain.validate)(asked)
        except ApiError as refusal:
            failure = refusal.to_status()
        changed = None if failure or asked.obj is proposed else asked.obj
        return Document(encode(Answer(changed, failure, tuple(asked.call.warnings))))

    def _request(self, request: Request, question: Question, kind: Kind) -> AdmissionRequest:
        version, _, group = request.name.partition(".")
        obj, old = question.object, question.old_object
        if obj is None and old is None:
            raise BadRequest("the question needs an object, an oldObject, or both")
        operation = DELETE if obj is None else CREATE if old is None else UPDATE
        call = Request(
            operation.lower(),
            *(group, version, question.resource),
            *(question.namespace, question.name, question.subresource),
            options=question.options,
            user=question.user,
            annotations=request.annotations,
            deadline=request.deadline,
            of_collection=question.of_collection,
        )
        for each in (obj, old):
            if each is not None:
                if not all(type(each.get(name)) is str for name in ("apiVersion", "kind")):
                    raise BadRequest("an object needs its apiVersion and its kind")
                _any_object().normalize(each)
        versions = _ExtensionVersions(self._routes, call)
        return AdmissionRequest(call, operation, kind, obj, old, question.preconditions, versions)
