"""Services, and the kinds that route and address traffic."""

from collections.abc import Mapping

from apiserver.kinds.base import BuiltIn
from apiserver.kinds.network.endpoints import Endpoints, EndpointSlice
from apiserver.kinds.network.ingresses import Ingress, IngressClass
from apiserver.kinds.network.policies import NetworkPolicy
from apiserver.kinds.network.ranges import IPAddress, ServiceCIDR
from apiserver.kinds.network.services import Service

KINDS: Mapping[tuple[str, str], type[BuiltIn]] = {
    ("v1", "Endpoints"): Endpoints,
    ("v1", "Service"): Service,
    ("discovery.k8s.io/v1", "EndpointSlice"): EndpointSlice,
    ("networking.k8s.io/v1", "Ingress"): Ingress,
    ("networking.k8s.io/v1", "IngressClass"): IngressClass,
    ("networking.k8s.io/v1", "IPAddress"): IPAddress,
    ("networking.k8s.io/v1", "NetworkPolicy"): NetworkPolicy,
    ("networking.k8s.io/v1", "ServiceCIDR"): ServiceCIDR,
}
