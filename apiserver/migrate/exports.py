"""Takes out of an exported object what its former server put in."""

from apiplane.api.objects import Json, copy_fields, dig, encode
from apiplane.schema.builtin import builtin_resources
from apiserver.migrate.schemas import Note

FORMER_OWNERS = "apiplane.dev/former-owners"

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_SERVER_METADATA = (
    *("uid", "resourceVersion", "generation", "selfLink", "managedFields", "creationTimestamp"),
    *("deletionTimestamp", "deletionGracePeriodSeconds", "initializers", "clusterName"),
)
_SERVER_ANNOTATIONS = (
    _LAST_APPLIED,
    "deployment.kubernetes.io/revision",
    "deprecated.daemonset.template.generation",
)
_SERVER_FINALIZERS = ("customresourcecleanup.apiextensions.k8s.io", "foregroundDeletion")
_JOB_LABELS = ("controller-uid", "batch.kubernetes.io/controller-uid")


def clean(obj: Json, note: Note) -> None:
    meta = obj["metadata"]
    if "uid" in meta:
        _drop_allocations(obj, note)
    # A custom object's status may be its user's own data, so it stays.
    group = obj["apiVersion"].rpartition("/")[0]
    if any((each.group, each.kind) == (group, obj["kind"]) for each in builtin_resources()):
        obj.pop("status", None)
    annotations = meta["annotations"] = meta.get("annotations") or {}
    if owners := meta.pop("ownerReferences", None):
        annotations[FORMER_OWNERS] = encode(owners).decode()
        note(
            f"moved its ownerReferences to the annotation {FORMER_OWNERS}: "
            "its owners will get new uids, and it would be collected as garbage"
        )
    copy_fields({}, annotations, _SERVER_ANNOTATIONS)
    copy_fields({}, meta, _SERVER_METADATA)
    meta["finalizers"] = [f for f in meta.get("finalizers") or () if f not in _SERVER_FINALIZERS]
    copy_fields({}, meta, [name for name in ("annotations", "finalizers") if not meta[name]])


def _drop_allocations(obj: Json, note: Note) -> None:
    spec = obj.get("spec")
    if type(spec) is not dict:
        return
    match obj["apiVersion"], obj["kind"]:
        case "v1", "Service" if spec.get("clusterIP", "None") != "None" and not _chose_address(obj):
            note(f"dropped its cluster IP {spec['clusterIP']}, which the server had chosen")
            copy_fields({}, spec, ("clusterIP", "clusterIPs"))
        case "v1", "PersistentVolume":
            copy_fields({}, spec.get("claimRef") or {}, ("uid", "resourceVersion"))
        case "batch/v1", "Job" if not spec.get("manualSelector"):
            spec.pop("selector", None)
            for owner in (obj, spec.get("template")):
                copy_fields({}, dig(owner, "metadata", "labels") or {}, _JOB_LABELS)


def _chose_address(service: Json) -> bool:
    meta = service["metadata"]
    owned = (dig(entry, "fieldsV1", "f:spec") or {} for entry in meta.get("managedFields") or ())
    applied = dig(meta, "annotations", _LAST_APPLIED) or ""
    return '"clusterIP"' in applied or any("f:clusterIP" in fields for fields in owned)
