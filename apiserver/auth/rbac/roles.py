"""Every role, with the rules that count for it now."""

from collections.abc import Iterator, Mapping, Sequence

import msgspec
from msgspec import Struct

from apiplane.api.objects import Json
from apiplane.api.selectors import Selector, label_selector
from apiplane.storage.cache import CachedStorage
from apiplane.storage.contract import Change
from apiplane.storage.record import Key, Record
from apiserver.auth.rbac.rules import Role

_LARGE_BYTES = 64 * 1024
"""Larger roles are compiled as they arrive, so that no one request has many of them to compile."""


class _Aggregation(Struct, rename="camel"):
    cluster_role_selectors: list[Json] = []


class _Stored(Struct, rename="camel"):
    rules: list[msgspec.Raw] | None = None
    aggregation_rule: _Aggregation | None = None


_decode = msgspec.json.Decoder(_Stored).decode


def _read(record: Record) -> tuple[Sequence[bytes], Sequence[Selector]]:
    """A role's own rules and its selectors. An unreadable one has neither."""
    stored = _decode(record.body or b"{}")
    selectors = stored.aggregation_rule.cluster_role_selectors if stored.aggregation_rule else ()
    return [bytes(rule) for rule in stored.rules or ()], list(map(label_selector, selectors))


class Roles:
    """A role is compiled when it is first asked about.

    An aggregated ClusterRole is worked out from those that it selects, never read from its own
    `rules`: a controller writes these later, and a revocation must not wait for that.
    """

    def __init__(self, namespaced: CachedStorage, cluster: CachedStorage) -> None:
        self._namespaced, self._cluster = namespaced, cluster
        self._compiled: dict[Key, Role] = {}
        self._aggregated: set[Key] = set()
        namespaced.subscribe(self._changed)
        cluster.subscribe(self._changed)

    def get(self, key: Key) -> Role | None:
        return self._compiled.get(key) or self._compile(key)

    def _changed(self, change: Change) -> None:
        self._compiled.pop(change.key, None)
        while self._aggregated and not change.key.namespace:
            self._compiled.pop(self._aggregated.pop(), None)
        if change.after and len(change.after.body) > _LARGE_BYTES:
            self._compile(change.key)

    def _compile(self, key: Key) -> Role | None:
        record = (self._namespaced if key.namespace else self._cluster).peek(key)
        if record is None:
            return None
        rules, selectors = _read(record)
        if selectors:
            self._aggregated.add(key)
            rules = list(dict.fromkeys(self._gather(key, selectors)))
        role = self._compiled[key] = Role(b"[%b]" % b",".join(rules))
        return role

    def _gather(self, key: Key, selectors: Sequence[Selector]) -> Iterator[bytes]:
        """By selector, then by name, depth first. Each role counts once, so cycles end."""
        unvisited = {record.key: record for record in self._cluster.peek_all()}
        del unvisited[key]
        pending = _selected(selectors, unvisited)
        while pending:
            if record := unvisited.pop(pending.pop(), None):
                rules, nested = _read(record)
                pending += _selected(nested, unvisited)
                yield from () if nested else rules


def _selected(selectors: Sequence[Selector], roles: Mapping[Key, Record]) -> list[Key]:
    """The last first."""
    keys = [key for one in selectors for key, role in roles.items() if one.matches(role.labels)]
    return list(dict.fromkeys(keys))[::-1]
