"""Claims on devices, and their templates."""

from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import ClassVar

from apiplane.api import causes, names
from apiplane.api.causes import Cause
from apiplane.api.errors import Invalid, Subject
from apiplane.api.objects import Json, dig
from apiplane.rest.behavior import FieldPath, Write
from apiplane.rest.resource import Column
from apiplane.rest.tables import AGE, NAME
from apiplane.storage.record import Key
from apiserver.kinds.checks import (
    POSITIVE,
    REQUIRED,
    distinct,
    each,
    fields,
    holds,
    named,
    one_of,
    present,
    refused,
    required,
    run,
    unique,
    using,
    when,
)
from apiserver.kinds.conditions import CONDITIONS
from apiserver.kinds.declared import Declared, locate, reach
from apiserver.kinds.pods.node_selectors import NODE_SELECTOR
from apiserver.kinds.pods.volume_sources import CSI_DRIVER
from apiserver.kinds.policy.devices import (
    CONFIG,
    DISTINCT_NAMES,
    LABEL,
    NAMED,
    POOL_NAME,
    SELECTORS,
    check_attribute_name,
    list_of,
    one_field,
)
from apiserver.kinds.storage.claims import check_template_metadata

_ADMIN_LABEL = "resource.kubernetes.io/admin-access"
_RESULTS = "status.allocation.devices.results"
_TOLERATION = fields(
    {
        "key": named(names.qualified_name),
        "operator": one_of("Equal", "Exists"),
        "effect": one_of("NoExecute", "NoSchedule"),
    },
    when(lambda one: one["operator"] == "Equal", fields({"value": named(names.label_value)})),
    when(
        lambda one: one["operator"] == "Exists",
        fields({"value": refused("must be empty")}),
    ),
)
_DEMAND = fields(
    {
        "deviceClassName": required(named(names.dns_subdomain)),
        "selectors": SELECTORS,
        "allocationMode": one_of("All", "ExactCount"),
        "tolerations": list_of(_TOLERATION, limit=16),
    },
    when(lambda demand: demand["allocationMode"] == "ExactCount", fields({"count": POSITIVE})),
    when(
        lambda demand: demand["allocationMode"] == "All",
        fields({"count": refused("may not be set when allocationMode is All")}),
    ),
)
_REQUEST = fields(
    {"exactly": _DEMAND, "firstAvailable": (list_of(NAMED, _DEMAND, limit=8), DISTINCT_NAMES)},
    NAMED,
    one_field("exactly", "firstAvailable"),
)
_CONSTRAINT = fields(
    {
        "matchAttribute": present(
            using(check_attribute_name),
            holds(lambda name: "/" in name or not name, "must include a domain"),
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
                "requests": (list_of(_REQUEST), DISTINCT_NAMES),
                "constraints": (list_of(_CONSTRAINT), _DISTINCT_REQUESTS),
                "config": (CONFIG, _DISTINCT_REQUESTS),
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


_identity = itemgetter("driver", "pool", "device")


def _state(claim: Json) -> str:
    status = claim["status"]
    states = ["deleted"] if "deletionTimestamp" in claim["metadata"] else []
    if "allocation" in status:
        states += ["allocated", "reserved"] if "reservedFor" in status else ["allocated"]
    return ",".join(states) or "pending"


_RESULT = fields({"driver": CSI_DRIVER, "pool": POOL_NAME, "device": LABEL})
_ALLOCATION = fields(
    {"devices": fields({"results": list_of(_RESULT)}), "nodeSelector": NODE_SELECTOR}
)
_CONSUMER = fields(dict.fromkeys(("resource", "name", "uid"), REQUIRED))


class _Claiming(Declared):
    returns_deleted = True
    requests_at: ClassVar[str]

    async def reserve(self, write: Write) -> None:
        """Access as a device's administrator is only for namespaces that are labelled for it."""
        if write.obj and (asking := self._new_admin_access(write.obj, write.old)):
            namespace = await self.storages("", "namespaces").get(Key("", write.request.namespace))
            if not namespace or namespace.labels.get(_ADMIN_LABEL) != "true":
                detail = f"needs the label {_ADMIN_LABEL}=true on the namespace"
                name = write.obj["metadata"].get("name", "")
                subject = Subject(write.resource.group, write.resource.kind, name)
                raise Invalid.of(subject, [causes.forbidden(asking[0], detail)])

    def _new_admin_access(self, obj: Json, old: Json | None) -> list[str]:
        if old is None:
            return [
                f"spec.devices.requests[{index}].adminAccess"
                for index, request in enumerate(reach(obj, self.requests_at))
                if dig(request, "exactly", "adminAccess")
            ]
        if any(reach(old, f"{_RESULTS}.adminAccess")):
            return []
        return [field for field, granted in locate(obj, f"{_RESULTS}.adminAccess") if granted]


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
            "devices": each(_RESULT, fields({"conditions": CONDITIONS})),
            "reservedFor": (list_of(_CONSUMER, limit=256), distinct("uid", blame=".uid")),
        }
    )

    def default(self, obj: Json) -> None:
        _default_claim(obj["spec"])

    def unowned_fields(self, subresource: str) -> Sequence[FieldPath]:
        return (("spec",),) if subresource else (("status",),)

    def validate(self, obj: Json, old: Json | None, subresource: str) -> Iterator[Cause]:
        yield from super().validate(obj, old, subresource)
        if subresource and old is not None:
            status, before = obj["status"], old["status"].get("allocation")
            if before is None and "allocation" in status:
                allocation, field = status["allocation"], "status.allocation"
                known = _request_names(obj["spec"]["devices"])
                yield from run(_ALLOCATION, allocation, field)
                yield from _check_references(allocation, "devices.results.request", field, known)
            allocated = set(map(_identity, reach(obj, _RESULTS)))
            for field, device in locate(obj, "status.devices"):
                if _identity(device) not in allocated:
                    yield causes.invalid(field, _identity(device), "must be an allocated device")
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
