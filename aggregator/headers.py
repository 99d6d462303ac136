"""Which headers cross the proxy. The caller's claims about who it is never do."""

from collections.abc import Iterable
from functools import lru_cache

from aiohttp import hdrs
from multidict import CIMultiDict, MultiMapping

from apiplane.api.request import Request, User
from apiplane.transport.http import front_proxy

TOKEN_PROTOCOL = "base64url.bearer.authorization.k8s.io."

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
_NOT_THE_CALLERS = _HOP_BY_HOP | {
    "authorization",
    "content-length",
    "expect",
    "host",
    "sec-websocket-protocol",
}
_IDENTITY_PREFIXES = (front_proxy.PREFIX.lower(), "impersonate-")


def listed(headers: MultiMapping[str], name: str) -> list[str]:
    return [item.strip() for value in headers.getall(name, ()) for item in value.split(",")]


def wants_upgrade(headers: MultiMapping[str]) -> bool:
    return hdrs.UPGRADE in headers and "upgrade" in map(str.lower, listed(headers, "Connection"))


def end_to_end(headers: MultiMapping[str]) -> CIMultiDict[str]:
    dropped = _HOP_BY_HOP
    if hdrs.CONNECTION in headers:
        dropped = dropped.union(map(str.lower, listed(headers, hdrs.CONNECTION)))
    return CIMultiDict([pair for pair in headers.items() if pair[0].lower() not in dropped])


def upgrading(headers: MultiMapping[str]) -> dict[str, str]:
    return {hdrs.CONNECTION: "Upgrade", hdrs.UPGRADE: headers.get(hdrs.UPGRADE, "")}


def lines(headers: Iterable[tuple[str, str]]) -> str:
    """A value with a control character is left out."""
    return "".join(
        [
            f"{name}: {value}\r\n"
            for name, value in headers
            if value.replace("\t", " ").isprintable()
        ]
    )


def forwarded(headers: MultiMapping[str]) -> str:
    """Those of the caller's that the extension gets."""
    given = end_to_end(headers) if hdrs.CONNECTION in headers else headers
    sent = [pair for pair in given.items() if _may_pass(pair[0])]
    if hdrs.SEC_WEBSOCKET_PROTOCOL in given:
        offered = listed(given, hdrs.SEC_WEBSOCKET_PROTOCOL)
        if kept := [name for name in offered if not name.startswith(TOKEN_PROTOCOL)]:
            sent.append((hdrs.SEC_WEBSOCKET_PROTOCOL, ", ".join(kept)))
    return lines(sent)


def vouching(request: Request) -> str:
    """What the proxy itself says of a request."""
    user = request.user
    said = _identity(user) if user.extra else _plain_identity(user.name, user.groups, user.uid)
    if request.parent:
        said += f"{front_proxy.PARENT_LENGTH}: {len(request.parent)}\r\n"
    for phase in request.admission:
        said += f"{front_proxy.ADMISSION}: {phase}\r\n"
    return said


def _identity(user: User) -> str:
    return lines(front_proxy.identity_headers(user))


@lru_cache(1024)
def _plain_identity(name: str, groups: tuple[str, ...], uid: str) -> str:
    return _identity(User(name, groups, uid))


def _may_pass(name: str) -> bool:
    # WSGI servers and others read "_" in a name as "-".
    name = name.lower().replace("_", "-")
    return name not in _NOT_THE_CALLERS and not name.startswith(_IDENTITY_PREFIXES)
