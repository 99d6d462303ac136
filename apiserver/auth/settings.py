"""Whom the server believes about who is calling. The names follow kube-apiserver's flags."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

DEFAULT_ISSUER = "https://kubernetes.default.svc"
SIGNING_ALGORITHMS = tuple(
    f"{family}{bits}" for family in ("RS", "ES", "PS") for bits in (256, 384, 512)
)
"""Asymmetric only: with any other, whoever can verify a token can also make one."""


@dataclass(frozen=True)
class AccountSettings:
    issuers: Sequence[str] = (DEFAULT_ISSUER,)
    """The first is written into new tokens. All are accepted."""
    signing_key_file: Path | None = None
    key_files: Sequence[Path] = ()
    """Keys that verify, beside the one that signs."""
    max_expiration: float = 0
    jwks_uri: str = ""


@dataclass(frozen=True)
class OidcSettings:
    issuer_url: str
    client_id: str
    ca_file: Path | None = None
    username_claim: str = "sub"
    username_prefix: str = ""
    groups_claim: str = ""
    groups_prefix: str = ""
    required_claims: Mapping[str, str] = field(default_factory=dict)
    signing_algorithms: Sequence[str] = ("RS256",)


@dataclass(frozen=True)
class AuthenticationSettings:
    token_file: Path | None = None
    api_audiences: Sequence[str] = ()
    """By default the issuers of ServiceAccount tokens."""
    accounts: AccountSettings = field(default_factory=AccountSettings)
    oidc: OidcSettings | None = None
