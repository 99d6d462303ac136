"""NetworkPolicies."""

from collections.abc import Iterator
from typing import ClassVar

from apiplane.api import causes
from apiplane.api.causes import Cause
from apiplane.api.objects import Json
from apiplane.api.selectors import label_selector, validate_label_selector
from apiplane.rest.resource import Column
from apiplane.rest.tables import AGE, NAME
from apiserver.kinds.addresses import CIDR, irregular_addresses, parse_cidr
from apiserver.kinds.cells import NONE
from apiserver.kinds.checks import PORT_NUMBER, each, fields, holds, one_of, run, using, when
from apiserver.kinds.declared import Declared
from apiserver.kinds.network.ports import PROTOCOL
from apiserver.kinds.pods.probes import PORT_NUMBER_OR_NAME

_SELECTOR = using(validate_label_selector)


def _port_range(entry: Json, field: str) -> Iterator[Cause]:
    if (end := entry.get("endPort")) is None:
        return
    field = f"{field}.endPort"
    if type(entry.get("port")) is not int:
        yield causes.invalid(field, end, "needs a numeric `port`")
        return
    if end < entry["port"]:
        yield causes.invalid(field, end, "must be greater than or equal to `port`")
    yield from run(PORT_NUMBER, end, field)


def _ip_block(block: Json, field: str) -> Iterator[Cause]:
    if not block["cidr"]:
        yield causes.required(f"{field}.cidr")
    elif (whole := parse_cidr(block["cidr"])) is None:
        yield from run(CIDR, block["cidr"], f"{field}.cidr")
    else:
        for index, text in enumerate(block.get("except", ())):
            part = parse_cidr(text)
            if not part or part.network_address not in whole or part.prefixlen <= whole.prefixlen:
                detail = "must be a CIDR value that is a strict subset of `cidr`"
                yield causes.invalid(f"{field}.except[{index}]", text, detail)


def _one_kind_of_peer(peer: Json, field: str) -> Iterator[Cause]:
    if not peer:
        yield causes.required(field, "must specify a peer")
    elif "ipBlock" in peer and len(peer) > 1:
        yield causes.forbidden(field, "may not specify both ipBlock and another peer")


_PORTS = each(fields({"protocol": PROTOCOL, "port": PORT_NUMBER_OR_NAME}, using(_port_range)))
_PEERS = each(
    fields(
        {"podSelector": _SELECTOR, "namespaceSelector": _SELECTOR, "ipBlock": using(_ip_block)},
        using(_one_kind_of_peer),
    )
)
_SPEC = fields(
    {
        "podSelector": _SELECTOR,
        "ingress": each(fields({"ports": _PORTS, "from": _PEERS})),
        "egress": each(fields({"ports": _PORTS, "to": _PEERS})),
        "policyTypes": (
            holds(lambda types: len(types) <= 2, "may not specify more than two policyTypes"),
            when(lambda types: len(types) <= 2, each(one_of("Ingress", "Egress"))),
        ),
    }
)


def _pods(policy: Json) -> str:
    return str(label_selector(policy["spec"]["podSelector"])) or NONE


class NetworkPolicy(Declared):
    has_generation = True
    columns = (NAME, Column("Pod-Selector", _pods), AGE)
    defaults: ClassVar = {f"spec.{way}.ports": {"protocol": "TCP"} for way in ("ingress", "egress")}
    rules = fields({"spec": _SPEC})

    def default(self, obj: Json) -> None:
        super().default(obj)
        spec = obj["spec"]
        spec.setdefault("policyTypes", ["Ingress", "Egress"] if "egress" in spec else ["Ingress"])

    def warnings(self, obj: Json, old: Json | None) -> Iterator[str]:
        for peers in ("spec.ingress.from", "spec.egress.to"):
            yield from irregular_addresses(obj, f"{peers}.ipBlock.cidr", f"{peers}.ipBlock.except")
