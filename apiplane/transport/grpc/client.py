"""The calling side of the contract: a Service whose work is done at the far end of a channel."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Sequence
from contextlib import aclosing, asynccontextmanager, contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

import grpc
import msgspec

from apiplane.api import errors
from apiplane.api.errors import ApiError, BadGateway, BadRequest, MethodNotAllowed
from apiplane.api.objects import Json
from apiplane.api.replies import Command, Document, Events, Exec, Listing, Reply, Text, WatchEvent
from apiplane.api.request import Request
from apiplane.api.tasks import background, weighed
from apiplane.transport.grpc import requests
from apiplane.transport.grpc.discovery import read_resource
from apiplane.transport.grpc.shared_gets import SharedGets
from apiplane.transport.grpc.stubs import extension_pb2 as pb
from apiplane.transport.grpc.stubs.extension_pb2_grpc import ExtensionStub
from apiplane.transport.streams import started

MAX_MESSAGE_BYTES = 16 * 1024 * 1024
MAX_LIST_BYTES = 512 * 1024 * 1024

_Code = grpc.StatusCode
_ERRORS: dict[grpc.StatusCode, type[ApiError]] = {
    _Code.INVALID_ARGUMENT: errors.BadRequest,
    _Code.PERMISSION_DENIED: errors.Forbidden,
    _Code.NOT_FOUND: errors.NotFound,
    _Code.UNIMPLEMENTED: errors.MethodNotAllowed,
    _Code.ALREADY_EXISTS: errors.AlreadyExists,
    _Code.ABORTED: errors.Conflict,
    _Code.OUT_OF_RANGE: errors.Expired,
    _Code.FAILED_PRECONDITION: errors.Invalid,
    _Code.DEADLINE_EXCEEDED: errors.Timeout,
    _Code.UNAVAILABLE: errors.Unavailable,
    _Code.CANCELLED: errors.Unavailable,
    # It is the proxy that was not recognized. A 401 would blame the caller's credentials.
    _Code.UNAUTHENTICATED: errors.Unavailable,
}
_EVENT_TYPES = frozenset({"ADDED", "MODIFIED", "DELETED", "BOOKMARK", "ERROR"})

R = TypeVar("R", pb.ListResponse, pb.WatchResponse, pb.LogsResponse, pb.ExecResponse)
Stream = grpc.aio.UnaryStreamCall[Any, R] | grpc.aio.StreamStreamCall[Any, R]


class GrpcClient:
    """Sets no deadlines: cancelling a method, or closing a reply, cancels its RPC."""

    def __init__(self, channel: grpc.aio.Channel) -> None:
        self._stub = ExtensionStub(channel)
        self._gets = SharedGets(self._stub)

    async def discover(self, group: str, version: str) -> tuple[list[Json], str]:
        """The APIResourceDiscovery entries, and a text that changes with the OpenAPI document."""
        asked = pb.GroupVersion(group=group, version=version)
        with _as_api_errors():
            response = await self._stub.Discover(asked)
        self._gets.is_offered = response.get_many
        resources = [read_resource(resource, asked) for resource in response.resources]
        return resources, response.openapi_revision

    async def openapi(self, group: str, version: str) -> bytes:
        with _as_api_errors():
            response = await self._stub.OpenAPI(pb.GroupVersion(group=group, version=version))
        return response.document

    async def serve(self, request: Request) -> Reply:
        with _as_api_errors():
            try:
                return await self._call(request)
            except ValueError as error:
                raise BadRequest(f"the request cannot be passed on: {error}") from None

    async def _call(self, request: Request) -> Reply:
        size = len(request.body)
        stub = self._stub
        match request.verb, request.subresource:
            case "get" | "create", "exec":
                return await self._command(request)
            case "get", "log":
                logs = _chunks(stub.Logs(requests.get_message(request)), request)
                return Text(await started(logs))
            case "watch", _:
                batches = _batches(stub.Watch(requests.list_message(request)), request)
                return Events(await started(batches))
            case "list", _:
                return await _listing(stub.List(requests.list_message(request)), request)
            case "deletecollection", _:
                message = await weighed(size, requests.delete_message, request)
                return await _listing(stub.DeleteCollection(message), request)
            case "get", _:
                response = await self._gets.get(requests.get_message(request))
            case "create", _:
                response = await stub.Create(await weighed(size, requests.write_message, request))
            case "update", _:
                response = await stub.Update(await weighed(size, requests.write_message, request))
            case "patch", _:
                response = await stub.Patch(await weighed(size, requests.patch_message, request))
            case "delete", _:
                response = await stub.Delete(await weighed(size, requests.delete_message, request))
            case _:
                raise MethodNotAllowed(f"{request.subject} does not take {request.verb}")
        _check(response.outcome, request)
        usual = 201 if request.verb == "create" and not request.subresource else 200
        return Document(response.object, response.code if 200 <= response.code < 300 else usual)

    async def _command(self, request: Request) -> Command:
        """Asks first and runs later, so that a Command which is never run holds nothing."""
        opening = pb.ExecRequest(open=requests.call_message(request))
        async with _accepted(self._stub.Exec(iter([opening])), request):
            return Command(partial(self._run, request, opening))

    async def _run(self, request: Request, opening: pb.ExecRequest, session: Exec) -> int:
        call = self._stub.Exec()
        one_writer = asyncio.Lock()

        async def send(message: pb.ExecRequest) -> None:
            # A write fails once the call has ended. Reading tells how it ended.
            async with one_writer:
                with suppress(asyncio.InvalidStateError, grpc.aio.AioRpcError):
                    await call.write(message)

        async def send_stdin() -> None:
            async for data in session.stdin:
                await send(pb.ExecRequest(stdin=data))
            await send(pb.ExecRequest(close_stdin=True))

        async def send_sizes() -> None:
            async for width, height in session.resizes:
                await send(pb.ExecRequest(resize=pb.TerminalSize(width=width, height=height)))

        try:
            await send(opening)
            await send(pb.ExecRequest(run=pb.Run(command=session.command, tty=session.tty)))
            async with background(send_stdin(), send_sizes()):
                return await _relay_output(call, request, session)
        finally:
            call.cancel()


@contextmanager
def _as_api_errors() -> Iterator[None]:
    try:
        yield
    except grpc.aio.AioRpcError as error:
        message = error.details() or error.code().name
        if error.code() is _Code.UNAVAILABLE:
            message = f"cannot reach the extension: {message}"
        raise _ERRORS.get(error.code(), ApiError)(message) from None
    except (grpc.aio.UsageError, asyncio.CancelledError):
        # gRPC reports a channel that was closed under a call as if the caller were cancelled.
        task = asyncio.current_task()
        if task is None or task.cancelling():
            raise
        raise errors.Unavailable("the connection to the extension was closed") from None


def _raise_failure(outcome: pb.Outcome) -> None:
    if outcome.failure:
        raise ApiError.relayed(outcome.failure)


def _check(outcome: pb.Outcome, request: Request) -> None:
    request.warnings += outcome.warnings
    _raise_failure(outcome)


@asynccontextmanager
async def _accepted(call: Stream[R], request: Request) -> AsyncIterator[AsyncIterator[R]]:
    """Enters once the first response has accepted the request, and gives all the responses."""

    rest: AsyncIterator[R] = aiter(call)

    async def responses(response: R | None) -> AsyncGenerator[R, None]:
        while response is not None:
            _raise_failure(response.outcome)
            yield response
            response = await anext(rest, None)

    try:
        with _as_api_errors():
            if (first := await anext(rest, None)) is not None:
                _check(first.outcome, request)
            async with aclosing(responses(first)) as everything:
                yield everything
    finally:
        call.cancel()


async def _listing(call: Stream[pb.ListResponse], request: Request) -> Listing:
    envelope, size = b"", 0
    items: list[bytes] = []
    async with _accepted(call, request) as responses:
        async for response in responses:
            envelope = envelope or response.envelope
            part = list(response.items)
            items += part
            if (size := size + sum(map(len, part))) > MAX_LIST_BYTES:
                raise BadGateway(f"the list is over {MAX_LIST_BYTES} bytes: ask for it in pages")
    try:
        fields = msgspec.json.decode(envelope, type=Json)
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadGateway(f"the extension sent an envelope that cannot be read: {error}") from None
    items_field = "rows" if fields.get("kind") == "Table" else "items"
    fields.pop(items_field, None)
    return Listing({"metadata": {}} | fields, items, items_field)


async def _batches(
    call: Stream[pb.WatchResponse], request: Request
) -> AsyncGenerator[Sequence[WatchEvent], None]:
    async with _accepted(call, request) as responses:
        yield ()
        async for response in responses:
            if response.events:
                yield [_event(event) for event in response.events]


def _event(event: pb.WatchEvent) -> WatchEvent:
    if event.type not in _EVENT_TYPES:
        raise BadGateway(f"the extension sent an event of the unknown type {event.type!r}")
    # Clients read a watch by lines. In JSON, a raw line break is only ever white space.
    return WatchEvent(event.type, event.object.replace(b"\n", b""))


async def _chunks(call: Stream[pb.LogsResponse], request: Request) -> AsyncGenerator[bytes, None]:
    async with _accepted(call, request) as responses:
        yield b""
        async for response in responses:
            if response.text:
                yield response.text


async def _relay_output(call: Stream[pb.ExecResponse], request: Request, session: Exec) -> int:
    async with _accepted(call, request) as responses:
        async for response in responses:
            if response.HasField("exit_code"):
                return response.exit_code
            await session.stdout.send(response.stdout)
            await session.stderr.send(response.stderr)
    raise errors.Unavailable("the extension stopped before the command did")
