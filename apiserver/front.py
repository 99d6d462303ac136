"""The way of every request: who it is from, whether they may, and who serves it."""

from aiohttp import web

from apiplane.api.request import Request
from apiplane.rest.documents import Documents
from apiplane.transport.http.exchange import Exchange
from apiplane.transport.http.responses import respond, respond_with_document
from apiserver.admission.dynamic.connections import CONNECTING, admit_connection
from apiserver.auth.authentication import Authenticator
from apiserver.health import Health
from apiserver.operations import Operations
from apiserver.plane import Plane
from apiserver.status import Status


class Front:
    def __init__(
        self, plane: Plane, health: Health, status: Status, operations: Operations, url: str
    ) -> None:
        self._plane = plane
        self._authenticator = Authenticator(plane.tokens, plane.authorizer)
        self._health, self._status = health, status
        self._flow, self._metrics = operations.flow, operations.metrics
        self._documents = Documents(plane.published, plane.tokens.accounts.documents(url))

    async def handle(self, http: Exchange, request: Request) -> web.StreamResponse:
        await self._authenticator.identify(http, request)
        if not request.resource and self._health.serves(request):
            http.authorized()
            return await self._health.respond(request)
        return await self._plane.gate.guard(http, request, self._serve)

    async def _serve(self, http: Exchange, request: Request) -> web.StreamResponse:
        http.authorized()
        with self._flow.admit(http, request):
            if request.resource:
                aggregation = self._plane.aggregation
                if request.subresource in CONNECTING and not aggregation.admits_itself(request):
                    await admit_connection(self._plane.chain, request)
                if extension := await aggregation.route(request):
                    return await extension.respond(http, request)
                return await respond(http, request, self._plane)
            if self._metrics.serves(request):
                return await self._metrics.respond()
            if self._status.serves(request):
                return await self._status.respond()
            await self._plane.store.fence.wait()
            return await respond_with_document(http, request, self._documents)
