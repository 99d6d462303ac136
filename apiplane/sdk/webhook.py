"""Admission webhooks as plain functions, served and registered by one command."""

import asyncio
import base64
import secrets
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import click
from aiohttp import web
from yarl import URL

from apiplane import pki
from apiplane.api.encoding import load_json
from apiplane.api.errors import ApiError, NotFound
from apiplane.api.objects import Json, clone, encode, same, split_api_version
from apiplane.api.request import JSON, Request, User
from apiplane.client import ApiResource, Client, Collection
from apiplane.files import load_key_pair
from apiplane.sdk.program import ACTION, ADDRESS_OPTIONS, advertised_host, run_controller
from apiplane.transport.http.requests import read_body
from apiplane.transport.http.server import HttpServer, listen

_MUTATING, _VALIDATING = _CONFIGURATIONS = [
    ApiResource("admissionregistration.k8s.io/v1", kind, f"{kind.lower()}s", namespaced=False)
    for kind in ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
]


@dataclass
class Review:
    """What a webhook knows besides the object."""

    operation: str
    namespace: str
    old: Json | None
    user: User
    dry_run: bool
    client: Client
    warnings: list[str] = field(default_factory=list)
    """Append here to tell the writer something."""


Handler = Callable[[Json, Review], Awaitable[None]]
"""Refuses by raising an ApiError, such as Forbidden. On DELETE, it gets the object that goes."""


class _Hook(NamedTuple):
    configuration: ApiResource
    handler: Handler
    entry: Json


class Webhook:
    def __init__(self, name: str) -> None:
        """`name` is a DNS name such as `sidecar.example.com`. The configurations take it."""
        self._name = name
        # A path cannot be guessed, so only who may read the configuration can call a handler.
        self._hooks: dict[str, _Hook] = {}

    def mutate(
        self,
        api_version: str,
        plural: str,
        operations: Sequence[str] = ("CREATE",),
        **entry: object,
    ) -> Callable[[Handler], Handler]:
        """Decorates a function that changes the object in place.

        `entry` has further fields of the configuration, such as `objectSelector`.
        """
        return self._adder(_MUTATING, api_version, plural, operations, entry)

    def validate(
        self,
        api_version: str,
        plural: str,
        operations: Sequence[str] = ("CREATE", "UPDATE"),
        **entry: object,
    ) -> Callable[[Handler], Handler]:
        """Decorates a function that sees the object as it will be stored."""
        return self._adder(_VALIDATING, api_version, plural, operations, entry)

    def run(self) -> None:
        """Be the program's command line: serve until stopped, or unregister."""

        async def main(client: Client, action: str, **address: Any) -> None:
            """Serve this webhook, or take it out. A stopped one refuses the writes it covers."""
            if action == "unregister":
                return await self.unregister(client)
            async with self.serving(client, **address):
                click.echo(f"{self._name} is registered")
                return await asyncio.Future()

        run_controller(main, ACTION, *ADDRESS_OPTIONS)

    @asynccontextmanager
    async def serving(
        self,
        client: Client,
        bind_address: str = "127.0.0.1",
        port: int = 0,
        advertise_address: str | None = None,
    ) -> AsyncIterator[None]:
        """Enters once it is registered, with a certificate of its own making."""
        host = advertised_host(advertise_address or bind_address)
        authority, key = pki.Authority.create("webhook", pki.new_key()), pki.new_key()
        lifetime = pki.AUTHORITY_LIFETIME
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        load_key_pair(
            tls, authority.sign_server(pki.public_key(key), "webhook", [host], lifetime) + key
        )
        with listen(bind_address, port) as listener:
            url = URL.build(scheme="https", host=host, port=listener.getsockname()[1])
            trust = base64.b64encode(authority.cert_pem).decode()
            async with HttpServer(partial(self._answer, client)).serving(listener, tls):
                await self._register(
                    client,
                    {path: {"url": f"{url}{path}", "caBundle": trust} for path in self._hooks},
                )
                yield

    async def unregister(self, client: Client) -> None:
        await self._register(client, {})

    def _adder(
        self,
        kind: ApiResource,
        api_version: str,
        plural: str,
        operations: Sequence[str],
        entry: Json,
    ) -> Callable[[Handler], Handler]:
        group, version = split_api_version(api_version)
        rule = {"apiGroups": [group], "apiVersions": [version], "resources": [plural]}

        def add(handler: Handler) -> Handler:
            defaults = {
                "name": f"hook-{len(self._hooks)}.{self._name}",
                "rules": [rule | {"operations": list(operations)}],
                "admissionReviewVersions": ["v1"],
                "sideEffects": "NoneOnDryRun",
            }
            self._hooks[f"/{secrets.token_urlsafe()}"] = _Hook(kind, handler, defaults | entry)
            return handler

        return add

    async def _register(self, client: Client, addresses: dict[str, Json]) -> None:
        """Exactly the hooks whose paths have an address."""
        for kind in _CONFIGURATIONS:
            entries = [
                hook.entry | {"clientConfig": addresses[path]}
                for path, hook in self._hooks.items()
                if hook.configuration is kind and path in addresses
            ]
            head = {"apiVersion": kind.api_version, "kind": kind.kind}
            configuration = head | {"metadata": {"name": self._name}, "webhooks": entries}
            if entries:
                await Collection(client, kind).apply(configuration, "apiplane-webhook", force=True)
            else:
                with suppress(NotFound):
                    await Collection(client, kind).delete(self._name)

    async def _answer(
        self, client: Client, http: web.BaseRequest, request: Request
    ) -> web.Response:
        if (hook := self._hooks.get(request.path)) is None:
            raise NotFound.path()
        asked = load_json(await read_body(http))["request"]
        answer = {"uid": asked["uid"], **await _decide(hook, asked, client)}
        review = {
            "apiVersion": "admission.k8s.io/v1",
            "kind": "AdmissionReview",
            "response": answer,
        }
        return web.Response(body=encode(review), content_type=JSON)


async def _decide(hook: _Hook, asked: Json, client: Client) -> Json:
    who, sent = asked["userInfo"], asked.get("object")
    user = User(
        who["username"], tuple(who.get("groups", ())), who.get("uid", ""), who.get("extra", {})
    )
    review = Review(
        asked["operation"],
        asked.get("namespace", ""),
        asked.get("oldObject"),
        user,
        asked.get("dryRun", False),
        client,
    )
    try:
        await hook.handler(obj := clone(sent or review.old), review)
    except ApiError as refusal:
        return {"allowed": False, "status": refusal.to_status(), "warnings": review.warnings}
    answer: Json = {"allowed": True, "warnings": review.warnings}
    if hook.configuration is _MUTATING and sent and not same(obj, sent):
        patch = [{"op": "replace", "path": "", "value": obj}]
        answer |= {"patchType": "JSONPatch", "patch": base64.b64encode(encode(patch)).decode()}
    return answer
