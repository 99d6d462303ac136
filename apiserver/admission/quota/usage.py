"""What one object counts for in a quota, under the names that `spec.hard` uses."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping

from apiplane.api.objects import Json, dig, parse_timestamp
from apiplane.api.pods import CPU_AND_MEMORY, HUGE_PAGES, Amounts, effective, parse_amounts, stated
from apiplane.api.quantity import parse
from apiplane.api.selectors import label_selector
from apiserver.kinds.amounts import COUNTED, is_extended
from apiserver.kinds.declared import reach
from apiserver.kinds.pods.columns import FINISHED_PHASES
from apiserver.kinds.pods.containers import lasting_containers
from apiserver.kinds.pods.resources import has_pod_level, qos_class
from apiserver.kinds.storage.volume_claims import CLASS_ANNOTATION

PODS, CLAIMS, SERVICES = "pods", "persistentvolumeclaims", "services"

_DEVICE_CLAIMS = "resourceclaims.resource.k8s.io"
_STORAGE_CLASS = ".storageclass.storage.k8s.io/"
_DEVICE_CLASS = ".deviceclass.resource.k8s.io/devices"
_MOST_DEVICES = 32
"""What a request for all the devices of a class can get."""
_COMPUTE = (*CPU_AND_MEMORY, "ephemeral-storage")
_ONE = parse("1")


def full_name(group: str, plural: str) -> str:
    """How quotas, and this package, name a resource."""
    return f"{plural}.{group}" if group else plural


def source_of(name: str) -> str:
    """The resource whose objects use what a quota calls `name`."""
    if name.startswith("count/"):
        return name.removeprefix("count/")
    if name in COUNTED:
        return name.partition(".")[0]
    if name == "requests.storage" or _STORAGE_CLASS in name:
        return CLAIMS
    return _DEVICE_CLAIMS if name.endswith(_DEVICE_CLASS) else PODS


def counts(resource: str) -> Amounts:
    """What any object of the resource uses merely by being stored."""
    is_counted_plainly = resource in COUNTED and resource != PODS and "." not in resource
    return dict.fromkeys([f"count/{resource}", *[resource] * is_counted_plainly], _ONE)


def abandoned_at(pod: Json) -> float:
    """When a deleted pod stops counting, even if its node never confirms that it stopped."""
    meta = pod["metadata"]
    if "deletionTimestamp" not in meta:
        return math.inf
    grace: int = meta.get("deletionGracePeriodSeconds", 0)
    return parse_timestamp(meta["deletionTimestamp"]) + grace


def _of_pod(pod: Json) -> Amounts:
    if pod["status"].get("phase") in FINISHED_PHASES:
        return {}
    usage = {PODS: _ONE}
    for name, amount in effective(pod, "requests").items():
        if name in _COMPUTE or name.startswith(HUGE_PAGES):
            usage[name] = usage[f"requests.{name}"] = amount
        elif is_extended(name):
            usage[f"requests.{name}"] = amount
    limits = effective(pod, "limits")
    return usage | {f"limits.{name}": limits[name] for name in _COMPUTE if name in limits}


def _of_claim(claim: Json) -> Amounts:
    usage = {CLAIMS: _ONE}
    if size := stated(claim["spec"], "requests").get("storage"):
        allocated = parse_amounts(claim["status"].get("allocatedResources", {}))
        usage["requests.storage"] = max(size, allocated.get("storage", size)).round_up(0)
    annotations = claim["metadata"].get("annotations", {})
    if kind := annotations.get(CLASS_ANNOTATION, claim["spec"].get("storageClassName")):
        usage |= {kind + _STORAGE_CLASS + name: amount for name, amount in usage.items()}
    return usage


def _of_service(service: Json) -> Amounts:
    spec = service["spec"]
    ports, is_balanced = spec.get("ports", ()), spec["type"] == "LoadBalancer"
    if spec.get("allocateLoadBalancerNodePorts") is False:
        ports = [port for port in ports if "nodePort" in port]
    exposed = len(ports) if is_balanced or spec["type"] == "NodePort" else 0
    return {"services.nodeports": _ONE * exposed, "services.loadbalancers": _ONE * is_balanced}


def _of_device_claim(claim: Json) -> Amounts:
    total: Counter[str] = Counter()
    for request in reach(claim, "spec.devices.requests"):
        # Any one of a request's alternatives may be granted.
        most: Counter[str] = Counter()
        for option in (*reach(request, "exactly"), *reach(request, "firstAvailable")):
            wants_all = option.get("allocationMode") == "All"
            count = _MOST_DEVICES if wants_all else option.get("count", 0)
            most |= Counter({option["deviceClassName"]: count})
        total += most
    return {name + _DEVICE_CLASS: _ONE * count for name, count in total.items()}


METERS: Mapping[str, Callable[[Json], Amounts]] = {
    PODS: _of_pod,
    CLAIMS: _of_claim,
    SERVICES: _of_service,
    _DEVICE_CLAIMS: _of_device_claim,
}
"""What an object uses beyond `counts`, for the resources where its content matters."""


def _looks_across_namespaces(spec: Json) -> bool:
    return any(
        "namespaces" in term or "namespaceSelector" in term
        for rule in ("podAffinity", "podAntiAffinity")
        for path in (
            "requiredDuringSchedulingIgnoredDuringExecution",
            "preferredDuringSchedulingIgnoredDuringExecution.podAffinityTerm",
        )
        for term in reach(spec, f"affinity.{rule}.{path}")
    )


_POD_SCOPES: Mapping[str, Callable[[Json], bool]] = {
    "Terminating": lambda spec: "activeDeadlineSeconds" in spec,
    "NotTerminating": lambda spec: "activeDeadlineSeconds" not in spec,
    "BestEffort": lambda spec: qos_class(spec) == "BestEffort",
    "NotBestEffort": lambda spec: qos_class(spec) != "BestEffort",
    "CrossNamespacePodAffinity": _looks_across_namespaces,
}
_CLASS_SCOPES: Mapping[tuple[str, str], list[tuple[str, ...]]] = {
    (PODS, "PriorityClass"): [("spec", "priorityClassName")],
    (CLAIMS, "VolumeAttributesClass"): [
        ("spec", "volumeAttributesClassName"),
        ("status", "currentVolumeAttributesClassName"),
        ("status", "modifyVolumeStatus", "targetVolumeAttributesClassName"),
    ],
}
"""Where an object names the classes that it belongs to."""


def scopes_of(spec: Json) -> list[Json]:
    """A quota's scopes, in the form of its scopeSelector's."""
    plain = [{"scopeName": name, "operator": "Exists"} for name in spec.get("scopes", ())]
    return [*plain, *reach(spec, "scopeSelector.matchExpressions")]


def is_in_scope(resource: str, obj: Json, scope: Json) -> bool:
    name = scope["scopeName"]
    if paths := _CLASS_SCOPES.get((resource, name)):
        selector = label_selector({"matchExpressions": [scope | {"key": name}]})
        classes = [{name: value} for path in paths if (value := dig(obj, *path))]
        return any(map(selector.matches, classes or [{}]))
    return resource == PODS and name in _POD_SCOPES and _POD_SCOPES[name](obj["spec"])


def unstated(pod: Json, limited: Amounts) -> Iterator[str]:
    """Under a quota on cpu or memory, each container must say how much it needs."""
    if has_pod_level(pod["spec"]):
        return
    for name in sorted(limited):
        side, _, resource = name.rpartition(".")
        if resource in CPU_AND_MEMORY and side in ("", "requests", "limits"):
            silent = [
                container["name"]
                for container in lasting_containers(pod["spec"])
                if resource not in container["resources"].get(side or "requests", ())
            ]
            if silent:
                yield f"{name} for: {','.join(sorted(silent))}"
