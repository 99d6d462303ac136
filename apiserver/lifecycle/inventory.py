"""Every kind whose objects can be deleted, and their metadata as this replica has it.

Metadata is read from stored records, so it needs no conversion webhook to be up.
"""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from apiplane.api.objects import Json, split_api_version
from apiplane.client import ApiResource, Collection
from apiplane.rest.catalog import Catalog
from apiplane.rest.service import RestService
from apiplane.storage.cache import CachedStorage
from apiplane.storage.contract import Storage
from apiplane.storage.record import Record
from apiserver.local import local_client

MANAGER = "kube-controller-manager"


class _WithMetadata(msgspec.Struct, gc=False):
    metadata: Json


_decode_metadata = msgspec.json.Decoder(_WithMetadata).decode


def metadata_of(record: Record | None) -> Json:
    """Empty for an object that is absent or unreadable."""
    return _decode_metadata(record.body).metadata if record and record.body else {}


def is_deleted(record: Record | None) -> bool:
    marked = record is not None and b'"deletionTimestamp"' in record.body
    return marked and "deletionTimestamp" in metadata_of(record)


class Kind(NamedTuple):
    resource: ApiResource
    storage: CachedStorage
    is_builtin: bool

    def __str__(self) -> str:
        group = split_api_version(self.resource.api_version)[0]
        return f"{self.resource.plural}.{group}".rstrip(".")


class Inventory:
    def __init__(self, service: RestService) -> None:
        self._service = service
        self._client = local_client(service, MANAGER)
        self._catalog: Catalog | None = None
        self._by_storage: dict[Storage, Kind] = {}
        self._by_name: dict[tuple[str, str], Kind] = {}

    def collection(self, resource: ApiResource, namespace: str = "") -> Collection:
        return Collection(self._client, resource, namespace)

    def kinds(self) -> Iterable[Kind]:
        self._refresh()
        return self._by_storage.values()

    def stored_in(self, storage: Storage) -> Kind | None:
        self._refresh()
        return self._by_storage.get(storage)

    def named(self, api_version: str, kind: str) -> Kind | None:
        """In whichever version."""
        self._refresh()
        return self._by_name.get((split_api_version(api_version)[0], kind))

    def _refresh(self) -> None:
        if self._catalog is self._service.catalog:
            return
        self._catalog, self._by_storage, self._by_name = self._service.catalog, {}, {}
        for each in self._catalog:
            if "delete" in each.verbs and isinstance(each.storage, CachedStorage):
                resource = ApiResource(each.api_version, each.kind, each.plural, each.namespaced)
                kind = self._by_storage.setdefault(
                    each.storage, Kind(resource, each.storage, each.typed)
                )
                self._by_name[each.group, each.kind] = kind
