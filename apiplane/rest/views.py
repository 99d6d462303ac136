"""Shows encoded objects as Table rows or as their metadata alone."""

from collections.abc import Sequence

import msgspec

from apiplane.api.errors import BadRequest
from apiplane.api.objects import Json, decode, encode
from apiplane.api.replies import Listing
from apiplane.api.request import Request, View
from apiplane.api.tasks import paced
from apiplane.rest.resource import Resource
from apiplane.rest.tables import AGE, NAME

_META = "meta.k8s.io/v1"
_PARTIAL = b'{"apiVersion":"meta.k8s.io/v1","kind":"PartialObjectMetadata","metadata":%b}'


class _WithMetadata(msgspec.Struct, gc=False):
    metadata: msgspec.Raw


_decode_metadata = msgspec.json.Decoder(_WithMetadata).decode


def _partial(body: bytes) -> bytes:
    return _PARTIAL % _decode_metadata(body).metadata


class Presenter:
    """The view that one request asked for."""

    def __init__(self, resource: Resource, request: Request) -> None:
        self._resource = resource
        self._view = request.view
        self._columns = resource.columns or (NAME, AGE)
        self._include = request.options.include_object or "Metadata"
        self._needs_headings = True
        if self._view is View.TABLE and self._include not in ("None", "Metadata", "Object"):
            raise BadRequest(f"includeObject is None, Metadata or Object, not {self._include!r}")

    def one(self, body: bytes) -> bytes:
        """Of the Tables in a watch, only the first has headings."""
        if self._view is View.OBJECT:
            return body
        if self._view is View.METADATA:
            return _partial(body)
        obj = decode(body)
        meta = {"resourceVersion": obj["metadata"].get("resourceVersion", "")}
        return encode(self._table(meta) | {"rows": [msgspec.Raw(self._row(body, obj))]})

    def bookmark(self, meta: Json) -> bytes:
        if self._view is View.TABLE:
            kept = _partial(encode({"metadata": meta}))
            row = {"cells": [""] * len(self._columns), "object": msgspec.Raw(kept)}
            table = {"apiVersion": _META, "kind": "Table", "columnDefinitions": None, "rows": [row]}
            return encode(table | {"metadata": {"resourceVersion": meta["resourceVersion"]}})
        resource = self._resource
        head = {"apiVersion": resource.api_version, "kind": resource.kind}
        return self.one(encode(head | resource.blank | {"metadata": meta}))

    async def many(self, bodies: Sequence[bytes], meta: Json) -> Listing:
        resource = self._resource
        if self._view is View.TABLE:
            rows = await paced(lambda body: self._row(body, decode(body)), bodies)
            return Listing(self._table(meta), rows, "rows")
        if self._view is View.METADATA:
            envelope = {"apiVersion": _META, "kind": "PartialObjectMetadataList", "metadata": meta}
            return Listing(envelope, await paced(_partial, bodies))
        envelope = {
            "apiVersion": resource.api_version,
            "kind": resource.list_kind or f"{resource.kind}List",
            "metadata": meta if resource.typed else {"continue": "", **meta},
        }
        implied = len(resource.type_prefix) if resource.typed else 0
        return Listing(envelope, bodies, implied_prefix=implied)

    def _table(self, meta: Json) -> Json:
        fields = ("name", "type", "format", "description", "priority")
        headings = [{name: getattr(column, name) for name in fields} for column in self._columns]
        shown, self._needs_headings = headings if self._needs_headings else None, False
        return {"apiVersion": _META, "kind": "Table", "metadata": meta, "columnDefinitions": shown}

    def _row(self, body: bytes, obj: Json) -> bytes:
        cells = encode([column.cell(obj) for column in self._columns])
        if conditions := self._resource.behavior.row_conditions(obj):
            cells += b',"conditions":%b' % encode(conditions)
        if self._include == "Metadata":
            body = _PARTIAL % encode(obj["metadata"])
        return b'{"cells":%b,"object":%b}' % (cells, b"null" if self._include == "None" else body)


def present(resource: Resource, request: Request, body: bytes) -> bytes:
    return body if request.view is View.OBJECT else Presenter(resource, request).one(body)
