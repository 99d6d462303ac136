"""Refuses a write that would exceed a quota, and charges one that would not.

A charge rewrites the quota in the object's own transaction, on condition that the quota is as the
total was read. So of two writers that saw the same total, on any replicas, only one commits.
"""

import asyncio
from weakref import WeakValueDictionary

from apiplane.api.errors import Forbidden
from apiplane.api.pods import Amounts
from apiplane.api.quantity import Quantity
from apiplane.rest.behavior import Admission, Write
from apiplane.storage.contract import Step, Storage
from apiplane.storage.record import Key, encode_document
from apiserver.admission.quota import usage
from apiserver.admission.quota.ledger import Ledger, Tally

_ZERO = Quantity()
_GROWING = {
    ("pods", "resize"),
    ("persistentvolumeclaims", ""),
    ("persistentvolumeclaims", "status"),
    ("services", ""),
}
"""The endpoints of the core group through which a finished object can come to use more."""


class Quotas(Admission):
    def __init__(self, ledger: Ledger, namespaces: Storage) -> None:
        self._ledger = ledger
        self._namespaces = namespaces
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def validate(self, write: Write) -> None:
        request = write.request
        namespace = request.namespace
        if write.old is not None:
            if not _may_grow(write):
                return
            # A create has this condition already. A quota that appears meanwhile breaks it.
            await write.rely_on(self._namespaces, Key("", namespace))
        elif request.subresource:
            return
        if not (tallies := self._ledger.tallies.get(namespace)):
            return
        resource = usage.full_name(request.group, request.resource)
        is_limited = any(resource in tally.sources for tally in tallies.values())
        if not is_limited or not self._ledger.is_countable(resource):
            return
        if not write.dry_run:
            await write.take_turn(self._turns.setdefault(namespace, asyncio.Lock()))
        try:
            write.along += await self._charges(write, resource)
        except Forbidden:
            # Room may have been made through another replica.
            await self._ledger.quotas.fence()
            write.along += await self._charges(write, resource)

    async def _charges(self, write: Write, resource: str) -> list[Step]:
        steps = []
        for tally in await self._ledger.current(write.request.namespace, resource):
            record = self._ledger.quotas.peek(tally.key)
            assert record is not None
            document = None
            if growth := _growth(tally, write, resource):
                document = encode_document(record.load() | {"status": tally.status(growth)})
            steps.append(Step(self._ledger.quotas, tally.key, record.version, document))
        return steps


def _may_grow(write: Write) -> bool:
    request, obj, old = write.request, write.obj, write.old
    if obj is None or old is None:
        return False
    if write.is_for("pods") and not request.subresource:
        # A deadline moves a pod to the quotas of the scope Terminating.
        deadline = "activeDeadlineSeconds"
        return write.is_forming or (deadline in obj["spec"]) != (deadline in old["spec"])
    return not request.group and (request.resource, request.subresource) in _GROWING


def _growth(tally: Tally, write: Write, resource: str) -> Amounts:
    """How much more of a quota the write takes. Raises Forbidden if it cannot have that."""
    assert write.obj is not None
    name = tally.key.name
    is_covered_pod = resource == usage.PODS and tally.covers(resource, write.obj)
    if is_covered_pod and (missing := "; ".join(usage.unstated(write.obj, tally.hard))):
        raise Forbidden.of(write.subject, f"failed quota: {name}: must specify {missing}")
    before = tally.share_of(resource, write.old) if write.old else {}
    growth = {
        what: amount - before.get(what, _ZERO)
        for what, amount in tally.share_of(resource, write.obj).items()
        if amount > before.get(what, _ZERO)
    }
    if over := sorted(
        what for what in growth if tally.used[what] + growth[what] > tally.hard[what]
    ):
        requested, used, limited = (
            ",".join(f"{what}={amounts[what]}" for what in over)
            for amounts in (growth, tally.used, tally.hard)
        )
        why = f"exceeded quota: {name}, requested: {requested}, used: {used}, limited: {limited}"
        raise Forbidden.of(write.subject, why)
    return growth
