import lightkube
import pytest
from lightkube import codecs, generic_resource
from lightkube.resources.core_v1 import Pod
from lightkube.types import PatchType

from tests.ecosystem.samples import pod
from tests.support.manifests import widget


@pytest.fixture
def client(server, namespace):
    config = lightkube.KubeConfig.from_file(server.kubeconfig)
    return lightkube.Client(config, namespace, field_manager="lightkube", trust_env=False)


def test_a_pod_is_awaited_read_and_entered(client):
    client.apply(codecs.from_dict(pod("www")))
    assert client.wait(Pod, "www", for_conditions=["Ready"]).status.phase == "Running"
    assert next(client.log("www", follow=True)) == "started one\n"
    done = client.exec("www", command=["sh", "-c", "cat; exit 3"], stdin="echo", stdout=True)
    assert (done.stdout, done.exit_code) == ("echo", 3)


def test_custom_objects(client, group):
    generic_resource.load_in_cluster_generic_resources(client)
    widgets = generic_resource.get_generic_resource(f"{group}/v1", "Widget")
    for name in "abc":
        last = client.apply(codecs.from_dict(widget(group, name, size=1)))
    assert [each.metadata.name for each in client.list(widgets, chunk_size=2)] == ["a", "b", "c"]
    with pytest.raises(lightkube.ApiError) as conflict:
        client.apply(codecs.from_dict(widget(group, "a", size=2)), field_manager="another")
    assert conflict.value.status.details.causes[0].field == ".spec.size"

    client.patch(widgets.Status, "a", {"status": {"turned": True}}, patch_type=PatchType.MERGE)
    client.delete(widgets, "b")
    events = client.watch(widgets, resource_version=last.metadata.resourceVersion)
    seen = [(kind, obj.metadata.name) for kind, obj in (next(events), next(events))]
    assert seen == [("MODIFIED", "a"), ("DELETED", "b")]
