"""The webhooks and policies in force, by the endpoints that they may concern."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple, TypeVar

from apiplane.api.objects import Json
from apiplane.storage.contract import ABSENT, Change, Step
from apiplane.storage.etcd import EtcdStore
from apiserver.admission.dynamic.matching import Endpoint
from apiserver.admission.dynamic.policies import Binding, Bound, Policy
from apiserver.admission.dynamic.webhooks import Webhook
from apiserver.kinds.policy.epoch import EPOCH, EPOCHS

Parsed = TypeVar("Parsed")

GROUP = "admissionregistration.k8s.io"
POLICIES = "validatingadmissionpolicies"
_BINDINGS = "validatingadmissionpolicybindings"
_MUTATING = "mutatingwebhookconfigurations"
_VALIDATING = "validatingwebhookconfigurations"

_REMEMBERED_ENDPOINTS = 8192
_UNJUDGED_GROUPS = ("authentication.k8s.io", "authorization.k8s.io")
"""Their resources are questions about the caller, which no policy may keep from being asked."""


class Candidates(NamedTuple):
    mutating: Sequence[tuple[int, Webhook]]
    """Each with its place among all mutating webhooks."""
    policies: Sequence[Bound]
    validating: Sequence[Webhook]


def is_configuration(group: str, resource: str) -> bool:
    """These are exempt, so that a broken webhook or policy can always be mended."""
    return group == GROUP and resource in (_MUTATING, _VALIDATING, POLICIES, _BINDINGS)


class Configuration:
    def __init__(self, store: EtcdStore) -> None:
        self.candidates = lru_cache(_REMEMBERED_ENDPOINTS)(self._find)
        """Takes the parts of an Endpoint, and gives None where nothing can match."""
        self._mutating: dict[str, list[Webhook]] = {}
        self._validating: dict[str, list[Webhook]] = {}
        self._policies: dict[str, Policy] = {}
        self._bindings: dict[str, Binding] = {}
        for plural, follow in {
            _MUTATING: partial(self._follow, self._mutating, _webhooks),
            _VALIDATING: partial(self._follow, self._validating, _webhooks),
            POLICIES: partial(self._follow, self._policies, _policy),
            _BINDINGS: partial(self._follow, self._bindings, _binding),
        }.items():
            store.storage(GROUP, plural).subscribe(follow)
        epochs = store.storage(*EPOCHS)
        self.unchanged = Step(epochs, EPOCH, ABSENT)
        """Holds for as long as this is the configuration that etcd has."""
        epochs.subscribe(self._follow_epoch)

    def _follow(
        self, known: dict[str, Parsed], parse: Callable[[str, Json], Parsed], change: Change
    ) -> None:
        name = change.key.name
        self.candidates.cache_clear()
        known.pop(name, None)
        if change.after:
            known[name] = parse(name, change.after.load())

    def _follow_epoch(self, change: Change) -> None:
        version = change.after.version if change.after else ABSENT
        self.unchanged = self.unchanged._replace(expected=version)

    def _find(
        self, group: str, resource: str, subresource: str, operation: str
    ) -> Candidates | None:
        if is_configuration(group, resource):
            return None
        endpoint = Endpoint(group, resource, subresource, operation)
        mutating = enumerate(_in_order(self._mutating))
        found = Candidates(
            [(index, hook) for index, hook in mutating if hook.criteria.may_match(endpoint)],
            () if group in _UNJUDGED_GROUPS else self._bound(endpoint),
            [hook for hook in _in_order(self._validating) if hook.criteria.may_match(endpoint)],
        )
        return found if any(found) else None

    def _bound(self, endpoint: Endpoint) -> list[Bound]:
        bindings = defaultdict(list)
        for _, binding in sorted(self._bindings.items()):
            bindings[binding.spec["policyName"]].append(binding)
        return [
            (policy, bindings[name])
            for name, policy in sorted(self._policies.items())
            if name in bindings and policy.criteria.may_match(endpoint)
        ]


def _in_order(configurations: dict[str, list[Webhook]]) -> list[Webhook]:
    return [hook for name in sorted(configurations) for hook in configurations[name]]


def _webhooks(name: str, obj: Json) -> list[Webhook]:
    return [Webhook(name, spec) for spec in obj.get("webhooks", ())]


def _policy(name: str, obj: Json) -> Policy:
    return Policy(name, obj["spec"])


def _binding(name: str, obj: Json) -> Binding:
    return Binding(name, obj["spec"])
