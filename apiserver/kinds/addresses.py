"""IP addresses and ranges. Older fields take forms, such as 010.0.0.1, that newer ones refuse."""

import re
from collections.abc import Iterator
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from apiplane.api.objects import Json
from apiserver.kinds.checks import holds
from apiserver.kinds.declared import locate

Address = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network

_LEADING_ZEROS = re.compile(r"(?<![0-9A-Fa-f])0+(?=[0-9A-Fa-f])")
_LINK_LOCAL_MULTICAST = IPv4Network("224.0.0.0/24")


def parse_ip(text: str) -> Address | None:
    """Leading zeros are ignored, and an IPv4 address written as IPv6 is taken for IPv4."""
    try:
        address = ip_address(_LEADING_ZEROS.sub("", text))
    except ValueError:
        return None
    if isinstance(address, IPv6Address):
        return None if address.scope_id else address.ipv4_mapped or address
    return address


def parse_cidr(text: str) -> Network | None:
    """As lenient as `parse_ip`, and bits beyond the prefix are ignored."""
    host, _, length = text.partition("/")
    address = parse_ip(host)
    if address is None or not (length.isascii() and length.isdigit()):
        return None
    try:
        mapped_bits = 96 if address.version == 4 and ":" in host else 0
        return ip_network((address, int(length) - mapped_bits), strict=False)
    except ValueError:
        return None


def family(address: Address | Network) -> str:
    return f"IPv{address.version}"


def is_canonical_ip(text: str) -> bool:
    return (address := parse_ip(text)) is not None and str(address) == text


def is_canonical_cidr(text: str) -> bool:
    return (network := parse_cidr(text)) is not None and str(network) == text


def _families(texts: list[str]) -> int:
    return len({network.version for network in map(parse_cidr, texts) if network})


def _reaches_other_hosts(address: Address) -> bool:
    if address.is_unspecified or address.is_loopback or address.is_link_local:
        return False
    if address.version == 4:
        return address not in _LINK_LOCAL_MULTICAST
    return not (address.is_multicast and address.packed[1] & 0x0F == 2)


IP = holds(parse_ip, "must be a valid IP address, such as 10.9.8.7 or 2001:db8::ffff")
CIDR = holds(parse_cidr, "must be a valid CIDR value, such as 10.9.8.0/24 or 2001:db8::/64")
ONE_RANGE_PER_FAMILY = holds(
    lambda texts: len(texts) < 2 or _families(texts) == len(texts),
    "may have at most one range of each IP family",
)
NOT_AN_IP = holds(lambda text: not parse_ip(text), "must be a DNS name, not an IP address")
ROUTABLE_IP = holds(
    lambda text: (address := parse_ip(text)) and _reaches_other_hosts(address),
    "must be a valid IP address that is not unspecified, loopback or link-local",
)


def irregular_addresses(obj: Json, *paths: str) -> Iterator[str]:
    """Warns of each address or range at the paths that is not written the standard way."""
    for path in paths:
        for field, text in locate(obj, path):
            meant = parse_cidr(text.strip()) if "/" in text else parse_ip(text)
            if meant is not None and str(meant) != text:
                yield f'{field}: "{text}" is not in standard form; use "{meant}"'
