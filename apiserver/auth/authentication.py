"""Tells who is calling, from a client certificate or a bearer token."""

import base64
import hashlib
import re
import ssl
import time
from typing import NamedTuple
from weakref import WeakKeyDictionary

from aiohttp import hdrs, web
from multidict import MultiMapping

from aggregator.headers import TOKEN_PROTOCOL, listed, wants_upgrade
from apiplane.api.errors import Unauthorized
from apiplane.api.request import ANONYMOUS, Request, User
from apiserver.auth import impersonation
from apiserver.auth.authorization import Authorizer
from apiserver.auth.tokens.proof import Proof, Rejected
from apiserver.auth.tokens.verifier import TokenVerifier
from apiserver.auth.users import CREDENTIAL_ID, identified

PROOF = web.RequestKey("proof", Proof)
"""Of the request's token, if it was let in by one."""
_UID_ATTRIBUTE = "1.3.6.1.4.1.57683.2"
_UNPADDED_BASE64URL = re.compile(r"[A-Za-z0-9_-]*")


class _Certified(NamedTuple):
    user: User
    until: float
    """TLS has verified the certificate, but a connection can outlast it."""


class Authenticator:
    def __init__(self, tokens: TokenVerifier, authorizer: Authorizer) -> None:
        self._tokens, self._authorizer = tokens, authorizer
        self._connections: WeakKeyDictionary[ssl.SSLObject, _Certified | None] = WeakKeyDictionary()

    async def identify(self, http: web.BaseRequest, request: Request) -> None:
        """Set the request's user and impersonator.

        Raises Unauthorized for credentials that are given but not good, and says no more.
        """
        headers, certified = http.headers, self._certified(http)
        if certified and time.time() < certified.until:
            request.user = certified.user
        elif token := _header_token(headers, request.warnings) or _protocol_token(headers):
            try:
                proof = http[PROOF] = await self._tokens.prove(token)
            except Rejected:
                raise _unauthorized() from None
            request.user = proof.user
        elif certified:
            raise _unauthorized()
        else:
            request.user = ANONYMOUS
        if impersonation.may_be_asked(headers) and (
            other := await impersonation.impersonated(request.user, headers, self._authorizer)
        ):
            request.user, request.impersonator = other, request.user

    def _certified(self, http: web.BaseRequest) -> _Certified | None:
        if (connection := http.get_extra_info("ssl_object")) is None:
            return None
        try:
            return self._connections[connection]
        except KeyError:
            certified = self._connections[connection] = _read_certificate(connection)
            return certified


def _unauthorized() -> Unauthorized:
    return Unauthorized("Unauthorized")


def _read_certificate(connection: ssl.SSLObject) -> _Certified | None:
    if not (certificate := connection.getpeercert()):
        return None
    subject: dict[str, list[str]] = {}
    for part in certificate["subject"]:
        for attribute, value in part:  # type: ignore[str-unpack]
            subject.setdefault(attribute, []).append(value)
    name, uids = subject.get("commonName", [""])[-1], subject.get(_UID_ATTRIBUTE, [])
    if not name:
        return None
    if len(uids) > 1:
        return _Certified(ANONYMOUS, 0)
    fingerprint = hashlib.sha256(connection.getpeercert(binary_form=True) or b"").hexdigest()
    extra = {CREDENTIAL_ID: [f"X509SHA256={fingerprint}"]}
    user = identified(name, subject.get("organizationName", ()), "".join(uids), extra)
    return _Certified(user, ssl.cert_time_to_seconds(str(certificate["notAfter"])))


def _header_token(headers: MultiMapping[str], warnings: list[str]) -> str:
    scheme, _, rest = headers.get(hdrs.AUTHORIZATION, "").partition(" ")
    if scheme.lower() != "bearer":
        return ""
    if rest.startswith(" "):
        warnings.append("the bearer token is ignored, since more than one space comes before it")
    return rest.partition(" ")[0]


def _protocol_token(headers: MultiMapping[str]) -> str:
    """A browser cannot set headers on a WebSocket, and so offers its token as a subprotocol."""
    if not wants_upgrade(headers) or headers[hdrs.UPGRADE].lower() != "websocket":
        return ""
    offers = listed(headers, hdrs.SEC_WEBSOCKET_PROTOCOL)
    tokens = [
        name.removeprefix(TOKEN_PROTOCOL) for name in offers if name.startswith(TOKEN_PROTOCOL)
    ]
    if not any(tokens):
        return ""
    # There must be another protocol to choose, or the answer would have to repeat the token.
    if len(tokens) > 1 or len(offers) == 1 or not _UNPADDED_BASE64URL.fullmatch(tokens[0]):
        raise _unauthorized()
    try:
        return base64.urlsafe_b64decode(tokens[0] + "==").decode()
    except ValueError:
        raise _unauthorized() from None
