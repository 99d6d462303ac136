"""IPAddresses and ServiceCIDRs."""

from collections.abc import Sequence

from apiplane.api import causes, names
from apiplane.api.causes import Cause
from apiplane.api.errors import Forbidden, Subject
from apiplane.api.objects import Json, dig
from apiplane.rest.behavior import FieldPath, Write
from apiplane.rest.resource import Column
from apiplane.rest.tables import AGE, NAME
from apiplane.storage.record import Key
from apiserver.kinds.addresses import (
    ONE_RANGE_PER_FAMILY,
    is_canonical_cidr,
    is_canonical_ip,
    parse_ip,
)
from apiserver.kinds.checks import each, fields, holds, named, present, required, run
from apiserver.kinds.declared import Declared
from apiserver.kinds.network.allocation import IP_ADDRESSES
from apiserver.kinds.network.service_spec import held_addresses

_SEGMENT = named(names.path_segment)
_PARENT = fields(
    {
        "group": named(names.dns_subdomain),
        "resource": required(_SEGMENT),
        "name": required(_SEGMENT),
        "namespace": _SEGMENT,
    }
)


def _parent(address: Json) -> str:
    parent = address["spec"]["parentRef"]
    resource = ".".join(filter(None, (parent["resource"], parent.get("group")))).lower()
    return "/".join(filter(None, (resource, parent.get("namespace"), parent["name"])))


class IPAddress(Declared):
    columns = (NAME, Column("ParentRef", _parent))
    rules = fields({"spec": fields({"parentRef": present(_PARENT)})})
    immutable = ("spec.parentRef",)

    def check_name(self, name: str) -> list[str]:
        return [] if is_canonical_ip(name) else ["must be an IP address in canonical form"]

    async def reserve(self, write: Write) -> None:
        """An address in use stays claimed, or another Service could be given it."""
        if write.obj is not None or write.old is None:
            return
        name, parent = write.old["metadata"]["name"], dig(write.old, "spec", "parentRef")
        if parent and (parent.get("group"), parent["resource"]) == (None, "services"):
            key = Key(parent.get("namespace", ""), parent["name"])
            service = await self.storages("", "services").get(key)
            if service and parse_ip(name) in held_addresses(service.load()["spec"]):
                raise Forbidden.of(Subject(*IP_ADDRESSES, name), f"the Service {key} has it")


_CIDR = holds(is_canonical_cidr, "must be a CIDR value in canonical form")


def _check_ranges(cidrs: list[str]) -> list[Cause]:
    found = run(each(_CIDR), cidrs, "spec.cidrs") if len(cidrs) <= 2 else []
    return found or run(required(ONE_RANGE_PER_FAMILY).check, cidrs, "spec.cidrs")


class ServiceCIDR(Declared):
    columns = (NAME, Column("CIDRs", lambda obj: ",".join(obj["spec"]["cidrs"])), AGE)

    status_keeps_metadata = True

    def confine(self, obj: Json, old: Json | None, subresource: str) -> None:
        """Kubernetes takes the status of this kind from the main resource too."""
        if subresource:
            super().confine(obj, old, subresource)

    def unowned_fields(self, subresource: str) -> Sequence[FieldPath]:
        return (("spec",),) if subresource else ()

    def validate_creation(self, obj: Json) -> list[Cause]:
        return _check_ranges(obj["spec"].get("cidrs", []))

    def validate_change(self, obj: Json, old: Json) -> list[Cause]:
        """A range of the other family can be added."""
        now, before = obj["spec"].get("cidrs", []), old["spec"]["cidrs"]
        if not len(before) <= len(now) <= 2:
            return [causes.immutable("spec.cidrs", now)]
        changed = [index for index, cidr in enumerate(before) if now[index] != cidr]
        found = [causes.immutable(f"spec.cidrs[{index}]", now[index]) for index in changed]
        return found or _check_ranges(now)
