"""The validation of a Service whose addresses and ports have been allocated."""

from collections.abc import Iterator

from apiplane.api import causes, names
from apiplane.api.causes import Cause
from apiplane.api.metadata import validate_labels
from apiplane.api.objects import Json
from apiserver.kinds.addresses import CIDR, IP, NOT_AN_IP, ROUTABLE_IP, parse_cidr
from apiserver.kinds.checks import (
    PORT_NUMBER,
    REQUIRED,
    between,
    each,
    fields,
    forbidden,
    holds,
    named,
    one_of,
    refused,
    renamed,
    required,
    run,
    unique,
    using,
    when,
)
from apiserver.kinds.network.ports import NAMED_PORTS
from apiserver.kinds.network.service_spec import (
    is_balanced,
    is_headless,
    takes_cluster_ips,
    takes_health_check,
    takes_node_ports,
    takes_outside_traffic,
)
from apiserver.kinds.pods.probes import PORT_NUMBER_OR_NAME

TOPOLOGY_MODE = "service.kubernetes.io/topology-mode"
TOPOLOGY_HINTS = "service.kubernetes.io/topology-aware-hints"
_SOURCE_RANGES = "service.beta.kubernetes.io/load-balancer-source-ranges"

_TRAFFIC_POLICY = one_of("Cluster", "Local")
_BALANCED_ONLY = forbidden("may only be used when `type` is 'LoadBalancer'")
_NOT_FOR_ALIASES = forbidden("may not be set for ExternalName services")
_SOURCE_RANGE = holds(lambda text: parse_cidr(text.strip()), "must be a valid CIDR value")


def _distinct_ports(ports: list[Json], field: str) -> Iterator[Cause]:
    for name, blamed in (("nodePort", ".nodePort"), ("port", "")):
        seen = set()
        for index, port in enumerate(ports):
            if name in port and (key := (port[name], port["protocol"])) in seen:
                yield causes.duplicate(f"{field}[{index}]{blamed}", port[name])
            elif name in port:
                seen.add(key)


def _external_name(spec: Json, field: str) -> Iterator[Cause]:
    if name := spec.get("externalName", "").removesuffix("."):
        yield from names.check(names.dns_subdomain, name, f"{field}.externalName")
    else:
        yield causes.required(f"{field}.externalName")


def _needs_address(spec: Json, field: str) -> Iterator[Cause]:
    if is_headless(spec):
        detail = f"may not be 'None' for {spec['type']} services"
        yield causes.invalid(f"{field}.clusterIPs[0]", "None", detail)


def _annotations(service: Json, field: str) -> Iterator[Cause]:
    annotations, spec = service["metadata"].get("annotations", {}), service["spec"]
    mode = annotations.get(TOPOLOGY_MODE)
    if mode is not None and annotations.get(TOPOLOGY_HINTS, mode) != mode:
        field = f"metadata.annotations[{TOPOLOGY_MODE}]"
        yield causes.invalid(field, mode, f"must match the annotation {TOPOLOGY_HINTS}")
    if _SOURCE_RANGES in annotations and "loadBalancerSourceRanges" not in spec:
        field, ranges = f"metadata.annotations[{_SOURCE_RANGES}]", annotations[_SOURCE_RANGES]
        if not is_balanced(spec):
            yield from run(_BALANCED_ONLY, ranges, field)
        for text in ranges.split(",") if ranges.strip() else ():
            yield from run(CIDR, text.strip(), field)


_SPEC = fields(
    {
        "type": one_of("ClusterIP", "ExternalName", "LoadBalancer", "NodePort"),
        "ports": (
            NAMED_PORTS,
            unique("name"),
            each(fields({"targetPort": PORT_NUMBER_OR_NAME})),
            using(_distinct_ports),
        ),
        "selector": using(validate_labels),
        "sessionAffinity": one_of("ClientIP", "None"),
        "externalIPs": each(ROUTABLE_IP),
        "loadBalancerSourceRanges": renamed("LoadBalancerSourceRanges", each(_SOURCE_RANGE)),
        "internalTrafficPolicy": _TRAFFIC_POLICY,
        "trafficDistribution": one_of("PreferClose", "PreferSameZone", "PreferSameNode"),
    },
    when(
        lambda spec: spec["sessionAffinity"] == "ClientIP",
        fields(
            {
                "sessionAffinityConfig": fields(
                    {"clientIP": fields({"timeoutSeconds": between(1, 86400)})}
                )
            }
        ),
    ),
    when(
        lambda spec: takes_cluster_ips(spec) and not is_headless(spec), fields({"ports": REQUIRED})
    ),
    when(
        lambda spec: not takes_cluster_ips(spec),
        fields(dict.fromkeys(("clusterIPs", "ipFamilies", "ipFamilyPolicy"), _NOT_FOR_ALIASES)),
        using(_external_name),
    ),
    when(
        lambda spec: spec["type"] == "ClusterIP",
        fields({"ports": each(fields({"nodePort": forbidden("not for `type` 'ClusterIP'")}))}),
    ),
    when(takes_node_ports, using(_needs_address)),
    when(is_balanced, fields({"loadBalancerClass": named(names.qualified_name)})),
    when(
        lambda spec: not is_balanced(spec),
        fields(
            {
                "loadBalancerSourceRanges": renamed("LoadBalancerSourceRanges", _BALANCED_ONLY),
                "allocateLoadBalancerNodePorts": _BALANCED_ONLY,
                "loadBalancerClass": _BALANCED_ONLY,
            }
        ),
    ),
    when(takes_outside_traffic, fields({"externalTrafficPolicy": _TRAFFIC_POLICY})),
    when(
        lambda spec: not takes_outside_traffic(spec),
        fields({"externalTrafficPolicy": refused("is only for externally-accessible services")}),
    ),
    when(takes_health_check, fields({"healthCheckNodePort": required(PORT_NUMBER)})),
    when(
        lambda spec: not takes_health_check(spec),
        fields(
            {"healthCheckNodePort": refused("is only for a LoadBalancer whose policy is Local")}
        ),
    ),
)
SERVICE = fields({"spec": _SPEC}, using(_annotations))

BALANCER_ADDRESS = fields({"ip": IP, "hostname": (named(names.dns_subdomain), NOT_AN_IP)})
"""An entry of `status.loadBalancer.ingress`, which Ingresses have too."""
_BALANCER_ENTRY = fields(
    {},
    BALANCER_ADDRESS,
    when(lambda entry: "ip" in entry, fields({"ipMode": one_of("Proxy", "VIP")})),
    when(lambda entry: "ip" not in entry, fields({"ipMode": forbidden("needs an `ip`")})),
)


def check_status(service: Json) -> list[Cause]:
    entries = service["status"]["loadBalancer"].get("ingress")
    check = each(_BALANCER_ENTRY) if is_balanced(service["spec"]) else _BALANCED_ONLY
    return run(check, entries, "status.loadBalancer.ingress") if entries else []
