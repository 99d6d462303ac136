"""An SDK kind through the main server, over each transport."""

import json

import pytest

from tests.conftest import fresh_name
from tests.support.api import JSON_PATCH

TABLE = {"Accept": "application/json;as=Table;g=meta.k8s.io;v=v1"}
METADATA = {"Accept": "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"}


def test_kubectl_manages_its_objects(extension, kubectl):
    parrots = f"parrots.{extension.group}"
    kubectl("apply", "-f-", stdin=extension.manifest("polly", phrase="hello"))
    kubectl("apply", "-f-", stdin=extension.manifest("polly", phrase="bye"))
    assert kubectl.json("get", parrots, "polly")["spec"] == {"phrase": "bye", "wingSpan": 30}

    heading, row = map(str.split, kubectl("get", f"pt.{extension.group}", "-owide").splitlines())
    assert heading == ["NAME", "SAYS", "SPAN", "MOOD", "AGE"]
    assert row[:3] == ["polly", "bye", "30"]

    explained = kubectl("explain", "parrot.spec", f"--api-version={extension.api_version}")
    assert "What it says." in explained
    misspelt = kubectl.run("apply", "-f-", stdin=extension.manifest("other", phrse="hello"))
    assert 'unknown field "spec.phrse"' in misspelt.stderr

    kubectl("delete", parrots, "polly")
    assert kubectl.json("get", parrots)["items"] == []


def test_a_watch_resumes_from_a_version(extension, api):
    polly = api.create(extension.manifest("polly")).ok()
    since = polly["metadata"]["resourceVersion"]
    with api.watch(api.collection(polly), resourceVersion=since) as events:
        api.patch(polly, {"spec": {"phrase": "new"}}).ok()
        changed = next(events)
        assert (changed["type"], changed["object"]["spec"]["phrase"]) == ("MODIFIED", "new")
        api.delete(polly).ok()
        assert next(events)["type"] == "DELETED"


def test_every_way_to_write(extension, api):
    polly = extension.manifest("polly", phrase="applied")
    assert api.apply(polly).status == 201
    api.patch(polly, [{"op": "replace", "path": "/spec/wingSpan", "value": 9}], JSON_PATCH).ok()
    api.patch(polly, {"status": {"mood": "calm"}}, subresource="status").ok()
    stale = api.get(polly).ok()
    api.edit(polly, lambda current: current.update(status={"mood": "ignored"}, spec={})).ok()
    assert api.update(stale).status == 409
    assert api.get(polly).ok()["status"] == {"mood": "calm"}

    text = f"apiVersion: {extension.api_version}\nkind: Parrot\nmetadata: {{name: y1}}\nspec: {{}}"
    assert api.post(api.collection(polly), text, content_type="application/yaml").status == 201
    assert api.delete(polly, {"preconditions": {"uid": "another"}}).status == 409
    deleted = api.delete(api.collection(polly), fieldSelector="metadata.name=y1").ok()
    assert [item["metadata"]["name"] for item in deleted["items"]] == ["y1"]
    assert len(api.list(polly).ok()["items"]) == 1


def test_a_dry_run_stores_nothing(extension, api):
    polly = extension.manifest("polly")
    assert api.create(polly, dryRun="All").status == 201
    assert api.get(polly).status == 404
    api.create(polly).ok()
    api.delete(polly, dryRun="All").ok()
    api.delete(polly, {"dryRun": ["All"]}).ok()
    api.delete(polly, {"propagationPolicy": "Background"}, dryRun="All").ok()
    api.get(polly).ok()


def test_errors_and_warnings_arrive_whole(extension, api):
    refused = api.create(extension.manifest("polly", phrase="x" * 81, wingSpan=0, colour="red"))
    assert refused.status == 422
    assert {field for _, field in refused.causes} >= {"spec.phrase", "spec.wingSpan"}
    assert refused.warnings == ['299 - "unknown field \\"spec.colour\\""']

    rude = api.create(extension.manifest("polly", phrase="rude"))
    assert rude.causes == {("FieldValueInvalid", "spec")}
    assert "must be polite" in rude.json["message"]
    assert api.get(extension.manifest("nobody")).json["details"]["name"] == "nobody"


@pytest.mark.parametrize(
    ("method", "path", "body", "content_type", "status"),
    [
        ("POST", "parrots", b"{", "application/json", 400),
        ("POST", "parrots", b"{}", "text/plain", 415),
        ("PATCH", "parrots/polly", b"{}", "application/json", 415),
        ("DELETE", "parrots/polly", b'{"dryRun": 1}', "application/json", 400),
        ("POST", "parrots", b" " * (3 * 1024 * 1024 + 1), "application/json", 413),
        ("GET", "parrots/polly/log/more", None, "", 404),
        ("GET", "parrots?labelSelector=%3D%3D", None, "", 400),
        ("GET", "pigeons", None, "", 404),
        ("OPTIONS", "parrots", None, "", 405),
    ],
    ids=range(9),
)
def test_a_bad_request_gets_its_status(extension, api, method, path, body, content_type, status):
    url = f"/apis/{extension.api_version}/namespaces/{api.namespace}/{path}"
    reply = api.request(method, url, body, content_type=content_type)
    assert (reply.status, reply.json["code"]) == (status, status)


def test_a_list_larger_than_any_message(extension, api):
    notes = {"text": "n" * 1_000_000}
    names = [f"p{number:02}" for number in range(18)]
    for name in names:
        api.create(extension.manifest(name, notes=notes)).ok()
    any_parrot = extension.manifest("any")
    items = api.list(any_parrot).ok()["items"]
    assert [(item["metadata"]["name"], item["spec"]["notes"]) for item in items] == [
        (name, notes) for name in names
    ]
    first = api.list(any_parrot, limit=10, headers=TABLE).ok()
    rest = api.list(any_parrot, headers=METADATA, **{"continue": first["metadata"]["continue"]})
    assert [row["cells"][0] for row in first["rows"]] == names[:10]
    assert [item["metadata"]["name"] for item in rest.ok()["items"]] == names[10:]
    assert "spec" not in rest.json["items"][0]
    api.delete(api.collection(any_parrot)).ok()


def test_a_cluster_scoped_kind(extension, api):
    aviary = api.create(extension.manifest(fresh_name(), "Aviary", climate="warm")).ok()
    assert (
        api.path(aviary) == f"/apis/{extension.api_version}/aviaries/{aviary['metadata']['name']}"
    )
    assert api.get(aviary).ok()["spec"] == {"climate": "warm"}


def test_objects_need_an_open_namespace(extension, api):
    polly, other = extension.manifest("polly"), extension.manifest("other")
    nowhere = api.within("nowhere")
    assert nowhere.create(polly).json["details"] == {"kind": "namespaces", "name": "nowhere"}
    assert nowhere.apply(polly).status == 404

    namespace = f"/api/v1/namespaces/{api.namespace}"
    api.apply(polly).ok()
    for held in (polly, namespace):
        api.patch(held, {"metadata": {"finalizers": ["example.com/hold"]}}).ok()
    api.delete(namespace).ok()
    for refused in (api.create(other), api.apply(other)):
        assert (refused.status, refused.causes) == (
            403,
            {("NamespaceTerminating", "metadata.namespace")},
        )
    api.apply(extension.manifest("polly", phrase="last words")).ok()


def test_only_the_authenticated_identity_reaches_it(extension, api):
    polly = api.create(extension.manifest("polly", phrase="whoami")).ok()
    claims = {
        "X-Remote-User": "mallory",
        "X-Remote-Group": "forged",
        "X-Remote-Uid": "666",
        "X-Remote-Extra-Scopes": "all",
        "Connection": "X-Remote-User, X-Remote-Group",
    }
    seen = json.loads(api.get(polly, "log", headers=claims).body)
    assert seen == ["admin", ["system:masters", "system:authenticated"], "1", {}]
    assert api.with_token(None).get(api.path(polly), headers=claims).status in (401, 403)


def test_discovery_is_the_same_in_both_forms(extension, api):
    classic = api.get(f"/apis/{extension.api_version}").ok()["resources"]
    assert [resource["name"] for resource in classic] == [
        "aviaries",
        "parrots",
        "parrots/exec",
        "parrots/log",
        "parrots/status",
    ]
    accept = {"Accept": "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"}
    groups = {
        item["metadata"]["name"]: item for item in api.get("/apis", headers=accept).json["items"]
    }
    parrots = groups[extension.group]["versions"][0]["resources"][1]
    assert (parrots["scope"], parrots["shortNames"]) == ("Namespaced", ["pt"])
    assert parrots["responseKind"] == {"group": extension.group, "version": "v1", "kind": "Parrot"}
