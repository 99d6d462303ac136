"""What a Service's spec implies, and the values that follow it through an update."""

from apiplane.api.objects import Json
from apiserver.kinds.addresses import Address, parse_ip
from apiserver.kinds.checks import fill

HEADLESS = "None"
NODE_PORT_TYPES = ("NodePort", "LoadBalancer")

_STICKY_SECONDS = 3 * 3600


def is_headless(spec: Json) -> bool:
    return spec.get("clusterIPs") == [HEADLESS]


def is_balanced(spec: Json) -> bool:
    return bool(spec["type"] == "LoadBalancer")


def takes_cluster_ips(spec: Json) -> bool:
    return bool(spec["type"] != "ExternalName")


def takes_node_ports(spec: Json) -> bool:
    return spec["type"] in NODE_PORT_TYPES


def wants_node_ports(spec: Json) -> bool:
    """Whether a port that names no node port is given one."""
    if is_balanced(spec):
        return bool(spec["allocateLoadBalancerNodePorts"])
    return takes_node_ports(spec)


def takes_outside_traffic(spec: Json) -> bool:
    return takes_node_ports(spec) or (spec["type"] == "ClusterIP" and "externalIPs" in spec)


def takes_health_check(spec: Json) -> bool:
    return is_balanced(spec) and spec.get("externalTrafficPolicy") == "Local"


def node_ports(spec: Json) -> set[int]:
    return {port["nodePort"] for port in spec.get("ports", ()) if "nodePort" in port}


def held_ports(spec: Json) -> set[int]:
    held = node_ports(spec) if takes_node_ports(spec) else set()
    if takes_health_check(spec) and "healthCheckNodePort" in spec:
        held.add(spec["healthCheckNodePort"])
    return held


def held_addresses(spec: Json) -> set[Address]:
    return set(filter(None, map(parse_ip, spec.get("clusterIPs", ()))))


def default_spec(spec: Json) -> None:
    fill(spec, {"type": "ClusterIP", "sessionAffinity": "None"})
    if spec["sessionAffinity"] == "None":
        spec.pop("sessionAffinityConfig", None)
    elif spec["sessionAffinity"] == "ClientIP":
        sticky = spec.setdefault("sessionAffinityConfig", {}).setdefault("clientIP", {})
        sticky.setdefault("timeoutSeconds", _STICKY_SECONDS)
    for port in spec.get("ports", ()):
        port.setdefault("protocol", "TCP")
        port["targetPort"] = port.get("targetPort") or port["port"]
    if takes_outside_traffic(spec):
        spec.setdefault("externalTrafficPolicy", "Cluster")
    if spec["type"] == "ClusterIP" or takes_node_ports(spec):
        spec.setdefault("internalTrafficPolicy", "Cluster")
    if is_balanced(spec):
        spec.setdefault("allocateLoadBalancerNodePorts", True)


_ALLOCATED = (
    (takes_cluster_ips, ("clusterIP", "clusterIPs")),
    (takes_health_check, ("healthCheckNodePort",)),
)
_CONDITIONAL = (
    *_ALLOCATED,
    (takes_cluster_ips, ("ipFamilies",)),
    (takes_cluster_ips, ("ipFamilyPolicy",)),
    (takes_outside_traffic, ("externalTrafficPolicy",)),
    (is_balanced, ("allocateLoadBalancerNodePorts",)),
    (is_balanced, ("loadBalancerClass",)),
)
"""Groups of fields, each with the kind of Service that may have them."""


def keep_allocations(spec: Json, old: Json) -> None:
    """An update that leaves out what was allocated keeps it, so a manifest can be sent again."""
    for applies, names in _ALLOCATED:
        if applies(old) and applies(spec):
            fill(spec, {name: old[name] for name in names if name in old})
    if wants_node_ports(old) and wants_node_ports(spec):
        free = node_ports(old) - node_ports(spec)
        previous = {port.get("name"): port.get("nodePort") for port in old.get("ports", ())}
        for port in spec.get("ports", ()):
            if previous.get(port.get("name")) in free:
                port.setdefault("nodePort", previous[port.get("name")])


def align_cluster_ips(spec: Json, old: Json) -> None:
    """Clients that know only `clusterIP` have `clusterIPs` follow it. `old` may be empty."""
    if "clusterIP" in spec and "clusterIPs" in old:
        spec.setdefault("clusterIPs", old["clusterIPs"])
    only_singular_changed = spec.get("clusterIP") != old.get("clusterIP") and (
        spec.get("clusterIPs") == old.get("clusterIPs")
    )
    if only_singular_changed and "clusterIP" in spec:
        spec["clusterIPs"] = [spec["clusterIP"]]
    elif only_singular_changed:
        spec.pop("clusterIPs", None)


def drop_outdated(spec: Json, old: Json) -> None:
    """Clear what only the old type could have, unless the update also changes it."""
    for applies, names in _CONDITIONAL:
        untouched = all(spec.get(name) == old.get(name) for name in names)
        if untouched and applies(old) and not applies(spec):
            for name in names:
                spec.pop(name, None)
    if takes_node_ports(old) and not takes_node_ports(spec) and node_ports(spec) <= node_ports(old):
        for port in spec.get("ports", ()):
            port.pop("nodePort", None)
