"""A kind that was added to a server: its class, its store and its handlers, as a Resource."""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Generic, TypeVar

import msgspec

from apiplane.api.causes import Cause
from apiplane.api.errors import Invalid, Subject
from apiplane.api.objects import encode
from apiplane.api.replies import Command, Document, Exec, Reply, Service
from apiplane.api.request import Request
from apiplane.rest.behavior import Admission, Behavior, Write
from apiplane.rest.resource import Resource, Subresource
from apiplane.schema.structural import StructuralSchema
from apiplane.sdk.logs import Logs, serve_logs
from apiplane.sdk.schemas import columns_of, schema_of
from apiplane.sdk.types import Object
from apiplane.storage.contract import Storage

T = TypeVar("T", bound=Object)
LogsHandler = Callable[[T, Logs], Awaitable[None]]
ExecHandler = Callable[[T, Exec], Awaitable[int | None]]


class Kind(Generic[T]):
    def __init__(self, cls: type[T], storage: Storage) -> None:
        if cls.__names__ is None:
            raise TypeError(f'a kind needs a group: class {cls.__name__}(Object, group="...")')
        self.names = cls.__names__
        self.storage = storage
        self.decode = msgspec.json.Decoder(cls).decode
        self._schema = schema_of(cls)
        self._columns = columns_of(cls)
        self._subresources: dict[str, Subresource] = {}

    def logs(self, handler: LogsHandler[T]) -> LogsHandler[T]:
        """Decorates the handler of /log. The text ends when it returns."""

        async def serve(request: Request, service: Service) -> Reply:
            return await serve_logs(request, partial(handler, await self._load(request, service)))

        self._subresources["log"] = Subresource(("get",), serve)
        return handler

    def exec(self, handler: ExecHandler[T]) -> ExecHandler[T]:
        """Decorates the handler of /exec. It returns the exit code; None stands for 0."""

        async def run(obj: T, session: Exec) -> int:
            return await handler(obj, session) or 0

        async def serve(request: Request, service: Service) -> Reply:
            return Command(partial(run, await self._load(request, service)))

        self._subresources["exec"] = Subresource(("create", "get"), serve)
        return handler

    def resource(self) -> Resource:
        names = self.names
        return Resource(
            group=names.group,
            version=names.version,
            kind=names.kind,
            plural=names.plural,
            singular=names.kind.lower(),
            namespaced=names.namespaced,
            schema=StructuralSchema(self._schema),
            storage=self.storage,
            behavior=Behavior(has_status="status" in self._schema["properties"]),
            short_names=names.short_names,
            categories=names.categories,
            columns=self._columns,
            subresources=dict(self._subresources),
        )

    async def _load(self, request: Request, service: Service) -> T:
        place = (request.group, request.version, request.resource, request.namespace, request.name)
        reply = await service.serve(Request("get", *place, user=request.user))
        assert isinstance(reply, Document)
        return self.decode(reply.body)


class FitsItsClass(Admission):
    """Refuses what the schema allows but the class, with its `__post_init__`, does not.

    So whatever is stored can be handed to a handler.
    """

    def __init__(self, decoders: Mapping[Resource, Callable[[bytes], object]]) -> None:
        self._decoders = decoders

    async def mutate(self, write: Write) -> None:
        if write.obj is not None:
            # Only the main server runs initializers: here the field would merely hide the object.
            write.obj["metadata"].pop("initializers", None)

    async def validate(self, write: Write) -> None:
        if write.obj is None:
            return
        resource = write.resource
        try:
            self._decoders[resource](encode(write.obj))
        except msgspec.ValidationError as error:
            why, _, path = str(error).partition(" - at `$")
            subject = Subject(resource.group, resource.kind, write.obj["metadata"]["name"])
            raise Invalid.of(subject, [Cause("FieldValueInvalid", path.strip(".`"), why)]) from None
