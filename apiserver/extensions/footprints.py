"""In which namespaces each extension may have objects, and into which some are on their way.

An extension's store shares no transaction with etcd, so a create cannot compare its namespace as
it commits. Instead a replica first stores a claim, which does compare it, and keeps that until its
creates there are answered. A deleted namespace takes no new claims, and waits for the present ones.
"""

import asyncio
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

from aggregator.link import NotSent
from apiplane.api.errors import ApiError, Timeout, Unavailable
from apiplane.api.request import Request
from apiplane.api.tasks import each_of
from apiplane.storage.contract import ABSENT, Change, Scope, Stale, Step, Storage
from apiplane.storage.etcd import EtcdStore
from apiplane.storage.record import Key, Record, encode_document
from apiserver.admission.namespaces import require_open
from apiserver.local import INTERNAL_GROUP, NAMESPACES, storage_of

LAPSES_AFTER = 10.0
"""Seconds for which a claim outlives its replica, or a create that got no answer."""
_RENEW_EVERY = 2.0
_LINGER = 0.25
"""So that creates which follow each other share one claim."""


@dataclass
class _Claim:
    creates: int = 0
    needed_until: float = 0.0
    stored_at: float | None = None
    """None unless etcd is known to have it."""
    changing: asyncio.Lock = field(default_factory=asyncio.Lock)


def _put(storage: Storage, key: Key, present: Record | None) -> Step:
    document = encode_document({"metadata": {"name": key.name}})
    return Step(storage, key, present.version if present else ABSENT, document)


class Footprints:
    def __init__(self, store: EtcdStore) -> None:
        self.storage = store.storage(INTERNAL_GROUP, "footprints")
        """By namespace and group."""
        self.claims = store.storage(INTERNAL_GROUP, "claims")
        """By namespace and replica."""
        self._namespaces = storage_of(store, NAMESPACES)
        self._replica = uuid.uuid4().hex
        self._own: dict[str, _Claim] = {}
        self._has_claims = asyncio.Event()
        self._seen_at: dict[Key, float] = {}
        self.claims.subscribe(self._see)

    def groups_in(self, namespace: str) -> list[str]:
        return [record.key.name for record in self.storage.peek_all(Scope(namespace))]

    def is_claimed(self, namespace: str) -> bool:
        lapsed = time.monotonic() - LAPSES_AFTER
        return any(self._seen_at[r.key] > lapsed for r in self.claims.peek_all(Scope(namespace)))

    async def leave(self, key: Key) -> None:
        """Note that objects were seen there, if the namespace exists. May raise Stale."""
        if not self.storage.peek(key) and (there := self._namespaces.peek(Key("", key.namespace))):
            exists = Step(self._namespaces, there.key, there.version)
            await self.storage.commit(_put(self.storage, key, None), [exists])

    async def erase(self, key: Key) -> None:
        """For a deleted namespace that is not claimed. Lapsed claims go too. May raise Stale."""
        for record in self.claims.peek_all(Scope(key.namespace)):
            await self.claims.delete(record.key, record.version)
        if footprint := self.storage.peek(key):
            await self.storage.delete(key, footprint.version)

    @asynccontextmanager
    async def creating(self, request: Request) -> AsyncIterator[None]:
        """The namespace outlasts the block. Refuses if it is missing or deleted."""
        claim = self._own.setdefault(request.namespace, _Claim())
        claim.creates += 1
        self._has_claims.set()
        hold = _LINGER
        try:
            if claim.stored_at is None or not self.storage.peek(_footprint(request)):
                async with claim.changing:
                    await self._stake(claim, request)
            try:
                yield
            except (asyncio.CancelledError, Timeout, Unavailable) as error:
                hold = hold if isinstance(error, NotSent) else LAPSES_AFTER
                raise
        finally:
            claim.creates -= 1
            claim.needed_until = max(claim.needed_until, time.monotonic() + hold)

    async def run(self) -> None:
        """Renew this replica's claims, and give up those that it no longer needs."""
        try:
            while True:
                await self._has_claims.wait()
                await self._tend_all()
        finally:
            if self._own:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._tend_all(), _RENEW_EVERY)

    async def _tend_all(self) -> None:
        await asyncio.sleep(_LINGER)
        await each_of(self._tend, list(self._own))
        if not self._own:
            self._has_claims.clear()

    async def _stake(self, claim: _Claim, request: Request) -> None:
        own, footprint = Key(request.namespace, self._replica), _footprint(request)
        while claim.stored_at is None or not self.storage.peek(footprint):
            there = self._namespaces.peek(Key("", request.namespace))
            require_open(there, request.namespace, request.subject)
            assert there is not None
            along = [Step(self._namespaces, there.key, there.version)]
            along += [] if self.storage.peek(footprint) else [_put(self.storage, footprint, None)]
            try:
                await self.claims.commit(_put(self.claims, own, self.claims.peek(own)), along)
            except Stale:
                await self.claims.fence()
            else:
                claim.stored_at = time.monotonic()
                return

    async def _tend(self, namespace: str) -> None:
        claim, key = self._own[namespace], Key(namespace, self._replica)
        async with claim.changing:
            now, stored_at = time.monotonic(), claim.stored_at
            is_needed = claim.creates or now < claim.needed_until
            if is_needed and (stored_at is None or now < stored_at + _RENEW_EVERY):
                return
            claim.stored_at = None
            # What cannot be written lapses, and the next create stores it again.
            with suppress(Stale, ApiError):
                record = await self.claims.get(key)
                if record and is_needed:
                    await self.claims.commit(_put(self.claims, key, record))
                    claim.stored_at = now
                elif record:
                    await self.claims.delete(key, record.version)
            if not is_needed and not claim.creates:
                del self._own[namespace]

    def _see(self, change: Change) -> None:
        if change.after:
            self._seen_at[change.key] = time.monotonic()
        else:
            self._seen_at.pop(change.key, None)


def _footprint(request: Request) -> Key:
    return Key(request.namespace, request.group)
