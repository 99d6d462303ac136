"""Annotations of pods that have a meaning, most of them forerunners of fields."""

import re
from collections.abc import Iterator

import msgspec

from apiplane.api import causes
from apiplane.api.causes import Cause
from apiplane.api.objects import Json, dig
from apiserver.kinds.checks import run
from apiserver.kinds.pods.containers import all_containers, is_windows, located_containers
from apiserver.kinds.pods.scheduling import TOLERATIONS
from apiserver.kinds.pods.security import APP_ARMOR_PROFILE
from apiserver.kinds.pods.volumes import DESCENDING_PATH

MIRROR = "kubernetes.io/config.mirror"
APP_ARMOR = "container.apparmor.security.beta.kubernetes.io/"
APP_ARMOR_ADVICE = 'deprecated since v1.30; use the "appArmorProfile" field instead'
POD_SECCOMP = "seccomp.security.alpha.kubernetes.io/pod"
CONTAINER_SECCOMP = "container.seccomp.security.alpha.kubernetes.io/"

_TOLERATIONS = "scheduler.alpha.kubernetes.io/tolerations"
_DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"
_LOCAL = "localhost/"
_APP_ARMOR_TYPES = {"unconfined": "Unconfined", "runtime/default": "RuntimeDefault"}
_SECCOMP_TYPES = _APP_ARMOR_TYPES | {"docker/default": "RuntimeDefault"}


class _Toleration(msgspec.Struct, rename="camel", omit_defaults=True):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""
    toleration_seconds: int | None = None


def _profile(annotation: str, types: dict[str, str]) -> Json | None:
    """The field that says the same as an annotation."""
    if annotation.startswith(_LOCAL):
        return {"type": "Localhost", "localhostProfile": annotation.removeprefix(_LOCAL)}
    return {"type": types[annotation]} if annotation in types else None


def _check_tolerations(text: str, field: str) -> list[Cause]:
    try:
        tolerations = msgspec.json.decode(text or "null", type=list[_Toleration] | None)
    except (msgspec.DecodeError, RecursionError):
        return [causes.invalid(field, _TOLERATIONS, "must be a JSON list of tolerations")]
    return run(TOLERATIONS, msgspec.to_builtins(tolerations or []), f"{field}.{_TOLERATIONS}")


def _is_cost(text: str) -> bool:
    return bool(re.fullmatch("0|-0*+[0-9]{0,10}(?<!-)|[1-9][0-9]{0,9}", text)) and (
        -(2**31) <= float(text) < 2**31
    )


def check_annotations(annotations: dict[str, str], spec: Json, field: str) -> Iterator[Cause]:
    containers = {container["name"] for container in all_containers(spec)}
    for key, value in annotations.items():
        if key == MIRROR and "nodeName" not in spec:
            yield causes.invalid(f"{field}[{key}]", value, "a mirror pod needs spec.nodeName")
        elif key == _TOLERATIONS:
            yield from _check_tolerations(value, field)
        elif key == _DELETION_COST and not _is_cost(value):
            yield causes.invalid(f"{field}[{key}]", value, "must be a 32bit integer")
        elif key == POD_SECCOMP or key.startswith(CONTAINER_SECCOMP):
            if value.startswith(_LOCAL):
                yield from run(DESCENDING_PATH, value.removeprefix(_LOCAL), f"{field}.{key}")
            elif value not in _SECCOMP_TYPES:
                yield causes.invalid(f"{field}.{key}", value, "must be a valid seccomp profile")
        elif key.startswith(APP_ARMOR):
            if key.removeprefix(APP_ARMOR) not in containers:
                yield causes.invalid(f"{field}[{key}]", key, "container not found")
            if value and not _profile(value, _APP_ARMOR_TYPES):
                yield causes.invalid(f"{field}[{key}]", value, "must be a valid AppArmor profile")


def check_annotation_changes(pod: Json, old: Json) -> Iterator[Cause]:
    now, before = (one["metadata"].get("annotations", {}) for one in (pod, old))
    for key in now.keys() | before.keys():
        if (key == MIRROR or key.startswith(APP_ARMOR)) and now.get(key) != before.get(key):
            field = f"metadata.annotations[{key}]"
            yield causes.forbidden(field, "may not be added, changed or removed")


def adopt_app_armor(pod: Json) -> list[str]:
    """Give a new pod's containers the profiles that its annotations name. Returns warnings."""
    annotations, spec = pod["metadata"].get("annotations"), pod["spec"]
    if not annotations or is_windows(spec):
        return []
    warnings = []
    for container in all_containers(spec):
        key = APP_ARMOR + container["name"]
        if key not in annotations or dig(container, "securityContext", "appArmorProfile"):
            continue
        profile = _profile(annotations[key], _APP_ARMOR_TYPES)
        if profile and profile == spec["securityContext"].get("appArmorProfile"):
            continue
        warnings.append(f"metadata.annotations[{key}]: {APP_ARMOR_ADVICE}")
        if profile and not run(APP_ARMOR_PROFILE, profile):
            container.setdefault("securityContext", {})["appArmorProfile"] = profile
    return warnings


def _disagreement(
    profile: Json | None, annotation: str | None, types: dict[str, str], field: str
) -> Iterator[Cause]:
    if not profile or annotation is None or profile["type"] not in ("Localhost", *types.values()):
        return
    named = _profile(annotation, types) or {}
    for name in named or ["type"]:
        if named.get(name) != profile.get(name):
            yield causes.forbidden(f"{field}.{name}", "must agree with the annotation")
            return


def check_profiles_agree(annotations: dict[str, str], spec: Json, field: str) -> Iterator[Cause]:
    """A profile that is given both as a field and as an annotation."""
    of_pod, path = spec["securityContext"], f"{field}.securityContext.seccompProfile"
    annotation = annotations.get(POD_SECCOMP)
    yield from _disagreement(of_pod.get("seccompProfile"), annotation, _SECCOMP_TYPES, path)
    for container, path in located_containers(spec, field):
        own, name = container.get("securityContext", {}), container["name"]
        yield from _disagreement(
            own.get("seccompProfile"),
            annotations.get(CONTAINER_SECCOMP + name),
            _SECCOMP_TYPES,
            f"{path}.securityContext.seccompProfile",
        )
        if not is_windows(spec):
            yield from _disagreement(
                own.get("appArmorProfile", of_pod.get("appArmorProfile")),
                annotations.get(APP_ARMOR + name),
                _APP_ARMOR_TYPES,
                f"{path}.securityContext.appArmorProfile",
            )
