"""The CustomResourceDefinition kind itself."""

from collections.abc import Iterable, Sequence

from apiplane.api.causes import Cause
from apiplane.api.conditions import set_condition
from apiplane.api.objects import Json, dig, same
from apiplane.rest.behavior import FieldPath
from apiplane.rest.resource import Column
from apiplane.rest.tables import NAME
from apiserver.kinds.base import BuiltIn

CLEANUP_FINALIZER = "customresourcecleanup.apiextensions.k8s.io"
"""Holds a deleted definition until its objects are gone."""

_WEBHOOK_PORT = 443


def storage_version(crd: Json) -> str:
    return next((v["name"] for v in crd["spec"].get("versions") or () if v.get("storage")), "")


def default_definition(obj: Json) -> None:
    spec, names = obj["spec"], obj["spec"]["names"]
    if kind := names["kind"]:
        names.setdefault("singular", kind.lower())
        names.setdefault("listKind", f"{kind}List")
    spec.setdefault("conversion", {"strategy": "None"})
    if service := dig(spec, "conversion", "webhook", "clientConfig", "service"):
        service.setdefault("port", _WEBHOOK_PORT)
    if not obj["status"].get("storedVersions") and (stored := storage_version(obj)):
        obj["status"]["storedVersions"] = [stored]


class CustomResourceDefinition(BuiltIn):
    unconditional_update = False
    any_finalizer = True
    returns_deleted = True
    has_generation = True
    default_propagation = None
    columns = (NAME, Column("Created At", lambda crd: crd["metadata"]["creationTimestamp"], "date"))

    def default(self, obj: Json) -> None:
        default_definition(obj)

    def confine(self, obj: Json, old: Json | None, subresource: str) -> None:
        super().confine(obj, old, subresource)
        if subresource and old is not None:
            obj["metadata"] = old["metadata"] | {
                name: value for name, value in obj["metadata"].items() if name == "managedFields"
            }

    def unowned_fields(self, subresource: str) -> Sequence[FieldPath]:
        return (("metadata",), ("spec",)) if subresource else (("status",),)

    def prepare(self, obj: Json, old: Json | None, subresource: str) -> None:
        known, stored = obj["status"].get("storedVersions") or [], storage_version(obj)
        is_chosen = any(version["storage"] for version in obj["spec"].get("versions") or ())
        if is_chosen and stored not in known and not subresource:
            obj["status"] = obj["status"] | {"storedVersions": [*known, stored]}

    def changes_generation(self, obj: Json, old: Json) -> bool:
        return not same(obj["spec"], old["spec"])

    def validate(self, obj: Json, old: Json | None, subresource: str) -> Iterable[Cause]:
        from apiserver.crds import validation

        if subresource and old is not None:
            return validation.validate_definition_status(obj, old)
        return validation.validate_definition(obj, old)

    def warnings(self, obj: Json, old: Json | None) -> Iterable[str]:
        from apiserver.crds import validation

        return validation.definition_warnings(obj, old)

    def begin_deletion(self, obj: Json) -> None:
        finalizers = obj["metadata"].setdefault("finalizers", [])
        if CLEANUP_FINALIZER not in finalizers:
            finalizers.append(CLEANUP_FINALIZER)
        message = "its objects are about to be deleted"
        set_condition(obj, "Terminating", True, "InstanceDeletionPending", message)
