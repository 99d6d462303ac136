"""What a Pod may ask for that the runner does not give."""

from collections.abc import Iterator

from apiplane import Json, dig

_VOLUMES = {"emptyDir", "configMap", "secret", "downwardAPI", "projected"}
_PROJECTIONS = {"configMap", "secret", "downwardAPI", "serviceAccountToken"}
_PROFILES = (
    "seLinuxOptions",
    "seccompProfile.localhostProfile",
    "appArmorProfile.localhostProfile",
)
_OF_A_POD = (
    *("hostPID", "hostIPC", "shareProcessNamespace", "runtimeClassName", "resourceClaims"),
    *("hostAliases", "securityContext.sysctls"),
    *(f"securityContext.{name}" for name in _PROFILES),
)
_OF_A_CONTAINER = (
    *("volumeDevices", "securityContext.privileged", "securityContext.capabilities.add"),
    *(f"{probe}Probe.grpc" for probe in ("startup", "readiness", "liveness")),
    *(f"securityContext.{name}" for name in _PROFILES),
)


def unsupported(spec: Json, shares_network: bool) -> str:
    """Why the Pod is not run. Empty if it can be."""
    fields = ", ".join(_fields(spec, shares_network))
    return fields and f"the runner does not support {fields}"


def _set(holder: Json, paths: tuple[str, ...]) -> Iterator[str]:
    return (path for path in paths if dig(holder, *path.split(".")))


def _fields(spec: Json, shares_network: bool) -> Iterator[str]:
    yield from _set(spec, _OF_A_POD)
    if spec.get("hostNetwork") and not shares_network:
        yield "hostNetwork (without --share-network)"
    if dig(spec, "os", "name") not in (None, "linux"):
        yield "os.name other than linux"
    for volume in spec.get("volumes", ()):
        kinds = volume.keys() - {"name"} - _VOLUMES
        for source in dig(volume, "projected", "sources") or ():
            kinds |= source.keys() - _PROJECTIONS
        yield from (f"{kind} (volume {volume['name']})" for kind in sorted(kinds))
    for container in (*spec.get("initContainers", ()), *spec["containers"]):
        found = list(_set(container, _OF_A_CONTAINER))
        if dig(container, "securityContext", "procMount") == "Unmasked":
            found.append("securityContext.procMount")
        for port in container.get("ports", ()):
            if (number := port.get("hostPort")) and not (
                shares_network and number == port["containerPort"]
            ):
                found.append(f"hostPort {number}")
        for mount in container.get("volumeMounts", ()):
            if mount.get("mountPropagation", "None") != "None":
                found.append("mountPropagation")
        yield from (f"{field} (container {container['name']})" for field in found)
