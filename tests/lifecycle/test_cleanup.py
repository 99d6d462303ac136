"""Deleted namespaces and definitions, and old Events."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.manifests import config_map, widget, widget_crd
from tests.support.waiting import eventually

RELEASE = {"metadata": {"finalizers": None}}


def held(manifest):
    manifest["metadata"]["finalizers"] = ["example.com/hold"]
    return manifest


@pytest.fixture
def crd(api, namespace):
    definition = widget_crd(f"{namespace}.example.com")
    api.install_crd(definition)
    return definition


def test_a_namespace_is_emptied_and_says_what_holds_it(api, namespace, crd):
    path, group = f"/api/v1/namespaces/{namespace}", crd["spec"]["group"]
    plain, stuck = api.create(config_map("plain")).ok(), api.create(held(widget(group, "w"))).ok()
    assert api.delete(path).ok()["status"]["phase"] == "Terminating"
    refused = api.create(config_map("late"))
    assert (refused.status, refused.causes) == (
        403,
        {("NamespaceTerminating", "metadata.namespace")},
    )

    conditions = eventually(lambda: api.get(path).ok()["status"].get("conditions"))
    messages = {each["type"]: each["message"] for each in conditions if each["status"] == "True"}
    assert f"widgets.{group}" in messages["NamespaceContentRemaining"]
    assert "example.com/hold" in messages["NamespaceFinalizersRemaining"]
    assert api.get(plain).status == 404
    api.patch(stuck, RELEASE).ok()
    eventually(lambda: api.get(path).status == 404)
    assert api.create(config_map("later")).status == 404


def test_a_definition_waits_for_its_objects_and_then_ends_their_watches(api, crd):
    group = crd["spec"]["group"]
    api.create(widget(group, "plain")).ok()
    stuck = api.create(held(widget(group, "stuck"))).ok()
    collection = api.collection(stuck)
    with api.watch(collection, resourceVersion=stuck["metadata"]["resourceVersion"]) as events:
        api.delete(crd).ok()
        seen = {
            (event["type"], event["object"]["metadata"]["name"])
            for event in (next(events), next(events))
        }
        assert seen == {("DELETED", "plain"), ("MODIFIED", "stuck")}
        assert api.create(widget(group, "late")).status == 403
        api.patch(stuck, RELEASE).ok()
        assert [event["type"] for event in events] == ["DELETED"]
    assert api.get(collection).status == 404
    api.install_crd(crd)
    assert api.get(collection).ok()["items"] == []


def test_objects_of_a_version_that_is_not_served_are_deleted_too(api, crd):
    made = api.create(widget(crd["spec"]["group"], "hidden")).ok()
    (version,) = crd["spec"]["versions"]
    api.patch(crd, {"spec": {"versions": [version | {"served": False}]}}).ok()
    api.install_crd(crd)
    assert api.get(made).status == 404


@pytest.mark.parametrize("container", ["namespace", "definition"])
def test_an_object_created_during_a_deletion_is_refused_or_cleaned_up(
    api, namespace, crd, container
):
    group = crd["spec"]["group"]
    collection = api.collection(widget(group, "w"))
    target = f"/api/v1/namespaces/{namespace}" if container == "namespace" else api.path(crd)

    def create_until_refused(writer):
        for number in range(10_000):
            if api.post(collection, widget(group, f"w-{writer}-{number}")).status != 201:
                return

    with ThreadPoolExecutor(8) as pool:
        writers = pool.map(create_until_refused, range(8))
        eventually(lambda: len(api.get(collection).ok()["items"]) > 20)
        api.delete(target).ok()
        list(writers)
    eventually(lambda: api.get(target).status == 404)
    if container == "definition":
        api.install_crd(crd)
    assert api.get(collection).ok()["items"] == []


def test_a_definition_cannot_take_built_in_objects_with_it(api):
    lease = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "l"}}
    api.create(lease).ok()
    crd = widget_crd("coordination.k8s.io")
    approval = {"api-approved.kubernetes.io": "unapproved"}
    crd["metadata"] = {"name": "leases.coordination.k8s.io", "annotations": approval}
    crd["spec"]["names"]["plural"] = "leases"
    api.create(crd).ok()
    api.delete(crd).ok()
    eventually(lambda: api.get(crd).status == 404)
    assert api.get(lease).status == 200


def test_events_expire(start_server):
    api = start_server("--event-ttl=200ms").api
    event = {"apiVersion": "v1", "kind": "Event", "metadata": {"name": "e"}}
    api.create(event | {"involvedObject": {"namespace": "default"}}).ok()
    kept = api.create(config_map("kept")).ok()
    eventually(lambda: api.get(event).status == 404)
    assert api.get(kept).status == 200
