"""DeviceClasses, and the ResourceSlices in which drivers list their devices."""

import re
from collections.abc import Iterator
from typing import ClassVar

from apiplane.api import causes, names
from apiplane.api.causes import Cause
from apiplane.api.objects import Json
from apiplane.rest.resource import Column
from apiplane.rest.tables import AGE, NAME
from apiserver.kinds.cells import at
from apiserver.kinds.checks import (
    NON_NEGATIVE,
    POSITIVE,
    Check,
    all_of,
    distinct,
    each,
    each_value,
    fields,
    holds,
    max_bytes,
    max_items,
    named,
    or_zero,
    present,
    required,
    run,
    using,
)
from apiserver.kinds.declared import Declared, reach
from apiserver.kinds.pods.node_selectors import NODE_SELECTOR
from apiserver.kinds.pods.volume_sources import CSI_DRIVER
from apiserver.kinds.policy.expressions import device_variables, expression

LABEL = named(names.dns_label)
_SUBDOMAIN = named(names.dns_subdomain)
POOL_NAME = required(
    max_bytes(253),
    named(
        lambda name: [problem for part in name.split("/") for problem in names.dns_subdomain(part)]
    ),
)
_IDENTIFIER = holds(lambda text: text.isascii() and text.isidentifier(), "must be a C identifier")
_is_version = re.compile(
    r"(?:(?:0|[1-9]\d*+)\.){2}(?:0|[1-9]\d*+)(?:[-+][-+.0-9A-Za-z]+)?"
).fullmatch


def check_attribute_name(text: str, field: str) -> Iterator[Cause]:
    domain, slash, name = text.rpartition("/")
    if slash:
        yield from run(CSI_DRIVER.check, domain, field)
    yield from run(required(max_bytes(32), _IDENTIFIER).check, name, field)


def list_of(*checks: Check, limit: int = 32) -> Check:
    return all_of(max_items(limit), each(*checks))


def one_field(*choices: str, unset: tuple[object, ...] = ()) -> Check:
    def check(obj: Json, field: str) -> Iterator[Cause]:
        detail = f"exactly one of {', '.join(choices)} must be set"
        chosen = [name for name in choices if name in obj and obj[name] not in unset]
        if not chosen:
            yield causes.required(field, detail)
        elif len(chosen) > 1:
            yield causes.invalid(field, chosen, detail)

    return using(check)


NAMED = fields({"name": LABEL})
DISTINCT_NAMES = distinct("name", blame=".name")
_SELECTION = expression(device_variables, "bool", "dyn", optional=True)
SELECTORS = list_of(
    fields({"cel": present(fields({"expression": (max_bytes(10240), _SELECTION)}))})
)
_PARAMETERS = present(holds(lambda value: type(value) is dict, "must be a JSON object"))
CONFIG = list_of(
    fields({"opaque": present(fields({"driver": CSI_DRIVER, "parameters": _PARAMETERS}))})
)


class DeviceClass(Declared):
    returns_deleted = True
    has_generation = True
    dropped = ("spec.extendedResourceName",)
    rules = fields({"spec": fields({"selectors": SELECTORS, "config": CONFIG})})


def _keys_named(mapping: Json, field: str) -> Iterator[Cause]:
    for key in mapping:
        yield from check_attribute_name(key, f"{field}[{key}]")


_ATTRIBUTE = fields(
    {
        "string": max_bytes(64),
        "version": (max_bytes(64), holds(_is_version, "must be a semantic version")),
    },
    one_field("bool", "int", "string", "version"),
)
_DEVICE = fields(
    {"attributes": (using(_keys_named), each_value(_ATTRIBUTE)), "capacity": using(_keys_named)},
    NAMED,
)
_SLICE = fields(
    {
        "driver": CSI_DRIVER,
        "pool": fields(
            {"name": POOL_NAME, "generation": NON_NEGATIVE, "resourceSliceCount": POSITIVE}
        ),
        "nodeName": _SUBDOMAIN,
        "nodeSelector": (
            NODE_SELECTOR,
            fields(
                {
                    "nodeSelectorTerms": or_zero(
                        [], holds(lambda terms: len(terms) == 1, "must have one term")
                    )
                }
            ),
        ),
        "allNodes": holds(bool, "must be true, or left out"),
        "devices": (list_of(_DEVICE, limit=128), DISTINCT_NAMES),
    },
    one_field("nodeName", "nodeSelector", "allNodes", unset=("", False)),
)
_GATED_IN_DEVICE = (
    "allNodes",
    "allowMultipleAllocations",
    "bindingConditions",
    "bindingFailureConditions",
    "bindsToNode",
    "consumesCounters",
    "nodeName",
    "nodeSelector",
    "taints",
)


class ResourceSlice(Declared):
    returns_deleted = True
    has_generation = True
    columns = (
        NAME,
        Column("Node", at("spec.nodeName")),
        Column("Driver", at("spec.driver")),
        Column("Pool", at("spec.pool.name")),
        AGE,
    )
    selectable_fields: ClassVar = {path: at(path) for path in ("spec.nodeName", "spec.driver")}
    dropped = (
        "spec.perDeviceNodeSelection",
        "spec.sharedCounters",
        *(f"spec.devices.{name}" for name in _GATED_IN_DEVICE),
    )
    immutable = ("spec.driver", "spec.nodeName", "spec.pool.name")
    rules = fields({"spec": _SLICE})

    def prepare(self, obj: Json, old: Json | None, subresource: str) -> None:
        super().prepare(obj, old, subresource)
        for capacities in reach(obj, "spec.devices.capacity"):
            for capacity in capacities.values():
                capacity.pop("requestPolicy", None)
