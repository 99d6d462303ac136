"""ID tokens of an OpenID Connect provider."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from apiplane.api.objects import Json
from apiplane.api.request import User
from apiserver.auth.settings import OidcSettings
from apiserver.auth.tokens.oidc_keys import ProviderKeys
from apiserver.auth.tokens.proof import Proof, Rejected
from apiserver.auth.tokens.signed import (
    Claims,
    Unverified,
    VerifyingKey,
    check_period,
    read_claims,
)
from apiserver.auth.users import CREDENTIAL_ID, identified


@dataclass(slots=True)
class _ProviderProof(Proof):
    claims: Claims
    signer: VerifyingKey
    keys: ProviderKeys

    async def confirm(self) -> None:
        check_period(self.claims)
        if self.signer not in self.keys.current:
            raise Rejected("the provider has withdrawn the key that signed the token")


class ProviderTokens:
    def __init__(self, settings: OidcSettings, api_audiences: Sequence[str]) -> None:
        self.settings = settings
        self.keys = ProviderKeys(settings)
        self._api_audiences = api_audiences

    async def verify(self, token: Unverified) -> Proof:
        if (signed := token.signer(self.keys.current)) is None:
            await self.keys.refresh()
            if (signed := token.signer(self.keys.current)) is None:
                raise Rejected("the token is not signed with a known key of its provider")
        signer, payload = signed
        claims = read_claims(payload, Claims)
        if self.settings.client_id not in claims.audiences:
            raise Rejected("the token is for another client")
        user = _user(self.settings, read_claims(payload, dict[str, Any]), claims.jti)
        return _ProviderProof(user, self._api_audiences, claims, signer, self.keys)


def _user(settings: OidcSettings, claims: Json, token_id: str) -> User:
    for claim, wanted in settings.required_claims.items():
        if claims.get(claim) != wanted:
            raise Rejected(f"the claim {claim} does not have the required value")
    name = claims.get(settings.username_claim)
    if not name or type(name) is not str:
        raise Rejected(f"the claim {settings.username_claim} does not hold a user name")
    if settings.username_claim == "email" and claims.get("email_verified", True) is not True:
        raise Rejected("the email address is not verified")
    groups = [settings.groups_prefix + group for group in _groups(settings.groups_claim, claims)]
    extra = {CREDENTIAL_ID: [f"JTI={token_id}"]} if token_id else {}
    return identified(_name_prefix(settings) + name, groups, extra=extra)


def _groups(claim: str, claims: Json) -> list[str]:
    if not claim or (given := claims.get(claim)) is None:
        return []
    groups = given if type(given) is list else [given]
    if any(type(group) is not str for group in groups):
        raise Rejected(f"the claim {claim} is neither a string nor a list of strings")
    return groups


def _name_prefix(settings: OidcSettings) -> str:
    """By default, one that keeps the provider's users apart from all others."""
    if settings.username_prefix:
        return "" if settings.username_prefix == "-" else settings.username_prefix
    return "" if settings.username_claim == "email" else f"{settings.issuer_url}#"
