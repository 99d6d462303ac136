"""What ServiceAccount and OpenID tokens have in common: both are signed JWTs.

PyJWT is imported at the first such token, since it would slow every start.
"""

import time
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import msgspec

from apiserver.auth.tokens.proof import Rejected

MAX_TOKEN_LENGTH = 64 * 1024
_CLOCK_SKEW = 60

Shape = TypeVar("Shape")


class Claims(msgspec.Struct, kw_only=True):
    iss: str
    aud: str | list[str]
    exp: float
    nbf: float = 0
    jti: str = ""

    @property
    def audiences(self) -> list[str]:
        return [self.aud] if isinstance(self.aud, str) else self.aud


class VerifyingKey(NamedTuple):
    id: str
    public: Any
    algorithms: Sequence[str]
    """Those that it is trusted with, whatever a token's header says."""


class Unverified(NamedTuple):
    """Says which keys to try, and nothing that can be believed."""

    token: str
    issuer: object
    key_id: str | None

    @classmethod
    def of(cls, token: str) -> "Unverified | None":
        if token.count(".") != 2 or len(token) > MAX_TOKEN_LENGTH:
            return None
        import jwt

        try:
            parts = jwt.decode_complete(token, options={"verify_signature": False})
        except (jwt.PyJWTError, ValueError, RecursionError):
            return None
        return cls(token, parts["payload"].get("iss"), parts["header"].get("kid"))

    def signer(self, keys: Iterable[VerifyingKey]) -> tuple[VerifyingKey, bytes] | None:
        """The key that signed it, and the payload."""
        import jwt

        for key in keys:
            if self.key_id and key.id and self.key_id != key.id:
                continue
            try:
                return key, jwt.api_jws.decode(self.token, key.public, key.algorithms)
            except jwt.PyJWTError:
                continue
        return None


def read_claims(payload: bytes, shape: type[Shape]) -> Shape:
    try:
        return msgspec.json.decode(payload, type=shape)
    except (ValueError, RecursionError) as error:
        raise Rejected(f"the token's claims cannot be used: {error}") from None


def check_period(claims: Claims) -> None:
    now = time.time()
    if now >= claims.exp:
        raise Rejected("the token has expired")
    if now < claims.nbf - _CLOCK_SKEW:
        raise Rejected("the token is not valid yet")
