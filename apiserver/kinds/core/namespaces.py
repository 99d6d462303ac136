"""Namespaces, which outlive their deletion until `spec.finalizers` is empty."""

import re
from collections.abc import Iterator, Sequence
from typing import ClassVar

from apiplane.api import causes, names
from apiplane.api.causes import Cause
from apiplane.api.objects import Json, copy_fields, dig
from apiplane.rest.behavior import FieldPath
from apiplane.rest.resource import Column
from apiplane.rest.tables import AGE, NAME
from apiserver.kinds.base import BuiltIn
from apiserver.kinds.checks import holds, run

NAME_LABEL = "kubernetes.io/metadata.name"
CONTENT_FINALIZER = "kubernetes"
"""Stays in `spec.finalizers` until everything in the namespace is gone."""

_LEVELS = ("privileged", "baseline", "restricted")
_LEVEL = holds(_LEVELS.__contains__, f"must be one of {', '.join(_LEVELS)}")
_VERSION = holds(re.compile(r"latest|v1\.(?:0|[1-9][0-9]*)").fullmatch, "must be latest or v1.x")
_POD_SECURITY_LABELS = {
    f"pod-security.kubernetes.io/{mode}{suffix}": check
    for mode in ("enforce", "audit", "warn")
    for suffix, check in (("", _LEVEL), ("-version", _VERSION))
}


def _phase(namespace: Json) -> str:
    return str(namespace["status"].get("phase", ""))


def _label_with_name(metadata: Json) -> None:
    if name := metadata.get("name"):
        metadata.setdefault("labels", {})[NAME_LABEL] = name


class Namespace(BuiltIn):
    returns_deleted = True
    partial_updates = ("finalize",)
    columns = (NAME, Column("Status", _phase), AGE)
    selectable_fields: ClassVar = {"status.phase": _phase}

    def check_name(self, name: str) -> list[str]:
        return names.dns_label(name)

    def default(self, obj: Json) -> None:
        _label_with_name(obj["metadata"])
        obj["status"].setdefault("phase", "Active")

    def confine(self, obj: Json, old: Json | None, subresource: str) -> None:
        if old is None:
            obj["status"] = {"phase": "Active"}
        else:
            writable = {"status": "status", "finalize": "spec"}.get(subresource)
            copy_fields(old, obj, {"spec", "status"} - {writable})

    def unowned_fields(self, subresource: str) -> Sequence[FieldPath]:
        return (("spec",),) if subresource == "status" else (("status",),)

    def prepare(self, obj: Json, old: Json | None, subresource: str) -> None:
        _label_with_name(obj["metadata"])
        if old is None:
            finalizers = obj["spec"].setdefault("finalizers", [])
            if CONTENT_FINALIZER not in finalizers:
                finalizers.append(CONTENT_FINALIZER)

    def validate(self, obj: Json, old: Json | None, subresource: str) -> Iterator[Cause]:
        if subresource == "status":
            expected = "Terminating" if "deletionTimestamp" in obj["metadata"] else "Active"
            if _phase(obj) != expected:
                yield causes.invalid("status.Phase", _phase(obj), f"must be {expected} for now")
            return
        labels: Json = obj["metadata"].get("labels", {})
        before: Json = dig(old, "metadata", "labels") or {}
        for key, check in _POD_SECURITY_LABELS.items():
            if labels.get(key, before.get(key)) != before.get(key):
                yield from run(check, labels[key], f"metadata.labels[{key}]")
        for index, finalizer in enumerate(obj["spec"].get("finalizers", ())):
            field = f"spec.finalizers[{index}]" if subresource else "spec.finalizers"
            yield from names.check(names.qualified_name, finalizer, field)
            yield from names.check(self.check_finalizer, finalizer, field)

    def begin_deletion(self, obj: Json) -> None:
        obj["status"]["phase"] = "Terminating"

    def held(self, obj: Json) -> bool:
        return bool(obj["spec"].get("finalizers")) or super().held(obj)
