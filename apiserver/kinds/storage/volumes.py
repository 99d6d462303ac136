"""PersistentVolumes."""

import posixpath
from collections.abc import Iterator
from typing import ClassVar

from apiplane.api import causes, names
from apiplane.api.causes import Cause
from apiplane.api.objects import Json, dig, timestamp
from apiplane.rest.resource import Column
from apiplane.rest.tables import AGE, NAME
from apiserver.kinds.amounts import POSITIVE_AMOUNT, round_amounts
from apiserver.kinds.cells import UNSET, at
from apiserver.kinds.checks import (
    NOT_EMPTY,
    REQUIRED,
    Check,
    Rule,
    all_of,
    each_value,
    exactly_one,
    fields,
    forbidden,
    named,
    one_of,
    or_zero,
    present,
    renamed,
    required,
    using,
    when,
)
from apiserver.kinds.declared import Declared, locate
from apiserver.kinds.node_labels import deprecated_label
from apiserver.kinds.pods.node_selectors import NODE_SELECTOR
from apiserver.kinds.pods.volume_sources import CSI_DRIVER, NO_BACKSTEPS, SOURCES, default_source
from apiserver.kinds.storage.claims import ACCESS_MODES, CLASS_NAME, VOLUME_MODE
from apiserver.kinds.storage.volume_claims import (
    access_modes,
    class_annotation_warnings,
    phase,
    storage_class,
)

_FULL_SECRET = fields({"secretRef": fields({"namespace": REQUIRED})})
_CSI_SECRET = fields(
    {"name": required(named(names.dns_subdomain)), "namespace": required(named(names.dns_label))}
)
_CSI_SECRET_USES = ("controllerPublish", "controllerExpand", "nodePublish", "nodeExpand")
_CSI: dict[str, Rule] = {"driver": CSI_DRIVER, "volumeHandle": REQUIRED}
_CSI |= {f"{use}SecretRef": _CSI_SECRET for use in _CSI_SECRET_USES}

_OWN_RULES: dict[str, Check] = {
    "glusterfs": fields({"endpointsNamespace": named(names.dns_label)}),
    "iscsi": fields({"secretRef": fields({"name": REQUIRED})}),
    "cinder": _FULL_SECRET,
    "storageos": _FULL_SECRET,
    "azureFile": fields({"secretNamespace": NOT_EMPTY}),
    "local": fields({"path": required(NO_BACKSTEPS)}),
    "csi": fields(_CSI),
}
_PRECEDENCE = (
    *("hostPath", "gcePersistentDisk", "awsElasticBlockStore", "glusterfs", "flocker", "nfs"),
    *(
        "rbd",
        "cephfs",
        "quobyte",
        "iscsi",
        "cinder",
        "fc",
        "flexVolume",
        "azureFile",
        "vsphereVolume",
    ),
    *("photonPersistentDisk", "portworxVolume", "azureDisk", "scaleIO", "local", "storageos"),
    "csi",
)
"""Of several sources, the first is checked and the others are refused."""
_SOURCES = {
    name: all_of(*(table[name] for table in (SOURCES, _OWN_RULES) if name in table))
    for name in _PRECEDENCE
} | {"gcePersistentDisk": renamed("persistentDisk", SOURCES["gcePersistentDisk"])}
_RETIRED_SOURCES = ("cephfs", "glusterfs", "photonPersistentDisk", "rbd", "scaleIO", "storageos")


def _capacity(capacity: Json, field: str) -> Iterator[Cause]:
    if not capacity:
        yield causes.required(field)
    if list(capacity) != ["storage"]:
        yield causes.not_supported(field, capacity, ["storage"])


def _recycles_root(spec: Json) -> bool:
    path = posixpath.normpath(dig(spec, "hostPath", "path") or ".")
    return not path.strip("/") and spec["persistentVolumeReclaimPolicy"] == "Recycle"


VOLUME_SOURCE = all_of(
    exactly_one("volume type", _SOURCES, aliases={"cephfs": "cephFS"}),
    when(
        lambda spec: next(filter(spec.__contains__, _PRECEDENCE), "") == "local",
        fields({"nodeAffinity": present()}),
    ),
)
_SPEC = fields(
    {
        "accessModes": ACCESS_MODES,
        "capacity": or_zero({}, using(_capacity), each_value(POSITIVE_AMOUNT)),
        "persistentVolumeReclaimPolicy": one_of("Delete", "Recycle", "Retain"),
        "nodeAffinity": fields({"required": present(NODE_SELECTOR)}),
        "storageClassName": CLASS_NAME,
        "volumeMode": VOLUME_MODE,
        "volumeAttributesClassName": (NOT_EMPTY, CLASS_NAME),
    },
    VOLUME_SOURCE,
    when(lambda spec: "volumeAttributesClassName" in spec, fields({"csi": present()})),
    when(
        _recycles_root,
        fields({"persistentVolumeReclaimPolicy": forbidden("may not recycle the host's '/'")}),
    ),
)


def _source(spec: Json, old: Json) -> Json:
    """What of `spec` may not differ from `old`. The secret for expansion can be added later."""
    source = {name: spec[name] for name in spec.keys() & _SOURCES.keys()}
    if "csi" in source and not dig(old, "csi", "controllerExpandSecretRef"):
        source["csi"] = {**source["csi"], "controllerExpandSecretRef": None}
    return source


def _claim(volume: Json) -> str:
    claim = volume["spec"].get("claimRef")
    return "" if claim is None else f"{claim.get('namespace', '')}/{claim.get('name', '')}"


class PersistentVolume(Declared):
    returns_deleted = True
    columns = (
        NAME,
        Column("Capacity", at("spec.capacity.storage")),
        Column("Access Modes", lambda volume: access_modes(volume["spec"])),
        Column("Reclaim Policy", at("spec.persistentVolumeReclaimPolicy")),
        Column("Status", phase),
        Column("Claim", _claim),
        Column("StorageClass", storage_class),
        Column("VolumeAttributesClass", at("spec.volumeAttributesClassName", UNSET)),
        Column("Reason", at("status.reason")),
        AGE,
        Column("VolumeMode", at("spec.volumeMode"), priority=1),
    )
    defaults: ClassVar = {
        "spec": {"persistentVolumeReclaimPolicy": "Retain", "volumeMode": "Filesystem"},
        "status": {"phase": "Pending"},
    }
    rules = fields({"spec": _SPEC})

    def default(self, obj: Json) -> None:
        super().default(obj)
        default_source(obj["spec"])
        round_amounts(obj["spec"].get("capacity", {}))

    def prepare(self, obj: Json, old: Json | None, subresource: str) -> None:
        since = "lastPhaseTransitionTime"
        if old is None:
            obj["status"] = {"phase": "Pending", since: timestamp()}
        elif subresource:
            status, before = obj["status"], old["status"]
            if status["phase"] == before["phase"]:
                status.setdefault(since, before[since])
            elif status.get(since) in (None, before[since]):
                status[since] = timestamp()

    def validate_change(self, obj: Json, old: Json) -> Iterator[Cause]:
        spec, before = obj["spec"], old["spec"]
        if _source(spec, before) != _source(before, before):
            yield causes.forbidden("spec.persistentvolumesource", "is immutable after creation")
        for name in ("volumeMode", "nodeAffinity"):
            if name in before and spec.get(name) != before[name]:
                yield causes.immutable(name, spec.get(name))
        if "volumeAttributesClassName" in before.keys() - spec.keys():
            yield causes.forbidden("spec.volumeAttributesClassName", "may not be removed")

    def warnings(self, obj: Json, old: Json | None) -> Iterator[str]:
        spec = obj["spec"]
        yield from class_annotation_warnings(obj)
        if spec["persistentVolumeReclaimPolicy"] == "Recycle":
            yield "spec.persistentVolumeReclaimPolicy: Recycle is deprecated; provision dynamically"
        keys = "spec.nodeAffinity.required.nodeSelectorTerms.matchExpressions.key"
        for field, key in locate(obj, keys):
            yield from deprecated_label(key, field)
        for name in _RETIRED_SOURCES:
            if name in spec:
                yield f"spec.{name}: deprecated, and no longer functional"
