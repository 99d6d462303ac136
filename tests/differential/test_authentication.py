"""Tokens, reviews and impersonation, against kube-apiserver."""

import base64

import jwt
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from apiplane import pki
from tests.support.comparison import masked
from tests.support.differential import PerServer
from tests.support.identities import SELF_REVIEWS, TOKEN_REVIEWS, account, holding, pod, whoami
from tests.support.servers import ADMIN_TOKEN, USER_TOKEN
from tests.support.waiting import eventually

PROTOCOL = "base64url.bearer.authorization.k8s.io."
ENCODED = base64.urlsafe_b64encode(ADMIN_TOKEN.encode()).decode()
BARE = ENCODED.rstrip("=")
FREE = ["status.token", "spec.token", "status.error"]


def bound(kind, name, **more):
    return {"spec": {"boundObjectRef": {"apiVersion": "v1", "kind": kind, "name": name, **more}}}


def ask(both, body, name="robot", **options):
    path = f"/api/v1/namespaces/{both.namespace}/serviceaccounts/{name}/token"
    return both.post(path, body, ignore=FREE, **options)


def review(both, token, **spec):
    return both.post(TOKEN_REVIEWS, {"spec": {"token": token, **spec}}, ignore=FREE)


def claims(token):
    found = jwt.decode(token, options={"verify_signature": False})
    return masked(found | {name: found[name] - found["iat"] for name in ("exp", "nbf", "iat")})


@pytest.fixture
def node(both):
    manifest = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": both.namespace}}
    for api in (both.ours, both.theirs):
        api.create(manifest).ok()
    yield both.namespace
    for api in (both.ours, both.theirs):
        api.delete(manifest)


def test_token_requests_and_their_reviews(both, node):
    both.create(account())
    both.create({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}})
    for manifest in (pod("placed", node), pod("lost", "no-such-node"), pod("waiting")):
        both.create(manifest)
    for body in (
        {},
        {"metadata": {"name": "robot"}, "status": {"token": "mine"}, "unknown": 1},
        {"spec": {"expirationSeconds": 600}},
        {"spec": {"expirationSeconds": 7200, "audiences": ["vault", "mail"]}},
        *(bound("Pod", name) for name in ("placed", "lost", "waiting")),
        bound("Secret", "key", apiVersion=""),
        bound("Node", node),
    ):
        token = ask(both, body).pick("status", "token")
        assert claims(token.ours) == claims(token.theirs)
        review(both, token)
        review(both, token, audiences=["post", "mail", "vault"])
    assert ask(both, {}, dryRun="All").status == 201


def test_refused_token_requests(both):
    both.create(account())
    both.create(pod("other", account_name="other"))
    both.create(pod("mine"))
    assert ask(both, {}, "nobody").status == 404
    for status, body in (
        (422, {"metadata": {"name": "other"}}),
        (400, {"metadata": {"namespace": "other"}}),
        (409, {"metadata": {"uid": "other"}}),
        (400, {"apiVersion": "v1", "kind": "Pod"}),
        (400, {"spec": {"audiences": "one"}}),
        *((422, {"spec": {"expirationSeconds": count}}) for count in (0, 599, 2**32 + 1)),
        (400, {"spec": {"boundObjectRef": {}}}),
        (400, bound("Pod", "other")),
        (400, bound("Pod", "")),
        (400, bound("Pod", "mine", apiVersion="apps/v1")),
        (400, bound("ConfigMap", "mine")),
        (404, bound("Secret", "mine")),
        (409, bound("Pod", "mine", uid="other")),
    ):
        assert ask(both, body).status == status


def test_reviews_of_other_tokens(both):
    assert review(both, USER_TOKEN).json["status"]["user"]["username"] == "alice"
    assert "authenticated" not in review(both, USER_TOKEN, audiences=["vault"]).json["status"]
    assert "authenticated" not in review(both, "a.b.c").json["status"]
    assert review(both, "").status == 400
    assert both.post(SELF_REVIEWS, {"metadata": {"name": "ignored"}}).status == 201
    assert both.get(TOKEN_REVIEWS).status == 405
    both.get("/apis/authentication.k8s.io/v1")


def test_issuer_documents(both):
    both.get("/.well-known/openid-configuration", ignore=["jwks_uri"])
    keys = both.get("/openid/v1/jwks", ignore=["keys.*.kid", "keys.*.x", "keys.*.y"])
    assert keys.ours.headers["Content-Type"] == keys.theirs.headers["Content-Type"]
    assert both.post("/openid/v1/jwks", {}).status == 405


def test_where_a_token_is_taken_from(both):
    both.ours, both.theirs = both.ours.with_token(None), both.theirs.with_token(None)
    forms = ("Bearer", "bearer {}", "Bearer  {}", "Bearer {} more", "Bearer x{}", "Basic {}", "{}")
    for form in forms:
        both.post(SELF_REVIEWS, {}, headers={"Authorization": form.format(ADMIN_TOKEN)})
    upgrade = {"Connection": "keep-alive, Upgrade", "Upgrade": "WebSocket"}
    for status, offers in (
        (200, f"{PROTOCOL}{BARE}, v5.channel.k8s.io"),
        (401, f"{PROTOCOL}{BARE}"),
        (401, f"{PROTOCOL}{ENCODED},other"),
        (401, f"{PROTOCOL}{BARE},{PROTOCOL}{BARE},other"),
        (401, f"{PROTOCOL}d3Jvbmc,other"),
        (401, f"{PROTOCOL}_w,other"),
        (401, f"{PROTOCOL}A,other"),
        (403, f"{PROTOCOL},other"),
    ):
        offered = {"Sec-WebSocket-Protocol": offers}
        assert both.get("/apis/apps", headers=offered | upgrade).status == status
        assert both.get("/apis/apps", headers=offered).status == 403


@pytest.mark.parametrize(("name", "uids"), [("bob", []), ("bob", ["7"]), ("bob", "78"), ("", [])])
def test_client_certificates(both, server, reference, name, uids):
    uid = x509.ObjectIdentifier("1.3.6.1.4.1.57683.2")

    def client(target):
        pair = target.credentials.issue_user("draft", [])
        draft = x509.load_pem_x509_certificate(pair.cert_pem)
        subject = [
            x509.NameAttribute(x509.NameOID.ORGANIZATION_NAME, "équipe"),
            *(x509.NameAttribute(uid, value) for value in uids),
            *([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)] if name else []),
        ]
        period = draft.not_valid_before_utc, draft.not_valid_after_utc
        period = [moment.replace(tzinfo=None) for moment in period]
        signed = x509.CertificateBuilder(
            draft.issuer, x509.Name(subject), draft.public_key(), 1, *period, [*draft.extensions]
        ).sign(pki.private_key(target.credentials.cluster_ca.key_pem), hashes.SHA256())
        pem = signed.public_bytes(serialization.Encoding.PEM)
        return holding(target, pki.KeyPair(pem, pair.key_pem)), signed.fingerprint(hashes.SHA256())

    (both.ours, ours), (both.theirs, theirs) = client(server), client(reference)
    answers = both.post(SELF_REVIEWS, {}, ignore=["status.userInfo.extra"])
    if name and len(uids) < 2:
        for reply, fingerprint in ((answers.ours, ours), (answers.theirs, theirs)):
            extra = reply.ok()["status"]["userInfo"]["extra"]
            assert list(extra.values()) == [[f"X509SHA256={fingerprint.hex()}"]]
    both.post(
        SELF_REVIEWS,
        {},
        headers={"Authorization": f"Bearer {USER_TOKEN}"},
        ignore=["status.userInfo.extra"],
    )


def impersonating(**parts):
    return {f"Impersonate-{name}": value for name, value in parts.items()}


def test_whom_an_impersonator_becomes(both):
    for parts in (
        {"User": "bob"},
        {"User": ""},
        {"User": "bob", "Group": "system:authenticated", "Uid": "7"},
        {"User": "bob", "Group": "system:unauthenticated"},
        {"User": "system:anonymous"},
        {"User": "system:anonymous", "Group": "system:masters"},
        {"User": "system:serviceaccount:home:robot"},
        {"User": "system:serviceaccount:home:robot", "Group": "crew"},
        {"User": "system:serviceaccount:Home:robot"},
        {"User": "system:serviceaccount:home:robot:more"},
        {"User": "bob", "Extra-Example.com%2fScope": "read", "Extra-%zz": "odd"},
    ):
        both.post(SELF_REVIEWS, {}, headers=impersonating(**parts))


def test_each_part_of_an_impersonation_is_authorized(both):
    other = "authentication.k8s.io"
    rules = [
        {"apiGroups": [group], "resources": [resource], "resourceNames": [name]}
        | {"verbs": ["impersonate"]}
        for group, resource, name in (
            ("", "users", "bob"),
            ("", "groups", "crew"),
            (other, "uids", "7"),
            (other, "userextras/scope", "read"),
            ("", "serviceaccounts", "robot"),
        )
    ]
    both.create(account("actor"))
    head = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": both.namespace}}
    subjects = [{"kind": "ServiceAccount", "name": "actor", "namespace": both.namespace}]
    grants = []
    for kind, granted in (("ClusterRole", rules[:-1]), ("Role", rules[-1:])):
        role = {"kind": kind, "name": both.namespace}
        grants.append(head | {"kind": kind, "rules": granted})
        grants.append(head | {"kind": f"{kind}Binding", "roleRef": role, "subjects": subjects})
    for grant in grants:
        both.create(grant)
    token = ask(both, {}, "actor").pick("status", "token")
    bearer = {"Authorization": PerServer(f"Bearer {token.ours}", f"Bearer {token.theirs}")}
    robot = f"system:serviceaccount:{both.namespace}:robot"
    eventually(lambda: whoami(both.theirs.with_token(token.theirs), impersonating(User=robot)))
    eventually(lambda: whoami(both.theirs.with_token(token.theirs), impersonating(User="bob")))
    allowed = {"User": "bob", "Group": "crew", "Uid": "7", "Extra-Scope": "read"}
    for status, parts in (
        (201, allowed),
        (201, {"User": robot}),
        *((403, allowed | {name: "system:masters"}) for name in allowed),
        (403, allowed | {"Extra-Other": "read"}),
        (403, {"User": "system:serviceaccount:default:robot"}),
    ):
        assert both.post(SELF_REVIEWS, {}, headers=bearer | impersonating(**parts)).status == status
    for grant in grants:
        both.delete(grant)
