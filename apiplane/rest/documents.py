"""Serves the documents that describe an API, each built when first asked for."""

import asyncio
import hashlib
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

from apiplane.api.objects import Json, decode, encode, join_api_version
from apiplane.api.request import JSON
from apiplane.rest import discovery
from apiplane.rest.published import Published

AGGREGATED = f"{JSON};g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
_V2_PROTOBUF = "application/com.github.proto-openapi.spec.v2.v1.0+protobuf"


class Page(NamedTuple):
    body: bytes
    media_type: str
    etag: str

    @classmethod
    def of(cls, body: bytes, media_type: str = JSON) -> "Page":
        return cls(body, media_type, f'"{hashlib.sha256(body).hexdigest()[:32]}"')


def _wants_aggregated(accept: str) -> bool:
    wanted = set(AGGREGATED.split(";"))
    return any(wanted <= set(map(str.strip, offer.split(";"))) for offer in accept.split(","))


def _root_of(entry: Published) -> str:
    return f"{'apis' if entry.group else 'api'}/{join_api_version(entry.group, entry.version)}"


class Documents:
    def __init__(
        self,
        published: Callable[[], Sequence[Published]],
        others: Mapping[str, Callable[[], Page]] | None = None,
    ) -> None:
        """`others` makes the pages of some more paths."""
        self._published, self._others = published, others or {}
        self._current: Sequence[Published] | None = None
        self._pages: dict[tuple[str, bool], Page] = {}
        self._groups: discovery.Groups = {}
        self._roots: dict[str, Published] = {}
        self._v3_pages: WeakKeyDictionary[Published, Page] = WeakKeyDictionary()
        self._building = asyncio.Lock()

    async def get(self, path: str, accept: str) -> Page | None:
        self._refresh()
        path = path.strip("/")
        if path in self._others:
            return self._others[path]()
        if path.startswith("openapi/v3/"):
            entry = self._roots.get(path.removeprefix("openapi/v3/"))
            return await self._v3(entry) if entry else None
        if path == "openapi/v2":
            return await self._v2("protobuf" in accept.partition(",")[0])
        key = (path, path in ("api", "apis") and _wants_aggregated(accept))
        if key not in self._pages and (document := self._discovery(*key)) is not None:
            self._pages[key] = Page.of(encode(document), AGGREGATED if key[1] else JSON)
        return self._pages.get(key)

    def _refresh(self) -> None:
        published = self._published()
        if published != self._current:
            self._current, self._pages = published, {}
            self._groups = discovery.by_group(published)
            self._roots = {_root_of(entry): entry for entry in published}

    def _discovery(self, path: str, aggregated: bool) -> Json | None:
        core: discovery.Groups = {
            name: versions for name, versions in self._groups.items() if not name
        }
        named = {name: versions for name, versions in self._groups.items() if name}
        match path.split("/"):
            case ["api"] if core:
                return (
                    discovery.aggregated(core) if aggregated else discovery.core_versions(core[""])
                )
            case ["apis"]:
                return discovery.aggregated(named) if aggregated else discovery.group_list(named)
            case ["apis", group] if group in named:
                return discovery.group(named[group])
            case ["openapi", "v3"]:
                described = sorted(root for root, entry in self._roots.items() if entry.openapi)
                return {"paths": {p: {"serverRelativeURL": f"/openapi/v3/{p}"} for p in described}}
            case [""]:
                roots = {*self._roots, *(root.rpartition("/")[0] for root in self._roots)}
                roots |= {"apis", "openapi/v2", "openapi/v3", *self._others}
                return {"paths": [f"/{root}" for root in sorted(roots)]}
        return discovery.resource_list(self._roots[path]) if path in self._roots else None

    async def _v3(self, entry: Published) -> Page | None:
        if (build := entry.openapi) and entry not in self._v3_pages:
            async with self._building:
                if entry not in self._v3_pages:
                    self._v3_pages[entry] = await asyncio.to_thread(
                        lambda: Page.of(encode(build()))
                    )
        return self._v3_pages.get(entry)

    async def _v2(self, as_protobuf: bool) -> Page:
        pages, key = self._pages, ("openapi/v2", as_protobuf)
        if key not in pages:
            parts = [page for entry in self._roots.values() if (page := await self._v3(entry))]
            async with self._building:
                if key not in pages:
                    pages[key] = await asyncio.to_thread(_merged_v2, parts, as_protobuf)
        return pages[key]


def _merged_v2(parts: Sequence[Page], as_protobuf: bool) -> Page:
    from apiplane.rest.openapi import v2_document, v2_protobuf

    document = v2_document(decode(part.body) for part in parts)
    return (
        Page.of(v2_protobuf(document), _V2_PROTOBUF) if as_protobuf else Page.of(encode(document))
    )
