"""A plain HTTP proxy to an API server, as its admin. A subclass overrides a hook to misbehave."""

import contextlib

import aiohttp
from aiohttp import web
from aiohttp.test_utils import RawTestServer


class Proxy:
    def __init__(self, api):
        self._api = api

    async def answer(self, request):
        """The response to anything but a watch."""
        return await self.forward(request)

    async def events(self, lines):
        """The lines of one watch."""
        async for line in lines:
            yield line

    async def forward(self, request, body=None):
        async with self._send(request, body or await request.read()) as reply:
            return web.Response(status=reply.status, body=await reply.read())

    @contextlib.asynccontextmanager
    async def serving(self):
        """Yields the URL."""
        async with aiohttp.ClientSession() as self._session, RawTestServer(self._handle) as server:
            yield f"http://127.0.0.1:{server.port}"

    def _send(self, request, body):
        headers = {"Authorization": f"Bearer {self._api.token}", "Content-Type": "application/json"}
        url = self._api.url + request.path_qs
        return self._session.request(
            request.method, url, data=body or None, headers=headers, ssl=self._api.tls
        )

    async def _handle(self, request):
        if "watch" not in request.query:
            return await self.answer(request)
        async with self._send(request, None) as reply:
            response = web.StreamResponse(status=reply.status)
            await response.prepare(request)
            with contextlib.suppress(ConnectionError):
                async for line in self.events(reply.content):
                    await response.write(line)
            return response
