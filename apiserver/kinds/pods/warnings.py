"""What is accepted in a pod or a template, yet probably not what its author wants."""

from collections.abc import Iterable, Iterator
from typing import Any

from apiplane.api import names, quantity
from apiplane.api.objects import Json, dig
from apiserver.kinds.addresses import irregular_addresses
from apiserver.kinds.node_labels import deprecated_label
from apiserver.kinds.pods.annotations import (
    APP_ARMOR,
    APP_ARMOR_ADVICE,
    CONTAINER_SECCOMP,
    POD_SECCOMP,
)
from apiserver.kinds.pods.containers import all_containers, located_containers
from apiserver.kinds.pods.node_selectors import term_warnings
from apiserver.kinds.pods.scheduling import HARD, SOFT, pod_affinity_terms

_DEAD_ANNOTATIONS = {
    "scheduler.alpha.kubernetes.io/critical-pod": ("1.16", "priorityClassName"),
    "security.alpha.kubernetes.io/sysctls": ("1.11", "sysctls"),
    "security.alpha.kubernetes.io/unsafe-sysctls": ("1.11", "sysctls"),
}
_DEAD_VOLUMES = {
    "photonPersistentDisk": ("1.11", "1.16"),
    "gitRepo": ("1.11", "1.33"),
    "scaleIO": ("1.16", "1.22"),
    "flocker": ("1.22", "1.25"),
    "storageos": ("1.22", "1.25"),
    "quobyte": ("1.22", "1.25"),
    "glusterfs": ("1.25", "1.26"),
    "cephfs": ("1.28", "1.31"),
    "rbd": ("1.28", "1.31"),
}
"""The releases that deprecated each source, and in which it stopped working."""


def name_warnings(obj: Json) -> Iterator[str]:
    if names.dns_label(obj["metadata"]["name"]):
        yield "metadata.name: a DNS label is recommended, since pods' hostnames are made of it"


def _repeats(keys: Iterable[Any]) -> Iterator[tuple[int, int]]:
    """The position of each repeated key, and of its first use."""
    first: dict[Any, int] = {}
    for index, key in enumerate(keys):
        if first.setdefault(key, index) != index:
            yield index, first[key]


def _annotations(
    annotations: dict[str, str], spec: Json, is_pod: bool
) -> Iterator[tuple[str, str]]:
    dead = dict(_DEAD_ANNOTATIONS)
    holders = {CONTAINER_SECCOMP + one["name"]: one for one in all_containers(spec)}
    for key, holder in {POD_SECCOMP: spec, **holders}.items():
        if "seccompProfile" not in holder.get("securityContext", ()):
            dead[key] = ("1.27", "seccompProfile")
    for key in sorted(annotations.keys() & dead.keys()):
        yield key, 'non-functional in v{}+; use the "{}" field instead'.format(*dead[key])
    if not is_pod and "appArmorProfile" not in spec["securityContext"]:
        for container in all_containers(spec):
            key = APP_ARMOR + container["name"]
            if key in annotations and not dig(container, "securityContext", "appArmorProfile"):
                yield key, APP_ARMOR_ADVICE


def _placement(spec: Json, field: str) -> Iterator[str]:
    for key in spec.get("nodeSelector", ()):
        yield from deprecated_label(key, f"{field}.nodeSelector[{key}]")
    terms = []
    if "affinity" in spec:
        terms = list(pod_affinity_terms(spec, field))
        affinity, path = spec["affinity"].get("nodeAffinity", {}), f"{field}.affinity.nodeAffinity"
        for index, term in enumerate(dig(affinity, HARD, "nodeSelectorTerms") or ()):
            yield from term_warnings(term, f"{path}.{HARD}.nodeSelectorTerms[{index}]")
        for index, term in enumerate(affinity.get(SOFT, ())):
            yield from term_warnings(term["preference"], f"{path}.{SOFT}[{index}].preference")
    for index, constraint in enumerate(spec.get("topologySpreadConstraints", ())):
        path, key = f"{field}.topologySpreadConstraints[{index}]", constraint["topologyKey"]
        terms.append((constraint, path))
        yield from deprecated_label(key, f"{path}.topologyKey")
    for term, path in terms:
        if "labelSelector" not in term:
            yield f"{path}.labelSelector: a null labelSelector results in matching no pod"


def _fractional_bytes(amounts: Json, field: str) -> Iterator[str]:
    for name in ("memory", "ephemeral-storage", "storage"):
        if name in amounts and quantity.parse(amounts[name]).value.denominator != 1:
            yield f'{field}[{name}]: fractional byte value "{amounts[name]}" should be an integer'


def claim_warnings(spec: Json, field: str) -> Iterator[str]:
    for side, amounts in spec["resources"].items():
        yield from _fractional_bytes(amounts, f"{field}.resources.{side}")


def _overlaps(paths: list[str]) -> Iterator[tuple[str, str]]:
    """Pairs of files of which one is, or lies below, the other."""
    outer = None
    for path in sorted(f"{path.rstrip('/')}/" for path in paths):
        if outer and path.startswith(outer):
            yield path[:-1], outer[:-1]
        else:
            outer = path


def _volume(volume: Json, field: str) -> Iterator[str]:
    for name in volume.keys() & _DEAD_VOLUMES.keys():
        deprecated, dead = _DEAD_VOLUMES[name]
        shown = "storageOS" if name == "storageos" else name
        yield f"{field}.{shown}: deprecated in v{deprecated}, non-functional in v{dead}+"
    if claim := dig(volume, "ephemeral", "volumeClaimTemplate", "spec"):
        yield from claim_warnings(claim, f"{field}.ephemeral.volumeClaimTemplate.spec")
    projections = dig(volume, "projected", "sources") or []
    if not all(projections):
        yield f'volume "{volume["name"]}" (Projected) has no sources provided'
    paths = [
        item["path"]
        for source in (volume, *projections)
        for name in ("configMap", "secret", "downwardAPI")
        if name in source
        for item in source[name].get("items", ())
    ]
    paths += filter(None, (dig(source, "serviceAccountToken", "path") for source in projections))
    for inner, outer in _overlaps(paths):
        yield f'volume "{volume["name"]}": overlapping paths: "{inner}" with "{outer}"'


def _container(container: Json, field: str) -> Iterator[str]:
    for side in ("limits", "requests"):
        if side in container["resources"]:
            yield from _fractional_bytes(container["resources"][side], f"{field}.resources.{side}")
    env = container.get("env", ())
    for index, _ in _repeats(variable["name"] for variable in env):
        name, value = env[index]["name"], env[index].get("value", "")
        if f"$({name})" not in value or value == f"$({name})":
            yield f'{field}.env[{index}]: hides previous definition of "{name}"'


def _ports(ports: list[tuple[Json, str]]) -> Iterator[str]:
    for port, path in ports:
        if "hostIP" in port and "hostPort" not in port:
            yield f"{path}: hostIP set without hostPort"
    for index, first in _repeats((port["containerPort"], port["protocol"]) for port, _ in ports):
        pair = ports[index][0], ports[first][0]
        on_host, addresses = ({port.get(name) for port in pair} for name in ("hostPort", "hostIP"))
        if len(on_host) == len(addresses) == 1:
            yield f"{ports[index][1]}: duplicate port definition with {ports[first][1]}"
        elif None in on_host or (len(on_host) == 1 and None in addresses):
            yield f"{ports[index][1]}: overlapping port definition with {ports[first][1]}"
    for index, first in _repeats(port.get("name", path) for port, path in ports):
        yield f"{ports[index][1]}: duplicate port name, which selects {ports[first][1]}"


def _lists(spec: Json, field: str) -> Iterator[str]:
    for name, key in (("hostAliases", "ip"), ("imagePullSecrets", "name")):
        if name in spec:
            values = [item.get(key, "") for item in spec[name]]
            for index, _ in _repeats(values):
                yield f'{field}.{name}[{index}].{key}: duplicate {key} "{values[index]}"'
    for index, secret in enumerate(spec.get("imagePullSecrets", ())):
        if not secret:
            yield f'{field}.imagePullSecrets[{index}].name: invalid empty name ""'
    for warning in irregular_addresses(spec, "hostAliases.ip", "dnsConfig.nameservers"):
        yield f"{field}.{warning}"


def template_warnings(template: Json, field: str) -> Iterator[str]:
    """For a valid template, or with an empty `field` a pod."""
    spec, prefix = template["spec"], f"{field}." if field else ""
    if annotations := template["metadata"].get("annotations"):
        for key, advice in _annotations(annotations, spec, is_pod=not field):
            yield f"{prefix}metadata.annotations[{key}]: {advice}"
    field = f"{prefix}spec"
    yield from _placement(spec, field)
    for index, volume in enumerate(spec.get("volumes", ())):
        yield from _volume(volume, f"{field}.volumes[{index}]")
    yield from _lists(spec, field)
    yield from _fractional_bytes(spec.get("overhead", {}), f"{field}.overhead")
    ports: list[tuple[Json, str]] = []
    for container, path in located_containers(spec, field):
        yield from _container(container, path)
        listed = enumerate(container.get("ports", ()))
        ports += ((port, f"{path}.ports[{index}]") for index, port in listed)
    yield from _ports(ports)
    if spec["terminationGracePeriodSeconds"] < 0:
        yield f"{field}.terminationGracePeriodSeconds: a negative value is treated as 1"
