"""Tells who is calling, from a client certificate or a bearer token."""

import csv
import hashlib
import ssl
import time
from functools import lru_cache
from pathlib import Path
from typing import Any

from aiohttp import hdrs, web

from apiplane.api.errors import SetupError, Unauthorized
from apiplane.api.request import ANONYMOUS, AUTHENTICATED, User


def _digest(token: str) -> bytes:
    """Tokens are looked up by digest, so the time that a lookup takes tells nothing of them."""
    return hashlib.sha256(token.encode(errors="replace")).digest()


def read_token_file(path: Path) -> dict[bytes, User]:
    """Lines of `token,user,uid[,"group,group"]`."""
    users = {}
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = csv.reader(file, skipinitialspace=True)
            for row in rows:
                fields = [field.strip() for field in row]
                if not any(fields) or fields[0].startswith("#"):
                    continue
                if not 3 <= len(fields) <= 4 or not (fields[0] and fields[1]):
                    raise ValueError(f'line {rows.line_num} is not token,user,uid,"groups"')
                token, name, uid, groups = (*fields, "")[:4]
                if _digest(token) in users:
                    raise ValueError(f"line {rows.line_num} repeats an earlier token")
                listed = filter(None, map(str.strip, groups.split(",")))
                users[_digest(token)] = User(name, (*listed, AUTHENTICATED), uid)
    except (OSError, ValueError, csv.Error) as error:
        raise SetupError(f"cannot use the token file {path}: {error}") from None
    return users


@lru_cache(1024)
def _certified(subject: Any, not_after: str) -> tuple[User, float]:
    attributes = [attribute for part in subject for attribute in part]
    name = next((value for key, value in attributes if key == "commonName"), "")
    groups = [value for key, value in attributes if key == "organizationName"]
    return User(name, (*groups, AUTHENTICATED)), ssl.cert_time_to_seconds(not_after)


class Authenticator:
    def __init__(self, tokens: dict[bytes, User]) -> None:
        self._tokens = tokens

    def identify(self, http: web.BaseRequest) -> User:
        """Raises Unauthorized for credentials that are given but not good."""
        # TLS has verified the certificate, but a connection can outlast it.
        if certificate := http.get_extra_info("peercert"):
            user, expiry = _certified(certificate["subject"], certificate["notAfter"])
            if user.name and time.time() < expiry:
                return user
        scheme, _, token = http.headers.get(hdrs.AUTHORIZATION, "").partition(" ")
        if scheme.lower() == "bearer" and (known := self._tokens.get(_digest(token.strip()))):
            return known
        if certificate or scheme.lower() == "bearer":
            raise Unauthorized("Unauthorized")
        return ANONYMOUS
