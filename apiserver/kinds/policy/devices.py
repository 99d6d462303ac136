"""Devices, their classes, and claims on them (resource.k8s.io)."""

import re
from collections.abc import Iterator
from typing import ClassVar

from apiplane.api import causes, names
from apiplane.api.causes import Cause
from apiplane.api.errors import Invalid, Subject
from apiplane.api.objects import Json, dig
from apiplane.rest.behavior import Write
from apiplane.rest.resource import Column
from apiplane.rest.tables import AGE, NAME
from apiplane.storage.record import Key
from apiserver.kinds.cells import at
from apiserver.kinds.checks import (
    NON_NEGATIVE,
    POSITIVE,
    REQUIRED,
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
    one_of,
    present,
    required,
    run,
    unique,
    using,
    when,
)
from apiserver.kinds.declared import Declared, locate, reach
from apiserver.kinds.pods.node_selectors import NODE_SELECTOR
from apiserver.kinds.pods.volume_sources import CSI_DRIVER
from apiserver.kinds.policy.expressions import device_variables, expression
from apiserver.kinds.storage.claims import check_template_metadata

_ADMIN_LABEL = "resource.kubernetes.io/admin-access"
_LABEL = named(names.dns_label)
_SUBDOMAIN = named(names.dns_subdomain)
_POOL_NAME = required(
    max_bytes(253),
    named(
        lambda name: [problem for part in name.split("/") for problem in names.dns_subdomain(part)]
    ),
)
_IDENTIFIER = holds(lambda text: text.isascii() and text.isidentifier(), "must be a C identifier")
_is_version = re.compile(
    r"(?:(?:0|[1-9]\d*+)\.){2}(?:0|[1-9]\d*+)(?:[-+][-+.0-9A-Za-z]+)?"
).fullmatch


def _attribute_name(text: str, field: str) -> Iterator[Cause]:
    domain, slash, name = text.rpartition("/")
    if slash:
        yield from run(CSI_DRIVER.check, domain, field)
    yield from run(required(max_bytes(32), _IDENTIFIER).check, name, field)


def _list_of(*checks: Check, limit: int = 32) -> Check:
    return all_of(max_items(limit), each(*checks))


def _one_field(*choices: str) -> Check:
    def check(obj: Json, field: str) -> Iterator[Cause]:
        detail = f"exactly one of {', '.join(choices)} must be set"
        chosen = [name for name in choices if name in obj]
        if not chosen:
            yield causes.required(field, detail)
        elif len(chosen) > 1:
            yield causes.invalid(field, chosen, detail)

    return using(check)


_SELECTION = expression(device_variables, "bool", "dyn", optional=True)
_SELECTORS = _list_of(
    fields({"cel": present(fields({"expression": (max_bytes(10240), _SELECTION)}))})
)
_PARAMETERS = present(holds(lambda value: type(value) is dict, "must be a JSON object"))
_CONFIG = _list_of(
    fields({"opaque": present(fields({"driver": CSI_DRIVER, "parameters": _PARAMETERS}))})
)


class _Device(Declared):
    returns_deleted = True


class DeviceClass(_Device):
    has_generation = True
    dropped = ("spec.extendedResourceName",)
    rules = fields({"spec": fields({"selectors": _SELECTORS, "config": _CONFIG})})


_TOLERATION = fields(
    {
        "key": named(names.qualified_name),
        "operator": one_of("Equal", "Exists"),
        "effect": one_of("NoExecute", "NoSchedule"),
    },
    when(lambda one: one["operator"] == "Equal", fields({"value": named(names.label_value)})),
    when(
        lambda one: one["operator"] == "Exists",
        fields({"value": holds(lambda _: False, "must be empty")}),
    ),
)
_DEMAND = fields(
    {
        "deviceClassName": required(_SUBDOMAIN),
        "selectors": _SELECTORS,
        "allocationMode": one_of("All", "ExactCount"),
        "tolerations": _list_of(_TOLERATION, limit=16),
    },
    when(lambda demand: demand["allocationMode"] == "ExactCount", fields({"count": POSITIVE})),
    when(
        lambda demand: demand["allocationMode"] == "All",
        fields({"count": holds(lambda count: False, "may not be set when allocationMode is All")}),
    ),
)
_NAMED = fields({"name": _LABEL})
_DISTINCT_NAMES = distinct("name", blame=".name")
_REQUEST = fields(
    {"exactly": _DEMAND, "firstAvailable": (_list_of(_NAMED, _DEMAND, limit=8), _DISTINCT_NAMES)},
    _NAMED,
    _one_field("exactly", "firstAvailable"),
)
_CONSTRAINT = fields(
    {
        "matchAttribute": present(
            using(_attribute_name), holds(lambda name: "/" in name, "must include a domain")
        )
    }
)


def _request_names(devices: Json) -> set[str]:
    requests = devices.get("requests") or ()
    return {request["name"] for request in requests} | {
        f"{request['name']}/{alternative['name']}"
        for request in requests
        for alternative in request.get("firstAvailable", ())
    }


def _check_references(holder: Json, path: str, field: str, known: set[str]) -> Iterator[Cause]:
    for where, name in locate(holder, path, field):
        if name not in known:
            yield causes.invalid(where, name, "must be the name of a request of the claim")


def _names_its_requests(devices: Json, field: str) -> Iterator[Cause]:
    for path in ("constraints.requests", "config.requests"):
        yield from _check_references(devices, path, field, _request_names(devices))


_DISTINCT_REQUESTS = each(fields({"requests": unique()}))
_CLAIM = fields(
    {
        "devices": fields(
            {
                "requests": (_list_of(_REQUEST), _DISTINCT_NAMES),
                "constraints": (_list_of(_CONSTRAINT), _DISTINCT_REQUESTS),
                "config": (_CONFIG, _DISTINCT_REQUESTS),
            },
            using(_names_its_requests),
        )
    }
)
_DEMANDS = ("devices.requests.exactly", "devices.requests.firstAvailable")
_GATED_IN_CLAIM = (*(f"{path}.capacity" for path in _DEMANDS),)


def _default_claim(spec: Json) -> None:
    for path in _DEMANDS:
        for demand in reach(spec, path):
            if demand.setdefault("allocationMode", "ExactCount") == "ExactCount":
                demand.setdefault("count", 1)
            for toleration in demand.get("tolerations", ()):
                toleration.setdefault("operator", "Equal")


def _state(claim: Json) -> str:
    status = claim["status"]
    states = ["deleted"] if "deletionTimestamp" in claim["metadata"] else []
    if "allocation" in status:
        states += ["allocated", "reserved"] if "reservedFor" in status else ["allocated"]
    return ",".join(states) or "pending"


_RESULT = fields({"driver": CSI_DRIVER, "pool": _POOL_NAME, "device": _LABEL})
_CONSUMER = fields(dict.fromkeys(("resource", "name", "uid"), REQUIRED))


class _Claiming(_Device):
    requests_at: ClassVar[str]

    async def reserve(self, write: Write) -> None:
        """Access as a device's administrator is only for namespaces that are labelled for it."""
        if write.old is not None or write.obj is None:
            return
        asking = [
            field
            for field, request in locate(write.obj, self.requests_at)
            if dig(request, "exactly", "adminAccess")
        ]
        if asking:
            namespace = await self.storages("", "namespaces").get(Key("", write.request.namespace))
            if not namespace or namespace.labels.get(_ADMIN_LABEL) != "true":
                detail = f"needs the label {_ADMIN_LABEL}=true on the namespace"
                name = write.obj["metadata"].get("name", "")
                subject = Subject(write.resource.group, write.resource.kind, name)
                raise Invalid.of(subject, [causes.forbidden(f"{asking[0]}.adminAccess", detail)])


class ResourceClaim(_Claiming):
    requests_at = "spec.devices.requests"
    status_keeps_metadata = True
    columns = (NAME, Column("State", _state), AGE)
    dropped = (
        *(f"spec.{path}" for path in _GATED_IN_CLAIM),
        "status.allocation.allocationTimestamp",
        "status.allocation.devices.results.bindingConditions",
        "status.allocation.devices.results.bindingFailureConditions",
        "status.allocation.devices.results.consumedCapacity",
        "status.allocation.devices.results.shareID",
        "status.devices.shareID",
    )
    immutable = ("spec",)
    rules = fields({"spec": _CLAIM})
    status_rules = fields(
        {
            "allocation": fields(
                {"devices": fields({"results": _list_of(_RESULT)}), "nodeSelector": NODE_SELECTOR}
            ),
            "reservedFor": (_list_of(_CONSUMER, limit=256), distinct("uid", blame=".uid")),
        }
    )

    def default(self, obj: Json) -> None:
        _default_claim(obj["spec"])

    def validate(self, obj: Json, old: Json | None, subresource: str) -> Iterator[Cause]:
        yield from super().validate(obj, old, subresource)
        if subresource and old is not None:
            status, before = obj["status"], old["status"].get("allocation")
            known = _request_names(obj["spec"]["devices"])
            yield from _check_references(
                obj, "status.allocation.devices.results.request", "", known
            )
            if "reservedFor" in status and "allocation" not in status:
                yield causes.forbidden("status.reservedFor", "needs an allocation")
            if before is not None and status.get("allocation", before) != before:
                yield causes.immutable("status.allocation", status["allocation"])


class ResourceClaimTemplate(_Claiming):
    requests_at = "spec.spec.devices.requests"
    dropped = tuple(f"spec.spec.{path}" for path in _GATED_IN_CLAIM)
    immutable = ("spec",)
    rules = fields(
        {
            "spec": fields(
                {
                    "metadata": using(check_template_metadata),
                    "spec": _CLAIM,
                }
            )
        }
    )

    def default(self, obj: Json) -> None:
        _default_claim(obj["spec"]["spec"])


def _keys_named(mapping: Json, field: str) -> Iterator[Cause]:
    for key in mapping:
        yield from _attribute_name(key, f"{field}[{key}]")


_ATTRIBUTE = fields(
    {
        "string": max_bytes(64),
        "version": (max_bytes(64), holds(_is_version, "must be a semantic version")),
    },
    _one_field("bool", "int", "string", "version"),
)
_DEVICE = fields(
    {"attributes": (using(_keys_named), each_value(_ATTRIBUTE)), "capacity": using(_keys_named)},
    _NAMED,
)
_SLICE = fields(
    {
        "driver": CSI_DRIVER,
        "pool": fields(
            {"name": _POOL_NAME, "generation": NON_NEGATIVE, "resourceSliceCount": POSITIVE}
        ),
        "nodeName": _SUBDOMAIN,
        "nodeSelector": NODE_SELECTOR,
        "allNodes": holds(bool, "must be true, or left out"),
        "devices": (_list_of(_DEVICE, limit=128), _DISTINCT_NAMES),
    },
    _one_field("nodeName", "nodeSelector", "allNodes"),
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


class ResourceSlice(_Device):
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
