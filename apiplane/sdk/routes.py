"""The SubresourceRoutes through which the main server reaches this server's handlers."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from apiplane.api import subresource_route
from apiplane.api.apiservice import AVAILABLE, Address
from apiplane.api.conditions import find_condition
from apiplane.api.errors import Conflict, NotFound, SetupError
from apiplane.api.objects import Json
from apiplane.client import Client, Collection
from apiplane.client.wellknown import SUBRESOURCE_ROUTES
from apiplane.sdk.extended import Extended
from apiplane.sdk.objects import AGENT
from apiplane.sdk.program import supervision

_CHECKED_WITHIN = 15.0
_POLL_EVERY = 0.05


def route_specs(extended: Iterable[Extended[Any]]) -> dict[str, Json]:
    """By name, and without an address."""
    return {
        subresource_route.name_of(each.group, each.plural, name): {
            "group": each.group,
            "version": each.version,
            "resource": each.plural,
            "subresource": name,
            **({} if name in subresource_route.STREAM_VERBS else {"verbs": list(handled.verbs)}),
        }
        for each in extended
        for name, handled in each.subresources.items()
    }


class Routes:
    def __init__(self, client: Client, extended: Iterable[Extended[Any]]) -> None:
        self.specs = route_specs(extended)
        self.collection = Collection(client, SUBRESOURCE_ROUTES)

    async def claim(self, address: Address) -> None:
        """Make those that are missing. One whose handler still answers is never taken over."""
        missing = []
        for name in self.specs:
            try:
                url = (await self.collection.get(name))["spec"]["url"]
            except NotFound:
                missing.append(name)
            else:
                if url != str(address) and (await self._check(name))["status"] == "True":
                    raise SetupError(f"{name} has a handler at {url}: stop it, or delete its route")
        head = {"apiVersion": SUBRESOURCE_ROUTES.api_version, "kind": SUBRESOURCE_ROUTES.kind}
        for name in missing:
            spec = self.specs[name] | {"url": str(address)}
            meta = {"name": name, "annotations": supervision()}
            try:
                with suppress(Conflict):
                    await self.collection.apply(head | {"metadata": meta, "spec": spec}, AGENT)
            except NotFound:
                raise SetupError(
                    "server.extend needs an apiplane server, and this is none"
                ) from None

    async def point_at(self, address: Address, server_name: str, bundle: str) -> None:
        where = {"url": str(address), "serverName": server_name, "caBundle": bundle}
        meta = {"annotations": supervision()}
        for name, spec in self.specs.items():
            await self.collection.patch(name, {"metadata": meta, "spec": spec | where})

    async def problem(self) -> str | None:
        """A kind that is not defined yet is none: its route works as soon as it is."""
        for name in self.specs:
            condition = await self._check(name)
            if condition["status"] != "True" and condition["reason"] != "ResourceNotServed":
                return str(condition["message"])
        return None

    async def remove(self, name: str) -> bool:
        """Whether there was a route."""
        try:
            await self.collection.delete(name)
        except NotFound:
            return False
        return True

    async def _check(self, name: str) -> Json:
        """A route that has no condition is checked at once."""
        route = await self.collection.patch(name, {"status": {"conditions": None}}, "status")
        try:
            async with asyncio.timeout(_CHECKED_WITHIN):
                while not (condition := find_condition(route, AVAILABLE)):
                    await asyncio.sleep(_POLL_EVERY)
                    route = await self.collection.get(name)
        except TimeoutError:
            raise SetupError(f"the main server does not check the route {name}") from None
        return condition
