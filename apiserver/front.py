"""The way of every request: who it is from, whether they may, and who serves it."""

from aiohttp import web

from apiplane.api.request import Request
from apiplane.rest.documents import Documents
from apiplane.transport.http.responses import respond, respond_with_document
from apiserver.auth.authentication import Authenticator
from apiserver.health import Health
from apiserver.plane import Plane


class Front:
    def __init__(self, plane: Plane, health: Health, url: str) -> None:
        self._plane = plane
        self._authenticator = Authenticator(plane.tokens, plane.authorizer)
        self._health = health
        self._documents = Documents(plane.published, plane.tokens.accounts.documents(url))

    async def handle(self, http: web.BaseRequest, request: Request) -> web.StreamResponse:
        await self._authenticator.identify(http, request)
        if not request.resource and self._health.serves(request):
            return await self._health.respond(request)
        return await self._plane.gate.guard(http, request, self._serve)

    async def _serve(self, http: web.BaseRequest, request: Request) -> web.StreamResponse:
        if request.resource:
            if extension := await self._plane.aggregation.route(request):
                return await extension.respond(http, request)
            return await respond(http, request, self._plane)
        await self._plane.store.fence.wait()
        return await respond_with_document(http, request, self._documents)
