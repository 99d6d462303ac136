"""The verbs of one resource, on objects as plain JSON values."""

import contextlib
from collections.abc import AsyncGenerator, AsyncIterator
from typing import Any, NamedTuple
from urllib.parse import quote

from apiplane.api import names
from apiplane.api.errors import ApiError, BadRequest
from apiplane.api.objects import Json
from apiplane.api.request import APPLY_PATCH, JSON, MERGE_PATCH
from apiplane.client.discovery import ApiResource, api_path
from apiplane.client.session import Connection, Query, decode_reply

_PAGE_SIZE = 500


class Listing(NamedTuple):
    items: list[Json]
    resource_version: str


class Event(NamedTuple):
    type: str
    """ADDED, MODIFIED, DELETED or BOOKMARK."""
    object: Json


class Collection:
    """A resource in one namespace, or with None in all. A cluster-scoped one ignores it."""

    def __init__(
        self, client: Connection, resource: ApiResource, namespace: str | None = None
    ) -> None:
        self.client, self.resource = client, resource
        scope = f"/namespaces/{_segment(namespace)}" if namespace and resource.namespaced else ""
        self._path = f"{api_path(resource.api_version)}{scope}/{_segment(resource.plural)}"

    def beside(self, obj: Json) -> "Collection":
        """The same resource in the object's namespace, if it names one."""
        namespace = obj["metadata"].get("namespace")
        return Collection(self.client, self.resource, namespace) if namespace else self

    def path(self, name: str, subresource: str = "") -> str:
        path = f"{self._path}/{_segment(name)}"
        return f"{path}/{_segment(subresource)}" if subresource else path

    async def get(self, name: str, subresource: str = "") -> Json:
        return await self.client.request("GET", self.path(name, subresource))

    async def list(
        self,
        *,
        labels: str | None = None,
        fields: str | None = None,
        query: Query | None = None,
        metadata_only: bool = False,
    ) -> Listing:
        """Every matching object, read in pages from one snapshot."""
        query = {
            "labelSelector": labels,
            "fieldSelector": fields,
            "limit": _PAGE_SIZE,
            **(query or {}),
        }
        # Items of built-in kinds come without these two fields.
        typed = {"apiVersion": self.resource.api_version, "kind": self.resource.kind}
        items: list[Json] = []
        accept = _metadata_as("PartialObjectMetadataList") if metadata_only else ""
        while True:
            page = await self.client.request("GET", self._path, query=query, accept=accept)
            items += (typed | item for item in page.get("items") or ())
            query["continue"] = page["metadata"].get("continue")
            if not query["continue"]:
                return Listing(items, page["metadata"].get("resourceVersion", ""))

    async def create(self, obj: Json, query: Query | None = None) -> Json:
        return await self.client.request("POST", self._path, obj, query=query)

    async def update(self, obj: Json, subresource: str = "") -> Json:
        return await self.client.request(
            "PUT", self.path(obj["metadata"]["name"], subresource), obj
        )

    async def patch(
        self, name: str, patch: Any, subresource: str = "", content_type: str = MERGE_PATCH
    ) -> Json:
        path = self.path(name, subresource)
        return await self.client.request("PATCH", path, patch, content_type=content_type)

    async def apply(
        self, obj: Json, manager: str, subresource: str = "", *, force: bool = False
    ) -> Json:
        return await self.client.request(
            "PATCH",
            self.path(obj["metadata"]["name"], subresource),
            obj,
            query={"fieldManager": manager, "force": force},
            content_type=APPLY_PATCH,
        )

    async def delete(self, name: str, options: Json | None = None) -> Json:
        """`options` are DeleteOptions. Returns the object or a Status, as the server chooses."""
        return await self.client.request("DELETE", self.path(name), options)

    async def delete_all(self, options: Json | None = None) -> None:
        await self.client.request("DELETE", self._path, options)

    @contextlib.asynccontextmanager
    async def watch(
        self,
        resource_version: str | None = None,
        *,
        labels: str | None = None,
        fields: str | None = None,
        query: Query | None = None,
        metadata_only: bool = False,
    ) -> AsyncIterator[AsyncIterator[Event]]:
        """Events, bookmarks included, until the server ends the watch. An ERROR event is raised."""
        query = {
            "watch": True,
            "allowWatchBookmarks": True,
            "resourceVersion": resource_version,
            "labelSelector": labels,
            "fieldSelector": fields,
            **(query or {}),
        }
        accept = _metadata_as("PartialObjectMetadata") if metadata_only else ""
        async with (
            self.client.stream(self._path, query, accept) as chunks,
            contextlib.aclosing(_events(chunks)) as events,
        ):
            yield events


def _metadata_as(kind: str) -> str:
    """A server that does not offer it sends whole objects."""
    return f"{JSON};as={kind};g=meta.k8s.io;v=v1,{JSON}"


def _segment(text: str) -> str:
    """An empty name, or "..", would address something else than was meant."""
    if problems := names.path_segment(text) if text else ["may not be empty"]:
        raise BadRequest(f"the name {text!r} {problems[0]}")
    return quote(text, safe="")


async def _events(chunks: AsyncIterator[bytes]) -> AsyncGenerator[Event]:
    # aiohttp's own readline refuses lines as long as an object may be.
    partial = bytearray()
    async for chunk in chunks:
        partial += chunk
        if b"\n" not in chunk:
            continue
        *lines, partial = partial.split(b"\n")
        for event in map(decode_reply, filter(bytearray.strip, lines)):
            if event["type"] == "ERROR":
                raise ApiError.from_status(event["object"])
            yield Event(event["type"], event["object"])
