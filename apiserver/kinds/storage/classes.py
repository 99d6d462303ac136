"""StorageClasses and VolumeAttributesClasses."""

from collections.abc import Iterator
from typing import ClassVar

from apiplane.api import causes, names
from apiplane.api.causes import Cause
from apiplane.api.objects import Json
from apiplane.rest.resource import Column
from apiplane.rest.tables import AGE, NAME
from apiserver.kinds.cells import at
from apiserver.kinds.checks import (
    each,
    fields,
    named,
    one_of,
    required,
    unique,
    unless_empty,
    using,
)
from apiserver.kinds.classes import is_default
from apiserver.kinds.declared import Declared, locate
from apiserver.kinds.node_labels import deprecated_label

STORAGE_CLASSES = ("storage.k8s.io", "storageclasses")
DEFAULT_MARKERS = (
    "storageclass.kubernetes.io/is-default-class",
    "storageclass.beta.kubernetes.io/is-default-class",
)

_MAX_PARAMETERS = 512
_MAX_PARAMETER_BYTES = 256 * 1024
_PROVISIONER = required(named(lambda name: names.qualified_name(name.lower())))


def _parameters(parameters: dict[str, str], field: str) -> Iterator[Cause]:
    if len(parameters) > _MAX_PARAMETERS:
        yield causes.too_long(field, _MAX_PARAMETERS)
    elif (
        sum(len((key + value).encode()) for key, value in parameters.items()) > _MAX_PARAMETER_BYTES
    ):
        yield causes.too_long(field, _MAX_PARAMETER_BYTES)
    if "" in parameters:
        yield causes.invalid(field, "", "a key must not be empty")


def _distinct_terms(terms: list[Json], field: str) -> Iterator[Cause]:
    seen: set[object] = {frozenset()}
    for index, term in enumerate(terms):
        meaning = frozenset(
            (one["key"], frozenset(one["values"] or ()))
            for one in term.get("matchLabelExpressions", ())
        )
        if meaning in seen:
            yield causes.duplicate(f"{field}[{index}].matchLabelExpressions", "")
        seen.add(meaning)


_REQUIREMENT = fields({"key": named(names.qualified_name), "values": required(unique())})
_TERM = fields({"matchLabelExpressions": (each(_REQUIREMENT), unique("key"))})


def _refuse_changes(obj: Json, old: Json, *frozen: str) -> Iterator[Cause]:
    for name in frozen:
        if obj.get(name) != old.get(name):
            yield causes.forbidden(name, f"updates to {name} are forbidden")


def _marked_name(obj: Json) -> str:
    return f"{obj['metadata']['name']}{' (default)' if is_default(obj, DEFAULT_MARKERS) else ''}"


class StorageClass(Declared):
    returns_deleted = True
    columns = (
        Column("Name", _marked_name, format="name"),
        Column("Provisioner", at("provisioner")),
        Column("ReclaimPolicy", at("reclaimPolicy")),
        Column("VolumeBindingMode", at("volumeBindingMode")),
        Column("AllowVolumeExpansion", at("allowVolumeExpansion", False)),
        AGE,
    )
    defaults: ClassVar = {"": {"reclaimPolicy": "Delete", "volumeBindingMode": "Immediate"}}
    immutable = ("volumeBindingMode",)
    rules = fields(
        {
            "provisioner": _PROVISIONER,
            "parameters": using(_parameters),
            "reclaimPolicy": unless_empty(one_of("Delete", "Retain")),
            "volumeBindingMode": one_of("Immediate", "WaitForFirstConsumer"),
            "allowedTopologies": (each(_TERM), using(_distinct_terms)),
        }
    )

    def validate_change(self, obj: Json, old: Json) -> Iterator[Cause]:
        return _refuse_changes(obj, old, "parameters", "provisioner", "reclaimPolicy")

    def warnings(self, obj: Json, old: Json | None) -> Iterator[str]:
        for field, key in locate(obj, "allowedTopologies.matchLabelExpressions.key"):
            yield from deprecated_label(key, field)


class VolumeAttributesClass(Declared):
    returns_deleted = True
    columns = (NAME, Column("DriverName", at("driverName")), AGE)
    rules = fields(
        {
            "driverName": _PROVISIONER,
            "parameters": required(using(_parameters)),
        }
    )

    def validate_change(self, obj: Json, old: Json) -> Iterator[Cause]:
        return _refuse_changes(obj, old, "driverName", "parameters")
