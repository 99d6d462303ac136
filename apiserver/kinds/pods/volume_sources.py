"""The kinds of storage that both a pod's volume and a PersistentVolume can name."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from apiplane.api import causes, names
from apiplane.api.causes import Cause
from apiplane.api.objects import Json
from apiserver.kinds.checks import (
    REQUIRED,
    Check,
    between,
    fields,
    fill,
    holds,
    max_bytes,
    named,
    one_of,
    or_zero,
    renamed,
    required,
    unless_empty,
    using,
    when,
)

_DEFAULTS: Mapping[str, Mapping[str, Any]] = {
    "hostPath": {"type": ""},
    "iscsi": {"iscsiInterface": "default"},
    "rbd": {"pool": "rbd", "user": "admin", "keyring": "/etc/ceph/keyring"},
    "azureDisk": {
        "cachingMode": "ReadWrite",
        "fsType": "ext4",
        "readOnly": False,
        "kind": "Shared",
    },
    "scaleIO": {"storageMode": "ThinProvisioned", "fsType": "xfs"},
}


def default_source(holder: Json) -> None:
    """`holder` is a pod's volume or a PersistentVolume's spec."""
    for name in holder.keys() & _DEFAULTS.keys():
        fill(holder[name], _DEFAULTS[name])


NO_BACKSTEPS = holds(lambda path: ".." not in path.split("/"), "must not contain '..'")
ABSOLUTE_PATH = holds(lambda path: path.startswith("/"), "must be an absolute path")
CSI_DRIVER = or_zero(
    "", REQUIRED.check, max_bytes(63), named(lambda name: names.dns_subdomain(name.lower()))
)

_BYTE = between(0, 255)
_SECRET_NAME = fields({"name": REQUIRED})
_ISCSI_NAME = holds(
    re.compile(
        r"iqn\.\d{4}-\d\d\.[A-Za-z0-9.-]+:[^,;*&$|\s]+|eui.[A-Za-z0-9]{16}|naa.[A-Za-z0-9]{32}"
    ).fullmatch,
    "must be an iSCSI name in the iqn, eui or naa format",
)


def _fibre_channel(source: Json, field: str) -> Iterator[Cause]:
    targets, identifiers = source.get("targetWWNs"), source.get("wwids")
    if not targets and not identifiers:
        yield causes.required(f"{field}.targetWWNs", "must specify either targetWWNs or wwids")
    if targets and identifiers:
        yield causes.invalid(f"{field}.targetWWNs", targets, "may not be set together with wwids")
    if targets and "lun" not in source:
        yield causes.required(f"{field}.lun", "targetWWNs need a lun")
    elif targets and not 0 <= source["lun"] <= 255:
        yield causes.invalid(f"{field}.lun", source["lun"], "must be between 0 and 255, inclusive")


def _flocker(source: Json, field: str) -> Iterator[Cause]:
    if "datasetName" not in source and "datasetUUID" not in source:
        yield causes.required(field, "must specify either datasetName or datasetUUID")
    if "datasetName" in source and "datasetUUID" in source:
        yield causes.invalid(field, "resource", "may not set both datasetName and datasetUUID")


def _flex_options(options: Json, field: str) -> Iterator[Cause]:
    for key in options:
        if f".{key.partition('/')[0].lower()}".endswith((".kubernetes.io", ".k8s.io")):
            yield causes.invalid(f"{field}[{key}]", key, "kubernetes.io and k8s.io are reserved")


def _quobyte_registry(source: Json, field: str) -> Iterator[Cause]:
    detail = "must be host:port pairs, separated by commas"
    registry = source.get("registry")
    if not registry:
        yield causes.required(f"{field}.registry", detail)
    elif len(source.get("tenant", "")) > 64:
        yield causes.required(f"{field}.tenant", "must be a UUID of at most 64 characters")
    else:
        for pair in registry.split(","):
            if not re.fullmatch(r"(?:\[[^][]*\]|[^][:]*):[^][:]*", pair):
                yield causes.invalid(f"{field}.registry", registry, detail)


def _azure_disk_uri(source: Json, field: str) -> Iterator[Cause]:
    start = "/subscriptions/" if source["kind"] == "Managed" else "https://"
    if not source["diskURI"].startswith(start):
        yield causes.not_supported(f"{field}.diskURI", source["diskURI"], [f"{start}..."])


SOURCES: Mapping[str, Check] = {
    "hostPath": fields(
        {
            "path": required(NO_BACKSTEPS),
        },
        when(
            lambda source: source["path"],
            fields(
                {
                    "type": one_of(
                        "",
                        "BlockDevice",
                        "CharDevice",
                        "Directory",
                        "DirectoryOrCreate",
                        "File",
                        "FileOrCreate",
                        "Socket",
                    )
                }
            ),
        ),
    ),
    "gcePersistentDisk": fields({"pdName": REQUIRED, "partition": _BYTE}),
    "awsElasticBlockStore": fields({"volumeID": REQUIRED, "partition": _BYTE}),
    "nfs": fields({"server": REQUIRED, "path": REQUIRED}, fields({"path": ABSOLUTE_PATH})),
    "iscsi": fields(
        {
            "targetPortal": REQUIRED,
            "iqn": required(_ISCSI_NAME),
            "lun": _BYTE,
            "initiatorName": renamed("initiatorname", _ISCSI_NAME),
        },
        when(
            lambda source: (
                (source.get("chapAuthDiscovery") or source.get("chapAuthSession"))
                and "secretRef" not in source
            ),
            fields({"secretRef": REQUIRED}),
        ),
    ),
    "glusterfs": fields({"endpoints": REQUIRED, "path": REQUIRED}),
    "flocker": fields(
        {"datasetName": holds(lambda name: "/" not in name, "must not contain '/'")},
        using(_flocker),
    ),
    "rbd": fields({"monitors": REQUIRED, "image": REQUIRED}),
    "cinder": fields({"volumeID": REQUIRED, "secretRef": _SECRET_NAME}),
    "cephfs": fields({"monitors": REQUIRED}),
    "quobyte": fields({"volume": REQUIRED}, using(_quobyte_registry)),
    "fc": using(_fibre_channel),
    "flexVolume": fields({"driver": REQUIRED, "options": using(_flex_options)}),
    "azureFile": fields({"secretName": REQUIRED, "shareName": REQUIRED}),
    "vsphereVolume": fields({"volumePath": REQUIRED}),
    "photonPersistentDisk": fields({"pdID": REQUIRED}),
    "portworxVolume": fields({"volumeID": REQUIRED}),
    "azureDisk": fields(
        {
            "diskName": REQUIRED,
            "diskURI": REQUIRED,
            "cachingMode": one_of("None", "ReadOnly", "ReadWrite"),
            "kind": one_of("Dedicated", "Managed", "Shared"),
        },
        using(_azure_disk_uri),
    ),
    "storageos": fields(
        {
            "volumeName": required(named(names.dns_label)),
            "volumeNamespace": unless_empty(named(names.dns_label)),
            "secretRef": _SECRET_NAME,
        }
    ),
    "scaleIO": fields({"gateway": REQUIRED, "system": REQUIRED, "volumeName": REQUIRED}),
}
"""By field name, as a pod's volume has them. A PersistentVolume adds secrets' namespaces."""
