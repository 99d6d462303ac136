"""The life of a ServiceAccount's token."""

import contextlib
import time
from types import SimpleNamespace

import jwt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from apiplane import pki
from apiplane.api.errors import SetupError
from apiplane.api.objects import timestamp
from apiplane.storage.record import Key, Record, encode_document
from apiserver.auth.settings import AccountSettings
from apiserver.auth.tokens.account_keys import AccountKeys
from apiserver.auth.tokens.accounts import AccountTokens, Binding, Reference
from apiserver.auth.tokens.proof import Rejected
from apiserver.auth.tokens.signed import Unverified
from tests.support.identities import TOKEN_REVIEWS, account, pod, token_for, whoami
from tests.support.waiting import eventually

PEM = serialization.Encoding.PEM


def claims_of(token):
    return jwt.decode(token, options={"verify_signature": False})


def test_kubectl(api, kubectl, namespace, server):
    kubectl("create", "serviceaccount", "robot")
    token = kubectl("create", "token", "robot", "--duration=10m").strip()
    assert claims_of(token)["exp"] - claims_of(token)["iat"] == 600
    shown = kubectl.json("auth", "whoami", "--user=", f"--token={token}")["status"]["userInfo"]
    # The kubeconfig's certificate comes before a token.
    assert shown["username"] == "admin"
    assert whoami(api.with_token(token))["username"] == f"system:serviceaccount:{namespace}:robot"
    shown = kubectl.json("auth", "whoami", "--as=bob", "--as-group=a", "--as-group=b", "--as-uid=7")
    groups = ["a", "b", "system:authenticated"]
    assert shown["status"]["userInfo"] == {"username": "bob", "uid": "7", "groups": groups}


@pytest.mark.parametrize("kind", ["ServiceAccount", "Pod", "Secret", "Node"])
def test_a_token_dies_with_its_object(api, namespace, kind):
    api.create(account()).ok()
    manifest = {"ServiceAccount": account(), "Pod": pod("bound")}.get(kind)
    manifest = manifest or {"apiVersion": "v1", "kind": kind, "metadata": {"name": namespace}}
    spec = {}
    if kind != "ServiceAccount":
        api.create(manifest).ok()
        spec["boundObjectRef"] = {"kind": kind, "name": manifest["metadata"]["name"]}
    used, unused = (api.with_token(token_for(api, **spec)) for _ in range(2))
    api.patch(manifest, {"metadata": {"labels": {"edited": "yes"}}}).ok()
    assert whoami(used)
    api.delete(manifest).ok()
    assert whoami(used) is None
    api.create(manifest).ok()
    assert whoami(used) is whoami(unused) is None
    assert whoami(api.with_token(token_for(api, **spec)))
    api.delete(manifest).ok()


class LaggingReplica:
    """Stands for the store and the authorizer. Its cache learns what etcd holds only when asked."""

    def __init__(self, folder):
        (folder / "key").write_bytes(pki.new_key())
        keys = AccountKeys(AccountSettings(), folder / "key")
        tokens = AccountTokens(AccountSettings(), keys, self, self)
        token = tokens.issue(Binding("home", Reference("a", "1")), ["a"], int(time.time()), 600)
        self.proof = tokens.verify(Unverified.of(token))
        self.cached = self.stored = None
        self.lag = 0

    def put(self, **meta):
        document = encode_document({"metadata": {"name": "a", "uid": "1", **meta}})
        self.stored = Record.of(Key("home", "a"), 5, document)

    def storage(self, group, plural):
        return SimpleNamespace(peek=lambda key: self.cached)

    def staleness(self):
        return self.lag

    async def refresh(self):
        self.cached = self.stored

    async def accepts(self):
        with contextlib.suppress(Rejected):
            await self.proof.confirm()
            return True
        return False


async def test_a_lagging_cache_neither_refuses_a_new_account_nor_keeps_an_old_one(tmp_path):
    replica = LaggingReplica(tmp_path)
    replica.put()
    assert await replica.accepts()
    replica.stored, replica.lag = None, 1
    assert not await replica.accepts()


@pytest.mark.parametrize(("deleted_ago", "holds"), [(-30, True), (10, True), (90, False)])
async def test_an_object_that_is_held_back_counts_for_a_minute(tmp_path, deleted_ago, holds):
    replica = LaggingReplica(tmp_path)
    replica.put(deletionTimestamp=timestamp(time.time() - deleted_ago))
    assert await replica.accepts() == holds


def test_tokens_that_are_refused(api, server):
    api.create(account()).ok()
    claims, key = claims_of(token_for(api)), server.credentials.account_key_path.read_bytes()
    assert whoami(api.with_token(jwt.encode(claims, key, "ES256")))
    for token in (
        token_for(api, audiences=["vault"]),
        jwt.encode(claims | {"exp": int(time.time()) - 1}, key, "ES256"),
        jwt.encode(claims | {"nbf": int(time.time()) + 600}, key, "ES256"),
        jwt.encode(claims | {"iss": "https://example.com"}, key, "ES256"),
        jwt.encode(claims | {"kubernetes.io": {}}, key, "ES256"),
        jwt.encode(claims, server.credentials.serving.key_pem, "ES256"),
        jwt.encode(claims, None, "none"),
    ):
        refusal = api.with_token(token).get("/api")
        assert (refusal.status, refusal.json["message"]) == (401, "Unauthorized")
        status = api.post(TOKEN_REVIEWS, {"spec": {"token": token}}).ok()["status"]
        assert "authenticated" not in status
        assert token.split(".")[1] not in status["error"] + server.output
    too_long = {"spec": {"audiences": ["x" * 64 * 1024]}}
    assert api.post(api.path(account(), "token"), too_long).status == 400


def test_a_review_does_not_repeat_a_status_that_it_was_sent(api):
    sent = {"spec": {"token": "wrong"}, "status": {"authenticated": True, "user": {"uid": "7"}}}
    assert api.post(TOKEN_REVIEWS, sent).ok()["status"].keys() == {"user", "error"}


def test_others_can_verify_a_token(api, server):
    api.create(account()).ok()
    token = token_for(api, audiences=["vault"])
    issuer = api.get("/.well-known/openid-configuration").ok()
    published = api.get(issuer["jwks_uri"].removeprefix(server.url)).ok()
    key = jwt.PyJWKSet.from_dict(published)[jwt.get_unverified_header(token)["kid"]]
    assert jwt.decode(token, key, audience="vault", issuer=issuer["issuer"])
    assert published["keys"][0].keys() == {"use", "kid", "alg", "kty", "crv", "x", "y"}
    assert api.with_token(None).get("/openid/v1/jwks").status == 403


def test_replicas_with_one_moving_to_a_new_key_and_issuer(
    start_server, etcd, etcd_prefix, tmp_path
):
    first = start_server(*etcd.flags(etcd_prefix))
    new_key = rsa.generate_private_key(65537, 2048).private_bytes(
        PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    )
    (tmp_path / "new.key").write_bytes(new_key)
    second = start_server(
        *etcd.flags(etcd_prefix),
        f"--service-account-signing-key-file={tmp_path / 'new.key'}",
        f"--service-account-key-file={first.credentials.account_key_path}",
        "--service-account-issuer=https://new.example.com",
        "--service-account-issuer=https://kubernetes.default.svc",
        "--service-account-max-token-expiration=2h",
        data_dir=first.data_dir,
    )
    for _ in range(10):
        first.api.create(account()).ok()
        token = token_for(first.api)
        assert whoami(second.api.with_token(token))
        first.api.delete(account()).ok()
        review = second.api.post(TOKEN_REVIEWS, {"spec": {"token": token}}).ok()
        assert "authenticated" not in review["status"]
        assert whoami(second.api.with_token(token)) is None

    first.api.create(account()).ok()
    token = token_for(second.api, expirationSeconds=86400)
    claims = jwt.decode(
        token, pki.public_key(new_key), ["RS256"], audience="https://new.example.com"
    )
    assert (claims["iss"], claims["exp"] - claims["iat"]) == ("https://new.example.com", 7200)
    assert whoami(first.api.with_token(token)) is None
    assert whoami(second.api.with_token(token))
    first.api.delete(account()).ok()
    eventually(lambda: whoami(second.api.with_token(token)) is None)


def test_key_files(tmp_path):
    signing, public, certified = (pki.new_key() for _ in range(3))
    (tmp_path / "signing").write_bytes(signing)
    path = tmp_path / "keys"

    def load(content):
        path.write_bytes(content)
        return AccountKeys(AccountSettings(key_files=[path]), tmp_path / "signing")

    def public_pem(key):
        return key.public_bytes(PEM, serialization.PublicFormat.SubjectPublicKeyInfo)

    bundle = public_pem(pki.public_key(public)) + pki.Authority.create("a", certified).cert_pem
    keys = load(b"# retired\r\n" + (bundle + signing).replace(b"\n", b"\r\n"))
    assert [key.public for key in keys.verifying] == [
        *map(pki.public_key, (signing, public, certified))
    ]
    weak = public_pem(rsa.generate_private_key(65537, 1024).public_key())
    for content in (b"", weak, signing[:60] + signing[100:]):
        with pytest.raises(SetupError, match=str(path)) as refusal:
            load(content)
        assert signing.splitlines()[1][:20].decode() not in str(refusal.value)


def test_a_watch_ends_with_the_account_that_opened_it(api, kubectl, namespace):
    api.create(account()).ok()
    kubectl(
        "create", "rolebinding", "a", "--clusterrole=view", f"--serviceaccount={namespace}:robot"
    )
    with api.with_token(token_for(api)).watch(api.collection(pod("a"))) as events:
        api.create(pod("a")).ok()
        assert next(events)["type"] == "ADDED"
        api.delete(account()).ok()
        assert list(events) == []
