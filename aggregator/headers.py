"""Which headers cross the proxy. The caller's claims about who it is never do."""

from aiohttp import hdrs
from multidict import CIMultiDict, MultiMapping

from apiplane.api.request import User
from apiplane.transport.http import front_proxy

_HOP_BY_HOP = frozenset(
    {
        "connection",
        "keep-alive",
        "proxy-authenticate",
        "proxy-authorization",
        "proxy-connection",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
    }
)
_NOT_THE_CALLERS = ("authorization", "content-length", "expect", "host")
_IDENTITY_PREFIXES = (front_proxy.PREFIX.lower(), "impersonate-")
TOKEN_PROTOCOL = "base64url.bearer.authorization.k8s.io."


def listed(headers: MultiMapping[str], name: str) -> list[str]:
    return [item.strip() for value in headers.getall(name, ()) for item in value.split(",")]


def wants_upgrade(headers: MultiMapping[str]) -> bool:
    return hdrs.UPGRADE in headers and "upgrade" in map(str.lower, listed(headers, "Connection"))


def end_to_end(headers: MultiMapping[str]) -> CIMultiDict[str]:
    dropped = _HOP_BY_HOP.union(map(str.lower, listed(headers, hdrs.CONNECTION)))
    return CIMultiDict(pair for pair in headers.items() if pair[0].lower() not in dropped)


def upgrading(headers: MultiMapping[str]) -> dict[str, str]:
    return {hdrs.CONNECTION: "Upgrade", hdrs.UPGRADE: headers.get(hdrs.UPGRADE, "")}


def forwarded(headers: MultiMapping[str], user: User) -> CIMultiDict[str]:
    sent = CIMultiDict(pair for pair in end_to_end(headers).items() if _may_pass(*pair))
    protocols = listed(sent, hdrs.SEC_WEBSOCKET_PROTOCOL)
    sent.popall(hdrs.SEC_WEBSOCKET_PROTOCOL, None)
    if kept := [name for name in protocols if not name.startswith(TOKEN_PROTOCOL)]:
        sent[hdrs.SEC_WEBSOCKET_PROTOCOL] = ", ".join(kept)
    sent.extend(list(front_proxy.identity_headers(user)))
    return sent


def _may_pass(name: str, value: str) -> bool:
    # WSGI servers and others read "_" in a name as "-".
    name = name.lower().replace("_", "-")
    return (
        name not in _NOT_THE_CALLERS
        and not name.startswith(_IDENTITY_PREFIXES)
        and value.replace("\t", " ").isprintable()
    )
