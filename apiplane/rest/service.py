"""Serves every verb of every resource in a catalog."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from apiplane.api.errors import MethodNotAllowed, NotFound
from apiplane.api.objects import Json
from apiplane.api.replies import Document, Listing, Reply
from apiplane.api.request import Request, View
from apiplane.api.tasks import each_of, weighed
from apiplane.rest import reads
from apiplane.rest.attempts import Planner, WriteLoop
from apiplane.rest.behavior import Admission, Write
from apiplane.rest.catalog import Catalog
from apiplane.rest.deletes import plan_delete, read_delete_options
from apiplane.rest.forms import served_bodies, served_body
from apiplane.rest.options import check_write_options
from apiplane.rest.proposals import check_patch_type
from apiplane.rest.resource import Resource
from apiplane.rest.scale import present_scale
from apiplane.rest.views import Presenter
from apiplane.rest.watch import watch
from apiplane.rest.writes import plan_write
from apiplane.storage.record import Record

_COLLECTION_VERBS = ("create", "list", "deletecollection")
_ALL_NAMESPACE_VERBS = ("list", "watch")


class RestService:
    def __init__(self, catalog: Catalog, admissions: Sequence[Admission] = ()) -> None:
        self.catalog = catalog
        """Replace it to change what is served."""
        self.admissions = admissions
        self._loop = WriteLoop(self.resolve)
        self._plan_write = partial(plan_write, self.admissions)

    def resolve(self, request: Request) -> Resource:
        resource = self.catalog.find(request.group, request.version, request.resource)
        if resource is None or request.tail:
            raise NotFound.path()
        verb, subresource = request.verb, request.subresource
        if bool(request.namespace) != resource.namespaced:
            if request.namespace or request.name:
                raise NotFound.path()
            if verb not in _ALL_NAMESPACE_VERBS:
                raise MethodNotAllowed(f"{verb} needs a namespace in the path")
        verbs = resource.endpoints.get(subresource)
        if verbs is None:
            raise NotFound.path()
        misplaced = verb != "watch" and (verb in _COLLECTION_VERBS) == bool(request.name)
        if verb not in verbs or (misplaced and not subresource):
            raise MethodNotAllowed(f"{verb} is not supported at this path of {resource.plural}")
        return resource

    async def serve(self, request: Request) -> Reply:
        resource = self.resolve(request)
        if resource.deprecation:
            request.warnings.append(resource.deprecation)
        if handled := resource.subresources.get(request.subresource):
            return await handled.serve(request, self)
        match request.verb:
            case "get" if resource.scale and request.subresource == "scale":
                body = await served_body(resource, await reads.get_record(resource, request))
                return Document(present_scale(resource, resource.scale, request, body))
            case "get":
                return await reads.get(resource, request)
            case "list":
                return await reads.list_objects(resource, request)
            case "watch":
                return await watch(resource, request)
            case "delete":
                return await self._loop.run(*await self._deletion(request))
            case "deletecollection":
                return await self._delete_collection(resource, request)
            case "patch":
                check_patch_type(resource, request)
        check_write_options(request)
        return await self._loop.run(request, self._plan_write)

    async def write(self, request: Request, planner: Planner) -> Document:
        """For a subresource that plans a change to its object in a way of its own."""
        return await self._loop.run(request, planner)

    async def admit(self, request: Request, obj: Json, within: Write | None = None) -> Json:
        """Admit an object that is posted but not stored, and return it as admission left it.

        `within` is the write that the object leads to, if any.
        """
        dry_run = bool(request.options.dry_run)
        write = Write(request, self.resolve(request), obj=obj, dry_run=dry_run)
        if within:
            write.along, write.kept = within.along, within.kept
        for admission in self.admissions:
            await admission.mutate(write)
        for admission in self.admissions:
            await admission.validate(write)
        assert write.obj is not None
        return write.obj

    async def _deletion(self, request: Request) -> tuple[Request, Planner]:
        request, preconditions = await weighed(len(request.body), read_delete_options, request)
        return request, partial(plan_delete, self.admissions, preconditions)

    async def _delete_collection(self, resource: Resource, request: Request) -> Listing:
        presenter = Presenter(resource, request)
        template, planner = await self._deletion(
            replace(request, verb="delete", view=View.OBJECT, of_collection=True)
        )
        records, meta = await reads.find_page(resource, request)
        bodies = await served_bodies(resource, [record for record in records if record.body])

        async def delete(record: Record) -> None:
            one = replace(template, name=record.key.name, warnings=[])
            try:
                with suppress(NotFound):
                    await self._loop.run(one, planner)
            finally:
                request.warnings += one.warnings

        await each_of(delete, records)
        return await presenter.many(bodies, meta)
