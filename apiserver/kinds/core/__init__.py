"""The kinds that every cluster starts from: namespaces, configuration, events, nodes."""

from collections.abc import Mapping

from apiserver.kinds.base import BuiltIn
from apiserver.kinds.core.accounts import ServiceAccount
from apiserver.kinds.core.configs import ConfigMap, Secret
from apiserver.kinds.core.events import Event, ModernEvent
from apiserver.kinds.core.leases import Lease
from apiserver.kinds.core.namespaces import Namespace
from apiserver.kinds.core.nodes import Node, RuntimeClass

KINDS: Mapping[tuple[str, str], type[BuiltIn]] = {
    ("v1", "ConfigMap"): ConfigMap,
    ("v1", "Event"): Event,
    ("v1", "Namespace"): Namespace,
    ("v1", "Node"): Node,
    ("v1", "Secret"): Secret,
    ("v1", "ServiceAccount"): ServiceAccount,
    ("coordination.k8s.io/v1", "Lease"): Lease,
    ("events.k8s.io/v1", "Event"): ModernEvent,
    ("node.k8s.io/v1", "RuntimeClass"): RuntimeClass,
}
