"""What each sort of container must satisfy, by itself and within its pod."""

from collections.abc import Iterator

from apiplane.api import causes, names
from apiplane.api.causes import Cause
from apiplane.api.objects import Json, dig
from apiplane.api.pods import CPU_AND_MEMORY, is_sidecar
from apiserver.kinds.checks import (
    PORT_NUMBER,
    REQUIRED,
    Rule,
    each,
    fields,
    forbidden,
    holds,
    named,
    one_of,
    required,
    unique,
    unless_empty,
    using,
)
from apiserver.kinds.pods.containers import is_windows, lasting_containers, located_containers
from apiserver.kinds.pods.environment import ENV, ENV_FROM
from apiserver.kinds.pods.probes import PORT_NAME, SUPERVISION
from apiserver.kinds.pods.resources import check_requirements
from apiserver.kinds.pods.security import CONTAINER_SECURITY
from apiserver.kinds.pods.volumes import check_devices, check_mounts, check_volumes

TRIMMED_IMAGE = fields(
    {"image": holds(lambda image: image == image.strip(), "must not be padded with whitespace")}
)
"""Asked of pods, though not of templates."""

_PORT = fields(
    {
        "name": PORT_NAME,
        "containerPort": required(PORT_NUMBER),
        "hostPort": PORT_NUMBER,
        "protocol": one_of("SCTP", "TCP", "UDP"),
    }
)
_RESIZE_CHOICES = {
    "resourceName": CPU_AND_MEMORY,
    "restartPolicy": ("NotRequired", "RestartContainer"),
}


def _resize_policy(policy: Json, field: str) -> Iterator[Cause]:
    for name, choices in _RESIZE_CHOICES.items():
        if not policy[name]:
            yield causes.required(field, f"each policy needs a {name}")
        elif policy[name] not in choices:
            yield causes.not_supported(field, policy[name], choices)


_COMMON: dict[str, Rule] = {
    "name": required(named(names.dns_label)),
    "image": REQUIRED,
    "imagePullPolicy": one_of("Always", "IfNotPresent", "Never"),
    "terminationMessagePolicy": one_of("File", "FallbackToLogsOnError"),
    "env": ENV,
    "envFrom": ENV_FROM,
    "ports": (each(_PORT), unique("name")),
    "resources": unless_empty(using(check_requirements)),
    "resizePolicy": (
        each(using(_resize_policy), indexed=False),
        unique("resourceName", blame_key=False),
    ),
    "securityContext": CONTAINER_SECURITY,
}

CONTAINER = fields(_COMMON | SUPERVISION)
_ONE_SHOT = fields(
    _COMMON
    | dict.fromkeys(SUPERVISION, forbidden("needs restartPolicy Always in an init container"))
)


def init_container(container: Json, field: str, found: list[Cause]) -> None:
    (CONTAINER if is_sidecar(container) else _ONE_SHOT)(container, field, found)


_NOT_EPHEMERAL = forbidden("cannot be set for an ephemeral container")
EPHEMERAL_CONTAINER = fields(
    _COMMON,
    TRIMMED_IMAGE,
    fields(
        {
            **dict.fromkeys(("ports", "resizePolicy"), _NOT_EPHEMERAL),
            **dict.fromkeys(SUPERVISION, _NOT_EPHEMERAL),
            "resources": unless_empty(_NOT_EPHEMERAL),
            "volumeMounts": each(fields(dict.fromkeys(("subPath", "subPathExpr"), _NOT_EPHEMERAL))),
        }
    ),
)


def _check_claims(claims: list[Json], offered: set[str], field: str) -> Iterator[Cause]:
    whole: set[str] = set()
    requests: dict[str, set[str | None]] = {}
    for index, claim in enumerate(claims):
        name, request, path = claim["name"], claim.get("request"), f"{field}[{index}]"
        if not name:
            yield causes.required(path)
            continue
        if name in whole or (request in requests.get(name, ()) if request else name in requests):
            yield causes.duplicate(path, name)
        if request:
            yield from names.check(names.dns_label, request, f"{path}.request")
        else:
            whole.add(name)
        requests.setdefault(name, set()).add(request)
        if name not in offered:
            yield causes.not_found(path, name)


def _check_against_spec(container: Json, spec: Json, field: str) -> Iterator[Cause]:
    for name, hook in container.get("lifecycle", {}).items():
        longest = spec["terminationGracePeriodSeconds"]
        if hook.keys() == {"sleep"} and not 0 <= hook["sleep"]["seconds"] <= longest:
            detail = f"must be between 0 and terminationGracePeriodSeconds ({longest})"
            blamed = f"{field}.lifecycle.{name}.sleep"
            yield causes.invalid(blamed, hook["sleep"]["seconds"], detail)
    for policy in container.get("resizePolicy", ()):
        if spec["restartPolicy"] == "Never" and policy["restartPolicy"] != "NotRequired":
            detail = "must be NotRequired in a pod that never restarts"
            yield causes.invalid(f"{field}.resizePolicy", policy["restartPolicy"], detail)
    unmasked = container.get("securityContext", {}).get("procMount") == "Unmasked"
    if unmasked and spec.get("hostUsers", True):
        detail = "needs hostUsers to be false"
        yield causes.invalid(f"{field}.securityContext.procMount", "Unmasked", detail)


def _check_host_ports(containers: list[Json], field: str) -> Iterator[Cause]:
    taken: set[str] = set()
    for index, container in enumerate(containers):
        for position, port in enumerate(container.get("ports", ())):
            if "hostPort" in port:
                address = f"{port['protocol']}/{port.get('hostIP', '')}/{port['hostPort']}"
                if address in taken:
                    yield causes.duplicate(f"{field}[{index}].ports[{position}].hostPort", address)
                taken.add(address)


def _check_names(spec: Json, field: str) -> Iterator[Cause]:
    taken: set[str] = set()
    for name in ("containers", "initContainers", "ephemeralContainers"):
        for index, container in enumerate(spec.get(name) or ()):
            if container["name"] in taken and (container["name"] or name != "initContainers"):
                yield causes.duplicate(f"{field}.{name}[{index}].name", container["name"])
            taken.add(container["name"])
    if "ephemeralContainers" in spec:
        targets = {None, *(container["name"] for container in lasting_containers(spec))}
        for index, container in enumerate(spec["ephemeralContainers"]):
            if (target := container.get("targetContainerName")) not in targets:
                blamed = f"{field}.ephemeralContainers[{index}].targetContainerName"
                yield causes.not_found(blamed, target)


def containers_in_pod(spec: Json, field: str, found: list[Cause]) -> None:
    """The volumes, and all that containers share with each other or take from their pod."""
    volumes = check_volumes(spec.get("volumes", []), f"{field}.volumes", found)
    claims = {claim["name"] for claim in spec.get("resourceClaims", ())}
    for container, path in located_containers(spec, field):
        if "volumeMounts" in container:
            found += check_mounts(container, volumes, path)
        if "volumeDevices" in container:
            found += check_devices(container, volumes, path)
        if used := container["resources"].get("claims"):
            found += _check_claims(used, claims, f"{path}.resources.claims")
        found += _check_against_spec(container, spec, path)
    if (used := dig(spec, "resources", "claims")) and not is_windows(spec):
        found += _check_claims(used, claims, f"{field}.resources.claims")
    found += _check_names(spec, field)
    found += _check_host_ports(spec["containers"] or [], f"{field}.containers")
    # Init containers run one at a time, and so compete only with themselves.
    for container in spec.get("initContainers", ()):
        found += _check_host_ports([container], f"{field}.initContainers")
