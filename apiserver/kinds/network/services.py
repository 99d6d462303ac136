"""Services."""

from collections.abc import Iterable, Iterator
from typing import ClassVar

from apiplane.api import causes, names
from apiplane.api.causes import Cause
from apiplane.api.errors import Invalid, Subject
from apiplane.api.objects import Json, dig
from apiplane.rest.behavior import Write
from apiplane.rest.resource import Column
from apiplane.rest.tables import AGE, NAME
from apiserver.kinds.addresses import family, irregular_addresses, parse_ip
from apiserver.kinds.cells import NONE, at
from apiserver.kinds.declared import Declared, reach
from apiserver.kinds.network import service_rules, service_spec
from apiserver.kinds.network.allocation import (
    IP_ADDRESSES,
    NODE_PORT_LEDGER,
    AddressClaims,
    PortClaims,
    Refused,
    ServiceRanges,
)
from apiserver.kinds.network.ip_families import check_kept, settle_families
from apiserver.kinds.network.service_rules import TOPOLOGY_HINTS, TOPOLOGY_MODE
from apiserver.kinds.network.service_spec import (
    held_addresses,
    held_ports,
    is_balanced,
    is_headless,
    takes_cluster_ips,
    takes_health_check,
    takes_node_ports,
)


def balancer_addresses(obj: Json) -> list[str]:
    entries = reach(obj, "status.loadBalancer.ingress")
    return sorted({entry.get("ip") or entry.get("hostname", "") for entry in entries} - {""})


def _external_addresses(service: Json) -> str:
    spec = service["spec"]
    if not takes_cluster_ips(spec):
        return str(spec["externalName"])
    addresses = balancer_addresses(service) + spec.get("externalIPs", [])
    return ",".join(addresses) or ("<pending>" if is_balanced(spec) else NONE)


def _ports(service: Json) -> str:
    def show(port: Json) -> str:
        outer = f":{port['nodePort']}" if "nodePort" in port else ""
        return f"{port['port']}{outer}/{port['protocol']}"

    return ",".join(map(show, reach(service, "spec.ports"))) or NONE


def _selector(service: Json) -> str:
    labels = service["spec"].get("selector", {})
    return ",".join(sorted(f"{key}={value}" for key, value in labels.items())) or NONE


async def _claim_node_ports(claims: PortClaims, spec: Json, old: Json) -> list[Cause]:
    """One number may serve several protocols of a port. An update may share it more widely."""
    ports = spec.get("ports", ()) if takes_node_ports(spec) else ()
    owned = service_spec.node_ports(old) if old and takes_node_ports(old) else set()
    asked = {port["port"]: port["nodePort"] for port in reversed(ports) if "nodePort" in port}
    served: dict[int, int] = {}
    for index, port in enumerate(ports):
        number = port.get("nodePort")
        if number is None or number in owned or served.get(number) == port["port"]:
            continue
        try:
            await claims.claim(number)
        except Refused as why:
            return [causes.invalid(f"spec.ports[{index}].nodePort", number, str(why))]
        served[number] = port["port"]
        if old:
            owned.add(number)
    if takes_health_check(spec) and not (old and takes_health_check(old)):
        try:
            if number := spec.get("healthCheckNodePort"):
                await claims.claim(number)
            else:
                spec["healthCheckNodePort"] = await claims.claim_any()
        except Refused as why:
            return [causes.invalid("spec.healthCheckNodePort", number, str(why))]
    for port in ports if service_spec.wants_node_ports(spec) else ():
        if "nodePort" not in port:
            shared = None if old else asked.get(port["port"])
            port["nodePort"] = asked[port["port"]] = shared or await claims.claim_any()
    return []


class Service(Declared):
    create_on_update = True
    returns_deleted = True
    rules = service_rules.SERVICE
    columns = (
        NAME,
        Column("Type", at("spec.type")),
        Column("Cluster-IP", at("spec.clusterIP", NONE)),
        Column("External-IP", _external_addresses),
        Column("Port(s)", _ports),
        AGE,
        Column("Selector", _selector, priority=1),
    )
    selectable_fields: ClassVar = {path: at(path) for path in ("spec.clusterIP", "spec.type")}

    ranges: ServiceRanges
    """Set by the catalog."""

    def check_name(self, name: str) -> list[str]:
        return names.dns_1035_label(name)

    def default(self, obj: Json) -> None:
        service_spec.default_spec(obj["spec"])
        if is_balanced(obj["spec"]):
            for entry in reach(obj, "status.loadBalancer.ingress"):
                if "ip" in entry:
                    entry.setdefault("ipMode", "VIP")

    def prepare(self, obj: Json, old: Json | None, subresource: str) -> None:
        if subresource:
            return
        spec = obj["spec"]
        if old:
            service_spec.keep_allocations(spec, old["spec"])
        service_spec.align_cluster_ips(spec, old["spec"] if old else {})
        if old:
            service_spec.drop_outdated(spec, old["spec"])
        if not takes_cluster_ips(spec) and spec.get("internalTrafficPolicy") in (
            "Cluster",
            "Local",
        ):
            del spec["internalTrafficPolicy"]
        if not is_balanced(spec):
            obj["status"] = {**obj["status"], "loadBalancer": {}}

    async def reserve(self, write: Write) -> None:
        service = write.obj or write.old
        if service is None or write.request.subresource == "status":
            return
        spec: Json = dig(write.obj, "spec") or {}
        old: Json = dig(write.old, "spec") or {}
        addresses = AddressClaims(self.storages(*IP_ADDRESSES), service)
        ports = PortClaims(self.storages(*NODE_PORT_LEDGER), self.ranges.node_ports)
        if spec and (
            found := settle_families(spec, old, list(map(family, self.ranges.networks)))
            or await self._claim_cluster_ips(addresses, spec, old)
            or await _claim_node_ports(ports, spec, old)
        ):
            raise Invalid.of(Subject("", "Service", service["metadata"].get("name", "")), found)
        if old:
            for address in held_addresses(old) - held_addresses(spec):
                await addresses.release(address)
            for port in held_ports(old) - (held_ports(spec) if spec else set()):
                await ports.release(port)
        write.along += [*addresses.steps, *ports.steps]

    async def _claim_cluster_ips(self, claims: AddressClaims, spec: Json, old: Json) -> list[Cause]:
        """Claim an address for each family that is new. Validation refuses any other change."""
        if not takes_cluster_ips(spec) or is_headless(spec) or is_headless(old):
            return []
        networks = {family(network): network for network in self.ranges.networks}
        texts = spec["clusterIPs"] = list(spec.get("clusterIPs", ()))
        for index in range(len(old.get("clusterIPs", ())), len(spec["ipFamilies"])):
            network = networks[spec["ipFamilies"][index]]
            if index == len(texts):
                texts.append(str(await claims.claim_any(network)))
            elif address := parse_ip(texts[index]):
                try:
                    await claims.claim(address, network)
                except Refused as why:
                    detail = f"failed to allocate IP {address}: {why}"
                    return [causes.invalid("spec.clusterIPs", texts, detail)]
                texts[index] = str(address)
        spec["clusterIP"] = texts[0]
        return []

    def validate(self, obj: Json, old: Json | None, subresource: str) -> Iterable[Cause]:
        if subresource:
            return service_rules.check_status(obj)
        return super().validate(obj, old, subresource)

    def validate_change(self, obj: Json, old: Json) -> Iterator[Cause]:
        spec, before = obj["spec"], old["spec"]
        yield from check_kept(spec, before)

        def changed(name: str) -> bool:
            return bool(spec.get(name) != before.get(name))

        if is_balanced(spec) and is_balanced(before) and changed("loadBalancerClass"):
            yield causes.immutable("spec.loadBalancerClass", spec.get("loadBalancerClass"))
        checked = takes_health_check(spec) and takes_health_check(before)
        if checked and changed("healthCheckNodePort"):
            yield causes.forbidden("spec.healthCheckNodePort", "field is immutable")

    def warnings(self, obj: Json, old: Json | None) -> Iterator[str]:
        spec = obj["spec"]
        if TOPOLOGY_HINTS in obj["metadata"].get("annotations", ()):
            yield f"annotation {TOPOLOGY_HINTS} is deprecated; use {TOPOLOGY_MODE}"
        if is_headless(spec):
            for name in ("loadBalancerIP", "externalIPs"):
                if name in spec:
                    yield f"spec.{name} is ignored for headless services"
            if spec["sessionAffinity"] != "None":
                yield "spec.sessionAffinity is ignored for headless services"
        yield from irregular_addresses(
            obj, "spec.externalIPs", "spec.loadBalancerIP", "spec.loadBalancerSourceRanges"
        )
        unused = "externalName" if takes_cluster_ips(spec) else "externalIPs"
        if unused in spec:
            yield f'spec.{unused} is ignored when spec.type is "{spec["type"]}"'
