"""Compiles a CustomResourceDefinition to a Resource for each of its versions."""

from collections.abc import Callable, Iterator, Sequence

from apiplane.api import causes
from apiplane.api.causes import Cause
from apiplane.api.objects import Json, dig, join_api_version
from apiplane.rest.behavior import Behavior, FieldPath, Write
from apiplane.rest.discovery import version_order
from apiplane.rest.resource import Resource, Scale
from apiplane.schema.node import Schema
from apiplane.schema.structural import StructuralSchema
from apiplane.storage.contract import Storage
from apiserver.crds.behavior import storage_version
from apiserver.crds.columns import printer_columns, selectable_fields
from apiserver.crds.conversion import CustomConversion
from apiserver.webhooks.caller import WebhookCaller

_MAX_REPLICAS = 2**31 - 1


class CustomBehavior(Behavior):
    def __init__(self, schema: Schema, subresources: Json, guard: Callable[[Write], None]) -> None:
        super().__init__(has_status="status" in subresources)
        self._schema = schema
        self._scale = subresources.get("scale", {})
        self._guard = guard

    def prepare(self, obj: Json, old: Json | None, subresource: str) -> None:
        """A new object loses the status that it was sent with, but not the default one."""
        if self.has_status and "status" not in obj:
            status = self._schema.root.properties.get("status")
            if status and status.default is not None:
                self._schema.normalize(obj)

    async def reserve(self, write: Write) -> None:
        self._guard(write)

    def validate(self, obj: Json, old: Json | None, subresource: str) -> Iterator[Cause]:
        for name, path in self._scale.items():
            value = dig(obj, *_fields(path))
            if value is None or (subresource and name == "specReplicasPath"):
                continue
            if name == "labelSelectorPath":
                if type(value) is not str:
                    yield causes.invalid(path, value, "must be a string")
            elif type(value) is not int or not 0 <= value <= _MAX_REPLICAS:
                yield causes.invalid(path, value, f"must be an integer from 0 to {_MAX_REPLICAS}")

    def warnings(self, obj: Json, old: Json | None) -> Iterator[str]:
        known = ("orphan", "foregroundDeletion", *(dig(old, "metadata", "finalizers") or ()))
        for finalizer in obj["metadata"].get("finalizers", ()):
            if "/" not in finalizer and finalizer not in known:
                yield (
                    f'metadata.finalizers: "{finalizer}": give it a domain and a path, '
                    "so that it cannot clash with another writer's"
                )


def _fields(path: str) -> FieldPath:
    return tuple(path.removeprefix(".").split("."))


def _scale(paths: Json) -> Scale:
    selector = _fields(paths.get("labelSelectorPath", ""))
    return Scale(
        _fields(paths["specReplicasPath"]),
        _fields(paths["statusReplicasPath"]),
        lambda obj: dig(obj, *selector) or "",
    )


def _deprecation(crd: Json, version: Json) -> str:
    if not version.get("deprecated"):
        return ""
    spec = crd["spec"]
    group, kind = spec["group"], spec["names"]["kind"]
    current = [v["name"] for v in spec["versions"] if v["served"] and not v.get("deprecated")]
    best = min([version["name"], *current], key=version_order)
    advice = f"; use {group}/{best} {kind}" if best != version["name"] else ""
    default = f"{group}/{version['name']} {kind} is deprecated{advice}"
    return str(version.get("deprecationWarning", default))


def compile_definition(
    crd: Json, storage: Storage, caller: WebhookCaller, guard: Callable[[Write], None]
) -> Sequence[Resource]:
    """One for every version, served or not. `guard` is called on each write."""
    spec, names = crd["spec"], crd["status"]["acceptedNames"]
    group = spec["group"]
    schemas = {
        join_api_version(group, version["name"]): StructuralSchema(
            version["schema"]["openAPIV3Schema"]
        )
        for version in spec["versions"]
    }
    stored_as = join_api_version(group, storage_version(crd))
    conversion = CustomConversion(schemas, stored_as, dig(spec, "conversion", "webhook"), caller)
    resources = []
    for version in spec["versions"]:
        subresources = version.get("subresources", {})
        schema = schemas[join_api_version(group, version["name"])]
        resource = Resource(
            group,
            version["name"],
            names["kind"] or spec["names"]["kind"],
            spec["names"]["plural"],
            names.get("singular", ""),
            spec["scope"] == "Namespaced",
            schema,
            storage,
            CustomBehavior(schema, subresources, guard),
            list_kind=names.get("listKind", ""),
            short_names=names.get("shortNames", ()),
            categories=names.get("categories", ()),
            columns=printer_columns(version),
            selectable_fields=selectable_fields(version),
            scale=_scale(subresources["scale"]) if "scale" in subresources else None,
            conversion=conversion,
            current_since=int(crd["metadata"]["resourceVersion"]),
            deprecation=_deprecation(crd, version),
        )
        resources.append(resource)
    return resources
