"""Nobody grants what they do not hold, unless they may `escalate` a role or `bind` it."""

from collections.abc import Sequence
from itertools import chain

from apiplane.api.errors import Forbidden, NotFound, Subject
from apiplane.api.objects import Json, encode
from apiplane.api.request import MASTERS
from apiplane.api.tasks import weighed
from apiplane.rest.behavior import Admission, Write
from apiserver.auth.authorization import Attributes, Authorizer
from apiserver.auth.rbac.coverage import Coverage, TooIntricate
from apiserver.auth.rbac.grants import role_key
from apiserver.auth.rbac.rules import ANY, Role, decode_rules
from apiserver.kinds.policy.rbac import GROUP

_ROLE_PLURALS = {"Role": "roles", "ClusterRole": "clusterroles"}
_BINDING_PLURALS = ("rolebindings", "clusterrolebindings")
_GUARDED = (*_ROLE_PLURALS.values(), *_BINDING_PLURALS)
_EVERYTHING = encode(
    [
        {"verbs": [ANY], "apiGroups": [ANY], "resources": [ANY]},
        {"verbs": [ANY], "nonResourceURLs": [ANY]},
    ]
)
_BOOKKEEPING = dict.fromkeys(("ownerReferences", "finalizers", "managedFields", "selfLink"))
"""Metadata that a garbage collector must be able to change on any role or binding."""
_MAX_SHOWN = 5


class Escalation(Admission):
    """Checks twice: before validation, as Kubernetes does, and on what is really to be stored."""

    def __init__(self, authorizer: Authorizer) -> None:
        self._authorizer = authorizer

    async def mutate(self, write: Write) -> None:
        if write.request.group == GROUP and _needs_checking(write):
            await self._authorizer.refresh()
            await self.validate(write)

    async def validate(self, write: Write) -> None:
        if write.request.group == GROUP and write.obj and _needs_checking(write):
            is_binding = write.request.resource in _BINDING_PLURALS
            check = self._check_binding if is_binding else self._check_role
            await check(write, write.obj)

    async def _check_role(self, write: Write, role: Json) -> None:
        request = write.request
        escalate = Attributes(
            "escalate", GROUP, request.resource, "", request.namespace, request.name
        )
        if self._authorizer.authorize(request.user, escalate):
            return
        await self._require_held(write, role, encode(role.get("rules") or []))
        if any(_selects(one) for one in (role, write.old or {})):
            why = "must have cluster-admin privileges to use the aggregationRule"
            if await self._missing(write, _EVERYTHING):
                raise _refusal(write, role, why)

    async def _check_binding(self, write: Write, binding: Json) -> None:
        request, reference = write.request, binding["roleRef"]
        kind, name = reference["kind"], reference["name"]
        if (plural := _ROLE_PLURALS.get(kind)) is None:
            # Validation refuses it.
            return
        bind = Attributes("bind", reference["apiGroup"], plural, "", request.namespace, name)
        if self._authorizer.authorize(request.user, bind):
            return
        role = self._authorizer.grants.roles.get(role_key(request.namespace, kind, name))
        if role is None:
            raise NotFound.of(Subject(GROUP, request.resource, name))
        await self._require_held(write, binding, role.listed)

    async def _require_held(self, write: Write, obj: Json, rules: bytes) -> None:
        if missing := await self._missing(write, rules):
            attempt = f'user "{write.request.user.name}" is attempting to grant RBAC permissions'
            raise _refusal(write, obj, f"{attempt} not currently held: {'; '.join(missing)}")

    async def _missing(self, write: Write, rules: bytes) -> list[str]:
        grants, request = self._authorizer.grants, write.request
        keys = grants.held_by(request.user, request.namespace)
        held = [role for key in keys if (role := grants.roles.get(key))]
        size = len(rules) + sum(len(role.listed) for role in held)
        try:
            return await weighed(size, _examples_missing, held, rules, size)
        except TooIntricate:
            why = "its rules are too intricate to compare with the user's own; split them up"
            raise _refusal(write, write.obj or {}, why) from None


def _examples_missing(held: Sequence[Role], rules: bytes, size: int) -> list[str]:
    own = dict.fromkeys(chain.from_iterable(role.rules for role in held))
    coverage, examples = Coverage(list(own), size), []
    for rule in decode_rules(rules):
        if rule not in own and (example := coverage.lacks(rule)):
            examples.append(example)
            if len(examples) == _MAX_SHOWN:
                break
    return examples


def _needs_checking(write: Write) -> bool:
    request, obj, old = write.request, write.obj, write.old
    if obj is None or request.resource not in _GUARDED or MASTERS in request.user.groups:
        return False
    return old is None or _substance(obj) != _substance(old)


def _substance(obj: Json) -> Json:
    return obj | {"metadata": obj["metadata"] | _BOOKKEEPING}


def _selects(role: Json) -> bool:
    return bool((role.get("aggregationRule") or {}).get("clusterRoleSelectors"))


def _refusal(write: Write, obj: Json, why: str) -> Forbidden:
    name = obj["metadata"].get("name", "")
    return Forbidden.of(Subject(GROUP, write.request.resource, name), why)
