"""The stored format: which keys exist, what their values hold, and how versions are made.

A resourceVersion is (base + etcd revision) * SLOTS + slot. Writes that share a revision differ
in their slot, and the base rises when etcd goes back in time.
"""

import sys
from typing import NamedTuple, Protocol

import msgspec

from apiplane.api.errors import SetupError
from apiplane.storage.record import Key, Record

FORMAT = 1
SLOTS = 1000
LAST_SLOT = SLOTS - 1
"""Where a list stands: after every write of its revision."""

_HEADER = b"%d:%%03d:" % FORMAT
_HEADER_LENGTH = len(_HEADER % 0)
_SLOT_OF_HEADER = {_HEADER % slot: slot for slot in range(LAST_SLOT)}


class Settings(msgspec.Struct):
    format: int = FORMAT
    base: int = 0
    restoring: bool | msgspec.UnsetType = msgspec.UNSET
    """Present from a restore's first write to its last."""


class Head(NamedTuple):
    """The key that every transaction writes last, with a random token."""

    revision: int = 0
    token: bytes = b""


class Sealer(Protocol):
    """Encrypts the documents of some resources. A sealed document never begins with `{`.

    Keys come without the prefix, so that a backup can be restored under another.
    """

    def label_for(self, resource: str) -> bytes | None:
        """Names the key that new documents get. None if they are stored as they are."""

    def seal(self, label: bytes, etcd_key: bytes, document: bytes) -> bytes: ...

    def unseal(self, etcd_key: bytes, sealed: bytes) -> tuple[bytes, bytes | None]:
        """The label of its key, and the document unless it is damaged or the key is missing."""


def resource_path(group: str, plural: str) -> str:
    return f"{group or 'core'}/{plural}"


def version_at(base: int, revision: int, slot: int) -> int:
    return (base + revision) * SLOTS + slot


def revision_of(base: int, version: int) -> int:
    return version // SLOTS - base


class Layout:
    def __init__(self, prefix: str, sealer: Sealer | None = None) -> None:
        self.start = prefix.rstrip("/").encode() + b"/"
        self.end = self.start[:-1] + b"0"
        self.head_key = self.start + b"head"
        self.settings_key = self.start + b"settings"
        self._sealer = sealer

    def key(self, resource: str, key: Key) -> bytes:
        return self.start + f"{resource}/{key}".encode()

    def parse_key(self, etcd_key: bytes) -> tuple[str, Key] | None:
        """The resource path and key of an object; None for any other key."""
        match etcd_key[len(self.start) :].decode(errors="replace").split("/"):
            case [group, plural, namespace, name] if namespace and name:
                return f"{group}/{plural}", Key(sys.intern(namespace), name)
            case [group, plural, name] if name:
                return f"{group}/{plural}", Key("", name)
        return None

    def label_for(self, resource: str) -> bytes | None:
        return self._sealer.label_for(resource) if self._sealer else None

    def payload(self, resource: str, etcd_key: bytes, document: bytes) -> bytes:
        if self._sealer and (label := self._sealer.label_for(resource)) is not None:
            return self._sealer.seal(label, etcd_key.removeprefix(self.start), document)
        return document

    def value(self, slot: int, payload: bytes) -> bytes:
        return _HEADER % slot + payload

    def record(self, key: Key, etcd_key: bytes, value: bytes, base: int, revision: int) -> Record:
        slot = _SLOT_OF_HEADER.get(value[:_HEADER_LENGTH])
        version = version_at(base, revision, slot or 0)
        document: bytes | None = value[_HEADER_LENGTH:]
        label = None
        if slot is not None and document and not document.startswith(b"{") and self._sealer:
            label, document = self._sealer.unseal(etcd_key.removeprefix(self.start), document)
        if slot is None or not document:
            return Record.unreadable(key, version)
        record = Record.of(key, version, document)
        record.sealed_by = label
        return record

    def moved(self, value: bytes, slot: int) -> bytes:
        """The same value in another slot. One that cannot be read stays as it is."""
        if value[:_HEADER_LENGTH] not in _SLOT_OF_HEADER:
            return value
        return self.value(slot, value[_HEADER_LENGTH:])

    def settings(self, value: bytes) -> Settings:
        """Raises SetupError unless they belong to data that can be served."""
        settings = self.any_settings(value)
        if settings.restoring:
            raise SetupError(
                f"the restore into {self.start.decode()} has not finished; "
                "if it was interrupted, run `apiplane restore` again"
            )
        return settings

    def any_settings(self, value: bytes) -> Settings:
        where = f"etcd key {self.settings_key.decode()}"
        try:
            settings = msgspec.json.decode(value, type=Settings)
        except ValueError as error:
            raise SetupError(f"{where} is not ours ({error}); choose another prefix") from None
        if settings.format > FORMAT:
            raise SetupError(
                f"{where} says that the data has format {settings.format}, "
                f"and this release reads up to {FORMAT}; upgrade apiplane"
            )
        return settings
