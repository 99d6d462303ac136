"""Security contexts, and what a pod may share with its host or ask of its operating system."""

import re
from collections.abc import Callable, Iterator

from apiplane.api import causes, names
from apiplane.api.causes import Cause
from apiplane.api.objects import Json, dig
from apiserver.kinds.cells import at
from apiserver.kinds.checks import (
    Check,
    Rule,
    all_of,
    between,
    each,
    fields,
    holds,
    max_bytes,
    named,
    one_of,
    present,
    refused,
    required,
    unique,
    using,
    when,
)
from apiserver.kinds.pods.containers import all_containers, located_containers
from apiserver.kinds.pods.volumes import DESCENDING_PATH

ID = between(0, 2**31 - 1)

_SYSCTL_WORD = "[a-z0-9](?:[-_a-z0-9]*[a-z0-9])?"
_SYSCTL_NAME = names.pattern_rule(
    rf"{_SYSCTL_WORD}(?:[./]{_SYSCTL_WORD})*", 253, "must be lower case words joined by '.' or '/'"
)
_SYSCTL_NAMESPACES = {
    "hostNetwork": re.compile(r"net[./]").match,
    "hostIPC": re.compile(
        r"kernel[./](?:sem|shm|shmall|shmmax|shmmni|shm_rmid_forced|msg|msgmax|msgmnb|msgmni)$"
        r"|fs[./]mqueue[./]"
    ).match,
}

_FOREIGN_FIELDS = {
    "linux": frozenset(["windowsOptions"]),
    "windows": frozenset(
        """appArmorProfile seLinuxOptions seccompProfile runAsUser runAsGroup fsGroup
        fsGroupChangePolicy sysctls supplementalGroups supplementalGroupsPolicy
        seLinuxChangePolicy capabilities readOnlyRootFilesystem privileged
        allowPrivilegeEscalation procMount""".split()  # noqa: SIM905
    ),
}
"""By operating system, the fields of security contexts that mean nothing there."""


def _profile(local: Rule, *, others: Callable[[str], bool]) -> Check:
    """A seccomp or AppArmor profile. `local` is the rule for the name, which `others` lack."""
    unwanted = refused("can only be set when the type is Localhost")
    return fields(
        {"type": required(one_of("Localhost", "RuntimeDefault", "Unconfined"))},
        when(lambda profile: profile["type"] == "Localhost", fields({"localhostProfile": local})),
        when(lambda profile: others(profile["type"]), fields({"localhostProfile": unwanted})),
    )


APP_ARMOR_PROFILE = _profile(
    required(holds(lambda name: name == name.strip(), "must not be padded"), max_bytes(4095)),
    others=lambda kind: kind in ("RuntimeDefault", "Unconfined"),
)

_NET_BIOS_NAME = re.compile(r'[^\\/:*?"<>|.][^\\/:*?"<>|]{0,14}')
_DNS_WORD = "[a-zA-Z0-9](?:[-a-zA-Z0-9]{0,61}[a-zA-Z0-9])?"
_DNS_NAME = re.compile(rf"{_DNS_WORD}(?:\.{_DNS_WORD})*")


def _is_windows_user(name: str) -> bool:
    domain, _, user = name.rpartition("\\")
    return bool(
        not re.search(r"[\x00-\x1f\x7f]", name)
        and len(domain) < 256
        and ("\\" not in name or _NET_BIOS_NAME.fullmatch(domain) or _DNS_NAME.fullmatch(domain))
        and len(user) <= 104
        and user.strip(". ")
        and not re.search(r'["/:;|=,+*?<>@\[\]]', user)
    )


_COMMON: dict[str, Rule] = {
    "runAsUser": ID,
    "runAsGroup": ID,
    "seccompProfile": _profile(present(DESCENDING_PATH), others=lambda kind: kind != "Localhost"),
    "appArmorProfile": APP_ARMOR_PROFILE,
    "windowsOptions": fields(
        {
            "gmsaCredentialSpecName": named(names.dns_subdomain),
            "gmsaCredentialSpec": holds(
                lambda text: 0 < len(text.encode()) <= 64 * 1024, "must be 1 byte to 64 KiB long"
            ),
            "runAsUserName": holds(_is_windows_user, "must be a Windows USER or DOMAIN\\USER"),
        }
    ),
}

CONTAINER_SECURITY = fields(
    _COMMON | {"procMount": one_of("Default", "Unmasked")},
    when(
        lambda context: context.get("allowPrivilegeEscalation") is False,
        holds(
            lambda context: (
                not context.get("privileged")
                and "CAP_SYS_ADMIN" not in (dig(context, "capabilities", "add") or ())
            ),
            "allowPrivilegeEscalation cannot be false with privileged or CAP_SYS_ADMIN",
        ),
    ),
)
POD_SECURITY = fields(
    _COMMON
    | {
        "fsGroup": ID,
        "supplementalGroups": each(ID),
        "sysctls": (each(fields({"name": required(named(_SYSCTL_NAME))})), unique("name")),
        "fsGroupChangePolicy": one_of("Always", "OnRootMismatch"),
        "supplementalGroupsPolicy": one_of("Merge", "Strict"),
        "seLinuxChangePolicy": one_of("Recursive"),
    }
)


def _host_namespaces(spec: Json, field: str) -> Iterator[Cause]:
    if spec.get("shareProcessNamespace") and spec.get("hostPID"):
        blamed = f"{field}.securityContext.shareProcessNamespace"
        yield causes.invalid(blamed, True, "cannot be combined with hostPID")
    for index, sysctl in enumerate(spec["securityContext"].get("sysctls", ())):
        for shared, belongs in _SYSCTL_NAMESPACES.items():
            if spec.get(shared) and belongs(sysctl["name"]):
                blamed = f"{field}.securityContext.sysctls[{index}].name"
                yield causes.invalid(blamed, sysctl["name"], f"may not be set with {shared}")


def _own_users(spec: Json, field: str) -> Iterator[Cause]:
    detail = "cannot be used when hostUsers is false"
    for name, blamed in (("hostNetwork",) * 2, ("hostPID", "HostPID"), ("hostIPC", "HostIPC")):
        if spec.get(name):
            yield causes.forbidden(f"{field}.{blamed}", detail)
    for container, path in located_containers(spec, field):
        if "volumeDevices" in container:
            yield causes.forbidden(f"{path}.volumeDevices", detail)


def _operating_system(spec: Json, field: str) -> Iterator[Cause]:
    system = spec["os"]["name"]
    if not system:
        yield causes.required(f"{field}.os.name")
    elif system not in _FOREIGN_FIELDS:
        yield causes.not_supported(f"{field}.os", system, _FOREIGN_FIELDS)
    detail = f"cannot be set for a {system} pod"
    for holder, path in ((spec, field), *located_containers(spec, field)):
        for name in holder.get("securityContext", ()):
            if name in _FOREIGN_FIELDS.get(system, ()):
                yield causes.forbidden(f"{path}.securityContext.{name}", detail)
    for name in ("hostUsers", "hostPID", "hostIPC", "shareProcessNamespace"):
        if system == "windows" and name in spec:
            yield causes.forbidden(f"{field}.{name}", detail)


_host_process = at("securityContext.windowsOptions.hostProcess", None)


def _host_processes(spec: Json, field: str) -> Iterator[Cause]:
    """On Windows, a pod runs wholly on the host or not at all."""
    of_pod = _host_process(spec)
    on_host = set()
    for container, path in located_containers(spec, field):
        own = _host_process(container)
        if None not in (own, of_pod) and own != of_pod:
            blamed = f"{path}.securityContext.windowsOptions.hostProcess"
            yield causes.invalid(blamed, own, "must agree with the pod's hostProcess")
        on_host.add(bool(of_pod if own is None else own))
    if on_host == {True, False}:
        yield causes.invalid(field, "", "all containers must be host processes, or none")
    if True in on_host and not spec.get("hostNetwork"):
        yield causes.invalid(f"{field}.hostNetwork", False, "must be true for host processes")


def _has_windows_options(spec: Json) -> bool:
    holders = (spec, *all_containers(spec))
    return any("windowsOptions" in holder.get("securityContext", ()) for holder in holders)


ISOLATION = all_of(
    using(_host_namespaces),
    when(lambda spec: spec.get("hostUsers") is False, using(_own_users)),
    when(lambda spec: "os" in spec, using(_operating_system)),
    when(_has_windows_options, using(_host_processes)),
)
"""Rules across the whole of a pod's spec."""
