"""ID tokens, from a provider on loopback."""

import asyncio
import base64
import contextlib
import hmac
import json
import time
from types import SimpleNamespace

import jwt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from apiplane import pki
from apiplane.api.tasks import background
from apiserver.auth.settings import AccountSettings, AuthenticationSettings, OidcSettings
from apiserver.auth.tokens import oidc_keys, verifier
from apiserver.auth.tokens.proof import Rejected
from tests.support.identities import TOKEN_REVIEWS, whoami
from tests.support.provider import CLIENT_ID, running_provider
from tests.support.waiting import eventually, eventually_async


@pytest.fixture
def provider(tmp_path):
    with running_provider(tmp_path) as running:
        yield running


@contextlib.asynccontextmanager
async def trusting(provider, **settings):
    settings = {"ca_file": provider.ca_file, "signing_algorithms": ["ES256", "RS256"], **settings}
    oidc = OidcSettings(provider.url, CLIENT_ID, **settings)
    no_accounts = SimpleNamespace(settings=AccountSettings())
    tokens = verifier.TokenVerifier(AuthenticationSettings(oidc=oidc), no_accounts)

    async def user_of(token):
        with contextlib.suppress(Rejected):
            return (await tokens.prove(token)).user

    async with background(tokens.run()):
        yield user_of


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ({}, "{url}#carol"),
        ({"username_prefix": "-"}, "carol"),
        ({"username_prefix": "oidc:"}, "oidc:carol"),
        ({"username_claim": "email"}, "carol@example.com"),
        ({"username_claim": "email", "username_prefix": "oidc:"}, "oidc:carol@example.com"),
    ],
)
async def test_user_names(provider, settings, name):
    async with trusting(provider, **settings) as user_of:
        user = await user_of(provider.token(email="carol@example.com", groups=["system:masters"]))
    assert (user.name, user.groups) == (name.format(url=provider.url), ("system:authenticated",))


async def test_claims(provider):
    settings = {"username_claim": "email", "groups_claim": "teams", "groups_prefix": "oidc:"}
    good, now = {"email": "carol@example.com", "hd": "example.com"}, time.time()
    async with trusting(provider, required_claims={"hd": "example.com"}, **settings) as user_of:
        for claims, groups in (
            ({"aud": ["other", CLIENT_ID], "nbf": now + 20, "email_verified": True}, ()),
            ({"teams": "red"}, ("oidc:red",)),
            ({"teams": ["red", "blue"]}, ("oidc:red", "oidc:blue")),
        ):
            assert (await user_of(provider.token(**good | claims))).groups[:-1] == groups
        for name, values in {
            "iss": (f"{provider.url}/", ..., [provider.url]),
            "aud": ("other", f"{CLIENT_ID}-2", [], ...),
            "exp": (now - 1, ..., "never", None, float("nan"), float("inf")),
            "nbf": (now + 3600,),
            "email": (..., "", 7, ["carol@example.com"], "\ud800"),
            "email_verified": (False, "true", None, 1),
            "hd": (..., "example.org", ["example.com"]),
            "teams": (7, [7], {"red": 1}),
        }.items():
            for value in values:
                assert not await user_of(provider.token(**good | {name: value})), (name, value)


def hand_made(header, claims, secret=None):
    def encoded(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    parts = (part if isinstance(part, str) else json.dumps(part) for part in (header, claims))
    signed = b".".join(encoded(part.encode()) for part in parts)
    signature = hmac.digest(secret, signed, "sha256") if secret else b""
    return (signed + b"." + encoded(signature)).decode()


async def test_only_the_providers_keys_and_the_chosen_algorithms_count(provider):
    key, shared = rsa.generate_private_key(65537, 2048), b"s" * 32
    provider.rotate("rsa", key, "RS256")
    secret = base64.urlsafe_b64encode(shared).decode()
    provider.published += [{"kty": "oct", "k": secret, "kid": "shared"}, {"kty": "RSA", "n": 7}, {}]
    public = key.public_key().public_bytes(
        serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    claims, stranger = provider.claims(), pki.private_key(pki.new_key())
    own_key = jwt.get_algorithm_by_name("ES256").to_jwk(stranger.public_key(), as_dict=True)
    async with trusting(provider) as user_of:
        assert await user_of(provider.token())
        assert await user_of(jwt.encode(claims, key, "RS256"))
        for token in (
            hand_made({"alg": "none"}, claims),
            hand_made({"alg": "HS256", "kid": "rsa"}, claims, public),
            hand_made({"alg": "HS256", "kid": "shared"}, claims, shared),
            jwt.encode(claims, key, "PS256"),
            jwt.encode(claims, stranger, "ES256", {"kid": "rsa"}),
            jwt.encode(claims, stranger, "ES256", {"jwk": own_key}),
            *(hand_made({"alg": odd}, claims) for odd in (None, 7, ["RS256"], {}, "")),
            *(hand_made({"alg": "RS256", name: [[]]}, claims) for name in ("kid", "crit", "b64")),
            hand_made({"alg": "RS256"}, "[" * 20_000),
            hand_made("[" * 20_000, claims),
            hand_made({"alg": "RS256"}, []),
            provider.token(padding="x" * 64 * 1024),
            "\udcff.é.",
        ):
            assert not await user_of(token), token[:200]


async def test_keys_rotate(provider, monkeypatch):
    monkeypatch.setattr(oidc_keys, "_PAUSE", 0.01)
    async with trusting(provider) as user_of:
        old = provider.token()
        assert await user_of(old)
        provider.rotate("second")
        assert await eventually_async(lambda: user_of(provider.token()))
        assert not await user_of(old)


async def test_keys_are_refreshed_unasked_and_outlast_an_outage(provider, monkeypatch, caplog):
    monkeypatch.setattr(oidc_keys, "_PAUSE", 0.01)
    monkeypatch.setattr(oidc_keys, "_REFRESH_EVERY", 0.01)

    async def refused():
        return not await user_of(token)

    async with trusting(provider) as user_of:
        token = provider.token()
        assert await user_of(token)
        provider.down = True
        await eventually_async(lambda: "cannot get the keys" in caplog.text)
        assert await user_of(provider.token(sub="dave"))
        provider.published, provider.down = [], False
        await eventually_async(refused)


async def test_unknown_keys_cause_one_fetch_between_pauses(provider, monkeypatch):
    monkeypatch.setattr(oidc_keys, "_PAUSE", 3600)
    provider.key_id = "unknown"
    async with trusting(provider) as user_of:
        assert provider.fetches == 0
        for _ in range(3):
            assert not any(await asyncio.gather(*(user_of(provider.token()) for _ in range(10))))
    assert provider.fetches == 1


@pytest.mark.parametrize("fault", ["issuer", "plain", "size", "authority", "use", "private"])
async def test_keys_that_cannot_be_trusted(provider, tmp_path, fault):
    with running_provider(tmp_path / "plain", secure=False) as plain:
        if fault == "private":
            provider.published[0] |= jwt.get_algorithm_by_name("ES256").to_jwk(provider.key, True)
        plain.published = provider.published
        provider.published[0]["use"] = "enc" if fault == "use" else "sig"
        provider.configuration = {
            "issuer": {"issuer": "https://other.example.com"},
            "plain": {"jwks_uri": f"{plain.url}/keys"},
            "size": {"padding": "x" * oidc_keys.MAX_DOCUMENT_BYTES},
        }.get(fault, {})
        authority = (plain if fault == "authority" else provider).ca_file
        async with trusting(provider, ca_file=authority) as user_of:
            assert not await user_of(provider.token())


async def test_proofs_are_remembered_within_a_bound_and_still_expire(provider, monkeypatch):
    first, second, third = (provider.token(sub=name) for name in "abc")
    monkeypatch.setattr(verifier, "REMEMBERED_BYTES", 2 * len(first))
    async with trusting(provider) as user_of:
        user = await user_of(first)
        await user_of(second)
        assert await user_of(first) is user
        await user_of(third)
        assert await user_of(first) is not user
        later = time.time() + 7200
        monkeypatch.setattr(time, "time", lambda: later)
        assert not await user_of(first)


def test_a_server_starts_while_its_provider_is_down(provider, start_server):
    provider.down = True
    flags = provider.flags(
        signing_algs="RS256,ES256",
        username_prefix="oidc:",
        groups_claim="groups",
        groups_prefix="team:",
        required_claim="hd=example.com",
    )
    server = start_server(*flags)
    token = provider.token(groups=["red"], hd="example.com", jti="7")
    assert whoami(server.api.with_token(token)) is None
    provider.down = False
    assert eventually(lambda: whoami(server.api.with_token(token))) == {
        "username": "oidc:carol",
        "groups": ["team:red", "system:authenticated"],
        "extra": {"authentication.kubernetes.io/credential-id": ["JTI=7"]},
    }
    assert whoami(server.api.with_token(provider.token())) is None
    assert server.api.post(TOKEN_REVIEWS, {"spec": {"token": token}}).ok()["status"]["user"]
    assert "cannot get the keys" in server.output
    assert token.split(".")[2] not in server.output
