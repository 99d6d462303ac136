"""Authorization on a running server, where it has no counterpart in a bare kube-apiserver."""

import base64
import http.client
import json

import pytest

from tests.support.manifests import config_map, fresh_name
from tests.support.rbac import (
    GROUP,
    binding,
    cluster_role,
    grant,
    granted_everywhere,
    present,
    role,
    rule,
    selecting,
)
from tests.support.servers import USER_TOKEN
from tests.support.waiting import eventually


@pytest.fixture
def alice(api):
    return api.with_token(USER_TOKEN)


def test_anonymous_callers_get_health_and_version_whatever_is_bound(api):
    nobody = api.with_token(None)
    everyone = {"kind": "Group", "name": "system:unauthenticated"}
    with present(api, binding(fresh_name(), "cluster-admin", everyone, kind="ClusterRoleBinding")):
        for path in ("/healthz", "/livez", "/readyz", "/version"):
            assert nobody.get(path).status == 200
        for path in ("/", "/api", "/apis", "/openapi/v3", "/metrics", "/api/v1/namespaces"):
            assert nobody.get(path).status == 403


def test_a_refusal_is_the_same_whether_or_not_the_thing_exists(api, alice):
    path = api.path(config_map("hidden"))
    before = alice.get(path)
    api.create(config_map("hidden")).ok()
    assert (before.status, before.body) == (403, alice.get(path).body)
    assert alice.put(path, b"{", content_type="text/odd").status == 403


def test_a_revocation_holds_for_the_next_request(api, alice):
    maps = api.collection(config_map("any"))
    granted, bound = grant(api, rule("list", "configmaps"))
    for revoke, restore in [
        (lambda: api.delete(bound), lambda: api.create(bound)),
        (lambda: api.delete(granted), lambda: api.create(granted)),
        (lambda: api.patch(granted, {"rules": []}), lambda: api.update(granted)),
        (lambda: api.patch(bound, {"subjects": []}), lambda: api.update(bound)),
    ]:
        assert alice.get(maps).status == 200
        revoke().ok()
        assert alice.get(maps).status == 403
        restore().ok()


def test_a_revocation_ends_only_the_watches_that_rested_on_it(api, alice):
    maps = api.collection(config_map("any"))
    _, bound = grant(api, rule("watch", "configmaps"))
    grant(api, rule("watch", "configmaps", names="shared"))
    with (
        alice.watch(maps) as everything,
        alice.watch(maps, fieldSelector="metadata.name=shared") as one,
    ):
        api.delete(bound).ok()
        api.create(config_map("shared")).ok()
        assert list(everything) == []
        assert next(one)["type"] == "ADDED"


def test_a_namespaces_admin_has_nothing_outside_it(api, alice):
    api.create(binding("owner", "cluster-admin")).ok()
    inside = f"/apis/{GROUP}/v1/namespaces/{api.namespace}"
    everywhere = binding("mine", "cluster-admin", kind="ClusterRoleBinding")
    elsewhere = binding("mine", "cluster-admin")
    elsewhere["metadata"]["namespace"] = "kube-system"
    assert alice.create(everywhere).status == 403
    assert alice.post(f"{inside}/clusterrolebindings", everywhere).status == 404
    assert alice.post(f"{inside}/rolebindings", elsewhere).status == 400
    assert alice.get(f"{inside}/../kube-system/roles").status == 400
    others = alice.get(f"{inside}/roles", fieldSelector="metadata.namespace=kube-system")
    assert others.ok()["items"] == []


def test_aggregated_roles(api, alice):
    maps, label = api.collection(config_map("any")), fresh_name()
    reading, writing = rule("list", "configmaps"), rule("create", "configmaps")
    whole = cluster_role(label, writing, aggregationRule=selecting(label))
    parts = [cluster_role(f"{label}-{n}", reading, labels={label: "true"}) for n in "ab"]
    api.create(binding("hers", whole)).ok()
    with present(api, whole):
        assert alice.create(config_map("new")).status == 403
        with present(api, *parts):
            assert alice.get(maps).status == 200
            eventually(lambda: api.get(whole).ok()["rules"] == [reading])
        assert alice.get(maps).status == 403
        eventually(lambda: not api.get(whole).ok()["rules"])


def test_a_custom_kind_joins_the_default_roles_by_label(api, alice):
    group = f"{api.namespace}.example.com"
    things = f"/apis/{group}/v1/namespaces/{api.namespace}/things"
    labels = {f"{GROUP}/aggregate-to-view": "true"}
    api.create(binding("hers", "admin")).ok()
    assert alice.get(things).status == 403
    with present(api, cluster_role(group, rule("list", "things", group), labels=labels)):
        assert alice.get(things).status == 404
    eventually(lambda: group not in json.dumps(api.get(cluster_role("admin")).ok()["rules"]))
    assert alice.create(binding("his", "edit", {"kind": "User", "name": "bob"})).status == 201


def test_kubectl(api, kubectl, server, tmp_path):
    config = tmp_path / "empty"
    config.touch()
    hers = [f"--kubeconfig={config}", f"--server={server.url}", f"--token={USER_TOKEN}"]
    hers.append(f"--certificate-authority={server.ca_file}")
    reader = role("reader", rule("get", "pods/log"))
    listed = {"apiVersion": "v1", "kind": "List", "items": [reader, binding("reader", reader)]}
    for item in listed["items"]:
        item["metadata"]["namespace"] = api.namespace
    question = [*hers, "auth", "can-i", "get", "pods", "--subresource=log"]
    assert kubectl.run(*question).stdout == "no\n"
    kubectl("auth", "reconcile", "-f", "-", stdin=listed)
    assert kubectl(*question) == "yes\n"
    shown = kubectl(*hers, "auth", "can-i", "--list")
    assert "pods/log" in shown
    assert "[/apis/*]" in shown


class TestExtensions:
    @pytest.fixture
    def polly(self, api, extension):
        return api.create(extension.manifest("polly", phrase="hello")).ok()

    def test_nothing_is_proxied_without_its_right(self, api, alice, extension, polly):
        assert alice.get(polly).status == 403
        grant(api, rule("get", "parrots", extension.group))
        assert alice.get(polly).status == 200
        assert alice.get(polly, "log").status == 403
        assert alice.delete(polly).status == 403
        assert api.get(polly).status == 200

    def test_exec_needs_create(self, api, alice, extension, polly):
        headers = {
            "Connection": "Upgrade",
            "Upgrade": "websocket",
            "Sec-WebSocket-Version": "13",
            "Sec-WebSocket-Key": base64.b64encode(bytes(16)).decode(),
            "Sec-WebSocket-Protocol": "v5.channel.k8s.io",
        }
        query = {"headers": headers, "command": "wait", "stdout": True}
        grant(api, rule("get list watch", "*", extension.group))
        with alice.stream(api.path(polly, "exec"), **query) as refused:
            assert refused.status == 403
        _, bound = grant(api, rule("create", "parrots/exec", extension.group))
        counter = api.create(extension.manifest("counter", phrase="counts")).ok()
        uid = polly["metadata"]["uid"]
        with alice.stream(api.path(polly, "exec"), **query) as session:
            assert session.status == 101
            eventually(lambda: f"ran {uid}" in api.get(counter, "log").ok())
            api.delete(bound).ok()
            eventually(lambda: f"ended {uid}" in api.get(counter, "log").ok())

    def test_a_revocation_ends_watches_and_logs(self, api, alice, extension, polly):
        _, bound = grant(api, rule("get watch", "parrots parrots/log", extension.group))
        with (
            alice.watch(api.collection(polly)) as events,
            alice.stream(api.path(polly, "log"), follow=True) as log,
        ):
            assert (next(events)["type"], log.readline()) == ("ADDED", b"hello\n")
            api.delete(bound).ok()
            assert list(events) == []
            with pytest.raises((http.client.IncompleteRead, OSError)):
                log.read()

    def test_an_apply_creates_only_with_the_right_to(self, api, alice, extension, polly):
        grant(api, rule("patch update", "parrots", extension.group))
        assert alice.apply(extension.manifest("polly", wingSpan=30)).status == 200
        assert alice.apply(extension.manifest("new")).status == 403
        assert alice.update(extension.manifest("new")).status == 404
        grant(api, rule("create", "parrots", extension.group))
        assert alice.apply(extension.manifest("new")).status == 201

    def test_what_is_cluster_wide_takes_a_cluster_wide_right(self, api, alice, extension):
        inside = f"/namespaces/{api.namespace}"
        certificate = f"{extension.apiservice}/certificate"
        api.create(binding("owner", "cluster-admin")).ok()
        assert alice.get(f"/apis/{extension.api_version}/aviaries").status == 403
        assert alice.get(f"/apis/{extension.api_version}{inside}/aviaries").status == 404
        assert alice.post(certificate.replace("/v1/", f"/v1{inside}/"), {}).status == 404
        with (
            present(api, binding(fresh_name(), "admin", kind="ClusterRoleBinding")),
            granted_everywhere(api, rule("*", "apiservices", "apiregistration.k8s.io")),
        ):
            assert alice.post(certificate, {}).status == 403
