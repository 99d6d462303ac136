"""Both servers must send a webhook the same reviews, and make the same of its answers."""

import json
from difflib import unified_diff

import pytest

from tests.support.admission import ALLOW, add, configuration, hook, patching, rule
from tests.support.api import JSON_PATCH
from tests.support.comparison import difference, masked
from tests.support.differential import Answers
from tests.support.manifests import config_map, widget, widget_crd
from tests.support.processes import free_port

PHASES = ("Mutating", "Validating")
LABELS = {"app": "parrot"}
POD_SPEC = {"containers": [{"name": "main", "image": "parrot"}]}
POD = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": POD_SPEC}
DEPLOYMENT = {
    "apiVersion": "apps/v1",
    "kind": "Deployment",
    "metadata": {"name": "d"},
    "spec": {
        "selector": {"matchLabels": LABELS},
        "template": {"metadata": {"labels": LABELS}, "spec": POD_SPEC},
    },
}


@pytest.fixture
def reviewed(both, hooked):
    """`reviewed("create", obj)` is `both.create(obj)` that compares the reviews too."""

    def call(name, *arguments, **options):
        __tracebackhide__ = True
        seen, replies = [], []
        for api in (both.ours, both.theirs):
            hooked.reviews.clear()
            replies.append(getattr(api, name)(*arguments, **options))
            seen.append(masked(hooked.reviews))
        ours, theirs = (json.dumps(each, indent=1, sort_keys=True).splitlines() for each in seen)
        assert not (diff := "\n".join(unified_diff(theirs, ours, n=8, lineterm=""))), diff
        assert not (diff := difference(*replies)), (diff, [reply.body for reply in replies])
        assert replies[0].warnings == replies[1].warnings
        return Answers(*replies), [review["request"] for review in seen[0]]

    return call


@pytest.fixture
def watch(both, hooked, install):
    """Sends what the rules match to the webhook, as a mutating and as a validating one."""

    def register(*rules, phases=PHASES, **fields):
        one = hook("a", hooked.client_config, both.namespace, *rules, **fields)
        install(*(configuration(phase, both.namespace, one) for phase in phases))

    return register


@pytest.mark.parametrize("version", ["v1", "v1beta1"])
def test_each_verb(both, watch, reviewed, version):
    watch(admissionReviewVersions=["v9", version])
    settings = config_map("a", x="1")
    generated = settings | {"metadata": {"generateName": "g-", "uid": "mine"}}
    collection = both.ours.collection(settings)
    for operation, (_, reviews) in [
        ("CREATE", reviewed("create", settings, dryRun="All", fieldValidation="Strict")),
        ("CREATE", reviewed("create", settings, fieldManager="me")),
        ("UPDATE", reviewed("update", config_map("a", x="2"))),
        ("UPDATE", reviewed("patch", settings, {"data": {"y": "1"}})),
        ("UPDATE", reviewed("patch", settings, [], JSON_PATCH)),
        ("UPDATE", reviewed("apply", config_map("a", z="1"), force=True)),
        ("DELETE", reviewed("delete", settings, dryRun="All", gracePeriodSeconds=3)),
        ("DELETE", reviewed("delete", settings, {"propagationPolicy": "Background"})),
        ("CREATE", reviewed("apply", settings)),
        ("DELETE", reviewed("delete", collection)),
    ]:
        assert [review["operation"] for review in reviews] == [operation] * 2
    both.create(generated).ok()
    assert not reviewed("delete", settings)[1]


def test_subresources(both, watch, reviewed):
    both.create(DEPLOYMENT).ok()
    both.create(POD).ok()
    watch(rule("deployments/*", "pods/*", "bindings"))
    reviewed("patch", DEPLOYMENT, {"status": {"replicas": 1}}, subresource="status")
    _, reviews = reviewed("patch", DEPLOYMENT, {"spec": {"replicas": 3}}, subresource="scale")
    assert [review["object"]["kind"] for review in reviews] == ["Scale"] * 2
    order = {"metadata": {"name": "p"}}
    binding = order | {"apiVersion": "v1", "kind": "Binding", "target": {"name": "n"}}
    eviction = order | {"apiVersion": "policy/v1", "kind": "Eviction"}
    for path, body in [
        (f"/api/v1/namespaces/{both.namespace}/bindings", binding),
        (both.ours.path(POD, "binding"), binding),
        (both.ours.path(POD, "eviction"), eviction),
    ]:
        assert len(reviewed("post", path, body, dryRun="All")[1]) == 2


def test_a_token_can_be_refused(both, hooked, watch):
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "robot"}}
    both.create(account).ok()
    watch(rule("serviceaccounts/token"), phases=["Validating"])
    hooked.answer = lambda request: {"allowed": False}
    asked = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": {}}
    assert both.post(both.ours.path(account, "token"), asked).status == 400
    ours, theirs = (masked(review["request"]) | {"object": None} for review in hooked.reviews)
    assert ours == theirs


def test_a_scale_can_be_changed(both, hooked, watch, reviewed):
    both.create(DEPLOYMENT).ok()
    watch(rule("*/scale"))
    hooked.answer = lambda request: (
        patching(add("/spec/replicas", 5)) if request["object"]["spec"]["replicas"] > 5 else ALLOW
    )
    reviewed("patch", DEPLOYMENT, {"spec": {"replicas": 9}}, subresource="scale")
    assert both.get(DEPLOYMENT).ok()["spec"]["replicas"] == 5


def test_connect(both, hooked, watch, reviewed):
    watch(rule("pods/*", "services/proxy", operations=["CONNECT"]))
    hooked.answer = lambda request: {"allowed": False, "status": {"code": 403, "message": "no"}}
    for path in [
        "pods/p/exec?command=ls&command=-l&container=main&stdout=true&tty=false",
        "pods/p/exec",
        "pods/p/attach?stdin=1",
        "pods/p/portforward?ports=80,81&ports=82",
        "pods/p/proxy",
        "pods/p/proxy/a/b?c=d",
        "services/s/proxy/a",
    ]:
        for method in ("GET", "POST"):
            answers, _ = reviewed("request", method, f"/api/v1/namespaces/{both.namespace}/{path}")
            assert answers.status == 403


def test_namespaces_are_selected_by_their_own_labels(both, watch, reviewed):
    chosen = {"namespaceSelector": {"matchLabels": {"of": both.namespace}}}
    watch(rule("namespaces", scope="Cluster"), **chosen)
    meta = {"name": f"{both.namespace}-a"}
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": meta}
    labelled = {"metadata": meta | {"labels": {"of": both.namespace}}}
    assert reviewed("create", namespace | labelled, dryRun="All")[1]
    assert not reviewed("create", namespace)[1]
    assert reviewed("patch", namespace, labelled)[1]
    assert not reviewed("patch", namespace, {"metadata": {"labels": None}}, dryRun="All")[1]


def test_reviews_of_access_are_admitted(both, watch, reviewed):
    watch(rule("localsubjectaccessreviews"))
    asked = {"verb": "get", "resource": "pods", "namespace": both.namespace}
    review = {
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "LocalSubjectAccessReview",
        "spec": {"user": "nobody", "resourceAttributes": asked},
    }
    assert len(reviewed("create", review)[1]) == 2


def test_selection(both, hooked, install, reviewed):
    def named(name, *rules, **fields):
        return hook(name, hooked.client_config, both.namespace, *rules, **fields)

    def when(*expressions):
        return [{"name": f"c{i}", "expression": text} for i, text in enumerate(expressions)]

    install(
        configuration(
            "Mutating",
            both.namespace,
            named("scope", rule("configmaps", scope="Cluster")),
            named("group", rule("*", groups=["apps"])),
            named("below", rule("*/status")),
            named("labels", objectSelector={"matchLabels": LABELS}),
            named("asks", matchConditions=when("authorizer.requestResource.check('x').allowed()")),
            named("false", matchConditions=when("object.absent == 1", "request.name == 'z'")),
            named("open", matchConditions=when("object.absent == 1"), failurePolicy="Ignore"),
            named("closed", matchConditions=when("request.name == 'bad'", "object.absent == 1")),
        )
    )
    settings = config_map("a")
    assert len(reviewed("create", settings)[1]) == 1
    assert len(reviewed("patch", settings, {"metadata": {"labels": LABELS}})[1]) == 2
    assert len(reviewed("patch", settings, {"metadata": {"labels": None}})[1]) == 2
    assert reviewed("create", config_map("bad"))[0].status == 403


def test_equivalent_versions(both, hooked, watch, reviewed):
    crd = widget_crd(both.group)
    crd["spec"]["versions"].append(crd["spec"]["versions"][0] | {"name": "v2", "storage": False})
    both.install_crd(crd)
    watch(
        rule("horizontalpodautoscalers", versions=["v1"]),
        rule("events", groups=["events.k8s.io"]),
        rule("widgets", versions=["v2"]),
    )
    changes = {
        "HorizontalPodAutoscaler": add("/spec/targetCPUUtilizationPercentage", 50),
        "Event": add("/note", "changed"),
        "Widget": add("/spec/added", 1),
    }
    hooked.answer = lambda request: (
        ALLOW
        if "uid" in request["object"]["metadata"]
        else patching(changes[request["kind"]["kind"]])
    )
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "d"}
    autoscaler = {
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "spec": {"maxReplicas": 3, "scaleTargetRef": target},
    }
    subject = {"kind": "Pod", "name": "p", "namespace": both.namespace}
    event = {"apiVersion": "v1", "kind": "Event", "involvedObject": subject, "message": "sent"}
    for obj in (autoscaler, event, widget(both.group, "a", size=1)):
        obj = obj | {"metadata": {"name": "a"}}
        _, reviews = reviewed("create", obj)
        assert [review["kind"] != review["requestKind"] for review in reviews] == [True] * 2
        assert len(reviewed("patch", obj, {"metadata": {"labels": LABELS}})[1]) == 2


def test_an_exact_match_is_not_converted(both, watch, reviewed):
    watch(rule("events", groups=["events.k8s.io"]), matchPolicy="Exact", phases=["Validating"])
    subject = {"kind": "Pod", "name": "p", "namespace": both.namespace}
    event = {"apiVersion": "v1", "kind": "Event", "metadata": {"name": "a"}}
    assert not reviewed("create", event | {"involvedObject": subject})[1]


def test_order_and_reinvocation(both, hooked, install, reviewed):
    def answer(request):
        data = request["object"]["data"]
        return (
            patching(add("/data/n", data["n"] + "+")) if len(data["n"]) < int(data["to"]) else ALLOW
        )

    def named(name, policy):
        return hook(name, hooked.client_config, both.namespace, reinvocationPolicy=policy)

    hooked.answer = answer
    install(
        configuration("Mutating", f"{both.namespace}-b", named("c", "IfNeeded")),
        configuration("Mutating", both.namespace, named("a", "IfNeeded"), named("b", "Never")),
    )
    calls = [len(reviewed("create", config_map(to, n="", to=to))[1]) for to in "012349"]
    assert calls == [3, 3, 4, 4, 5, 5]


ANSWERS = [
    {"allowed": False},
    {"allowed": False, "status": {"code": 200, "reason": "Because"}, "warnings": ["careful"]},
    {"allowed": False, "status": {"code": 403, "message": "no", "reason": "Forbidden"}},
    {"allowed": False, "warnings": ["long " * 100 + "one"]},
    {"allowed": False, "warnings": [f"{n:0300}" for n in range(20)]},
    {"allowed": False, "status": {"code": 422, "details": {"causes": [{"field": "data"}]}}},
    {"allowed": "yes"},
    {"allowed": True, "uid": "another"},
    {"allowed": True, "warnings": ["one", 'a "second"', "one", ""], "status": None},
    {"allowed": True, "patchType": "JSONPatch"},
    {"allowed": True, "patch": "W10="},
    {"allowed": True, "patch": "e30=", "patchType": "JSONPatch"},
    {"allowed": True, "patch": "not base64", "patchType": "JSONPatch"},
    patching() | {"patchType": "MergePatch"},
    patching(),
    patching({"op": "remove", "path": "/data/x"}),
    patching({"op": "remove", "path": "/data/absent"}),
    patching({"op": "remove", "path": "/metadata/namespace"}),
    patching({"op": "remove", "path": "/metadata/managedFields"}),
    patching({"op": "replace", "path": "", "value": []}),
    patching(add("/data/y", "2"), add("/unknown", 1)),
    patching(add("/data/y", 2)),
    patching(add("/data/not a key", "")),
    patching(add("/kind", "Secret")),
    patching(add("/metadata/name", "renamed")),
    patching(add("/metadata/namespace", "default")),
    patching(
        add("/metadata/generation", 7), add("/metadata/creationTimestamp", "2001-01-01T00:00:00Z")
    ),
    patching(add("/metadata/managedFields", [{"manager": "x"}])),
    patching(add("/metadata/managedFields", [None])),
    patching(add("/metadata/labels", {"a": 1})),
    patching(add("/metadata/uid", "another")),
    patching({"op": "remove", "path": "/metadata"}),
]


@pytest.mark.parametrize("phase", PHASES)
@pytest.mark.parametrize("failure_policy", ["Fail", "Ignore"])
def test_answers(both, hooked, watch, phase, failure_policy):
    stored = config_map("stored", x="1")
    both.create(stored).ok()
    watch(phases=[phase], failurePolicy=failure_policy)
    for answer in ANSWERS:
        hooked.answer = lambda request, answer=answer: answer
        for answers in (
            both.create(config_map("new", x="1"), dryRun="All"),
            both.patch(stored, {"data": {"z": "1"}}, dryRun="All"),
            both.delete(stored, dryRun="All"),
        ):
            if answer["allowed"] is False:
                assert answers.ours.json["message"] == answers.theirs.json["message"]
                assert answers.ours.warnings == answers.theirs.warnings


def test_what_a_webhook_adds_is_defaulted_and_pruned(both, hooked, watch):
    spec = {"type": "object", "properties": {"size": {"type": "integer", "default": 3}}}
    both.install_crd(widget_crd(both.group, {"type": "object", "properties": {"spec": spec}}))
    watch(rule("pods", "widgets"), phases=["Mutating"])
    hooked.answer = lambda _: patching(add("/spec/containers/-", {"name": "proxy", "image": "p"}))
    assert both.create(POD).ok()["spec"]["containers"][1]["imagePullPolicy"] == "Always"
    hooked.answer = lambda _: patching(add("/spec", {"unknown": 1}))
    assert both.create(widget(both.group, "a", size=1)).ok()["spec"] == {"size": 3}
    hooked.answer = lambda _: patching(add("/spec/size", "large"))
    assert both.create(widget(both.group, "b")).status == 422


def test_unreachable_webhooks(both, install):
    absent = {"url": f"https://127.0.0.1:{free_port()}"}
    unknown = {"service": {"namespace": both.namespace, "name": "none"}}
    install(
        configuration(
            "Validating",
            both.namespace,
            hook("open", absent, both.namespace, failurePolicy="Ignore"),
            hook("closed", absent, both.namespace, rule("configmaps", operations=["UPDATE"])),
            hook("lost", unknown, both.namespace, rule("configmaps", operations=["DELETE"])),
        )
    )
    settings = config_map("a")
    both.create(settings).ok()
    assert both.update(settings).status == both.delete(settings).status == 500
