"""Which roles each user and group holds, and where. It never lags the cache."""

import asyncio
from collections.abc import Callable, Iterator

from apiplane.api.request import User
from apiplane.storage.cache import CachedStorage
from apiplane.storage.contract import Change
from apiplane.storage.record import Key, Record
from apiserver.auth.attributes import Attributes, Decision
from apiserver.auth.rbac.roles import Roles
from apiserver.kinds.policy.rbac import GROUP

CLUSTER = ""
"""The namespace of what is bound, or defined, for the whole cluster."""

_Place = tuple[str, str]
"""A namespace, and the name of a user or group."""
_Held = dict[Key, dict[Key, Decision]]
"""For each role, the bindings that give it. A role that is bound many times is checked once."""


def role_key(namespace: str, kind: str, name: str) -> Key:
    """The role that the roleRef of a binding in `namespace` means."""
    return Key(namespace if kind == "Role" else CLUSTER, name)


class Grants:
    def __init__(self, storages: Callable[[str, str], CachedStorage]) -> None:
        roles = storages(GROUP, "roles"), storages(GROUP, "clusterroles")
        self.roles = Roles(*roles)
        self.narrowed = asyncio.Event()
        """Set by each change that may have taken a right away."""
        self._of_users: dict[_Place, _Held] = {}
        self._of_groups: dict[_Place, _Held] = {}
        for storage in roles:
            storage.subscribe(self._note)
        for plural in ("rolebindings", "clusterrolebindings"):
            storages(GROUP, plural).subscribe(self._binding_changed)

    def find(self, user: User, asked: Attributes) -> Decision | None:
        """A binding that allows it. Only the user's own are looked at."""
        for namespace in (asked.namespace, CLUSTER) if asked.namespace else (CLUSTER,):
            held = self._of_users.get((namespace, user.name))
            if held and (decision := self._allowing(held, asked)):
                return decision
            for group in user.groups:
                held = self._of_groups.get((namespace, group))
                if held and (decision := self._allowing(held, asked)):
                    return decision
        return None

    def held_by(self, user: User, namespace: str) -> list[Key]:
        """The roles that apply to a user in a namespace. Some may not exist."""
        keys: dict[Key, object] = {}
        for scope in dict.fromkeys((CLUSTER, namespace)):
            keys.update(self._of_users.get((scope, user.name), {}))
            for group in user.groups:
                keys.update(self._of_groups.get((scope, group), {}))
        return list(keys)

    def _allowing(self, held: _Held, asked: Attributes) -> Decision | None:
        for key, bindings in held.items():
            if (role := self.roles.get(key)) and role.allows(asked):
                return next(iter(bindings.values()))
        return None

    def _note(self, change: Change) -> None:
        if change.before:
            self.narrowed.set()

    def _binding_changed(self, change: Change) -> None:
        self._note(change)
        for index, place, role, _ in self._entries(change.before):
            held = index[place]
            del held[role][change.key]
            if not held[role]:
                del held[role]
            if not held:
                del index[place]
        for index, place, role, decision in self._entries(change.after):
            index.setdefault(place, {}).setdefault(role, {})[change.key] = decision

    def _entries(
        self, binding: Record | None
    ) -> Iterator[tuple[dict[_Place, _Held], _Place, Key, Decision]]:
        if binding is None or not binding.body:
            return
        obj, namespace = binding.load(), binding.key.namespace
        kind, name = obj["roleRef"]["kind"], obj["roleRef"]["name"]
        role = role_key(namespace, kind, name)
        reason = f'RBAC: allowed by {obj["kind"]} "{binding.key}" of {kind} "{name}"'
        decision = Decision(True, reason)
        users, groups = set(), set()
        for subject in obj.get("subjects") or ():
            if subject["kind"] == "Group":
                groups.add(subject["name"])
            elif subject["kind"] == "User":
                users.add(subject["name"])
            else:
                home = subject.get("namespace") or namespace
                users.add(f"system:serviceaccount:{home}:{subject['name']}")
        for index, names in ((self._of_users, users), (self._of_groups, groups)):
            for holder in names:
                yield index, (namespace, holder), role, decision
