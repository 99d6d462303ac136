"""The serving side of the contract: each RPC becomes a Request for a Service."""

import asyncio
import hashlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import aclosing, asynccontextmanager, contextmanager
from functools import cache, partial
from typing import Any, TypeVar

import grpc

from apiplane.api.errors import ApiError, BadRequest, MethodNotAllowed
from apiplane.api.objects import encode
from apiplane.api.replies import (
    Command,
    Document,
    Events,
    Exec,
    Listing,
    Service,
    Text,
)
from apiplane.api.request import Request
from apiplane.api.tasks import background, work_for
from apiplane.rest.published import Published
from apiplane.transport.grpc import requests
from apiplane.transport.grpc.discovery import resource_message
from apiplane.transport.grpc.stubs import extension_pb2 as pb
from apiplane.transport.proxy import NOT_THE_PROXY, Proxy
from apiplane.transport.streams import Output, Pipe, Resizes

Context = grpc.aio.ServicerContext[Any, Any]
T = TypeVar("T")

_BATCH_BYTES = 512 * 1024

logger = logging.getLogger(__name__)


class Servicer:
    """For a server that demands a client certificate from the proxy's authority."""

    def __init__(self, service: Service, published: Iterable[Published], proxy: Proxy) -> None:
        self._proxy = proxy
        self._service = service
        self._published = {(entry.group, entry.version): entry for entry in published}
        self._openapi = cache(_encode_openapi)
        self._streams: set[asyncio.Timeout] = set()

    def end_streams(self) -> None:
        """Watches, logs and execs would keep a stopping server waiting for ever."""
        for deadline in self._streams:
            deadline.reschedule(0)

    async def Discover(self, message: pb.GroupVersion, context: Context) -> pb.DiscoverResponse:
        published = await self._find(message, context)
        return pb.DiscoverResponse(
            resources=map(resource_message, published.resources),
            openapi_revision=hashlib.sha256(self._openapi(published)).hexdigest(),
            get_many=True,
        )

    async def OpenAPI(self, message: pb.GroupVersion, context: Context) -> pb.OpenAPIResponse:
        return pb.OpenAPIResponse(document=self._openapi(await self._find(message, context)))

    async def Get(self, message: pb.GetRequest, context: Context) -> pb.ObjectResponse:
        return await self._document(requests.read_get(message), context)

    async def GetMany(self, message: pb.GetManyRequest, context: Context) -> pb.GetManyResponse:
        await self._authenticate(context)
        responses = await asyncio.gather(*(self.Get(each, context) for each in message.requests))
        fitting = next(_bounded(responses, pb.ObjectResponse.ByteSize), ())
        return pb.GetManyResponse(responses=fitting)

    async def Create(self, message: pb.WriteRequest, context: Context) -> pb.ObjectResponse:
        return await self._document(requests.read_write("create", message), context)

    async def Update(self, message: pb.WriteRequest, context: Context) -> pb.ObjectResponse:
        return await self._document(requests.read_write("update", message), context)

    async def Patch(self, message: pb.PatchRequest, context: Context) -> pb.ObjectResponse:
        return await self._document(requests.read_patch(message), context)

    async def Delete(self, message: pb.DeleteRequest, context: Context) -> pb.ObjectResponse:
        return await self._document(requests.read_delete("delete", message), context)

    async def List(self, message: pb.ListRequest, context: Context) -> None:
        await self._listing(requests.read_list("list", message), context)

    async def DeleteCollection(self, message: pb.DeleteRequest, context: Context) -> None:
        await self._listing(requests.read_delete("deletecollection", message), context)

    async def Watch(self, message: pb.ListRequest, context: Context) -> None:
        request = requests.read_list("watch", message)
        async with self._stream(request, context, pb.WatchResponse):
            watch = await self._serve(request, context, Events)
            async with aclosing(watch.batches) as batches:
                await context.write(pb.WatchResponse(outcome=_accepted(request)))
                async for batch in batches:
                    for part in _bounded(batch, lambda event: len(event.body)):
                        events = (pb.WatchEvent(type=type_, object=body) for type_, body in part)
                        await context.write(pb.WatchResponse(events=events))

    async def Logs(self, message: pb.GetRequest, context: Context) -> None:
        request = requests.read_get(message)
        output = Output(lambda data: context.write(pb.LogsResponse(text=data)))
        async with self._stream(request, context, pb.LogsResponse):
            text = await self._serve(request, context, Text)
            async with aclosing(text.chunks) as chunks:
                await context.write(pb.LogsResponse(outcome=_accepted(request)))
                async for chunk in chunks:
                    await output.send(chunk)

    async def Exec(self, messages: AsyncIterator[pb.ExecRequest], context: Context) -> None:
        messages = aiter(messages)
        request = requests.read_call("create", (await anext(messages, pb.ExecRequest())).open)
        async with self._stream(request, context, pb.ExecResponse):
            command = await self._serve(request, context, Command)
            await context.write(pb.ExecResponse(outcome=_accepted(request)))
            if (message := await anext(messages, None)) is not None:
                if not message.HasField("run"):
                    raise BadRequest("the second message of an exec must be `run`")
                await _run(command, message.run, messages, context.write)

    @asynccontextmanager
    async def _stream(
        self, request: Request, context: Context, response: Callable[..., object]
    ) -> AsyncIterator[None]:
        """Sends a failure of the block as the last response."""
        with _outcome(request) as outcome:
            deadline = asyncio.timeout(None)
            try:
                async with deadline:
                    if request.is_long_running:
                        self._streams.add(deadline)
                    yield
            except TimeoutError:
                if not deadline.expired():
                    raise
            except grpc.aio.InternalError:
                pass  # A write failed because the caller has gone.
            finally:
                self._streams.discard(deadline)
        if outcome.failure:
            await context.write(response(outcome=outcome))

    async def _authenticate(self, context: Context) -> None:
        names = context.auth_context().get("x509_common_name", ())
        if not self._proxy.is_among(name.decode() for name in names):
            await context.abort(grpc.StatusCode.UNAUTHENTICATED, NOT_THE_PROXY)

    async def _find(self, message: pb.GroupVersion, context: Context) -> Published:
        await self._authenticate(context)
        key = (message.group, message.version)
        if key not in self._published:
            await context.abort(grpc.StatusCode.NOT_FOUND, f"{'/'.join(key)} is not served here")
        return self._published[key]

    async def _serve(self, request: Request, context: Context, expected: type[T]) -> T:
        await self._authenticate(context)
        work_for(request.user.name)
        reply = await self._service.serve(request)
        if not isinstance(reply, expected):
            raise MethodNotAllowed(f"{request.subject} does not answer this kind of call")
        return reply

    async def _document(self, request: Request, context: Context) -> pb.ObjectResponse:
        document = Document(b"", 0)
        with _outcome(request) as outcome:
            document = await self._serve(request, context, Document)
        return pb.ObjectResponse(outcome=outcome, object=document.body, code=document.code)

    async def _listing(self, request: Request, context: Context) -> None:
        async with self._stream(request, context, pb.ListResponse):
            listing = await self._serve(request, context, Listing)
            parts = _bounded(listing.items, len)
            first = pb.ListResponse(
                outcome=_accepted(request), envelope=encode(listing.envelope), items=next(parts, ())
            )
            await context.write(first)
            for part in parts:
                await context.write(pb.ListResponse(items=part))


def _encode_openapi(published: Published) -> bytes:
    return encode(published.openapi()) if published.openapi else b""


def _accepted(request: Request) -> pb.Outcome:
    return pb.Outcome(warnings=request.warnings)


@contextmanager
def _outcome(request: Request) -> Iterator[pb.Outcome]:
    """Turns a failure of the block into a Status, in the message that it yields."""
    outcome = pb.Outcome()
    try:
        yield outcome
    except ApiError as error:
        outcome.failure = encode(error.to_status())
    except grpc.aio.BaseError:
        raise
    except Exception:
        logger.exception("%s of %s failed", request.verb, request.subject)
        outcome.failure = encode(ApiError("the extension failed; its log says why").to_status())
    outcome.warnings.extend(request.warnings)


def _bounded(items: Iterable[T], size_of: Callable[[T], int]) -> Iterator[Sequence[T]]:
    part: list[T] = []
    size = 0
    for item in items:
        part.append(item)
        size += size_of(item)
        if size >= _BATCH_BYTES:
            yield part
            part, size = [], 0
    if part:
        yield part


async def _run(
    command: Command,
    run: pb.Run,
    messages: AsyncIterator[pb.ExecRequest],
    write: Callable[[pb.ExecResponse], Awaitable[None]],
) -> None:
    stdin, resizes = Pipe(), Resizes()
    one_writer = asyncio.Lock()

    async def send(stream: str, data: bytes) -> None:
        async with one_writer:
            await write(pb.ExecResponse(**{stream: data}))  # type: ignore[arg-type]

    async def receive() -> None:
        async for message in messages:
            if message.HasField("resize"):
                resizes.add(message.resize.width, message.resize.height)
            elif message.close_stdin:
                stdin.close()
            else:
                await stdin.write(message.stdin)
        stdin.close()

    stdout, stderr = Output(partial(send, "stdout")), Output(partial(send, "stderr"))
    session = Exec(list(run.command), run.tty, stdin, stdout, stderr, resizes)
    async with background(receive()):
        code = await command.run(session)
    await write(pb.ExecResponse(exit_code=code))
