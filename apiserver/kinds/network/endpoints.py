"""Endpoints and EndpointSlices: the addresses behind a Service."""

from collections.abc import Iterator
from itertools import islice
from typing import ClassVar

from apiplane.api import causes, names
from apiplane.api.causes import Cause
from apiplane.api.objects import Json
from apiplane.rest.resource import Column
from apiplane.rest.tables import AGE, NAME
from apiserver.kinds.addresses import ROUTABLE_IP, family, irregular_addresses, parse_ip
from apiserver.kinds.cells import NONE, UNSET, abridged, at
from apiserver.kinds.checks import (
    Check,
    all_of,
    distinct,
    each,
    fields,
    holds,
    max_items,
    named,
    one_of,
    required,
    run,
    unique,
    unless_empty,
    using,
    when,
)
from apiserver.kinds.declared import Declared, reach
from apiserver.kinds.domains import check_domain
from apiserver.kinds.network.ports import NAMED_PORTS, PROTOCOL

_LABEL = named(names.dns_label)
_NODE_NAME = named(names.dns_subdomain)
_ADDRESSES = each(fields({"ip": ROUTABLE_IP, "hostname": _LABEL, "nodeName": _NODE_NAME}))


def _has_addresses(subset: Json, field: str) -> Iterator[Cause]:
    if "addresses" not in subset and "notReadyAddresses" not in subset:
        yield causes.required(field, "must specify `addresses` or `notReadyAddresses`")


def _sockets(endpoints: Json) -> Iterator[str]:
    for subset in endpoints["subsets"]:
        ips = [address["ip"] for address in subset.get("addresses", ())]
        if "ports" not in subset:
            yield from ips
        for port in subset.get("ports", ()):
            yield from (f"{f'[{ip}]' if ':' in ip else ip}:{port['port']}" for ip in ips)


def _some_sockets(endpoints: Json) -> str:
    if "subsets" not in endpoints:
        return NONE
    total = sum(
        len(subset.get("addresses", ())) * (len(subset.get("ports", ())) or 1)
        for subset in endpoints["subsets"]
    )
    return abridged(list(islice(_sockets(endpoints), 3)), total)


class Endpoints(Declared):
    create_on_update = True
    deprecation = "v1 Endpoints is deprecated in v1.33+; use discovery.k8s.io/v1 EndpointSlice"
    columns = (NAME, Column("Endpoints", _some_sockets), AGE)
    defaults: ClassVar = {"subsets.ports": {"protocol": "TCP"}}
    rules = fields(
        {
            "subsets": each(
                fields(
                    {
                        "addresses": _ADDRESSES,
                        "notReadyAddresses": _ADDRESSES,
                        "ports": NAMED_PORTS,
                    },
                    using(_has_addresses),
                )
            )
        }
    )

    def warnings(self, obj: Json, old: Json | None) -> Iterator[str]:
        return irregular_addresses(obj, "subsets.addresses.ip", "subsets.notReadyAddresses.ip")


def _addresses_of_type(address_type: str, check: Check) -> Check:
    return when(
        lambda obj: obj["addressType"] == address_type,
        fields({"endpoints": each(fields({"addresses": check}))}),
    )


def _ip_addresses(address_type: str) -> Check:
    def fits(text: str) -> bool:
        return (address := parse_ip(text)) is None or family(address) == address_type

    of_family = each(holds(fits, f"must be an {address_type} address"), indexed=False)
    return _addresses_of_type(address_type, all_of(each(ROUTABLE_IP), of_family))


def _hints(name: Check) -> tuple[Check, ...]:
    return max_items(8), unique("name"), each(fields({"name": name}))


_ENDPOINT = fields(
    {
        "addresses": required(max_items(100)),
        "nodeName": _NODE_NAME,
        "hostname": _LABEL,
        "hints": fields(
            {"forZones": _hints(named(names.label_value)), "forNodes": _hints(_NODE_NAME)}
        ),
    }
)
_SLICE_PORT = fields(
    {"name": unless_empty(_LABEL), "protocol": PROTOCOL, "appProtocol": named(names.qualified_name)}
)


_ENDPOINTS = fields(
    {"endpoints": (max_items(1000), each(_ENDPOINT))},
    _ip_addresses("IPv4"),
    _ip_addresses("IPv6"),
    _addresses_of_type("FQDN", each(using(check_domain))),
)


def _slice_ports(obj: Json) -> str:
    return abridged([str(port.get("port", port["name"])) for port in reach(obj, "ports")]) or UNSET


class EndpointSlice(Declared):
    has_generation = True
    columns = (
        NAME,
        Column("AddressType", at("addressType")),
        Column("Ports", _slice_ports),
        Column("Endpoints", lambda obj: abridged([*reach(obj, "endpoints.addresses")]) or UNSET),
        AGE,
    )
    defaults: ClassVar = {"ports": {"name": "", "protocol": "TCP"}}
    dropped = ("endpoints.deprecatedTopology",)
    immutable = ("addressType",)
    rules = fields(
        {
            "addressType": required(one_of("FQDN", "IPv4", "IPv6")),
            "ports": (max_items(20000), each(_SLICE_PORT), distinct("name", blame=".name")),
        },
    )

    def validate_creation(self, obj: Json) -> list[Cause]:
        return run(_ENDPOINTS, obj)

    def validate_change(self, obj: Json, old: Json) -> list[Cause]:
        return run(_ENDPOINTS, obj) if obj["endpoints"] != old["endpoints"] else []

    def changes_generation(self, obj: Json, old: Json) -> bool:
        relabelled = obj["metadata"].get("labels") != old["metadata"].get("labels")
        return relabelled or super().changes_generation(obj, old)

    def warnings(self, obj: Json, old: Json | None) -> Iterator[str]:
        if obj["addressType"] != "FQDN":
            yield from irregular_addresses(obj, "endpoints.addresses")
        elif old is None:
            yield "spec.addressType: FQDN endpoints are deprecated"
