"""Every admission plugin, in the order in which they mutate, and then in which they validate."""

from collections.abc import Callable, Sequence

from apiplane.client.session import Connection
from apiplane.rest.behavior import Admission
from apiplane.storage.etcd import EtcdStore
from apiserver.admission.dynamic.chain import Chain
from apiserver.admission.dynamic.writes import DynamicAdmission, VersionsOf
from apiserver.admission.initializers import Initializers
from apiserver.admission.limit_ranges import LimitRanger
from apiserver.admission.namespace_rules import NamespaceRules, RuleBarrier
from apiserver.admission.namespaces import NamespaceLifecycle
from apiserver.admission.pod_security import PodSecurity
from apiserver.admission.presets import PodPresets
from apiserver.admission.quota.charges import Quotas
from apiserver.admission.quota.ledger import Ledger
from apiserver.admission.runtime_classes import RuntimeClasses
from apiserver.auth.authorization import Authorizer
from apiserver.auth.implied_rights import ImpliedRights
from apiserver.auth.rbac.escalation import Escalation
from apiserver.local import NAMESPACES, storage_of


def admission_order(
    store: EtcdStore,
    authorizer: Authorizer,
    chain: Chain,
    ledger: Ledger,
    *,
    client: Callable[[], Connection],
    versions_of: VersionsOf,
) -> Sequence[Admission]:
    namespaces = storage_of(store, NAMESPACES)
    limit_ranges = NamespaceRules(store.storage("", "limitranges"))
    presets = NamespaceRules(store.storage("settings.k8s.io", "podpresets"))
    initializers = store.storage("admissionregistration.k8s.io", "initializerconfigurations")
    # These mutate a second time, after a webhook has changed the object.
    replayed = [
        LimitRanger(limit_ranges),
        RuntimeClasses(store.storage("node.k8s.io", "runtimeclasses")),
    ]
    return [
        RuleBarrier(namespaces, (limit_ranges.storage, presets.storage, ledger.quotas)),
        NamespaceLifecycle(namespaces),
        ImpliedRights(authorizer),
        Escalation(authorizer),
        PodSecurity(namespaces, store.storage("", "pods")),
        PodPresets(presets, client),
        *replayed,
        Initializers(initializers, authorizer),
        DynamicAdmission(chain, versions_of, replayed),
        Quotas(ledger, namespaces),
    ]
