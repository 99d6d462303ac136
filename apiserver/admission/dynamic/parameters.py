"""Finds the objects that a binding gives its policy as `params`."""

from collections.abc import Callable, Sequence

from apiplane.api.objects import Json, decode
from apiplane.api.selectors import label_selector
from apiplane.rest.catalog import Catalog
from apiplane.rest.forms import served_bodies
from apiplane.rest.resource import Resource
from apiplane.storage.cache import CachedStorage
from apiplane.storage.contract import Scope
from apiplane.storage.record import Key, Record


class Misconfigured(Exception):
    """A policy or a binding cannot be applied. The failurePolicy says what follows."""


class Parameters:
    def __init__(self, catalog: Callable[[], Catalog]) -> None:
        self._current_catalog = catalog
        self._catalog: Catalog | None = None
        self._by_kind: dict[tuple[str, str], Resource] = {}

    def resource_of(self, kind: Json) -> Resource:
        if self._catalog is not self._current_catalog():
            self._catalog = self._current_catalog()
            self._by_kind = {(each.api_version, each.kind): each for each in self._catalog}
        if resource := self._by_kind.get((kind["apiVersion"], kind["kind"])):
            return resource
        raise Misconfigured(f"this server stores no {kind['kind']} of {kind['apiVersion']}")

    async def find(self, resource: Resource, reference: Json, namespace: str) -> list[Json]:
        """`namespace` is the request's, which a namespaced kind defaults to."""
        if resource.namespaced:
            if not (namespace := reference.get("namespace", namespace)):
                raise Misconfigured("paramRef needs a namespace to match cluster-scoped resources")
        elif namespace := reference.get("namespace", ""):
            raise Misconfigured("paramRef may not have a namespace for a cluster-scoped paramKind")
        storage = resource.storage
        assert isinstance(storage, CachedStorage)
        records = _referred_to(storage, reference, namespace)
        if not records and reference["parameterNotFoundAction"] == "Deny":
            await storage.fence()
            if not (records := _referred_to(storage, reference, namespace)):
                raise Misconfigured(
                    "no params found for policy binding with `Deny` parameterNotFoundAction"
                )
        return [decode(body) for body in await served_bodies(resource, records)]


def _referred_to(storage: CachedStorage, reference: Json, namespace: str) -> Sequence[Record]:
    if "name" in reference:
        record = storage.peek(Key(namespace, reference["name"]))
        return [record] if record else []
    selector = label_selector(reference["selector"])
    return [each for each in storage.peek_all(Scope(namespace)) if selector.matches(each.labels)]
