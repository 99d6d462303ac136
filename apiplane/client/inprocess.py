"""A connection to a Service in this process, for controllers that run inside a server."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import Any

from apiplane.api.objects import Json, decode, encode
from apiplane.api.replies import Document, Events, Listing, Reply, Service
from apiplane.api.request import JSON, User
from apiplane.api.tasks import paced
from apiplane.client.session import Query, decode_reply, with_query
from apiplane.transport.http.negotiation import negotiate
from apiplane.transport.http.requests import parse_target
from apiplane.transport.http.responses import watch_frames


class InProcessClient:
    def __init__(self, service: Service, user: User, agent: str) -> None:
        self._service = service
        self._user = user
        self._agent = agent

    async def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        query: Query | None = None,
        content_type: str = JSON,
        accept: str = "",
    ) -> Json:
        sent = b"" if body is None else body if isinstance(body, bytes) else encode(body)
        reply = await self._serve(method, path, query, sent, content_type, accept)
        if isinstance(reply, Listing):
            return reply.envelope | {reply.items_field: await paced(decode, reply.items)}
        assert isinstance(reply, Document)
        return decode_reply(reply.body)

    @asynccontextmanager
    async def stream(
        self, path: str, query: Query | None = None, accept: str = ""
    ) -> AsyncIterator[AsyncIterator[bytes]]:
        reply = await self._serve("GET", path, query, b"", JSON, accept)
        assert isinstance(reply, Events)
        async with aclosing(reply.batches), aclosing(watch_frames(reply.batches, JSON)) as frames:
            yield frames

    async def _serve(
        self, method: str, path: str, query: Query | None, body: bytes, media_type: str, accept: str
    ) -> Reply:
        request = parse_target(method, with_query(path, query))
        request.body, request.media_type = body, media_type
        request.user, request.user_agent = self._user, self._agent
        request.view = negotiate(accept, request).view
        return await self._service.serve(request)
