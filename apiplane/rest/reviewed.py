"""A write as webhooks and policies see it, and what becomes of it when they change that."""

from dataclasses import replace

from apiplane.api.objects import Json, copy_fields, dig
from apiplane.patch.entries import parse_entries
from apiplane.rest import bodies, scale
from apiplane.rest.behavior import Write


def shown(write: Write, *, mutating: bool) -> tuple[Json | None, Json | None]:
    """The object and the old one. A write to /scale shows Scales."""
    call, obj, old = write.request, write.obj, write.old
    if mutating and call.verb == "create" and not call.subresource and obj:
        copy_fields({}, obj["metadata"], ("uid", "creationTimestamp"))
    if write.scale and (paths := write.resource.scale) and obj and old:
        obj = write.scale if mutating else scale.scale_of(paths, obj)
        old = scale.scale_of(paths, old, with_owners=mutating)
    return obj, old


def adopt(write: Write, obj: Json, proposed: Json) -> None:
    """Go on with the normalized `obj`, which webhooks made of the `proposed` one."""
    call = write.request
    # Validation refuses a stored object's change of name, and says that it is immutable.
    is_validated = write.old is not None and write.scale is None
    bodies.place(write.resource, replace(call, name="") if is_validated else call, obj)
    # A webhook that does not know this field drops it when it encodes the object again.
    copy_fields(proposed["metadata"], obj["metadata"], ["initializers"])
    owners = dig(obj, "metadata", "managedFields")
    if owners and owners != dig(proposed, "metadata", "managedFields"):
        if entries := parse_entries(owners):
            obj["metadata"]["managedFields"] = entries
        else:
            copy_fields(proposed["metadata"], obj["metadata"], ["managedFields"])
            call.warnings.append("a webhook left invalid managedFields, which were put back")
    if write.scale and (paths := write.resource.scale) and write.old:
        obj = scale.scaled(write.resource, paths, write.old, obj)
    write.obj = obj


def untimed(obj: Json | None) -> Json | None:
    """Without the times in managedFields, which each attempt sets anew."""
    if obj is None or not (owners := dig(obj, "metadata", "managedFields")):
        return obj
    timeless = [entry | {"time": None} for entry in owners]
    return obj | {"metadata": obj["metadata"] | {"managedFields": timeless}}
