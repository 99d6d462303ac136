"""Puts webhooks and policies into the write loop."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial

from apiplane.api.objects import Json
from apiplane.rest import bodies, reviewed
from apiplane.rest.behavior import Admission, Write
from apiplane.rest.deletes import read_delete_options
from apiplane.rest.resource import Resource
from apiplane.schema.builtin import schema_of
from apiserver.admission.dynamic.chain import Chain
from apiserver.admission.dynamic.configuration import Candidates, is_configuration
from apiserver.admission.dynamic.request import (
    CREATE,
    DELETE,
    UPDATE,
    AdmissionRequest,
    Form,
    Versions,
)

VersionsOf = Callable[[Resource], Sequence[Resource]]
"""Every resource that serves the same objects, the given one included."""


class _ResourceVersions(Versions):
    def __init__(self, write: Write, versions_of: VersionsOf) -> None:
        self._call = write.request
        self._own = write.resource
        self._versions_of = versions_of

    @cached_property
    def _others(self) -> dict[Form, Resource]:
        endpoint = self._call.subresource
        return {
            Form(each.group, each.version, each.kind_at(endpoint)): each
            for each in self._versions_of(self._own)
            if each.api_version != self._own.api_version and endpoint in each.endpoints
        }

    def _resource(self, form: Form) -> Resource:
        is_own = (form.group, form.version) == (self._own.group, self._own.version)
        return self._own if is_own else self._others[form]

    def equivalents(self) -> Sequence[Form]:
        return list(self._others)

    async def convert(self, objects: list[Json], form: Form) -> list[Json]:
        conversion = self._resource(form).conversion or self._own.conversion
        conversion = conversion or next(filter(None, (r.conversion for r in self._others.values())))
        return await conversion.convert(objects, form.api_version)

    def normalize(self, obj: Json, form: Form) -> None:
        resource = self._resource(form)
        if form.kind == resource.kind_at(""):
            bodies.conform(resource, self._call, obj, duplicates=None)
        else:
            schema_of(form.api_version, form.kind[2]).normalize(obj)


class DynamicAdmission(Admission):
    def __init__(self, chain: Chain, versions_of: VersionsOf, earlier: Sequence[Admission]) -> None:
        """The `earlier` plugins mutate again after a webhook has changed the object."""
        self._chain = chain
        self._configuration = chain.configuration
        self._versions_of = versions_of
        self._earlier = earlier

    async def mutate(self, write: Write) -> None:
        call = write.request
        if is_configuration(call.group, call.resource):
            return
        write.along.append(self._configuration.unchanged)
        if (found := self._candidates(write)) is None or not found.mutating:
            return
        request = self._request(write, mutating=True)
        proposed = request.obj
        await self._chain.mutate(request, None if write.scale else partial(self._replay, write))
        if request.obj is not proposed and request.obj and proposed:
            reviewed.adopt(write, request.obj, proposed)

    async def validate(self, write: Write) -> None:
        if (found := self._candidates(write)) and (found.policies or found.validating):
            await self._chain.validate(self._request(write, mutating=False))

    def _candidates(self, write: Write) -> Candidates | None:
        call = write.request
        return self._configuration.candidates(
            call.group, call.resource, call.subresource, _operation(write)
        )

    def _request(self, write: Write, *, mutating: bool) -> AdmissionRequest:
        call, (obj, old) = write.request, reviewed.shown(write, mutating=mutating)
        return AdmissionRequest(
            call,
            _operation(write),
            write.resource.kind_at(call.subresource),
            obj,
            old,
            read_delete_options(call)[1] if obj is None else None,
            _ResourceVersions(write, self._versions_of),
            write.kept.setdefault("answers", {}),
        )

    async def _replay(self, write: Write, obj: Json) -> Json:
        again = replace(write, obj=obj)
        for plugin in self._earlier:
            await plugin.mutate(again)
        return again.obj or obj


def _operation(write: Write) -> str:
    return DELETE if write.obj is None else CREATE if write.old is None else UPDATE
