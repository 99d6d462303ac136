"""The `kubernetes` package."""

import json

import pytest
from kubernetes import client, config, dynamic, stream, utils, watch

from tests.ecosystem.samples import pod, workload
from tests.support.manifests import widget
from tests.support.waiting import DEADLINE, eventually


@pytest.fixture
def connection(server):
    with config.new_client_from_config(str(server.kubeconfig)) as connection:
        yield connection


def test_typed_objects(connection, namespace):
    core, apps = client.CoreV1Api(connection), client.AppsV1Api(connection)
    assert client.VersionApi(connection).get_code().minor == "34"
    for name in "abc":
        new = client.V1ConfigMap(metadata=client.V1ObjectMeta(name=name), data={"name": name})
        created = core.create_namespaced_config_map(namespace, new)
    first = core.list_namespaced_config_map(namespace, limit=2)
    rest = core.list_namespaced_config_map(namespace, _continue=first.metadata._continue)
    assert [each.data["name"] for each in first.items + rest.items] == ["a", "b", "c"]

    patched = core.patch_namespaced_config_map("c", namespace, {"data": {"more": "1"}})
    assert patched.data == {"name": "c", "more": "1"}
    with pytest.raises(client.ApiException) as stale:
        core.replace_namespaced_config_map("c", namespace, created)
    assert (stale.value.status, json.loads(stale.value.body)["reason"]) == (409, "Conflict")
    assert core.delete_namespaced_config_map("c", namespace)["status"] == "Success"
    core.delete_collection_namespaced_config_map(namespace)
    assert core.list_namespaced_config_map(namespace).items == []

    utils.create_from_dict(
        connection, workload("Deployment", "web", replicas=0), namespace=namespace
    )
    apps.patch_namespaced_deployment_scale("web", namespace, {"spec": {"replicas": 1}})
    eventually(lambda: apps.read_namespaced_deployment("web", namespace).status.ready_replicas)
    assert core.list_namespaced_event(namespace).items[0].involved_object.namespace == namespace


def test_what_the_server_makes_by_itself_fits_the_models(connection, group):
    """The models refuse an object that lacks a required field."""
    lists = (
        client.CoreApi(connection).get_api_versions().versions,
        client.ApisApi(connection).get_api_versions().groups,
        client.AppsV1Api(connection).get_api_resources().resources,
        client.ApiextensionsV1Api(connection).list_custom_resource_definition().items,
        client.ApiregistrationV1Api(connection).list_api_service().items,
        client.CoreV1Api(connection).list_node().items,
        client.CoreV1Api(connection).list_service_for_all_namespaces().items,
        client.RbacAuthorizationV1Api(connection).list_cluster_role().items,
        client.RbacAuthorizationV1Api(connection).list_cluster_role_binding().items,
    )
    assert all(lists)


def test_dynamic_objects(connection, group, namespace, tmp_path):
    resources = dynamic.DynamicClient(connection, cache_file=str(tmp_path / "cache")).resources
    widgets = resources.get(api_version=f"{group}/v1", kind="Widget")
    assert widgets.create(widget(group, "knob", size=1), namespace).spec.colour == "grey"
    applied = widgets.server_side_apply(
        widget(group, "knob", colour="red"),
        namespace=namespace,
        field_manager="painter",
        force_conflicts=True,
    )
    assert applied.to_dict()["spec"] == {"size": 1, "colour": "red"}
    with pytest.raises(dynamic.exceptions.UnprocessibleEntityError, match=r"spec\.size"):
        widgets.create(widget(group, "tiny", size=0), namespace)

    series = resources.get(kind="Series")
    series.create(
        {"apiVersion": series.group_version, "kind": "Series", "metadata": {"name": "cold"}},
        namespace,
    )
    assert next(series.watch(namespace))["object"].spec.retention == "30d"
    series.delete("cold", namespace)
    assert series.get(namespace=namespace).items == []


def test_watch_logs_and_exec(connection, namespace):
    core = client.CoreV1Api(connection)
    core.create_namespaced_pod(namespace, pod("www"))
    events = watch.Watch().stream(core.list_namespaced_pod, namespace, timeout_seconds=DEADLINE)
    next(event for event in events if event["object"].status.phase == "Running")
    assert (
        next(watch.Watch().stream(core.read_namespaced_pod_log, "www", namespace)) == "started one"
    )

    session = stream.stream(
        core.connect_get_namespaced_pod_exec,
        "www",
        namespace,
        command=["sh", "-c", "read name; echo hello $name; echo oh >&2; exit 3"],
        stdin=True,
        stdout=True,
        stderr=True,
        _preload_content=False,
    )
    session.write_stdin("world\n")
    session.run_forever(DEADLINE)
    assert session.read_stdout(0) == "hello world\n"
    assert session.read_stderr(0) == "oh\n"
    assert session.returncode == 3

    core.delete_namespaced_pod("www", namespace)
    gone = next(event for event in events if event["type"] == "DELETED")
    assert gone["object"].metadata.name == "www"
