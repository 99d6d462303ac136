"""Refuses a write that would exceed a quota, and charges one that would not.

A charge rewrites the quota in the object's own transaction, on condition that the quota is as the
total was read. So of all transactions that rest on one total, on any replicas, only one commits.
The writes that may share that transaction are this replica's, and it counts them together.
"""

import asyncio
from collections import defaultdict
from functools import partial
from weakref import WeakValueDictionary

from apiplane.api.errors import Forbidden
from apiplane.api.pods import Amounts
from apiplane.api.quantity import Quantity
from apiplane.rest.behavior import Admission, Write
from apiplane.rest.turns import Rounds
from apiplane.storage.contract import Step, Storage
from apiplane.storage.record import Key, Record, encode_document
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


class _InFlight:
    """The charges in one namespace that are granted, but not yet committed."""

    def __init__(self) -> None:
        self.rounds = Rounds()
        self._promised: dict[int, Amounts] = defaultdict(dict)
        """By the version of the quota that they are conditional on."""
        self._settled = asyncio.Event()

    def beside(self, quota: Record, growth: Amounts) -> Amounts:
        """`growth`, and all that may commit together with it."""
        promised = self._promised.get(quota.version, {})
        return promised | {name: promised.get(name, _ZERO) + growth[name] for name in growth}

    def promise(self, write: Write, quota: Record, growth: Amounts) -> None:
        self._promised[quota.version] = self.beside(quota, growth)
        write.releases += (partial(self._settle, quota, growth),)

    def _settle(self, quota: Record, growth: Amounts) -> None:
        rest = self.beside(quota, {name: -amount for name, amount in growth.items()})
        self._promised[quota.version] = rest
        if not any(rest.values()):
            del self._promised[quota.version]
        self._settled.set()

    async def next_outcome(self) -> None:
        self._settled.clear()
        await self._settled.wait()


class Quotas(Admission):
    def __init__(self, ledger: Ledger, namespaces: Storage) -> None:
        self._ledger = ledger
        self._namespaces = namespaces
        self._in_flight: WeakValueDictionary[str, _InFlight] = WeakValueDictionary()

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
        if (in_flight := self._in_flight.get(namespace)) is None:
            in_flight = self._in_flight[namespace] = _InFlight()
        if not write.dry_run:
            await write.take_turn(in_flight.rounds)
        try:
            await self._charge(write, resource, in_flight)
        except Forbidden:
            # Room may have been made through another replica.
            await self._ledger.quotas.fence()
            await self._charge(write, resource, in_flight)

    async def _charge(self, write: Write, resource: str, in_flight: _InFlight) -> None:
        while True:
            charges = [
                (tally, self._ledger.record_of(tally), _growth(tally, write, resource))
                for tally in await self._ledger.current(write.request.namespace, resource)
            ]
            if write.dry_run:
                return
            totals = [in_flight.beside(quota, growth) for _, quota, growth in charges]
            if not any(map(_exceeded, charges, totals)):
                break
            # It fits only if one of the others fails.
            await in_flight.next_outcome()
        for (tally, quota, growth), total in zip(charges, totals, strict=True):
            step = Step(self._ledger.quotas, quota.key, quota.version)
            if growth:
                in_flight.promise(write, quota, growth)
                document = encode_document(quota.load() | {"status": tally.status(total)})
                step = step._replace(document=document, shared=True)
            write.along.append(step)


def _exceeded(charge: tuple[Tally, Record, Amounts], total: Amounts) -> bool:
    tally, _, growth = charge
    return bool(tally.exceeded_by({name: total[name] for name in growth}))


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
    if over := tally.exceeded_by(growth):
        requested, used, limited = (
            ",".join(f"{what}={amounts[what]}" for what in over)
            for amounts in (growth, tally.used, tally.hard)
        )
        why = f"exceeded quota: {name}, requested: {requested}, used: {used}, limited: {limited}"
        raise Forbidden.of(write.subject, why)
    return growth
