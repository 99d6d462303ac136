"""Objects at rest: encoded once, and served as bytes."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple, Self

import msgspec

from apiplane.api.errors import ApiError
from apiplane.api.objects import Json, decode, encode

_METADATA = b'"metadata":{'
_MAX_SHARED_LABELS = 1024
_NO_LABELS = msgspec.Raw(b"{}")


class Key(NamedTuple):
    namespace: str
    """Empty for a cluster-scoped object."""
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name

    @classmethod
    def parse(cls, text: str) -> Self:
        namespace, _, name = text.rpartition("/")
        return cls(namespace, name)


def encode_document(obj: Json) -> bytes:
    """An object as stores keep it: apiVersion, kind and metadata first, no resourceVersion."""
    document: Json = {"apiVersion": None, "kind": None, "metadata": None, **obj}
    if "resourceVersion" in obj["metadata"]:
        document["metadata"] = dict(obj["metadata"])
        del document["metadata"]["resourceVersion"]
    return encode(document)


class _Labelled(msgspec.Struct, gc=False):
    name: str
    labels: msgspec.Raw = _NO_LABELS
    initializers: Any = None


class _Outline(msgspec.Struct, gc=False):
    metadata: _Labelled


_decode_outline = msgspec.json.Decoder(_Outline).decode
_decode_labels = msgspec.json.Decoder(dict[str, str]).decode
# Objects with equal labels share one dict.
_shared_labels = lru_cache(4096)(_decode_labels)


class Record(msgspec.Struct, gc=False, eq=False):
    """One version of one object. Nothing changes but what readers derive from it."""

    key: Key
    version: int
    body: bytes
    """The object as JSON, resourceVersion included. Empty if the stored value is unreadable."""
    labels: Mapping[str, str]
    memo: Any = None
    """Scratch space in which readers keep the last form that they derived."""
    selectable: tuple[object, Mapping[str, str]] = (None, {})
    """Likewise for the values that field selectors see, with a token for whose they are."""
    sealed_by: bytes | None = None
    """The key under which the store keeps it encrypted."""
    uninitialized: bool = False
    """It has `metadata.initializers`, and so only those who ask for such objects see it."""

    @classmethod
    def of(cls, key: Key, version: int, document: bytes) -> "Record":
        """The record for a document from `encode_document`."""
        body = document.replace(_METADATA, b'%b"resourceVersion":"%d",' % (_METADATA, version), 1)
        try:
            meta = _decode_outline(body).metadata
            text = bytes(meta.labels)
            labels = (_shared_labels if len(text) <= _MAX_SHARED_LABELS else _decode_labels)(text)
        except (ValueError, RecursionError):
            return cls.unreadable(key, version)
        if len(body) == len(document):
            return cls.unreadable(key, version)
        return cls(key, version, body, labels, uninitialized=meta.initializers is not None)

    @classmethod
    def from_object(cls, obj: Json, version: int) -> "Record":
        """The record for an object that a store has put together, as from the columns of a row."""
        key = Key(obj["metadata"].get("namespace", ""), obj["metadata"]["name"])
        return cls.of(key, version, encode_document(obj))

    @classmethod
    def unreadable(cls, key: Key, version: int) -> "Record":
        return cls(key, version, b"", {})

    @property
    def document(self) -> bytes:
        """What `of` was given."""
        return self.body.replace(b'"resourceVersion":"%d",' % self.version, b"", 1)

    def at(self, version: int) -> "Record":
        """The same object under another resourceVersion."""
        stamp = b'"resourceVersion":"%d"'
        body = self.body.replace(stamp % self.version, stamp % version, 1)
        return Record(self.key, version, body, self.labels, uninitialized=self.uninitialized)

    def load(self) -> Json:
        """A copy of the object for the caller to keep."""
        if not self.body:
            raise ApiError(f'the stored object "{self.key}" cannot be decoded; delete it')
        obj: Json = decode(self.body)
        return obj
