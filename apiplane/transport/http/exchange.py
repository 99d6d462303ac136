"""A request together with what became of it, for those who count or record requests."""

from collections.abc import Awaitable, Callable

from aiohttp import web

from apiplane.api.errors import ApiError
from apiplane.api.request import Request

CLIENT_LEFT = 499
"""The status on record for a request whose client hung up before any was sent."""


class Exchange(web.BaseRequest):
    error: ApiError | None = None
    """Why the request was refused, or failed."""
    crashed = False
    """The error is a fault of the server's own."""
    status = CLIENT_LEFT
    on_authorized: Callable[[], None] | None = None
    on_response: Callable[[web.StreamResponse], None] | None = None
    """Called just before the headers are sent, which it may add to."""

    def authorized(self) -> None:
        """The handler says that it has let the request in, and will now serve it."""
        if self.on_authorized:
            self.on_authorized()

    async def _prepare_hook(self, response: web.StreamResponse) -> None:
        self.status = response.status
        if self.on_response:
            self.on_response(response)


Answer = Callable[[Exchange, Request], Awaitable[web.StreamResponse]]
"""Sets the exchange's status, and raises only if it is cancelled."""

Observer = Callable[[Answer], Answer]
