"""What CSI drivers say of themselves, their nodes, their capacity and their attachments."""

from collections.abc import Iterator
from typing import ClassVar

from apiplane.api import causes, names
from apiplane.api.causes import Cause
from apiplane.api.objects import Json
from apiplane.api.selectors import validate_label_selector
from apiplane.rest.resource import Column
from apiplane.rest.tables import AGE, NAME
from apiserver.kinds.amounts import NON_NEGATIVE_AMOUNT
from apiserver.kinds.cells import NONE, PLAIN_COLUMNS, UNSET, at, count
from apiserver.kinds.checks import (
    NON_NEGATIVE,
    NOT_EMPTY,
    REQUIRED,
    between,
    distinct,
    each,
    fields,
    forbidden,
    holds,
    max_bytes,
    named,
    one_of,
    present,
    required,
    run,
    unique,
    using,
    when,
)
from apiserver.kinds.declared import Declared, reach
from apiserver.kinds.pods.volume_sources import CSI_DRIVER, default_source
from apiserver.kinds.storage.claims import ACCESS_MODES
from apiserver.kinds.storage.volumes import VOLUME_SOURCE

_SUBDOMAIN = named(names.dns_subdomain)


def _flag(title: str, name: str) -> Column:
    return Column(title, at(f"spec.{name}", False), type="boolean")


class CSIDriver(Declared):
    unconditional_update = False
    returns_deleted = True
    columns = (
        NAME,
        _flag("AttachRequired", "attachRequired"),
        _flag("PodInfoOnMount", "podInfoOnMount"),
        _flag("StorageCapacity", "storageCapacity"),
        Column(
            "TokenRequests",
            lambda obj: (
                ",".join(reach(obj, "spec.tokenRequests.audience"))
                if "tokenRequests" in obj["spec"]
                else UNSET
            ),
        ),
        _flag("RequiresRepublish", "requiresRepublish"),
        Column("Modes", lambda obj: ",".join(obj["spec"]["volumeLifecycleModes"]) or NONE),
        AGE,
    )
    defaults: ClassVar = {
        "spec": {
            "attachRequired": True,
            "podInfoOnMount": False,
            "storageCapacity": False,
            "requiresRepublish": False,
            "seLinuxMount": False,
            "fsGroupPolicy": "ReadWriteOnceWithFSType",
            "volumeLifecycleModes": ["Persistent"],
        }
    }
    dropped = ("spec.nodeAllocatableUpdatePeriodSeconds",)
    immutable = ("spec.volumeLifecycleModes",)
    rules = fields(
        {
            "spec": fields(
                {
                    "fsGroupPolicy": one_of("File", "None", "ReadWriteOnceWithFSType"),
                    "volumeLifecycleModes": each(one_of("Ephemeral", "Persistent"), indexed=False),
                    "tokenRequests": (
                        distinct("audience", blame=".audience"),
                        each(fields({"expirationSeconds": between(600, 2**32)})),
                    ),
                }
            )
        }
    )

    def prepare(self, obj: Json, old: Json | None, subresource: str) -> None:
        """This kind's generation counts changes from zero."""
        super().prepare(obj, old, subresource)
        if old and obj["spec"] != old["spec"]:
            obj["metadata"]["generation"] = old["metadata"].get("generation", 0) + 1

    def validate_change(self, obj: Json, old: Json) -> Iterator[Cause]:
        if obj["spec"]["attachRequired"] != old["spec"]["attachRequired"]:
            # Kubernetes spells the path so.
            yield causes.immutable("spec.attachedRequired", obj["spec"]["attachRequired"])


_NODE_DRIVER = fields(
    {
        "name": CSI_DRIVER,
        "nodeID": required(holds(lambda text: len(text) <= 256, "must be at most 256 characters")),
        "allocatable": fields({"count": NON_NEGATIVE}),
    }
)


def _topology_keys(driver: Json, field: str) -> Iterator[Cause]:
    seen = set()
    for key in driver["topologyKeys"] or ():
        if not key:
            yield causes.required(field, "a topology key must not be empty")
        if key in seen:
            yield causes.duplicate(field, key)
        seen.add(key)
        yield from names.check(names.qualified_name, key, field)


class CSINode(Declared):
    unconditional_update = False
    returns_deleted = True
    columns = (NAME, Column("Drivers", count("spec.drivers"), type="integer"), AGE)
    rules = fields(
        {"spec": fields({"drivers": (each(_NODE_DRIVER, using(_topology_keys)), unique("name"))})}
    )

    def validate_change(self, obj: Json, old: Json) -> Iterator[Cause]:
        before = {driver["name"]: driver for driver in reach(old, "spec.drivers")}
        for driver in reach(obj, "spec.drivers"):
            if before.get(driver["name"], driver) != driver:
                yield causes.immutable("spec.drivers", driver)


class CSIStorageCapacity(Declared):
    unconditional_update = False
    columns = PLAIN_COLUMNS
    immutable = ("nodeTopology", "storageClassName")
    rules = fields(
        {
            "nodeTopology": using(validate_label_selector),
            "storageClassName": _SUBDOMAIN,
            "capacity": NON_NEGATIVE_AMOUNT,
        }
    )


def _one_volume(source: Json, field: str) -> Iterator[Cause]:
    if not source:
        yield causes.required(field, "must specify inlineVolumeSpec or persistentVolumeName")
    elif len(source) > 1:
        yield causes.forbidden(field, "may not specify both")


_NOT_INLINE = forbidden("may not be specified for an inline volume")
_INLINE_VOLUME = fields(
    {
        "accessModes": ACCESS_MODES,
        "csi": present(),
        **dict.fromkeys(("claimRef", "capacity", "storageClassName", "nodeAffinity"), _NOT_INLINE),
        "persistentVolumeReclaimPolicy": when(lambda policy: policy != "Retain", _NOT_INLINE),
        "volumeMode": when(lambda mode: mode != "Filesystem", _NOT_INLINE),
    },
    VOLUME_SOURCE,
)
_ATTACHED_VOLUME = fields({"persistentVolumeName": NOT_EMPTY, "inlineVolumeSpec": _INLINE_VOLUME})
_NAMES = fields({"attacher": CSI_DRIVER, "source": fields({"persistentVolumeName": _SUBDOMAIN})})
_VOLUME_ERROR = fields({"message": max_bytes(1024)})


class VolumeAttachment(Declared):
    unconditional_update = False
    returns_deleted = True
    columns = (
        NAME,
        Column("Attacher", at("spec.attacher"), format="name"),
        Column("PV", at("spec.source.persistentVolumeName")),
        Column("Node", at("spec.nodeName")),
        Column("Attached", at("status.attached"), type="boolean"),
        AGE,
    )
    dropped = ("status.attachError.errorCode", "status.detachError.errorCode")
    immutable = ("spec",)
    rules = fields(
        {
            "spec": fields(
                {
                    "attacher": REQUIRED,
                    "nodeName": _SUBDOMAIN,
                    "source": (
                        using(_one_volume),
                        when(lambda one: len(one) == 1, _ATTACHED_VOLUME),
                    ),
                }
            )
        }
    )
    status_rules = fields({"attachError": _VOLUME_ERROR, "detachError": _VOLUME_ERROR})
    status_keeps_metadata = True

    def default(self, obj: Json) -> None:
        for spec in reach(obj, "spec.source.inlineVolumeSpec"):
            default_source(spec)

    def validate_creation(self, obj: Json) -> list[Cause]:
        return run(_NAMES, obj["spec"], "spec")
