"""IP addresses and CIDR ranges."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import ClassVar

from apiplane.schema.cel.budget import scan_cost
from apiplane.schema.cel.functions.overload import Overload, succeeds

_PREFIX_LENGTH = re.compile("0|[1-9][0-9]{0,2}")
_LONGEST_ADDRESS = 45
_BROADCAST = IPv4Address("255.255.255.255")


@dataclass(frozen=True, slots=True)
class Ip:
    type_name: ClassVar[str] = "ip"
    address: IPv4Address | IPv6Address

    def __str__(self) -> str:
        return str(self.address)


@dataclass(frozen=True, slots=True)
class Cidr:
    type_name: ClassVar[str] = "cidr"
    ip: Ip
    """As written, with its host bits."""
    length: int

    def __str__(self) -> str:
        return f"{self.ip}/{self.length}"

    def masked(self) -> "Cidr":
        address = self.ip.address
        host_bits = address.max_prefixlen - self.length
        return Cidr(Ip(type(address)(int(address) >> host_bits << host_bits)), self.length)

    def has_ip(self, ip: Ip) -> bool:
        same_family = ip.address.version == self.ip.address.version
        return same_family and Cidr(ip, self.length).masked() == self.masked()

    def has_range(self, other: "Cidr") -> bool:
        return self.length <= other.length and self.has_ip(other.ip)


def _parse_ip(text: str) -> Ip:
    if len(text) > _LONGEST_ADDRESS or "%" in text:
        raise ValueError("an IP address has at most 45 characters, and no zone")
    address = ip_address(text)
    if isinstance(address, IPv6Address) and address.ipv4_mapped is not None:
        raise ValueError(f"the IPv4-mapped IPv6 address {text} is not allowed")
    return Ip(address)


def _parse_cidr(text: str) -> Cidr:
    address, _, length = text.rpartition("/")
    ip = _parse_ip(address)
    if not _PREFIX_LENGTH.fullmatch(length) or int(length) > ip.address.max_prefixlen:
        raise ValueError("the prefix length of a CIDR range is malformed or too great")
    return Cidr(ip, int(length))


def _is_link_local_multicast(ip: Ip) -> bool:
    packed = ip.address.packed
    if ip.address.version == 4:
        return packed[:3] == b"\xe0\0\0"
    return packed[0] == 0xFF and packed[1] & 0x0F == 2


def _is_global_unicast(ip: Ip) -> bool:
    address = ip.address
    local = address.is_unspecified or address.is_loopback or address.is_link_local
    return not (local or address.is_multicast or address == _BROADCAST)


_TESTS: dict[str, Callable[[Ip], bool]] = {
    "isUnspecified": lambda ip: ip.address.is_unspecified,
    "isLoopback": lambda ip: ip.address.is_loopback,
    "isLinkLocalUnicast": lambda ip: ip.address.is_link_local,
    "isLinkLocalMulticast": _is_link_local_multicast,
    "isGlobalUnicast": _is_global_unicast,
}


def overloads() -> Iterator[Overload]:
    yield Overload("ip(string) ip", _parse_ip, scan_cost)
    yield Overload("isIP(string) bool", succeeds(_parse_ip), scan_cost)
    yield Overload(
        "ip.isCanonical(string) bool",
        lambda text: str(_parse_ip(text)) == text,
        lambda size: scan_cost(2 * size),
    )
    yield Overload(".family(ip) int", lambda ip: ip.address.version)
    yield Overload("string(ip) string", str)
    for name, test in _TESTS.items():
        yield Overload(f".{name}(ip) bool", test)

    yield Overload("cidr(string) cidr", _parse_cidr, scan_cost)
    yield Overload("isCIDR(string) bool", succeeds(_parse_cidr), scan_cost)
    yield Overload("string(cidr) string", str)
    yield Overload(".ip(cidr) ip", lambda cidr: cidr.ip)
    yield Overload(".masked(cidr) cidr", Cidr.masked)
    yield Overload(".prefixLength(cidr) int", lambda cidr: cidr.length)
    yield Overload(".containsIP(cidr, ip) bool", Cidr.has_ip, estimate=lambda *_: 4)
    yield Overload(".containsCIDR(cidr, cidr) bool", Cidr.has_range, estimate=lambda *_: 7)
    yield Overload(
        ".containsIP(cidr, string) bool",
        lambda cidr, text: cidr.has_ip(_parse_ip(text)),
        lambda _, size: 1 + scan_cost(size),
        estimate=lambda _, size: 4 + scan_cost(size),
    )
    yield Overload(
        ".containsCIDR(cidr, string) bool",
        lambda cidr, text: cidr.has_range(_parse_cidr(text)),
        lambda _, size: 3 + scan_cost(size),
        estimate=lambda _, size: 7 + scan_cost(size),
    )
