"""Pods."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import ClassVar

from apiplane.api.causes import Cause
from apiplane.api.initializers import is_uninitialized
from apiplane.api.objects import Json, copy_fields, timestamp
from apiplane.rest.behavior import FieldPath, Write
from apiserver.kinds.base import BuiltIn
from apiserver.kinds.cells import at
from apiserver.kinds.pods import updates
from apiserver.kinds.pods.annotations import adopt_app_armor, check_annotation_changes
from apiserver.kinds.pods.bindings import BINDING
from apiserver.kinds.pods.columns import FINISHED_PHASES, POD_COLUMNS
from apiserver.kinds.pods.defaults import default_pod, drop_disabled
from apiserver.kinds.pods.evictions import EVICTION
from apiserver.kinds.pods.resources import equivalent, qos_class
from apiserver.kinds.pods.scheduling import resolve_label_keys
from apiserver.kinds.pods.spec import check_new_pod, check_pod
from apiserver.kinds.pods.status import carry_over, check_status
from apiserver.kinds.pods.warnings import name_warnings, template_warnings

_SELECTABLE: dict[str, Callable[[Json], str]] = {
    path: at(path)
    for path in (
        "spec.nodeName",
        "spec.restartPolicy",
        "spec.schedulerName",
        "spec.serviceAccountName",
        "status.phase",
        "status.podIP",
        "status.nominatedNodeName",
    )
}
_METADATA_OF_MAIN_RESOURCE = (
    "labels",
    "annotations",
    "finalizers",
    "ownerReferences",
    "generation",
    "deletionTimestamp",
)


def _initial_status(spec: Json) -> Json:
    status: Json = {"phase": "Pending", "qosClass": qos_class(spec)}
    if "schedulingGates" in spec:
        gated = {
            "type": "PodScheduled",
            "status": "False",
            "lastProbeTime": None,
            "lastTransitionTime": timestamp(),
            "reason": "SchedulingGated",
            "message": "The pod waits for its scheduling gates to be removed",
        }
        status["conditions"] = [gated]
    return status


def _is_initializing(old: Json, subresource: str) -> bool:
    """No node has seen the pod, so it may change as freely as a new one."""
    return not subresource and is_uninitialized(old)


class Pod(BuiltIn):
    has_generation = True
    returns_deleted = True
    columns = POD_COLUMNS
    subresources: ClassVar = {"binding": BINDING, "eviction": EVICTION}
    partial_updates = ("ephemeralcontainers", "resize")
    selectable_fields: ClassVar = _SELECTABLE | {
        "spec.host": _SELECTABLE["spec.nodeName"],
        "spec.hostNetwork": lambda pod: "true" if pod["spec"].get("hostNetwork") else "false",
        # Kubernetes takes this selector, though no pod has a value for it.
        "status.podIPs": lambda pod: "",
    }

    def default(self, obj: Json) -> None:
        default_pod(obj)

    def confine(self, obj: Json, old: Json | None, subresource: str) -> None:
        if old is None or subresource not in self.partial_updates:
            super().confine(obj, old, subresource)
            if old is not None and subresource:
                copy_fields(old["metadata"], obj["metadata"], ["ownerReferences"])
            return
        proposed = obj["spec"]
        copy_fields(old["metadata"], obj["metadata"], _METADATA_OF_MAIN_RESOURCE)
        obj["status"] = old["status"]
        if subresource == "resize":
            obj["spec"] = updates.resized(proposed, old["spec"])
        else:
            obj["spec"] = dict(old["spec"])
            copy_fields(proposed, obj["spec"], ["ephemeralContainers"])

    def unowned_fields(self, subresource: str) -> Sequence[FieldPath]:
        if subresource == "status":
            return (("spec",), ("metadata", "deletionTimestamp"), ("metadata", "ownerReferences"))
        return (("status",),)

    def prepare(self, obj: Json, old: Json | None, subresource: str) -> None:
        if old is not None and subresource == "status":
            carry_over(obj["status"], old["status"])
            return
        drop_disabled(obj["spec"])
        if old is None:
            obj["status"] = _initial_status(obj["spec"])
            resolve_label_keys(obj)
        elif _is_initializing(old, subresource):
            obj["status"] = obj["status"] | {"qosClass": qos_class(obj["spec"])}

    async def reserve(self, write: Write) -> None:
        # Only here can a change to the pod come with a warning.
        if write.old is None and write.obj is not None:
            write.request.warnings += adopt_app_armor(write.obj)

    def changes_generation(self, obj: Json, old: Json) -> bool:
        return not equivalent(obj["spec"], old["spec"])

    def validate(self, obj: Json, old: Json | None, subresource: str) -> Iterator[Cause]:
        if old is not None and (obstacle := updates.obstacle(obj, old, subresource)):
            yield obstacle
            return
        if subresource != "status":
            yield from check_pod(obj)
        if old is None or _is_initializing(old, subresource):
            yield from check_new_pod(obj)
            return
        yield from check_annotation_changes(obj, old)
        if subresource == "status":
            yield from check_status(obj, old)
        elif subresource == "resize":
            yield from updates.check_resize(obj, old)
        elif subresource:
            yield from updates.check_ephemeral_change(obj["spec"], old["spec"])
        elif obj["spec"] != old["spec"]:
            yield from updates.check_spec_change(obj["spec"], old["spec"])

    def warnings(self, obj: Json, old: Json | None) -> Iterable[str]:
        return (*name_warnings(obj), *template_warnings(obj, "")) if old is None else ()

    def row_conditions(self, obj: Json) -> list[Json]:
        if (phase := obj["status"].get("phase")) not in FINISHED_PHASES:
            return []
        message = f"The pod has {phase.lower()}."
        return [{"type": "Completed", "status": "True", "reason": phase, "message": message}]

    def grace_period(self, obj: Json, requested: int | None) -> int:
        if "nodeName" not in obj["spec"] or obj["status"].get("phase") in FINISHED_PHASES:
            return 0
        period: int = (
            obj["spec"]["terminationGracePeriodSeconds"] if requested is None else requested
        )
        return 1 if period < 0 else period
