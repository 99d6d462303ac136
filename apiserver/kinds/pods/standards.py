"""The Pod Security Standards: what the levels baseline and restricted forbid in a pod."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from apiplane.api.objects import Json, dig

LATEST = 34
"""Standards are versioned by Kubernetes' minor release."""

_DEFAULT_CAPABILITIES = frozenset(
    "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP SETGID "  # noqa: SIM905
    "SETPCAP SETUID SYS_CHROOT".split()
)
_SAFE_SYSCTLS_SINCE = {
    "kernel.shm_rmid_forced": 0,
    "net.ipv4.ip_local_port_range": 0,
    "net.ipv4.ip_unprivileged_port_start": 0,
    "net.ipv4.ping_group_range": 0,
    "net.ipv4.tcp_syncookies": 0,
    "net.ipv4.ip_local_reserved_ports": 27,
    **{f"net.ipv4.tcp_{name}": 29 for name in ("fin_timeout", "keepalive_time")},
    **{f"net.ipv4.tcp_keepalive_{name}": 29 for name in ("intvl", "probes")},
    **{f"net.ipv4.tcp_{name}": 32 for name in ("rmem", "wmem")},
}
_SELINUX_TYPES_SINCE = dict.fromkeys(("", "container_t", "container_init_t", "container_kvm_t"), 0)
_SELINUX_TYPES_SINCE["container_engine_t"] = 31
_PLAIN_VOLUMES = frozenset(
    ("name", "configMap", "csi", "downwardAPI", "emptyDir", "ephemeral", "image")
) | {"persistentVolumeClaim", "projected", "secret"}
_CONFINING = ("RuntimeDefault", "Localhost")
_APPARMOR_ANNOTATION = "container.apparmor.security.beta.kubernetes.io/"
_HANDLERS = (
    *((probe,) for probe in ("livenessProbe", "readinessProbe", "startupProbe")),
    *(("lifecycle", moment) for moment in ("postStart", "preStop")),
)


class _Pod:
    def __init__(self, template: Json, release: int) -> None:
        self.release = release
        self.spec = spec = template.get("spec") or {}
        self.annotations = dig(template, "metadata", "annotations") or {}
        self.containers = [
            container
            for kind in ("initContainers", "containers", "ephemeralContainers")
            for container in spec.get(kind) or ()
        ]
        self.is_windows = release >= 25 and dig(spec, "os", "name") == "windows"

    def own(self, *path: str) -> Any:
        return dig(self.spec, "securityContext", *path)

    def each(self, *path: str) -> list[Any]:
        """A setting in the security context of each container, None where it is unset."""
        return [dig(container, "securityContext", *path) for container in self.containers]

    def anywhere(self, *path: str) -> list[Any]:
        return [value for value in (self.own(*path), *self.each(*path)) if value is not None]

    def effective(self, *path: str) -> list[Any]:
        return [self.own(*path) if value is None else value for value in self.each(*path)]

    def adds_beyond(self, allowed: frozenset[str]) -> bool:
        return any(set(added or ()) - allowed for added in self.each("capabilities", "add"))

    def lacks(self, since: dict[str, int], name: str) -> bool:
        return since.get(name, LATEST + 1) > self.release


def _unconfined_by_apparmor(pod: _Pod) -> bool:
    annotated = (v for k, v in pod.annotations.items() if k.startswith(_APPARMOR_ANNOTATION))
    return any(kind not in _CONFINING for kind in pod.anywhere("appArmorProfile", "type")) or any(
        value not in ("", "runtime/default") and not value.startswith("localhost/")
        for value in annotated
    )


def _odd_selinux(pod: _Pod) -> bool:
    return any(
        options.keys() & {"user", "role"}
        or pod.lacks(_SELINUX_TYPES_SINCE, options.get("type", ""))
        for options in pod.anywhere("seLinuxOptions")
    )


def _probes_other_hosts(pod: _Pod) -> bool:
    return any(
        dig(container, *handler, action, "host")
        for container in pod.containers
        for handler in _HANDLERS
        for action in ("httpGet", "tcpSocket")
    )


def _keeps_capabilities(pod: _Pod) -> bool:
    undropped = any("ALL" not in (dropped or ()) for dropped in pod.each("capabilities", "drop"))
    return undropped or pod.adds_beyond(frozenset({"NET_BIND_SERVICE"}))


class _Check(NamedTuple):
    fault: str
    finds: Callable[[_Pod], object]
    since: int = 0
    spares_windows: bool = False


_BASELINE = (
    _Check(
        "host namespaces",
        lambda pod: any(pod.spec.get(name) for name in ("hostNetwork", "hostPID", "hostIPC")),
    ),
    _Check("privileged", lambda pod: any(pod.each("privileged"))),
    _Check("hostProcess", lambda pod: any(pod.anywhere("windowsOptions", "hostProcess"))),
    _Check("non-default capabilities", lambda pod: pod.adds_beyond(_DEFAULT_CAPABILITIES)),
    _Check(
        "hostPath volumes", lambda pod: any("hostPath" in v for v in pod.spec.get("volumes", ()))
    ),
    _Check(
        "hostPort",
        lambda pod: any("hostPort" in port for c in pod.containers for port in c.get("ports", ())),
    ),
    _Check("probe or lifecycle host", _probes_other_hosts, since=34),
    _Check("forbidden AppArmor profile", _unconfined_by_apparmor),
    _Check("seLinuxOptions", _odd_selinux),
    _Check("procMount", lambda pod: set(pod.each("procMount")) - {None, "Default"}),
    _Check(
        "seccompProfile",
        lambda pod: set(pod.anywhere("seccompProfile", "type")).difference(_CONFINING),
        since=19,
    ),
    _Check(
        "forbidden sysctls",
        lambda pod: any(
            pod.lacks(_SAFE_SYSCTLS_SINCE, s["name"]) for s in pod.own("sysctls") or ()
        ),
    ),
)
_RESTRICTED = (
    _Check(
        "restricted volume types",
        lambda pod: any(volume.keys() - _PLAIN_VOLUMES for volume in pod.spec.get("volumes", ())),
    ),
    _Check(
        "allowPrivilegeEscalation != false",
        lambda pod: set(pod.each("allowPrivilegeEscalation")) - {False},
        since=8,
        spares_windows=True,
    ),
    _Check("unrestricted capabilities", _keeps_capabilities, since=22, spares_windows=True),
    _Check(
        "runAsNonRoot != true",
        lambda pod: pod.own("runAsNonRoot") is False or not all(pod.effective("runAsNonRoot")),
    ),
    _Check("runAsUser=0", lambda pod: 0 in pod.anywhere("runAsUser"), since=23),
    _Check(
        "no seccompProfile",
        lambda pod: None in pod.effective("seccompProfile"),
        since=19,
        spares_windows=True,
    ),
)
_LEVELS = {"privileged": (), "baseline": _BASELINE, "restricted": (*_BASELINE, *_RESTRICTED)}
LEVELS = tuple(_LEVELS)


def violations(template: Json, level: str, release: int) -> Iterator[str]:
    """Of a pod or a pod template."""
    pod = _Pod(template, release)
    for check in _LEVELS[level]:
        applies = check.since <= release and not (check.spares_windows and pod.is_windows)
        if applies and check.finds(pod):
            yield check.fault
