"""The metadata of extensions' objects, as the life cycle follows it. A mirror may lag or be empty.

So nothing is ever deleted because a mirror lacks something: the extension is asked.
"""

import asyncio
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

import msgspec

from aggregator.extension import Extension
from apiplane.api import names
from apiplane.api.errors import BadGateway, Timeout
from apiplane.api.objects import Json, encode, join_api_version, split_api_version
from apiplane.api.replies import Reply, Service
from apiplane.api.request import Request
from apiplane.api.tasks import paced, run_each
from apiplane.client import ApiResource, Collection
from apiplane.controllers.informer import Informer, key_of
from apiplane.rest.discovery import version_order
from apiplane.storage.contract import Change
from apiplane.storage.record import Key, Record
from apiserver.extensions.aggregation import Aggregation
from apiserver.lifecycle.inventory import MANAGER
from apiserver.local import local_client

_CALL_TIMEOUT = 30.0
_LOADS_WITHIN = 3.0


class _Owner(msgspec.Struct, rename="camel", omit_defaults=True):
    api_version: str
    kind: str
    name: str
    uid: str
    controller: bool | None = None
    block_owner_deletion: bool | None = None


class _Metadata(msgspec.Struct, rename="camel", omit_defaults=True):
    name: str
    namespace: str = ""
    uid: str | None = None
    resource_version: str | None = None
    deletion_timestamp: str | None = None
    finalizers: list[str] | None = None
    owner_references: list[_Owner] | None = None


def _essentials(obj: Json) -> Json:
    """What the life cycle reads, in the shapes that it expects."""
    try:
        meta = msgspec.to_builtins(msgspec.convert(obj.get("metadata"), _Metadata))
    except msgspec.ValidationError as error:
        raise BadGateway(f"an object's metadata cannot be read: {error}") from None
    return {"metadata": {"uid": "", "resourceVersion": "", **meta}}


@dataclass
class _Caller:
    aggregation: Aggregation
    extension: Extension
    patient: bool
    """Waits for an extension that is down."""

    async def serve(self, request: Request) -> Reply:
        if self.patient:
            await self.extension.link.up.wait()
        try:
            async with asyncio.timeout(_CALL_TIMEOUT):
                passage = self.aggregation.passages.to_extension(self.extension, request)
                return await passage.serve(request)
        except TimeoutError:
            raise Timeout(f"{request.api_version} did not answer in time") from None


@dataclass
class _Survey:
    """One list serves all who asked before it began."""

    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    began: float = 0.0
    by_owner: dict[str, list[Json]] = field(default_factory=dict)


class Mirror:
    """One kind. Reads like a store's cache."""

    def __init__(self, mirrors: "Mirrors", extension: Extension, resource: ApiResource) -> None:
        self.group, self.extension, self.resource = extension.group, extension, resource
        self._mirrors = mirrors
        self._client = local_client(self._caller(patient=False), MANAGER)
        self._informer: Informer | None = None
        self._started = 0.0
        self._surveys: WeakValueDictionary[str, _Survey] = WeakValueDictionary()

    def __str__(self) -> str:
        return f"{self.resource.plural}.{self.group}"

    @property
    def is_loading(self) -> bool:
        """Its first list is expected at any moment."""
        if not self.extension.link.healthy or self._informer is None:
            return bool(self.extension.link.healthy)
        is_recent = time.monotonic() < self._started + _LOADS_WITHIN
        return is_recent and not self._informer.synced.is_set()

    def collection(self, namespace: str) -> Collection:
        return Collection(self._client, self.resource, namespace)

    def peek(self, key: Key) -> Record | None:
        return _record(self._informer.objects.get(key)) if self._informer else None

    async def listed(self, namespace: str, fields: str | None = None) -> Sequence[Json]:
        """The metadata that the extension has now."""
        try:
            listing = await self.collection(namespace).list(fields=fields, metadata_only=True)
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            raise BadGateway(f"the list of {self} cannot be read: {error!r}") from None
        found = await paced(lambda obj: _essentials(obj)["metadata"], listing.items)
        return [meta for meta in found if namespace in ("", meta.get("namespace"))]

    async def fetch(self, key: Key) -> Json:
        """Empty only if the extension lists none such. A 404 could have any number of causes."""
        escaped = re.sub(r"[\\,=]", r"\\\g<0>", key.name)
        found = await self.listed(key.namespace, f"metadata.name={escaped}")
        return next((meta for meta in found if meta["name"] == key.name), {})

    async def dependents(self, namespace: str, uid: str) -> Sequence[Json]:
        asked, survey = time.monotonic(), self._surveys.setdefault(namespace, _Survey())
        async with survey.turn:
            if survey.began < asked:
                began, by_owner = time.monotonic(), defaultdict(list)
                for meta in await self.listed(namespace):
                    for owner in {owner["uid"] for owner in meta.get("ownerReferences", ())}:
                        by_owner[owner].append(meta)
                survey.began, survey.by_owner = began, by_owner
        return survey.by_owner.get(uid, ())

    async def run(self) -> None:
        everywhere = Collection(local_client(self._caller(patient=True), MANAGER), self.resource)
        informer = self._informer = Informer(everywhere, metadata_only=True, trim=_essentials)
        self._started = time.monotonic()
        informer.subscribe(self._report)
        try:
            await informer.run()
        finally:
            self._informer = None
            for obj in informer.objects.values():
                self._report(obj, None)

    def _caller(self, *, patient: bool) -> Service:
        return _Caller(self._mirrors.aggregation, self.extension, patient)

    def _report(self, before: Json | None, after: Json | None) -> None:
        change = Change(key_of(after or before or {}), 0, _record(before), _record(after))
        for subscriber in self._mirrors.subscribers:
            subscriber(self, change)


def _record(obj: Json | None) -> Record | None:
    return Record(key_of(obj), 0, encode(obj), {}) if obj else None


class Mirrors:
    """Every replica knows the kinds. Only while it runs are their objects followed."""

    def __init__(self, aggregation: Aggregation) -> None:
        self.aggregation = aggregation
        self.subscribers: list[Callable[[Mirror, Change], None]] = []
        self.kinds: dict[tuple[str, str], Mirror] = {}
        """By group and kind, each in its preferred version."""
        self._changed = asyncio.Event()
        aggregation.routes.observers.append(self._refresh)
        self._refresh()

    def named(self, api_version: str, kind: str) -> Mirror | None:
        return self.kinds.get((split_api_version(api_version)[0], kind))

    def deletable(self, namespace: str) -> list[Mirror]:
        """The kinds whose objects can be deleted, and can be in a namespace if one is given."""
        return [
            mirror
            for mirror in self.kinds.values()
            if "delete" in mirror.resource.verbs and (mirror.resource.namespaced or not namespace)
        ]

    def present_in(self, namespace: str) -> list[Mirror]:
        """Those of them whose extension has had objects there."""
        if not namespace or not self.kinds:
            return self.deletable(namespace)
        groups = self.aggregation.footprints.groups_in(namespace)
        return [mirror for mirror in self.deletable(namespace) if mirror.group in groups]

    async def run(self) -> None:
        await run_each(lambda: self.kinds.values(), self._changed)

    def _refresh(self) -> None:
        kinds: dict[tuple[str, str], Mirror] = {}
        for extension in sorted(self.aggregation.routes.extensions.values(), key=_preference):
            for resource in _followable(extension):
                if (name := (extension.group, resource.kind)) not in kinds:
                    known = self.kinds.get(name)
                    if known is None or (known.extension, known.resource) != (extension, resource):
                        known = Mirror(self, extension, resource)
                    kinds[name] = known
        self.kinds = kinds
        self._changed.set()


def _preference(extension: Extension) -> tuple[object, ...]:
    return -extension.service["spec"]["versionPriority"], version_order(extension.version)


def _followable(extension: Extension) -> Iterable[ApiResource]:
    """Not those, such as metrics, that can be neither watched nor deleted."""
    api_version = join_api_version(extension.group, extension.version)
    for entry in extension.published.resources if extension.published else ():
        verbs, plural = frozenset(entry["verbs"]), entry["resource"]
        if "list" in verbs and verbs & {"watch", "delete"} and not names.dns_subdomain(plural):
            kind, namespaced = entry["responseKind"]["kind"], entry["scope"] == "Namespaced"
            yield ApiResource(api_version, kind, plural, namespaced, verbs=verbs)
