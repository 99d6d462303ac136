"""Accepts the names of definitions that clash with none in their group, and establishes them.

Every replica does this. They agree because each takes a group's definitions in the order in
which they were written, and every write is conditional.
"""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

import msgspec

from apiplane.api.conditions import holds, set_condition
from apiplane.api.objects import Json, clone, copy_fields
from apiplane.client import Collection
from apiplane.client.session import Connection
from apiplane.controllers.queue import WorkQueue
from apiplane.storage.cache import CachedStorage
from apiplane.storage.contract import Change
from apiplane.storage.record import Key
from apiserver.local import DEFINITIONS

_WORKERS = 16
_SETTLE_TIMEOUT = 5.0
_KIND_NAMES = ("kind", "listKind")
_CONFLICTS = {
    "plural": "PluralConflict",
    "singular": "SingularConflict",
    "shortNames": "ShortNamesConflict",
    "kind": "KindConflict",
    "listKind": "ListKindConflict",
}
_APPROVAL = "api-approved.kubernetes.io"
_PROTECTED_DOMAINS = (".k8s.io", ".kubernetes.io")


class _Names(msgspec.Struct):
    names: Json


class _Annotations(msgspec.Struct):
    annotations: dict[str, str] = {}


class _Outline(msgspec.Struct):
    """A definition without its schemas, which are most of it."""

    metadata: _Annotations
    spec: _Names
    status: Json


_decode_outline = msgspec.json.Decoder(_Outline).decode


class Naming:
    def __init__(self, storage: CachedStorage, client: Connection) -> None:
        self._storage = storage
        self._definitions = Collection(client, DEFINITIONS)
        self._groups: dict[str, dict[Key, tuple[int, _Outline]]] = defaultdict(dict)
        self._queue: WorkQueue[str] = WorkQueue()
        storage.subscribe(self._note)

    async def settled(self) -> None:
        """Wait a while for the changes so far to be dealt with."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._queue.caught_up(), _SETTLE_TIMEOUT)

    async def run(self) -> None:
        await self._queue.run(self._settle, workers=_WORKERS)

    def _note(self, change: Change) -> None:
        group = change.key.name.partition(".")[2]
        self._groups[group].pop(change.key, None)
        if change.after and change.after.body:
            self._groups[group][change.key] = (change.version, _decode_outline(change.after.body))
        self._queue.add(group)

    async def _settle(self, group: str) -> None:
        """Update the first definition that needs it. That queues the group again."""
        members = sorted(self._groups[group].items(), key=lambda member: member[1][0])
        taken = {name for _, (_, each) in members for name in _claims(each.status["acceptedNames"])}
        for key, (_, outline) in members:
            status = _status(group, outline, taken)
            if status != outline.status and (record := self._storage.peek(key)):
                await self._definitions.update(record.load() | {"status": status}, "status")
                return


def _claims(names: Json, fields: Iterable[str] = _CONFLICTS) -> set[tuple[bool, str]]:
    """Kinds clash with kinds, and resource names with resource names."""
    return {
        (field in _KIND_NAMES, name)
        for field in fields
        for name in (names.get(field, ()) if field == "shortNames" else [names.get(field)])
        if name
    }


def _status(group: str, outline: _Outline, taken: set[tuple[bool, str]]) -> Json:
    crd = {"status": clone(outline.status)}
    wanted, accepted = outline.spec.names, crd["status"]["acceptedNames"]
    own = _claims(accepted)
    verdict = (True, "NoConflicts", "no conflicts found")
    for field, reason in _CONFLICTS.items():
        if clashes := (_claims(wanted, [field]) & taken) - own:
            verdict = (False, reason, f'"{min(clashes)[1]}" is already in use')
        else:
            copy_fields(wanted, accepted, [field])
    copy_fields(wanted, accepted, ["categories"])
    if f".{group}".endswith(_PROTECTED_DOMAINS):
        approved = outline.metadata.annotations.get(_APPROVAL, "").startswith("http")
        reason = "ApprovedAnnotation" if approved else "UnapprovedAnnotation"
        kind = "KubernetesAPIApprovalPolicyConformant"
        set_condition(crd, kind, approved, reason, f"see the annotation {_APPROVAL}")
    set_condition(crd, "NamesAccepted", *verdict)
    if not holds(crd, "Established"):
        if verdict[0]:
            message = "the initial names have been accepted"
            set_condition(crd, "Established", True, "InitialNamesAccepted", message)
        else:
            set_condition(crd, "Established", False, "NotAccepted", "not all names are accepted")
    status: Json = crd["status"]
    return status
