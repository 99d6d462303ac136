"""Holds pods to the security standard that their namespace's labels name."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from apiplane.api.errors import Forbidden, Subject
from apiplane.api.objects import Json, dig
from apiplane.rest.behavior import Admission, Write
from apiplane.storage.cache import CachedStorage
from apiplane.storage.contract import Scope
from apiplane.storage.record import Key
from apiserver.kinds.pods.standards import LATEST, LEVELS, violations

_LABEL = "pod-security.kubernetes.io/"
_RELEASE = re.compile(r"v1\.(0|[1-9][0-9]{0,5})")
_TEMPLATES = {
    ("", "pods"): (),
    ("", "podtemplates"): ("template",),
    ("", "replicationcontrollers"): ("spec", "template"),
    ("batch", "cronjobs"): ("spec", "jobTemplate", "spec", "template"),
    ("batch", "jobs"): ("spec", "template"),
    **{
        ("apps", plural): ("spec", "template")
        for plural in ("daemonsets", "deployments", "replicasets", "statefulsets")
    },
}
_MAX_PODS_REVIEWED = 500


class _Standard(NamedTuple):
    level: str
    version: str

    @classmethod
    def named(cls, labels: Mapping[str, str], mode: str) -> "_Standard":
        level = labels.get(_LABEL + mode, "privileged")
        version = labels.get(f"{_LABEL}{mode}-version", "latest")
        return cls(level if level in LEVELS else "restricted", version)

    def complaint(self, template: Json) -> str:
        release = int(match[1]) if (match := _RELEASE.fullmatch(self.version)) else LATEST
        faults = ", ".join(violations(template, self.level, min(release, LATEST)))
        return faults and f'PodSecurity "{self.level}:{self.version}": {faults}'


def _images(pod: Json) -> list[object]:
    kinds = ("containers", "initContainers", "ephemeralContainers")
    return [[each.get("image") for each in pod["spec"].get(kind, ())] for kind in kinds]


class PodSecurity(Admission):
    def __init__(self, namespaces: CachedStorage, pods: CachedStorage) -> None:
        self._namespaces = namespaces
        self._pods = pods

    async def validate(self, write: Write) -> None:
        request, obj, old = write.request, write.obj, write.old
        if obj is None or request.subresource not in ("", "ephemeralcontainers"):
            return
        if write.resource.storage is self._namespaces and old is not None:
            self._review_pods(write, obj["metadata"], old["metadata"])
        if (path := _TEMPLATES.get((request.group, request.resource))) is None:
            return
        # Nothing else that an update can change in a pod bears on a standard.
        if not path and old is not None and not write.is_forming and _images(obj) == _images(old):
            return
        namespace = await write.rely_on(self._namespaces, Key("", request.namespace))
        labels, template = namespace.labels if namespace else {}, dig(obj, *path) or {}
        enforced, warned = (_Standard.named(labels, mode) for mode in ("enforce", "warn"))
        if not path and (complaint := enforced.complaint(template)):
            raise Forbidden.of(
                Subject("", "pods", obj["metadata"]["name"]), f"violates {complaint}"
            )
        if complaint := (warned if f"{_LABEL}warn" in labels else enforced).complaint(template):
            request.warnings.append(f"would violate {complaint}")

    def _review_pods(self, write: Write, meta: Json, old: Json) -> None:
        """Tell whoever changes a namespace's standard which pods already break it."""
        standard, former = (_Standard.named(m.get("labels", {}), "enforce") for m in (meta, old))
        is_looser = standard.version == former.version and (
            LEVELS.index(standard.level) <= LEVELS.index(former.level)
        )
        if is_looser or standard.level == "privileged":
            return
        for record in self._pods.peek_all(Scope(meta["name"]))[:_MAX_PODS_REVIEWED]:
            if record.body and (complaint := standard.complaint(record.load())):
                write.request.warnings.append(f"the pod {record.key.name} violates {complaint}")
