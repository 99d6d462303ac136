"""Volumes, their claims and classes, and what CSI drivers publish."""

from collections.abc import Mapping

from apiserver.kinds.base import BuiltIn
from apiserver.kinds.storage.classes import StorageClass, VolumeAttributesClass
from apiserver.kinds.storage.csi import CSIDriver, CSINode, CSIStorageCapacity, VolumeAttachment
from apiserver.kinds.storage.volume_claims import PersistentVolumeClaim
from apiserver.kinds.storage.volumes import PersistentVolume

KINDS: Mapping[tuple[str, str], type[BuiltIn]] = {
    ("v1", "PersistentVolume"): PersistentVolume,
    ("v1", "PersistentVolumeClaim"): PersistentVolumeClaim,
    ("storage.k8s.io/v1", "CSIDriver"): CSIDriver,
    ("storage.k8s.io/v1", "CSINode"): CSINode,
    ("storage.k8s.io/v1", "CSIStorageCapacity"): CSIStorageCapacity,
    ("storage.k8s.io/v1", "StorageClass"): StorageClass,
    ("storage.k8s.io/v1", "VolumeAttachment"): VolumeAttachment,
    ("storage.k8s.io/v1", "VolumeAttributesClass"): VolumeAttributesClass,
}
