"""What lets kubectl move an object between client-side and server-side apply."""

from apiplane.api.encoding import load_json
from apiplane.api.errors import ApiError
from apiplane.api.metadata import MAX_ANNOTATION_BYTES
from apiplane.api.objects import Json, dig
from apiplane.patch import fieldsets
from apiplane.patch.changes import compare
from apiplane.patch.configuration import check_configuration, claimed_fields
from apiplane.patch.elements import go_json
from apiplane.patch.fieldsets import Fields
from apiplane.schema.node import Node

KUBECTL = "kubectl"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def applied_client_side(live: Json, root: Node, api_version: str) -> Fields:
    """The fields that still are as kubectl last applied them, which it may take over."""
    try:
        last = load_json((dig(live, "metadata", "annotations", LAST_APPLIED) or "null").encode())
        if dig(last, "apiVersion") != api_version:
            return {}
        check_configuration(last, root)
    except ApiError:
        return {}
    changed_since = compare(last, live, root).touched
    return fieldsets.difference(claimed_fields(last, root), changed_since)


def refresh_last_applied(obj: Json, config: Json) -> None:
    """Keep the annotation current where there is one, or drop it if it no longer fits."""
    annotations = dig(obj, "metadata", "annotations")
    if not dig(annotations, LAST_APPLIED):
        return
    if supplied := dig(config, "metadata", "annotations"):
        rest = {key: value for key, value in supplied.items() if key != LAST_APPLIED}
        config = config | {"metadata": config["metadata"] | {"annotations": rest}}
    annotations[LAST_APPLIED] = go_json(config) + "\n"
    size = sum(len(key) + len((value or "").encode()) for key, value in annotations.items())
    if size > MAX_ANNOTATION_BYTES:
        del annotations[LAST_APPLIED]
