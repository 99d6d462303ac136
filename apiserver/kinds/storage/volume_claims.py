"""PersistentVolumeClaims."""

from collections.abc import Callable, Iterator

from apiplane.api import causes, names, quantity
from apiplane.api.causes import Cause
from apiplane.api.errors import Forbidden
from apiplane.api.objects import Json, dig
from apiplane.api.quantity import Quantity
from apiplane.rest.behavior import Write
from apiplane.rest.resource import Column
from apiplane.rest.tables import AGE, NAME
from apiplane.storage.record import Key
from apiserver.kinds.amounts import NON_NEGATIVE_AMOUNT, is_native, round_amounts
from apiserver.kinds.cells import UNSET, at
from apiserver.kinds.checks import each, each_value, fields, named, one_of, run, using, when
from apiserver.kinds.classes import default_class
from apiserver.kinds.declared import Declared, reach
from apiserver.kinds.pods.resources import equivalent
from apiserver.kinds.storage.claims import (
    ACCESS_MODE_ABBREVIATIONS,
    default_claim_spec,
    validate_claim_spec,
)
from apiserver.kinds.storage.classes import DEFAULT_MARKERS, STORAGE_CLASSES

CLASS_ANNOTATION = "volume.beta.kubernetes.io/storage-class"

_PLAIN_SOURCES = (("", "PersistentVolumeClaim"), ("snapshot.storage.k8s.io", "VolumeSnapshot"))
"""What `dataSource` could name before there was `dataSourceRef`."""


def _annotated_class(obj: Json) -> str | None:
    name: str | None = dig(obj, "metadata", "annotations", CLASS_ANNOTATION)
    return name


def storage_class(obj: Json) -> str:
    """Of a claim or a volume. The annotation is older than the field, and overrides it."""
    name = _annotated_class(obj)
    return obj["spec"].get("storageClassName", "") if name is None else name


def phase(obj: Json) -> str:
    return "Terminating" if "deletionTimestamp" in obj["metadata"] else obj["status"]["phase"]


def access_modes(holder: Json) -> str:
    modes = holder.get("accessModes", ())
    return ",".join(short for mode, short in ACCESS_MODE_ABBREVIATIONS.items() if mode in modes)


def class_annotation_warnings(obj: Json) -> Iterator[str]:
    if _annotated_class(obj) is not None:
        yield f"metadata.annotations[{CLASS_ANNOTATION}]: deprecated; use storageClassName"


def _size(obj: Json, *path: str) -> Quantity:
    return quantity.parse(dig(obj, *path, "storage") or "0")


def _requested(claim: Json) -> Quantity:
    return _size(claim, "spec", "resources", "requests")


def _once_bound(cell: Callable[[Json], str]) -> Callable[[Json], str]:
    return lambda claim: cell(claim) if "volumeName" in claim["spec"] else ""


def _settle_data_source(spec: Json, old: Json) -> None:
    # References to other namespaces are behind a feature gate that is off.
    if dig(spec, "dataSourceRef", "namespace") and "dataSourceRef" not in old:
        del spec["dataSourceRef"]
    source = spec.get("dataSource")
    if "dataSourceRef" in spec:
        reference = spec["dataSourceRef"]
        spec.setdefault("dataSource", {key: reference[key] for key in ("apiGroup", "kind", "name")})
    elif source is not None:
        if "dataSource" in old or (source["apiGroup"] or "", source["kind"]) in _PLAIN_SOURCES:
            spec["dataSourceRef"] = dict(source)
        else:
            del spec["dataSource"]


def _adopts_class(claim: Json, old: Json) -> bool:
    """A claim with no `storageClassName` may get one, which must be its annotation's if any."""
    name = claim["spec"].get("storageClassName")
    unset = name is not None and "storageClassName" not in old["spec"]
    return unset and _annotated_class(old) in (None, name)


def _frozen_part(spec: Json, free: set[str], resizable: bool) -> Json:
    frozen = {name: value for name, value in spec.items() if name not in free}
    if resizable:
        requests = {**spec["resources"].get("requests", {}), "storage": "0"}
        frozen["resources"] = {**spec["resources"], "requests": requests}
    return frozen


_RESOURCE_NAMES = each(
    named(names.qualified_name),
    when(lambda name: is_native(name) and not names.qualified_name(name), one_of("storage")),
    indexed=False,
)
_RESIZE_STATUS = one_of(
    "ControllerResizeInProgress",
    "ControllerResizeInfeasible",
    "NodeResizeInProgress",
    "NodeResizeInfeasible",
    "NodeResizePending",
)


def _resize_statuses(statuses: Json, field: str) -> list[Cause]:
    return run(each(_RESIZE_STATUS, indexed=False), statuses.values(), field)


class PersistentVolumeClaim(Declared):
    returns_deleted = True
    columns = (
        NAME,
        Column("Status", phase),
        Column("Volume", at("spec.volumeName")),
        Column("Capacity", _once_bound(at("status.capacity.storage", "0"))),
        Column("Access Modes", _once_bound(lambda claim: access_modes(claim["status"]))),
        Column("StorageClass", storage_class),
        Column("VolumeAttributesClass", at("spec.volumeAttributesClassName", UNSET)),
        AGE,
        Column("VolumeMode", at("spec.volumeMode"), priority=1),
    )
    rules = fields({"spec": using(validate_claim_spec)})
    status_rules = fields(
        {
            "capacity": each_value(NON_NEGATIVE_AMOUNT),
            "allocatedResources": (_RESOURCE_NAMES, each_value(NON_NEGATIVE_AMOUNT)),
            "allocatedResourceStatuses": (_RESOURCE_NAMES, using(_resize_statuses)),
        }
    )

    def default(self, obj: Json) -> None:
        default_claim_spec(obj["spec"])
        obj["status"].setdefault("phase", "Pending")
        for name in ("capacity", "allocatedResources"):
            for amounts in reach(obj["status"], name):
                round_amounts(amounts)

    def prepare(self, obj: Json, old: Json | None, subresource: str) -> None:
        if old is None:
            obj["status"] = {"phase": "Pending"}
        if not subresource:
            _settle_data_source(obj["spec"], old["spec"] if old else {})

    async def reserve(self, write: Write) -> None:
        claim, old = write.obj, write.old
        if claim is None:
            return
        classes = self.storages(*STORAGE_CLASSES)
        if old is None:
            unnamed = _annotated_class(claim) is None and "storageClassName" not in claim["spec"]
            if unnamed and (name := await default_class(classes, DEFAULT_MARKERS)):
                claim["spec"]["storageClassName"] = name
        elif _requested(claim) > _requested(old) and not any(self.validate(claim, old, "")):
            name = storage_class(claim)
            record = name and name == storage_class(old) and await classes.get(Key("", name))
            if not (record and record.load().get("allowVolumeExpansion")):
                why = "only a claim whose StorageClass allows volume expansion can be resized"
                raise Forbidden.of(write.request.subject, why)

    def validate_change(self, obj: Json, old: Json) -> Iterator[Cause]:
        spec, before, status = obj["spec"], old["spec"], old["status"]
        bound, adopts = status["phase"] == "Bound", _adopts_class(obj, old)
        moved = adopts and _annotated_class(obj) is None
        if not moved and (_annotated_class(obj) or "") != (_annotated_class(old) or ""):
            field = f"metadata.annotations.{CLASS_ANNOTATION}"
            yield causes.immutable(field, _annotated_class(obj))
        changeable = {
            "volumeName": "volumeName" not in before,
            "storageClassName": adopts,
            "volumeAttributesClassName": bound,
        }
        free = {name for name, allowed in changeable.items() if allowed}
        resizable = bound and "requests" in spec["resources"]
        if not equivalent(
            _frozen_part(spec, free, resizable), _frozen_part(before, free, resizable)
        ):
            detail = "is immutable, but for the size and attributes class of a bound claim"
            yield causes.forbidden("spec", detail)
        if _requested(obj) < _requested(old) and _requested(obj) <= _size(status, "capacity"):
            detail = "field can not be less than status.capacity"
            yield causes.forbidden("spec.resources.requests.storage", detail)
        if spec["volumeMode"] != before["volumeMode"]:
            yield causes.immutable("volumeMode", spec["volumeMode"])
        attributes = spec.get("volumeAttributesClassName")
        removed = not attributes and attributes != before.get("volumeAttributesClassName")
        if removed and "currentVolumeAttributesClassName" in status:
            yield causes.forbidden("spec.volumeAttributesClassName", "is in force, and must stay")

    def warnings(self, obj: Json, old: Json | None) -> Iterator[str]:
        yield from class_annotation_warnings(obj)
        for side in ("requests", "limits"):
            if (size := _size(obj, "spec", "resources", side)).value % 1:
                yield f'spec.resources.{side}[storage]: "{size}" is not a whole number of bytes'
