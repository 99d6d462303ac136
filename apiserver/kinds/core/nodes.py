"""Nodes, and the RuntimeClasses that they offer."""

from collections.abc import Iterator
from typing import ClassVar

from apiplane.api import causes, names
from apiplane.api.causes import Cause
from apiplane.api.metadata import validate_labels
from apiplane.api.objects import Json
from apiplane.rest.resource import Column
from apiplane.rest.tables import AGE, NAME
from apiserver.kinds.addresses import CIDR, ONE_RANGE_PER_FAMILY, irregular_addresses
from apiserver.kinds.amounts import check_amount, round_amounts
from apiserver.kinds.cells import NONE, at
from apiserver.kinds.checks import (
    blaming,
    distinct,
    each,
    fields,
    named,
    one_of,
    renamed,
    required,
    run,
    using,
)
from apiserver.kinds.declared import Declared, reach
from apiserver.kinds.node_labels import deprecated_label
from apiserver.kinds.pods.resources import check_overhead
from apiserver.kinds.pods.scheduling import TOLERATIONS

_ROLE_PREFIX = "node-role.kubernetes.io/"
_AMOUNTS = ("capacity", "allocatable")


_TAINT = fields(
    {
        "key": named(names.qualified_name),
        "value": named(names.label_value),
        "effect": required(one_of("NoExecute", "NoSchedule", "PreferNoSchedule")),
    }
)


def _readiness(node: Json) -> str:
    ready = [one["status"] for one in reach(node, "status.conditions") if one["type"] == "Ready"]
    state = ("Ready" if ready[-1] == "True" else "NotReady") if ready else "Unknown"
    return f"{state},SchedulingDisabled" if node["spec"].get("unschedulable") else state


def _roles(node: Json) -> str:
    labels = node["metadata"].get("labels", {})
    roles = {key.removeprefix(_ROLE_PREFIX) for key in labels if key.startswith(_ROLE_PREFIX)}
    return ",".join(sorted({*roles, labels.get("kubernetes.io/role", "")} - {""})) or NONE


def _address(title: str, kind: str) -> Column:
    def cell(node: Json) -> str:
        addresses = reach(node, "status.addresses")
        return next((one["address"] for one in addresses if one["type"] == kind), NONE)

    return Column(title, cell, priority=1)


def _info(title: str, name: str) -> Column:
    return Column(title, lambda node: node["status"]["nodeInfo"][name] or "<unknown>", priority=1)


class Node(Declared):
    columns = (
        NAME,
        Column("Status", _readiness),
        Column("Roles", _roles),
        AGE,
        Column("Version", at("status.nodeInfo.kubeletVersion")),
        _address("Internal-IP", "InternalIP"),
        _address("External-IP", "ExternalIP"),
        _info("OS-Image", "osImage"),
        _info("Kernel-Version", "kernelVersion"),
        _info("Container-Runtime", "containerRuntimeVersion"),
    )
    selectable_fields: ClassVar = {
        "spec.unschedulable": lambda node: "true" if node["spec"].get("unschedulable") else "false"
    }
    dropped = ("spec.configSource",)

    def default(self, obj: Json) -> None:
        spec, status = obj["spec"], obj["status"]
        if "capacity" in status:
            status.setdefault("allocatable", dict(status["capacity"]))
        for name in _AMOUNTS:
            round_amounts(status.get(name, {}))
        if "podCIDR" in spec and spec.get("podCIDRs", ())[:1] != [spec["podCIDR"]]:
            spec["podCIDRs"] = [spec["podCIDR"]]
        elif spec.get("podCIDRs", [""])[0]:
            spec["podCIDR"] = spec["podCIDRs"][0]

    def confine(self, obj: Json, old: Json | None, subresource: str) -> None:
        """A node registers with its status."""
        if old is not None:
            super().confine(obj, old, subresource)

    def prepare(self, obj: Json, old: Json | None, subresource: str) -> None:
        super().prepare(obj, old, subresource)
        if old is None or "config" not in old["status"]:
            obj["status"].pop("config", None)

    def validate(self, obj: Json, old: Json | None, subresource: str) -> Iterator[Cause]:
        spec, status = obj["spec"], obj["status"]
        for side in _AMOUNTS:
            for name, amount in status.get(side, {}).items():
                yield from check_amount(name, amount, f"status.{side}.{name}")
        taints = spec.get("taints", [])
        yield from run(each(_TAINT), taints, "metadata.taints")
        yield from run(distinct("key", "effect"), taints, "metadata.taints")
        ranges = spec.get("podCIDRs", ())
        yield from (malformed := run(each(CIDR), ranges, "spec.podCIDRs"))
        yield from run(ONE_RANGE_PER_FAMILY, ranges, "spec.podCIDRs")
        if malformed and len(ranges) > 1:
            yield Cause("InternalError", "spec.podCIDRs", "their IP families cannot be told")
        if old is not None:
            addresses = status.get("addresses", ())
            yield from run(distinct("type", "address"), addresses, "status.addresses")
            for name in ("podCIDRs", "providerID", "externalID"):
                settable = name not in old["spec"] and name != "externalID"
                if not settable and spec.get(name) != old["spec"].get(name):
                    yield causes.forbidden(f"spec.{name}", "may not be changed")

    def warnings(self, obj: Json, old: Json | None) -> Iterator[str]:
        if "externalID" in obj["spec"]:
            yield "spec.externalID: deprecated and unused"
        yield from irregular_addresses(obj, "spec.podCIDRs")


class RuntimeClass(Declared):
    create_on_update = True
    unconditional_update = False
    any_finalizer = True
    columns = (NAME, Column("Handler", at("handler")), AGE)
    immutable = ("handler",)
    rules = fields(
        {
            "handler": named(names.dns_label),
            "overhead": fields({"podFixed": renamed("", using(check_overhead))}),
            "scheduling": fields(
                {
                    "nodeSelector": using(validate_labels),
                    "tolerations": (
                        blaming("tolerations", TOLERATIONS),
                        distinct("key", "operator", "value", "effect"),
                    ),
                }
            ),
        }
    )

    def warnings(self, obj: Json, old: Json | None) -> Iterator[str]:
        for selector in reach(obj, "scheduling.nodeSelector"):
            for key in selector:
                yield from deprecated_label(key, "scheduling.nodeSelector")
