"""A pod's volumes, and how its containers mount them."""

from collections.abc import Iterator

from apiplane.api import causes, names
from apiplane.api.causes import Cause
from apiplane.api.objects import Json, dig
from apiserver.kinds.checks import (
    REQUIRED,
    Check,
    all_of,
    between,
    each,
    exactly_one,
    fields,
    forbidden,
    holds,
    named,
    one_of,
    present,
    renamed,
    required,
    run,
    using,
    when,
)
from apiserver.kinds.pods.environment import FILE_FIELD_REFERENCE, FILE_RESOURCE_REFERENCE
from apiserver.kinds.pods.volume_sources import CSI_DRIVER, NO_BACKSTEPS, SOURCES
from apiserver.kinds.storage.claims import check_template_metadata, validate_claim_spec

DESCENDING_PATH = all_of(
    holds(lambda path: not path.startswith("/"), "must be a relative path"), NO_BACKSTEPS
)
# The kubelet keeps its own links, such as `..data`, beside the files.
_FILE_PATH = required(
    DESCENDING_PATH, holds(lambda path: not path.startswith(".."), "must not start with '..'")
)
_MODE = holds(lambda mode: 0 <= mode <= 0o777, "must be between 0 and 0777 (octal), inclusive")
_KEY_FILES = each(fields({"key": REQUIRED, "path": _FILE_PATH, "mode": _MODE}))


def _one_reference(item: Json, field: str, found: list[Cause]) -> None:
    if "fieldRef" in item:
        FILE_FIELD_REFERENCE(item["fieldRef"], f"{field}.fieldRef", found)
        if "resourceFieldRef" in item:
            found.append(causes.invalid(field, "resource", "may set only one of its references"))
    elif "resourceFieldRef" in item:
        FILE_RESOURCE_REFERENCE(item["resourceFieldRef"], f"{field}.resourceFieldRef", found)
    else:
        found.append(causes.required(field, "needs fieldRef or resourceFieldRef"))


_FIELD_FILES = renamed(
    "", each(fields({"path": _FILE_PATH, "mode": _MODE}, _one_reference), indexed=False)
)
_PROJECTED_KEYS = fields({"name": REQUIRED, "items": _KEY_FILES})
_PROJECTION = fields(
    {
        "secret": _PROJECTED_KEYS,
        "configMap": _PROJECTED_KEYS,
        "downwardAPI": fields({"items": _FIELD_FILES}),
        "serviceAccountToken": fields({"expirationSeconds": between(600, 2**32)}),
    }
)
_TOKEN_PATH = fields({"path": _FILE_PATH})


def _projections(projected: Json, field: str) -> Iterator[Cause]:
    taken: set[str] = set()
    for index, source in enumerate(projected.get("sources") or ()):
        if len(source) > 1:
            yield causes.forbidden(f"{field}.sources[{index}]", "may name only one source")
        if "serviceAccountToken" in source:
            yield from run(_TOKEN_PATH, source["serviceAccountToken"], field)
        for item in (item for one in source.values() for item in one.get("items", ())):
            if item["path"] in taken:
                yield causes.invalid(field, item["path"], "conflicting duplicate paths")
            elif item["path"]:
                taken.add(item["path"])


_OWN_SOURCES: dict[str, Check] = {
    "emptyDir": fields(
        {"sizeLimit": when(lambda size: size[0] == "-", forbidden("must not be negative"))}
    ),
    "gitRepo": fields({"repository": REQUIRED, "directory": DESCENDING_PATH}),
    "secret": fields({"secretName": REQUIRED, "defaultMode": _MODE, "items": _KEY_FILES}),
    "persistentVolumeClaim": fields({"claimName": REQUIRED}),
    "downwardAPI": fields({"defaultMode": _MODE, "items": _FIELD_FILES}),
    "configMap": fields({"name": REQUIRED, "defaultMode": _MODE, "items": _KEY_FILES}),
    "projected": fields({"defaultMode": _MODE, "sources": each(_PROJECTION)}, using(_projections)),
    "csi": fields(
        {
            "driver": CSI_DRIVER,
            "nodePublishSecretRef": (
                fields({"name": REQUIRED}),
                renamed("", fields({"name": named(names.dns_subdomain)})),
            ),
        }
    ),
    "ephemeral": fields(
        {
            "volumeClaimTemplate": present(
                fields(
                    {"metadata": using(check_template_metadata), "spec": using(validate_claim_spec)}
                )
            )
        }
    ),
}
# Of two sources in one volume, the later in this order is the one refused.
_ORDER = """emptyDir hostPath gitRepo gcePersistentDisk awsElasticBlockStore secret nfs iscsi
glusterfs flocker persistentVolumeClaim rbd cinder cephfs quobyte downwardAPI fc flexVolume
configMap azureFile vsphereVolume photonPersistentDisk portworxVolume azureDisk storageos
projected scaleIO csi ephemeral"""
_ALL_SOURCES = {**SOURCES, **_OWN_SOURCES}
_ALL_SOURCES["gcePersistentDisk"] = renamed("persistentDisk", SOURCES["gcePersistentDisk"])


def _iscsi_name_length(volume: Json, field: str, found: list[Cause]) -> None:
    iscsi = volume.get("iscsi", {})
    if "initiatorName" in iscsi and len(volume["name"] + iscsi["targetPortal"]) > 63:
        detail = "with an initiatorName, must be under 64 characters together with targetPortal"
        found.append(causes.invalid(f"{field}.name", volume["name"], detail))


_VOLUME = fields(
    {"name": required(named(names.dns_label))},
    exactly_one(
        "volume type",
        {name: _ALL_SOURCES[name] for name in _ORDER.split()},
        aliases={"cephfs": "cephFS", "downwardAPI": "downwarAPI"},
    ),
    _iscsi_name_length,
)


def check_volumes(volumes: list[Json], field: str, found: list[Cause]) -> dict[str, Json]:
    """Returns the volumes, by name, that are sound enough to be mounted."""
    sound: dict[str, Json] = {}
    for index, volume in enumerate(volumes):
        before = len(found)
        _VOLUME(volume, f"{field}[{index}]", found)
        if volume["name"] in sound:
            found.append(causes.duplicate(f"{field}[{index}].name", volume["name"]))
        if len(found) == before:
            sound[volume["name"]] = volume
    return sound


def check_claim_names(volumes: list[Json], pod_name: str) -> Iterator[Cause]:
    """An ephemeral volume's claim is named after the pod and the volume."""
    pod_name = pod_name[:253]
    made = {f"{pod_name}-{volume['name']}" for volume in volumes if "ephemeral" in volume}
    for index, volume in enumerate(volumes):
        field, claim = f"spec.volumes[{index}]", dig(volume, "persistentVolumeClaim", "claimName")
        if claim in made:
            detail = "must not be the claim of one of the pod's ephemeral volumes"
            yield causes.invalid(f"{field}.persistentVolumeClaim.claimName", claim, detail)
        name = f"{pod_name}-{volume['name']}"
        if "ephemeral" in volume and pod_name and volume["name"] and names.dns_subdomain(name):
            yield causes.invalid(f"{field}.name", volume["name"], f'"{name}" cannot name a claim')


def _recursive_read_only(mount: Json, field: str) -> Iterator[Cause]:
    if mount.get("recursiveReadOnly") in ("Enabled", "IfPossible") and (
        not mount.get("readOnly") or mount.get("mountPropagation", "None") != "None"
    ):
        detail = "needs readOnly, and no mountPropagation"
        yield causes.forbidden(f"{field}.recursiveReadOnly", detail)


_MOUNT_OPTIONS = fields(
    {
        "subPath": DESCENDING_PATH,
        "subPathExpr": DESCENDING_PATH,
        "mountPropagation": one_of("Bidirectional", "HostToContainer", "None"),
        "recursiveReadOnly": one_of("Disabled", "Enabled", "IfPossible"),
    },
    using(_recursive_read_only),
)


def _check_uses(
    uses: list[Json], path_field: str, others: dict[str, str], volumes: dict[str, Json], field: str
) -> Iterator[Cause]:
    """Mounts or devices. `others` are the paths of the container's uses of the other sort."""
    taken: set[str] = set()
    taken_by_others = set(others.values())
    for index, use in enumerate(uses):
        name, path = use["name"], use[path_field]
        if not name:
            yield causes.required(f"{field}[{index}].name")
        if name not in volumes:
            yield causes.not_found(f"{field}[{index}].name", name)
        if name in others:
            yield causes.invalid(f"{field}[{index}].name", name, "is both mounted and a device")
        if not path:
            yield causes.required(f"{field}[{index}].{path_field}")
        if path in taken or path in taken_by_others:
            yield causes.invalid(f"{field}[{index}].{path_field}", path, "must be unique")
        taken.add(path)


def check_mounts(container: Json, volumes: dict[str, Json], field: str) -> Iterator[Cause]:
    mounts, field = container["volumeMounts"], f"{field}.volumeMounts"
    devices = {one["name"]: one["devicePath"] for one in container.get("volumeDevices", ())}
    yield from _check_uses(mounts, "mountPath", devices, volumes, field)
    for index, mount in enumerate(mounts):
        if len(mount) == 2:
            continue
        yield from run(_MOUNT_OPTIONS, mount, field)
        if "subPath" in mount and "subPathExpr" in mount:
            blamed = f"{field}[{index}].subPathExpr"
            yield causes.invalid(blamed, mount["subPathExpr"], "cannot stand beside subPath")
        if mount.get("mountPropagation") == "Bidirectional" and not dig(
            container, "securityContext", "privileged"
        ):
            detail = "Bidirectional is only for privileged containers"
            yield causes.forbidden(f"{field}.mountPropagation", detail)


def check_devices(container: Json, volumes: dict[str, Json], field: str) -> Iterator[Cause]:
    devices, field = container["volumeDevices"], f"{field}.volumeDevices"
    mounts = {one["name"]: one["mountPath"] for one in container.get("volumeMounts", ())}
    yield from _check_uses(devices, "devicePath", mounts, volumes, field)
    seen: set[str] = set()
    for index, device in enumerate(devices):
        name, blamed = device["name"], f"{field}[{index}]"
        yield from run(NO_BACKSTEPS, device["devicePath"], f"{blamed}.devicePath")
        if name in seen:
            yield causes.invalid(f"{blamed}.name", name, "must be unique")
        if name in volumes and not volumes[name].keys() & {"persistentVolumeClaim", "ephemeral"}:
            yield causes.invalid(f"{blamed}.name", name, "only a claim can be a block device")
        seen.add(name)
