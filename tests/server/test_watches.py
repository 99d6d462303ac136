"""What happens to watches when definitions change, readers stall, or stored data is damaged."""

import grpc
from aetcd import rpc

from tests.support.manifests import config_map, widget, widget_crd
from tests.support.waiting import eventually


def test_a_new_description_keeps_watches_and_a_new_schema_ends_them(api, namespace):
    crd = widget_crd(group := f"{namespace}.example.com")
    api.install_crd(crd)
    (version,) = crd["spec"]["versions"]

    def redefine(**schema):
        version["schema"]["openAPIV3Schema"] |= schema
        api.patch(crd, {"spec": {"versions": [version]}}).ok()

    with api.watch(api.collection(widget(group, "a"))) as events:
        redefine(description='Now "explained".')
        api.create(widget(group, "a")).ok()
        assert next(events)["type"] == "ADDED"
        redefine(required=["spec"])
        assert list(events) == []


def test_a_stalled_reader_gets_an_unbroken_run_and_then_410(start_server):
    api = start_server().api
    created = api.create(config_map("big", n="0", pad="x" * 900_000)).ok()
    since = created["metadata"]["resourceVersion"]
    with api.watch(api.collection(created), resourceVersion=since) as stream:
        for number in range(1, 100):
            api.patch(created, {"data": {"n": str(number)}}).ok()
        *events, last = stream
    assert [int(event["object"]["data"]["n"]) for event in events] == [*range(1, len(events) + 1)]
    assert (last["type"], last["object"]["code"]) == ("ERROR", 410)


def test_a_damaged_object_is_named_harms_no_other_and_can_be_deleted(
    start_server, etcd, etcd_prefix
):
    api = start_server(*etcd.flags(etcd_prefix)).api
    sound = api.create(config_map("sound")).ok()
    with grpc.insecure_channel(etcd.target) as channel:
        for key in (
            "core/configmaps/default/damaged",
            "core/namespaces/damaged",
            "apiextensions.k8s.io/customresourcedefinitions/damaged.example.com",
            "apiregistration.k8s.io/apiservices/v1.damaged.example.com",
        ):
            put = rpc.PutRequest(key=f"{etcd_prefix}/{key}".encode(), value=b'1:000:{"half')
            rpc.KVStub(channel).Put(put)
    eventually(lambda: api.get("/apis/apiregistration.k8s.io/v1/apiservices").status == 500)
    assert "default/damaged" in api.list(sound).json["message"]
    assert api.get(sound).ok() == sound
    api.install_crd(widget_crd("example.com"))
    api.delete(config_map("damaged")).ok()
    assert len(api.list(sound).ok()["items"]) == 1
