"""Roles and bindings decide as they do in kube-apiserver."""

import base64
import itertools
import random

import pytest

from apiplane import pki
from tests.support.api import APPLY_PATCH, JSON_PATCH
from tests.support.differential import Both
from tests.support.manifests import config_map, fresh_name
from tests.support.rbac import (
    ALICE,
    GROUP,
    GROUPS,
    NAMES,
    REVIEWS,
    URLS,
    VERBS,
    binding,
    cluster_role,
    grant,
    granted_everywhere,
    present,
    random_rule,
    role,
    rule,
    selecting,
    some,
)
from tests.support.servers import USER_TOKEN
from tests.support.waiting import eventually

WORDING = ["status.reason", "status.evaluationError"]


class AsAlice:
    """`both`, with alice's token, once kube-apiserver has seen all that the admin wrote."""

    def __init__(self, both):
        self._both = both
        self._alice = object.__new__(Both)
        self._alice.ours = both.ours.with_token(USER_TOKEN)
        self._alice.theirs = both.theirs.with_token(USER_TOKEN)

    def __call__(self):
        settle(self._both)
        return self._alice


@pytest.fixture
def alice(both):
    return AsAlice(both)


def settle(both):
    """kube-apiserver authorizes from four informers. Each is current once it shows a new object."""
    name, api = fresh_name(), both.theirs
    subject = {"kind": "User", "name": name}
    local, wide = role(name, rule("get", "near")), cluster_role(name, rule("get", "far"))
    bindings = (
        binding(name, local, subject),
        binding(name, wide, subject, kind="ClusterRoleBinding"),
    )

    def allows(resource):
        asked = {"verb": "get", "resource": resource, "namespace": both.namespace}
        review = {"spec": {"user": name, "resourceAttributes": asked}}
        return api.post(f"{REVIEWS}/subjectaccessreviews", review).ok()["status"]["allowed"]

    with present(api, local, wide, *bindings):
        eventually(lambda: allows("near") and allows("far"))


@pytest.mark.parametrize("seed", range(2))
def test_random_reviews(both, seed):
    rng, ns = random.Random(seed), both.namespace
    users = [f"{ns}-a", f"{ns}-b", f"system:serviceaccount:{ns}:bot"]
    subjects = [
        *({"kind": kind, "name": name} for kind in ("User", "Group") for name in users),
        {"kind": "ServiceAccount", "name": "bot", "namespace": ns},
    ]
    roles = [role(f"{ns}-{n}", random_rule(rng), random_rule(rng)) for n in range(4)]
    wide = [cluster_role(f"{ns}-{n}", *(random_rule(rng, True) for _ in "abc")) for n in range(4)]
    homeless = {"kind": "ServiceAccount", "name": "bot"}
    bindings = [
        binding(f"b{n}", to, *some(rng, [*subjects, homeless]))
        for n, to in enumerate([*roles, *wide[:2], role("missing")])
    ]
    bindings += [
        binding(f"{ns}-{n}", to, *some(rng, subjects), kind="ClusterRoleBinding")
        for n, to in enumerate(wide[1:])
    ]
    outcomes = []
    with present(both, *roles, *wide, *bindings):
        settle(both)
        for _ in range(150):
            spec = {"user": rng.choice(users), "groups": rng.sample(users, rng.randint(0, 1))}
            verb = rng.choice(VERBS)
            if rng.random() < 0.25:
                path = rng.choice([*URLS, "/a/c", "/ab", "/bc", "/c/b", ""])
                spec["nonResourceAttributes"] = {"verb": verb, "path": path}
            else:
                spec["resourceAttributes"] = {
                    "verb": verb,
                    "group": rng.choice(GROUPS),
                    "resource": rng.choice(["pods", "configmaps", "*"]),
                    "subresource": rng.choice(["", "", "log", "exec", "*"]),
                    "namespace": rng.choice([ns, ns, "", "default"]),
                    "name": rng.choice(["", *NAMES]),
                }
            reply = both.post(f"{REVIEWS}/subjectaccessreviews", {"spec": spec}, ignore=WORDING)
            outcomes.append(reply.ok()["status"]["allowed"])
    assert 15 < sum(outcomes) < 135


@pytest.mark.parametrize("seed", range(2))
def test_random_escalations(both, alice, seed):
    rng = random.Random(seed)
    held = [random_rule(rng, urls=True) for _ in range(10)]
    held = [one for one in held if sum("*" in values for values in one.values()) < 3]
    with granted_everywhere(both, rule("create", "clusterroles", GROUP), *held):
        user = alice()
        statuses = [
            user.create(cluster_role("wanted", random_rule(rng, True)), dryRun="All").status
            for _ in range(60)
        ]
    assert set(statuses) == {201, 403}


def test_real_calls(both, alice):
    ns = both.namespace
    maps = f"/api/v1/namespaces/{ns}/configmaps"
    both.create(config_map("one"))
    grant(
        both,
        rule("get list watch patch deletecollection", "configmaps", names="one new"),
        rule("get", "namespaces */status"),
        rule("update", "leases", "coordination.k8s.io"),
    )
    user = alice()
    selected = {"fieldSelector": "metadata.name=one"}
    lease = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "new"}}
    answers = [
        (200, user.get(f"{maps}/one")),
        (403, user.get(f"{maps}/two")),
        (403, user.get(maps)),
        (200, user.get(maps, **selected)),
        (403, user.get(maps, fieldSelector="metadata.name!=one")),
        (403, user.get(maps, fieldSelector="((")),
        (403, user.get(maps, fieldSelector="metadata.name=a/b")),
        (403, user.get("/api/v1/configmaps", **selected)),
        (403, user.request("DELETE", maps, **selected)),
        (403, user.delete(config_map("one"))),
        (200, user.apply(config_map("one", a="1"))),
        (403, user.apply(config_map("new"))),
        (404, user.patch(config_map("new"), {})),
        (403, user.update(lease)),
        (200, user.get(f"/api/v1/namespaces/{ns}")),
        (200, user.get(f"/api/v1/namespaces/{ns}/status")),
        (403, user.get("/api/v1/namespaces/default")),
        (403, user.get("/api/v1/namespaces")),
        (404, user.get(f"/api/v1/namespaces/{ns}/pods/none/status")),
        (403, user.get(f"/api/v1/namespaces/{ns}/pods/none")),
        (403, user.get(f"/api/v1/namespaces/{ns}/pods/none/log")),
        (403, user.get("/apis/none.example.com/v1/things")),
        (403, user.get("/metrics")),
        (403, user.get("/")),
        (403, user.post("/apis", {})),
    ]
    assert [answer.status for _, answer in answers] == [status for status, _ in answers]
    for _, answer in answers:
        if answer.status == 403 and "cannot" in answer.theirs.json["message"]:
            assert answer.json["message"] == answer.theirs.json["message"]
    grant(
        both, rule("create", "configmaps", names="new"), rule("create", "*", "coordination.k8s.io")
    )
    user = alice()
    assert user.create(config_map("new")).status == 403
    assert user.apply(config_map("new")).status == 201
    assert user.update(lease).status == 201


def test_every_write_verb_is_held_to_the_writers_rights(both, alice):
    own, more = rule("get", "pods"), rule("get", "secrets")
    grant(both, own, rule("create get update patch", "roles rolebindings", GROUP))
    both.create(role("strong", more))
    both.create(binding("strong", role("strong"), {"kind": "User", "name": "bob"}))
    user, adding = alice(), [{"op": "add", "path": "/rules/-", "value": more}]
    assert user.create(role("weak", own)).status == 201
    assert user.create(binding("weak", role("weak"))).status == 201
    refused = [
        user.create(role("new", own, more)),
        user.create(role("weak", more)),
        user.create(role("in/valid", more)),
        user.create(role("new", {"verbs": ["get"], "nonResourceURLs": ["/metrics"]})),
        user.update(role("new", more)),
        user.update(role("weak", more)),
        user.update(role("strong", more)),
        user.apply(role("new", more)),
        user.apply(role("weak", more), force=True),
        user.patch(role("weak"), {"rules": [more]}),
        user.patch(role("weak"), adding, JSON_PATCH),
        user.patch(role("strong"), {"metadata": {"labels": {"a": "b"}}}),
        user.create(binding("new", role("strong"))),
        user.create(binding("new", "cluster-admin")),
        user.apply(binding("new", role("strong"))),
        user.patch(binding("strong", role("strong")), {"subjects": [ALICE]}),
    ]
    assert {answer.status for answer in refused} == {403}
    assert user.create(binding("new", role("missing"))).status == 404
    assert user.patch(role("strong"), {"metadata": {"finalizers": ["a.b/c"]}}).status == 200
    assert user.patch(role("strong"), {"metadata": {"finalizers": None}}).status == 200


def test_bind_and_escalate(both, alice):
    more = rule("get", "secrets")
    grant(
        both,
        rule("create update patch", "roles rolebindings", GROUP),
        rule("escalate", "roles", GROUP, "chosen"),
        rule("bind", "roles clusterroles", GROUP, "cluster-admin unborn"),
    )
    user = alice()
    assert user.create(role("chosen", more)).status == 403
    assert user.update(role("chosen", more)).status == 201
    assert user.update(role("other", more)).status == 403
    assert user.create(binding("a", role("chosen"))).status == 403
    assert user.create(binding("b", role("unborn"))).status == 201
    assert user.create(binding("c", "cluster-admin")).status == 201
    everywhere = binding(fresh_name(), "cluster-admin", kind="ClusterRoleBinding")
    assert alice().create(everywhere).status == 403


def test_an_aggregation_rule_takes_every_right(both, alice):
    rule_ = selecting(both.group)
    existing = cluster_role(both.namespace, aggregationRule=rule_)
    new = cluster_role(fresh_name(), aggregationRule=rule_)
    writing = rule("create patch", "*", "*")
    with present(both, existing), granted_everywhere(both, writing):
        user = alice()
        assert user.create(new).status == 403
        assert user.patch(existing, {"aggregationRule": None}).status == 403
        assert user.patch(new, new, APPLY_PATCH, fieldManager="m").status == 403
        with granted_everywhere(both, rule("escalate", "clusterroles", GROUP)):
            assert alice().create(new, dryRun="All").status == 201


def rights(rules):
    """Rules broken down, so that their grouping does not matter."""
    fields = ("verbs", "apiGroups", "resources", "resourceNames", "nonResourceURLs")
    listed = ([one.get(name, [None]) for name in fields] for one in rules or ())
    return {right for lists in listed for right in itertools.product(*lists)}


def test_default_roles_and_bindings(both):
    compared = set()
    for plural in ("clusterroles", "clusterrolebindings", "roles", "rolebindings"):
        listed = both.ours.get(
            f"/apis/{GROUP}/v1/{plural}", labelSelector="kubernetes.io/bootstrapping"
        )
        for ours in listed.ok()["items"]:
            typed = {"apiVersion": f"{GROUP}/v1", "kind": listed.json["kind"].removesuffix("List")}
            theirs = both.theirs.get(ours | typed).ok()
            for name in ("labels", "annotations"):
                assert ours["metadata"][name] == theirs["metadata"][name]
            for name in ("aggregationRule", "roleRef", "subjects"):
                assert ours.get(name) == theirs.get(name)
            if "aggregationRule" not in ours:
                assert rights(ours.get("rules")) == rights(theirs.get("rules"))
            compared.add(ours["metadata"]["name"])
    assert {"admin", "system:discovery", "extension-apiserver-authentication-reader"} <= compared
    # kube-apiserver alone aggregates nothing.
    expected, roles = set(), f"/apis/{GROUP}/v1/clusterroles"
    for name in ("view", "edit", "admin"):
        expected |= rights(both.theirs.get(f"{roles}/system:aggregate-to-{name}").ok()["rules"])
        assert rights(both.ours.get(f"{roles}/{name}").ok()["rules"]) == expected


def test_rules_review(both, alice):
    grant(both, rule("get", "pods", names="one"), rule("list", "deployments", "apps"))
    both.create(binding("dangling", role("missing")))
    lists = ["status.resourceRules", "status.nonResourceRules"]
    path, user = f"{REVIEWS}/selfsubjectrulesreviews", alice()
    answers = user.post(path, {"spec": {"namespace": both.namespace}}, ignore=lists + WORDING)
    ours, theirs = answers.ours.ok()["status"], answers.theirs.ok()["status"]
    for name in ("resourceRules", "nonResourceRules"):
        assert rights(ours[name]) == rights(theirs[name])
    assert "missing" in ours["evaluationError"]
    assert user.post(path, {}).status == 400


def test_malformed_reviews(both):
    asked = {"verb": "get", "resource": "pods"}
    selectors = [
        {},
        {"rawSelector": "(("},
        {"rawSelector": "a=b", "requirements": [{"key": "a", "operator": "In"}]},
        {"requirements": [{"key": "a", "operator": "Odd"}]},
        {"requirements": [{"key": "", "operator": "Exists", "values": ["a b"]}]},
    ]
    specs = [
        {},
        {"resourceAttributes": asked},
        {"user": "a", "resourceAttributes": asked, "nonResourceAttributes": {}},
        {"user": "a", "nonResourceAttributes": {}},
        {"groups": ["system:masters"], "resourceAttributes": asked | {"namespace": "nowhere"}},
        *(
            {"user": "a", "resourceAttributes": asked | {name: selector}}
            for name in ("fieldSelector", "labelSelector")
            for selector in selectors
        ),
    ]
    statuses = set()
    for prefix in ("", "self", "namespaces/nowhere/local"):
        path = f"{REVIEWS}/{prefix}subjectaccessreviews"
        statuses |= {both.post(path, {"spec": spec}).status for spec in specs}
        both.post(path, {"metadata": {"name": "named"}, "spec": specs[4]})
        both.post(path, {"metadata": {"uid": "1"}, "spec": specs[4], "status": {"denied": True}})
        both.get(path)
    assert statuses == {201, 422}


def test_approving_and_signing_take_a_right_to_the_signer(both, alice):
    group, signer = "certificates.k8s.io", f"{both.group}/mine"
    request = base64.b64encode(pki.new_request(pki.new_key(), "someone")).decode()
    signing = {
        "apiVersion": f"{group}/v1",
        "kind": "CertificateSigningRequest",
        "metadata": {"name": both.namespace},
        "spec": {"request": request, "signerName": signer, "usages": ["client auth"]},
    }

    def decide(subresource, *conditions):
        change = {"status": {"conditions": [{"type": one, "status": "True"} for one in conditions]}}
        user = alice()
        path = both.ours.path(signing, subresource)
        return [side.patch(path, change).status for side in (user.ours, user.theirs)]

    for api in (both.ours, both.theirs):
        api.create(signing).ok()
    with granted_everywhere(both, rule("patch", "*/approval */status", group)):
        assert decide("approval", "Approved") == [403, 403]
        with granted_everywhere(both, rule("approve", "signers", group, f"{both.group}/*")):
            assert decide("approval", "Approved") == [200, 200]
            assert decide("status", "Approved", "Failed") == [403, 403]
        with granted_everywhere(both, rule("sign", "signers", group, signer)):
            assert decide("status", "Approved", "Failed") == [200, 200]
    for api in (both.ours, both.theirs):
        api.delete(signing).ok()
