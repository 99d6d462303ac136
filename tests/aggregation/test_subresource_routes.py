"""Subresources of stored kinds that an SDK server handles."""

import json
from pathlib import Path

import pytest

from tests.support import extensions
from tests.support.admission import binding, policy, rule
from tests.support.extensions import extension_starter, fresh_group
from tests.support.manifests import fresh_name, widget, widget_crd
from tests.support.rbac import present
from tests.support.servers import USER_TOKEN

KEEPER = Path(extensions.__file__).with_name("keeper.py")
ROUTES = "/apis/apiplane.dev/v1/subresourceroutes"
POD = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"name": "web", "annotations": {"padding": "x" * 200_000}},
    "spec": {"containers": [{"name": "app", "image": "the-image"}]},
}


def route(group="", resource="pods", subresource="peek", name=None, **spec):
    return {
        "apiVersion": "apiplane.dev/v1",
        "kind": "SubresourceRoute",
        "metadata": {"name": name or f"{subresource}.{resource}.{group}".rstrip(".")},
        "spec": {
            "group": group,
            "version": "v1",
            "resource": resource,
            "subresource": subresource,
            "url": "https://127.0.0.1:1",
            **spec,
        },
    }


def available(api, name):
    conditions = api.get(f"{ROUTES}/{name}").ok().get("status", {}).get("conditions", [{}])
    return conditions[0].get("status"), conditions[0].get("reason")


def rows(api, root):
    return {row["name"]: row["verbs"] for row in api.get(root).ok()["resources"]}


@pytest.fixture(scope="module")
def keeper(server, transport, tmp_path_factory):
    crd = widget_crd(group := fresh_group())
    crd["spec"]["versions"].append(crd["spec"]["versions"][0] | {"name": "v2", "storage": False})
    server.api.install_crd(crd)
    with extension_starter(tmp_path_factory) as start:
        yield start(server, transport, program=KEEPER, group=group)
    for name in ("restart", "log", "exec"):
        server.api.delete(f"{ROUTES}/{name}.widgets.{group}").ok()
    server.api.delete(crd).ok()


@pytest.fixture
def one(keeper, api):
    return api.create(widget(keeper.group, "one")).ok()


def test_stock_kubectl_reads_logs_of_a_pod_and_execs_into_it(
    server, transport, start_extension, api, kubectl, eventually
):
    api.create(POD).ok()
    keeper = start_extension(server, transport, program=KEEPER, group=f"pods.{fresh_group()}")
    try:
        assert "the-image" in kubectl("logs", "web")
        assert "nothing to show" in kubectl.run("logs", "web", "--tail=0").stderr
        ran = kubectl.run("exec", "-i", "web", "--", "a", "b", "c", stdin="hello")
        assert (ran.stdout, ran.returncode) == ("HELLO", 3)
        assert rows(api, "/api/v1")["pods/exec"] == ["create", "get"]
        assert "log.pods " in kubectl("get", "subresourceroutes")
        assert available(api, f"restart.widgets.{keeper.group}") == ("False", "ResourceNotServed")

        second = keeper.run(f"--transport={transport}")
        assert "has a handler at" in second.stderr
        keeper.kill()
        assert api.get(POD, "log").status == 503
        eventually(lambda: available(api, "log.pods") == ("False", "FailedDiscoveryCheck"))
        api.get(POD).ok()
        keeper.start()
        api.get(POD, "log").ok()
    finally:
        assert "log.pods is unregistered" in keeper.run("unregister").stdout
    assert "pods/log" not in rows(api, "/api/v1")
    assert api.get(POD, "log").status == 404


def test_an_action_gets_the_object_in_its_version_the_input_and_the_caller(keeper, api, one):
    path = api.path(one, "restart").replace("/v1/", "/v2/")
    receipt = api.post(path, {"times": 3}).ok()
    assert (receipt["spec"], receipt["readAs"]) == (one["spec"], keeper.api_version)
    assert (receipt["times"], receipt["by"]) == (3, "admin")
    assert api.post(path, b"").ok()["times"] == 1
    assert api.post(path, {"times": "many"}).status == 422
    assert api.get(path).status == 405
    assert api.post(f"{path}/more", {}).status == 404
    missing = api.post(path.replace("/one/", "/two/"), {})
    assert (missing.status, missing.json["details"]["name"]) == (404, "two")


def test_a_caller_cannot_choose_the_object(api, one):
    forged = {"X-Remote-Parent-Length": "2"}
    assert json.loads(api.get(one, "log", headers=forged).body) == one["spec"]


def test_discovery_and_openapi_are_the_kinds_own(keeper, api):
    for root in (f"/apis/{keeper.group}/v1", f"/apis/{keeper.group}/v2"):
        assert rows(api, root)["widgets/restart"] == ["create"]
        path = f"{root}/namespaces/{{namespace}}/widgets/{{name}}/restart"
        assert "post" in api.get(f"/openapi/v3{root}").ok()["paths"][path]


def test_rights_are_those_to_the_subresource(keeper, api, one, kubectl):
    user = api.with_token(USER_TOKEN)
    assert user.post(api.path(one, "restart"), {}).status == 403
    name = user.post(
        "/apis/authentication.k8s.io/v1/selfsubjectreviews",
        {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"},
    ).ok()["status"]["userInfo"]["username"]
    kubectl("create", "role", "r", "--verb=create", f"--resource=widgets.{keeper.group}/restart")
    kubectl("create", "rolebinding", "r", "--role=r", f"--user={name}")
    assert user.post(api.path(one, "restart"), {}).ok()["by"] == name
    assert user.get(api.path(one, "log")).status == 403


@pytest.mark.parametrize(
    ("manifest", "field"),
    [
        (route(subresource="status"), "spec.subresource"),
        (route("zoo.example.com", "parrots", "scale"), "spec.subresource"),
        (route(subresource="eviction"), "spec.subresource"),
        (route(name="another"), "metadata.name"),
        (route(resource="namespaces"), "spec.resource"),
        (route(subresource="log", verbs=["create"]), "spec.verbs"),
        (route(verbs=["watch"]), "spec.verbs[0]"),
        (route(url="http://127.0.0.1:1"), "spec.url"),
        (route(url=7), "spec.url"),
        (route() | {"spec": []}, "spec"),
    ],
)
def test_a_route_that_is_refused(server, manifest, field):
    refusal = server.api.post(ROUTES, manifest, dryRun="All")
    assert refusal.status == 422
    assert field in [cause.get("field") for cause in refusal.json["details"]["causes"]]


def test_a_policy_judges_an_exec_and_an_action_as_connects(keeper, api, one):
    name, connects = (
        fresh_name(),
        [rule("widgets/*", groups=[keeper.group], operations=["CONNECT"])],
    )
    check = "!has(object.command) && object.times < 3"
    with present(api, policy(name, check, rules=connects), binding(name, api.namespace)):
        api.post(api.path(one, "restart"), {"times": 2}).ok()
        assert name in api.post(api.path(one, "restart"), {"times": 3}).json["message"]
        assert name in api.post(api.path(one, "exec"), b"", command="ls").json["message"]
