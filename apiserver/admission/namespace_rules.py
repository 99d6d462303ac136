"""Objects that govern the writes in their namespace: LimitRanges, PodPresets and quotas."""

import asyncio
from collections.abc import Collection, Sequence
from weakref import WeakValueDictionary

from apiplane.api.objects import Json
from apiplane.rest.behavior import Admission, Write
from apiplane.storage.cache import CachedStorage
from apiplane.storage.contract import Change, Step, Storage
from apiplane.storage.record import Key, Record, encode_document


class NamespaceRules:
    """Those of one resource, decoded."""

    def __init__(self, storage: CachedStorage) -> None:
        self.storage = storage
        self._found: dict[str, dict[str, tuple[Record, Json]]] = {}
        storage.subscribe(self._note)

    def within(self, namespace: str) -> Sequence[tuple[Record, Json]]:
        """In the order of their names. The objects are shared: never change them."""
        found = self._found.get(namespace)
        return [found[name] for name in sorted(found)] if found else ()

    def _note(self, change: Change) -> None:
        namespace, name = change.key
        found = self._found.setdefault(namespace, {})
        found.pop(name, None)
        if change.after and change.after.body:
            found[name] = (change.after, change.after.load())
        if not found:
            del self._found[namespace]


class RuleBarrier(Admission):
    """Makes a rule hold for every write that commits after it, on any replica.

    Writing the rule also stores its Namespace again, unchanged. Each create is conditional on its
    Namespace's version, so one that was planned without knowing of the rule is planned anew.
    """

    def __init__(self, namespaces: Storage, rules: Collection[Storage]) -> None:
        self._namespaces = namespaces
        self._rules = frozenset(rules)
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def mutate(self, write: Write) -> None:
        request = write.request
        if write.resource.storage not in self._rules or write.obj is None:
            return
        if request.subresource or write.dry_run:
            return
        await write.take_turn(self._turns.setdefault(request.namespace, asyncio.Lock()))
        record = await self._namespaces.guess(Key("", request.namespace))
        if record and record.body:
            document = encode_document(record.load())
            write.along.append(Step(self._namespaces, record.key, record.version, document))
