"""The report behind `apiplane status`. What it can, it takes from the cache: etcd may be down."""

import asyncio
from collections.abc import Iterator

import grpc
from aetcd import rpc
from aiohttp import web

from apiplane.api import apiservice
from apiplane.api.conditions import find_condition
from apiplane.api.objects import Json, dig, encode
from apiplane.api.request import JSON, Request
from apiplane.client.wellknown import APISERVICES, SUBRESOURCE_ROUTES
from apiplane.storage.etcd.members import READ_TIMEOUT, Member, problem_in
from apiserver.local import storage_of
from apiserver.plane import Plane
from apiserver.status.deletions import pending_deletions
from apiserver.status.replicas import Replicas

PATH = "/debug/status"
"""It names objects of every namespace, so of the default roles only cluster-admin may get it."""


class Status:
    def __init__(self, plane: Plane, replicas: Replicas) -> None:
        self._plane, self._replicas = plane, replicas

    def serves(self, request: Request) -> bool:
        return request.path == PATH and request.verb == "get"

    async def respond(self) -> web.Response:
        members = await asyncio.gather(*map(_member, self._plane.store.members))
        report = {
            "etcd": members,
            "replicas": self._replicas.seen(),
            "extensions": list(self._extensions()),
            **await pending_deletions(self._plane),
        }
        return web.Response(body=encode(report), content_type=JSON)

    def _extensions(self) -> Iterator[Json]:
        for resource in (APISERVICES, SUBRESOURCE_ROUTES):
            for record in storage_of(self._plane.store, resource).peek_all():
                if record.body and (address := _address(obj := record.load())):
                    condition = find_condition(obj, apiservice.AVAILABLE)
                    is_available = condition.get("status") == "True"
                    problem = "" if is_available else condition.get("message") or "not tried yet"
                    yield {
                        "name": f"{resource.kind.lower()}/{record.key.name}",
                        "address": address,
                        "problem": problem,
                    }


def _address(registration: Json) -> str | None:
    """None for a group version that the main server serves itself."""
    if service := dig(registration, "spec", "service"):
        return f"Service {service['namespace']}/{service['name']}"
    url: str | None = dig(registration, "spec", "url")
    return url or apiservice.annotation(registration, apiservice.URL_ANNOTATION)


async def _member(member: Member) -> Json:
    try:
        status = await member.maintenance.Status(rpc.StatusRequest(), timeout=READ_TIMEOUT)
    except grpc.aio.AioRpcError as error:
        return {"endpoint": member.endpoint, "problem": problem_in(error)}
    return {
        "endpoint": member.endpoint,
        "version": status.version,
        "leader": status.leader == status.header.member_id,
        "bytes": status.dbSize,
        # etcd lists its alarms here, and the lack of a leader.
        "problem": "; ".join(text.strip() for text in status.errors),
    }
