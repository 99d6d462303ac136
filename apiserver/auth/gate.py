"""Lets a request in, wherever it is served, and ends a stream whose right is taken away."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from aiohttp import web

from apiplane.api.request import ANONYMOUS, MASTERS, Request, User
from apiplane.api.tasks import paced
from apiplane.rest.proposals import is_apply
from apiplane.transport.http.exchange import Exchange
from apiplane.transport.http.responses import STREAM
from apiserver.auth.authentication import PROOF
from apiserver.auth.authorization import Attributes, Authorizer
from apiserver.auth.implied_rights import creation
from apiserver.auth.tokens.proof import Proof
from apiserver.extensions.aggregation import Aggregation

Serve = Callable[[Exchange, Request], Awaitable[web.StreamResponse]]

_CUT_OFF_SECONDS = 10.0
"""How long streams outlive the last word from etcd: longer than an election takes."""
_LOOK_INTERVAL = 1.0


class Gate:
    def __init__(self, authorizer: Authorizer, aggregation: Aggregation) -> None:
        self._authorizer = authorizer
        self._aggregation = aggregation
        self._streams: dict[asyncio.Timeout, tuple[User, Attributes]] = {}
        self._proofs: dict[asyncio.Timeout, Proof] = {}

    async def guard(self, http: Exchange, request: Request, serve: Serve) -> web.StreamResponse:
        user = request.user
        if MASTERS in user.groups:
            return await serve(http, request)
        asked = Attributes.of(request)
        if user is ANONYMOUS:
            # Whatever is bound to them: no mistaken binding opens the server to the network.
            raise asked.refusal(user)
        await self._authorizer.confirm(user, asked)
        if request.is_long_running:
            return await self._stream(http, request, serve, asked)
        if is_apply(request) and not request.subresource:
            await self._check_proxied_apply(request)
        return await serve(http, request)

    async def end_revoked_streams(self) -> None:
        """Runs for ever."""
        narrowed = self._authorizer.grants.narrowed
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(narrowed.wait(), _LOOK_INTERVAL)
            if narrowed.is_set() or self._authorizer.staleness() > _CUT_OFF_SECONDS:
                narrowed.clear()
                await paced(self._reconsider, list(self._streams))
            await paced(self._check_token, list(self._proofs))

    def _check_token(self, stream: asyncio.Timeout) -> None:
        proof = self._proofs.get(stream)
        if proof and proof.is_revoked() and self._streams.pop(stream, None):
            stream.reschedule(0)

    def _reconsider(self, stream: asyncio.Timeout) -> None:
        if right := self._streams.get(stream):
            cut_off = self._authorizer.staleness() > _CUT_OFF_SECONDS
            if cut_off or not self._authorizer.authorize(*right):
                del self._streams[stream]
                stream.reschedule(0)

    async def _stream(
        self, http: Exchange, request: Request, serve: Serve, asked: Attributes
    ) -> web.StreamResponse:
        try:
            async with asyncio.timeout(None) as stream:
                self._streams[stream] = (request.user, asked)
                if PROOF in http:
                    self._proofs[stream] = http[PROOF]
                try:
                    return await serve(http, request)
                finally:
                    self._streams.pop(stream, None)
                    self._proofs.pop(stream, None)
        except TimeoutError:
            if not stream.expired():
                raise
        # A watch just ends, and its client learns why as it resumes. Others must not look whole.
        if request.verb == "watch" and STREAM in http:
            return http[STREAM]
        raise asked.refusal(request.user)

    async def _check_proxied_apply(self, request: Request) -> None:
        """An apply may create, and extensions leave authorization to this server."""
        create = creation(request)
        if self._authorizer.authorize(request.user, create):
            return
        if await self._aggregation.would_create(request):
            await self._authorizer.confirm(request.user, create)
