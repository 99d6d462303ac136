"""An extension's dealings with the main server: its APIServices, its certificate, the proxy."""

import asyncio
import base64
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from apiplane import pki
from apiplane.api import apiservice, delegation
from apiplane.api.apiservice import SERVER_NAME_ANNOTATION, URL_ANNOTATION, Address
from apiplane.api.conditions import find_condition
from apiplane.api.errors import ApiError, Conflict, NotFound, SetupError
from apiplane.api.objects import Json, decode
from apiplane.client import Client, Collection
from apiplane.client.discovery import api_path
from apiplane.client.wellknown import APISERVICES, CONFIGMAPS
from apiplane.rest.published import Published
from apiplane.sdk.objects import AGENT
from apiplane.sdk.program import supervision
from apiplane.sdk.routes import Routes
from apiplane.transport.proxy import Proxy

log = logging.getLogger(__name__)

_CERTIFICATES = f"{APISERVICES.plural}/{apiservice.CERTIFICATE_SUBRESOURCE}"
_AVAILABLE_WITHIN = 30.0
_POLL_EVERY = 0.05
_FIRST_RETRY, _LAST_RETRY = 0.5, 30.0
_LONGEST_SLEEP = 60.0
"""The event loop's clock stops while a laptop sleeps, and a certificate's does not."""


class Issued(NamedTuple):
    pair: pki.KeyPair
    authority_pem: bytes


def name_of(entry: Published) -> str:
    return f"{entry.version}.{entry.group}"


def api_service(entry: Published) -> Json:
    """It says nothing yet of where the extension is."""
    return {
        "apiVersion": APISERVICES.api_version,
        "kind": "APIService",
        "metadata": {"name": name_of(entry)},
        "spec": {
            "group": entry.group,
            "version": entry.version,
            "groupPriorityMinimum": entry.group_priority,
            "versionPriority": entry.version_priority,
        },
    }


async def find_proxy(client: Client) -> Proxy:
    maps = Collection(client, CONFIGMAPS, apiservice.TRUST_NAMESPACE)
    data = (await maps.get(apiservice.TRUST_NAME)).get("data", {})
    if apiservice.PROXY_CA_KEY not in data:
        raise SetupError(f"the ConfigMap {apiservice.TRUST_NAME} names no authority for the proxy")
    names = decode(data.get(apiservice.PROXY_NAMES_KEY, "[]"))
    return Proxy(data[apiservice.PROXY_CA_KEY].encode(), names)


async def unregister(client: Client, name: str) -> bool:
    """Whether there was an APIService to remove."""
    services = Collection(client, APISERVICES)
    try:
        service = _require_ours(await services.get(name))
        await services.delete(name, {"preconditions": {"uid": service["metadata"]["uid"]}})
    except NotFound:
        return False
    return True


def _require_ours(service: Json) -> Json:
    if apiservice.annotation(service, URL_ANNOTATION) is None:
        raise SetupError(
            f"{service['metadata']['name']} is not an extension's: "
            "a CustomResourceDefinition or the main server has that group and version"
        )
    return service


class Registration:
    def __init__(
        self,
        client: Client,
        published: Sequence[Published],
        routes: Routes,
        address: Address,
        lifetime: int,
    ) -> None:
        self._client, self._published, self._routes = client, published, routes
        self._address, self._lifetime = address, lifetime
        self._services = Collection(client, APISERVICES)

    async def claim(self) -> None:
        """Make the APIServices that are missing. Those that exist stay where they point."""
        listed = await self._client.request("GET", api_path(APISERVICES.api_version))
        if all(each["name"] != _CERTIFICATES for each in listed["resources"]):
            raise SetupError("this is no apiplane server: behind kube-apiserver, use --service")
        missing = []
        for entry in self._published:
            try:
                _require_ours(await self._services.get(name_of(entry)))
            except NotFound:
                missing.append(entry)
        await self._routes.claim(self._address)
        for manifest in map(api_service, missing):
            manifest["metadata"]["annotations"] = {
                URL_ANNOTATION: str(self._address)
            } | supervision()
            # Unlike a create, an apply can be allowed for one name alone.
            with suppress(Conflict):
                await self._services.apply(manifest, AGENT)

    async def certify(self) -> Issued:
        """A certificate for a new key, which never leaves this machine."""
        key = pki.new_key()
        asked = {
            "apiVersion": "certificates.k8s.io/v1",
            "kind": "CertificateSigningRequest",
            "spec": {
                "request": base64.b64encode(pki.new_request(key, "extension")).decode(),
                "expirationSeconds": self._lifetime,
            },
        }
        if self._published:
            holders, name = self._services, name_of(self._published[0])
        else:
            holders, name = self._routes.collection, next(iter(self._routes.specs))
        path = holders.path(name, apiservice.CERTIFICATE_SUBRESOURCE)
        answer = await self._client.request("POST", path, asked)
        leaf, authority = pki.split_chain(base64.b64decode(answer["status"]["certificate"]))
        return Issued(pki.KeyPair(leaf, key), authority)

    async def route_here(self, issued: Issued) -> None:
        (identity,) = pki.hosts_of(issued.pair.cert_pem)
        annotations = {
            URL_ANNOTATION: str(self._address),
            SERVER_NAME_ANNOTATION: identity,
            delegation.ANNOTATION: delegation.DELEGATED,
        }
        bundle = base64.b64encode(issued.authority_pem).decode()
        spec = {"caBundle": bundle, "insecureSkipTLSVerify": None}
        for entry in self._published:
            patch = {"metadata": {"annotations": annotations | supervision()}, "spec": spec}
            await self._services.patch(name_of(entry), patch)
        await self._routes.point_at(self._address, identity, bundle)

    async def wait_until_available(self) -> None:
        deadline = time.monotonic() + _AVAILABLE_WITHIN
        checks: list[Callable[[], Awaitable[str | None]]]
        checks = [partial(self._problem, entry) for entry in self._published]
        for check in (*checks, self._routes.problem):
            while (problem := await check()) is not None:
                if time.monotonic() > deadline:
                    raise SetupError(
                        f"the main server cannot use {self._address} ({problem}); "
                        "check --bind-address and --advertise-address"
                    )
                await asyncio.sleep(_POLL_EVERY)

    async def keep_certified(self, issued: Issued, present: Callable[[pki.KeyPair], None]) -> None:
        """Renew with a third of each certificate's life to spare, trying until it works."""
        retry = _FIRST_RETRY
        while True:
            due = pki.renewal_time(issued.pair.cert_pem).timestamp()
            await asyncio.sleep(min(max(due - time.time(), retry), _LONGEST_SLEEP))
            if time.time() < due:
                continue
            try:
                issued = await self.certify()
            except (ApiError, SetupError) as error:
                log.warning("cannot renew the serving certificate: %s", error)
                retry = min(2 * retry, _LAST_RETRY)
            else:
                present(issued.pair)
                retry = _FIRST_RETRY

    async def _problem(self, entry: Published) -> str | None:
        """The condition may date from an earlier run, so a real request has to get here too."""
        condition = find_condition(await self._services.get(name_of(entry)), apiservice.AVAILABLE)
        if condition.get("status") != "True":
            return str(condition.get("message", "it has not tried yet"))
        path = f"/apis/{entry.group}/{entry.version}/{entry.resources[0]['resource']}"
        try:
            await self._client.request("GET", path, query={"limit": 1})
        except ApiError as error:
            # An identity that may register an extension need not be allowed to read from it.
            return None if error.code == 403 else error.message
        return None
