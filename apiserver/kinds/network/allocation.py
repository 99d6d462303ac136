"""Cluster IPs and node ports, claimed and released in the transaction that writes the Service.

A claim is a conditional write that commits with the Service or not at all, so no two writers
get the same value, whichever replicas they use, and a failed write leaks nothing.
"""

import math
import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self
from uuid import uuid4

from apiplane.api.errors import ApiError, SetupError
from apiplane.api.objects import Json, timestamp
from apiplane.storage.contract import ABSENT, Step, Storage
from apiplane.storage.record import Key, encode_document
from apiserver.kinds.addresses import Address, Network, family, parse_cidr

IP_ADDRESSES = ("networking.k8s.io", "ipaddresses")
NODE_PORT_LEDGER = ("internal.apiplane.dev", "nodeports")
"""A store that is not served."""

_LEDGER_PAGES = 32
"""Enough that writers seldom meet, few enough that one transaction can change them all."""
_MOST_BITS = {4: 30, 6: 126}
"""The longest prefix that leaves addresses to give out."""


@dataclass(frozen=True)
class ServiceRanges:
    networks: Sequence[Network]
    """At most one for each IP family. The first is of the default family."""
    node_ports: range

    @classmethod
    def parse(cls, cidrs: str, ports: str) -> Self:
        """From the flags' texts, such as `10.96.0.0/16,fd00::/112` and `30000-32767`."""
        parsed = [parse_cidr(text.strip()) for text in cidrs.split(",")]
        networks = [one for one in parsed if one and one.prefixlen <= _MOST_BITS[one.version]]
        if len({network.version for network in networks}) != len(parsed):
            raise SetupError(
                f"the Service IP range {cidrs!r} must be a CIDR of at least four addresses, "
                "or one of each IP family"
            )
        bounds = re.fullmatch("([0-9]{1,5})-([0-9]{1,5})", ports)
        if not bounds or not 0 < int(bounds[1]) <= int(bounds[2]) <= 65535:
            raise SetupError(f"the node port range {ports!r} must be like 30000-32767")
        return cls(networks, range(int(bounds[1]), int(bounds[2]) + 1))


class Refused(Exception):
    """A value that was asked for cannot be had. The message says why."""


def _candidates(values: range, kept: int) -> Iterator[int]:
    """Every value once, in a random order, but the first `kept` last.

    Users who choose their own values are told to take them from the start of the range.
    """
    split = min(values.start + kept, values.stop)
    for low, size in ((split, values.stop - split), (values.start, split - values.start)):
        if size > 0:
            start, stride = random.randrange(size), random.randint(1, size)
            while math.gcd(stride, size) != 1:
                stride += 1
            yield from (low + (start + stride * turn) % size for turn in range(size))


def _usable(network: Network) -> range:
    last = int(network.broadcast_address)
    return range(int(network.network_address) + 1, last if network.version == 4 else last + 1)


def _parent_reference(service: Json) -> Json:
    meta = service["metadata"]
    namespace, name = meta.get("namespace", ""), meta.get("name", "")
    return {"resource": "services", "namespace": namespace, "name": name}


class AddressClaims:
    """One write's changes to the IPAddress objects, each of which stands for a cluster IP."""

    def __init__(self, storage: Storage, service: Json) -> None:
        self._storage = storage
        self._parent = _parent_reference(service)
        self.steps: list[Step] = []

    async def claim(self, address: Address, network: Network) -> None:
        if address.version != network.version or int(address) not in _usable(network):
            raise Refused(f"the provided IP ({address}) is not in the valid range, {network}")
        if await self._storage.get(Key("", str(address))):
            raise Refused("provided IP is already allocated")
        self._record(address)

    async def claim_any(self, network: Network) -> Address:
        kept = min(max(16, network.num_addresses // 16), 256)
        for number in _candidates(_usable(network), kept):
            address = type(network.network_address)(number)
            if not await self._storage.guess(Key("", str(address))):
                self._record(address)
                return address
        raise ApiError(f"failed to allocate a serviceIP: range is full: {network}")

    async def release(self, address: Address) -> None:
        record = await self._storage.get(Key("", str(address)))
        if record and record.body and record.load()["spec"]["parentRef"] == self._parent:
            self.steps.append(Step(self._storage, record.key, record.version, delete=True))

    def _record(self, address: Address) -> None:
        labels = {
            "ipaddress.kubernetes.io/ip-family": family(address),
            "ipaddress.kubernetes.io/managed-by": "ipallocator.k8s.io",
        }
        identity = {"name": str(address), "uid": str(uuid4()), "creationTimestamp": timestamp()}
        obj = {
            "apiVersion": "networking.k8s.io/v1",
            "kind": "IPAddress",
            "metadata": {**identity, "labels": labels},
            "spec": {"parentRef": self._parent},
        }
        self.steps.append(Step(self._storage, Key("", str(address)), ABSENT, encode_document(obj)))


class PortClaims:
    """One write's changes to the ledger of node ports, whose pages list the ports in use."""

    def __init__(self, storage: Storage, allowed: range) -> None:
        self._storage = storage
        self._allowed = allowed
        self._untried = _candidates(allowed, kept=min(max(16, len(allowed) // 32), 128))
        self._pages: dict[Key, tuple[int, set[int]]] = {}
        self._changed: set[Key] = set()

    async def claim(self, port: int) -> None:
        if port not in self._allowed:
            span = f"{self._allowed.start}-{self._allowed.stop - 1}"
            raise Refused(f"provided port is not in the valid range, {span}")
        if not await self._take(port):
            raise Refused("provided port is already allocated")

    async def claim_any(self) -> int:
        for port in self._untried:
            if await self._take(port):
                return port
        raise ApiError("failed to allocate a nodePort: range is full")

    async def release(self, port: int) -> None:
        key, used = await self._page(port)
        used.discard(port)
        self._changed.add(key)

    @property
    def steps(self) -> Iterator[Step]:
        for key in self._changed:
            version, used = self._pages[key]
            page = {
                "apiVersion": f"{NODE_PORT_LEDGER[0]}/v1",
                "kind": "NodePorts",
                "metadata": {"name": key.name},
                "ports": sorted(used),
            }
            yield Step(self._storage, key, version, encode_document(page))

    async def _take(self, port: int) -> bool:
        key, used = await self._page(port)
        if port in used:
            return False
        used.add(port)
        self._changed.add(key)
        return True

    async def _page(self, port: int) -> tuple[Key, set[int]]:
        key = Key("", str(port % _LEDGER_PAGES))
        if key not in self._pages:
            record = await self._storage.get(key)
            self._pages[key] = (
                (record.version, set(record.load()["ports"])) if record else (ABSENT, set())
            )
        return key, self._pages[key][1]
