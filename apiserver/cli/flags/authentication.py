"""The flags of `serve` for TLS and authentication."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click

from apiplane.api.durations import duration
from apiserver.auth.settings import (
    DEFAULT_ISSUER,
    SIGNING_ALGORITHMS,
    AccountSettings,
    AuthenticationSettings,
    OidcSettings,
)
from apiserver.cli.flags.formats import FILE, https_url, listed, options

if TYPE_CHECKING:
    from apiserver.host.serving import TlsSettings

_HOUR = 3600

authentication_flags = options(
    click.option(
        "--external-url",
        type=https_url,
        metavar="URL",
        help="Where clients reach the server, if not where it listens.",
    ),
    click.option(
        "--tls-san",
        multiple=True,
        metavar="NAME,...",
        help="More host names and addresses for the serving certificate.",
    ),
    click.option("--tls-cert-file", type=FILE, help="A serving certificate of your own."),
    click.option("--tls-private-key-file", type=FILE, help="Its key."),
    click.option("--client-ca-file", type=FILE, help="More authorities for client certificates."),
    click.option("--token-auth-file", type=FILE, help='Lines of token,user,uid,"group,group".'),
    click.option(
        "--api-audiences",
        multiple=True,
        metavar="AUDIENCE,...",
        help="What a token must be meant for. By default the ServiceAccount issuers.",
    ),
    click.option(
        "--service-account-issuer",
        multiple=True,
        default=[DEFAULT_ISSUER],
        help="The first is named in new tokens, and all are accepted.",
    ),
    click.option(
        "--service-account-signing-key-file",
        type=FILE,
        help="Signs ServiceAccount tokens. By default a key in the data directory.",
    ),
    click.option(
        "--service-account-key-file", type=FILE, multiple=True, help="More keys that verify them."
    ),
    click.option(
        "--service-account-max-token-expiration",
        type=duration,
        default="0",
        help="Longer requests are cut to this; 0 for no limit.",
    ),
    click.option(
        "--service-account-jwks-uri",
        type=https_url,
        metavar="URL",
        help="Where others get the public keys, if not from this server.",
    ),
    click.option(
        "--oidc-issuer-url", type=https_url, metavar="URL", help="An OpenID Connect provider."
    ),
    click.option("--oidc-client-id", help="The audience of its ID tokens."),
    click.option("--oidc-ca-file", type=FILE, help="Verifies it. By default the system's."),
    click.option("--oidc-username-claim", default="sub", help="The claim that names the user."),
    click.option(
        "--oidc-username-prefix",
        default="",
        help="By default the issuer and '#', except for the claim email. '-' for none.",
    ),
    click.option("--oidc-groups-claim", default="", help="The claim that lists their groups."),
    click.option("--oidc-groups-prefix", default="", help="Goes before each group."),
    click.option(
        "--oidc-required-claim", multiple=True, metavar="CLAIM=VALUE", help="May be repeated."
    ),
    click.option(
        "--oidc-signing-algs",
        multiple=True,
        default=["RS256"],
        metavar="ALGORITHM,...",
        help=f"Any of {', '.join(SIGNING_ALGORITHMS)}.",
    ),
)


def tls_settings(flags: Mapping[str, Any]) -> "TlsSettings":
    from apiserver.host.serving import TlsSettings

    _require_both(flags, "tls_cert_file", "tls_private_key_file")
    return TlsSettings(
        listed(flags["tls_san"]),
        (flags["external_url"] or "").rstrip("/"),
        flags["tls_cert_file"],
        flags["tls_private_key_file"],
        flags["client_ca_file"],
    )


def authentication_settings(flags: Mapping[str, Any]) -> AuthenticationSettings:
    accounts = AccountSettings(
        flags["service_account_issuer"],
        flags["service_account_signing_key_file"],
        flags["service_account_key_file"],
        flags["service_account_max_token_expiration"],
        flags["service_account_jwks_uri"] or "",
    )
    if not all(accounts.issuers):
        raise click.UsageError("--service-account-issuer may not be empty")
    if 0 < accounts.max_expiration < _HOUR:
        raise click.UsageError("--service-account-max-token-expiration must be at least 1h")
    if flags["oidc_issuer_url"] in accounts.issuers:
        raise click.UsageError("--oidc-issuer-url may not be a --service-account-issuer too")
    return AuthenticationSettings(
        flags["token_auth_file"], listed(flags["api_audiences"]), accounts, _oidc_settings(flags)
    )


def _oidc_settings(flags: Mapping[str, Any]) -> OidcSettings | None:
    _require_both(flags, "oidc_issuer_url", "oidc_client_id")
    if not flags["oidc_issuer_url"]:
        return None
    algorithms = listed(flags["oidc_signing_algs"])
    if not algorithms or not set(algorithms) <= set(SIGNING_ALGORITHMS):
        raise click.UsageError(f"--oidc-signing-algs takes {', '.join(SIGNING_ALGORITHMS)}")
    required = [text.partition("=") for text in flags["oidc_required_claim"]]
    if not all(claim and equals for claim, equals, _ in required):
        raise click.UsageError("--oidc-required-claim takes CLAIM=VALUE")
    return OidcSettings(
        flags["oidc_issuer_url"],
        flags["oidc_client_id"],
        flags["oidc_ca_file"],
        flags["oidc_username_claim"],
        flags["oidc_username_prefix"],
        flags["oidc_groups_claim"],
        flags["oidc_groups_prefix"],
        {claim.strip(): value.strip() for claim, _, value in required},
        algorithms,
    )


def _require_both(flags: Mapping[str, Any], first: str, second: str) -> None:
    if bool(flags[first]) != bool(flags[second]):
        raise click.UsageError(f"--{first} and --{second} go together".replace("_", "-"))
