"""Garbage collection and namespace deletion, across etcd and an extension."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from apiplane.api.tasks import background
from apiplane.client import ApiResource, Client, Collection, load_kubeconfig
from apiplane.controllers.informer import Informer
from apiserver.lifecycle.garbage import GarbageCollector
from tests.aggregation.backends import HttpBackend, await_condition
from tests.support.extensions import APISERVICES
from tests.support.manifests import config_map, fresh_name
from tests.support.waiting import DEADLINE, eventually, eventually_async

HOLD = "example.com/hold"
PAIRS = [("parrot", "map"), ("map", "parrot"), ("parrot", "parrot")]


def make(api, extension, kind, name, *owners, **metadata):
    manifest = extension.manifest(name) if kind == "parrot" else config_map(name)
    references = [
        {
            **{field: owner[field] for field in ("apiVersion", "kind")},
            **{field: owner["metadata"][field] for field in ("name", "uid")},
            "blockOwnerDeletion": True,
        }
        for owner in owners
    ]
    manifest["metadata"] |= {"ownerReferences": references, **metadata}
    return api.create(manifest).ok()


def goes(api, obj):
    eventually(lambda: api.get(obj).status == 404)


def release(api, obj):
    api.patch(obj, {"metadata": {"finalizers": None}}).ok()


def let_collection_run(api):
    """Something that was garbage later than the rest has been collected."""
    owner = make(api, None, "map", fresh_name())
    dependent = make(api, None, "map", fresh_name(), owner)
    api.delete(owner, {"propagationPolicy": "Foreground"}).ok()
    goes(api, dependent)
    goes(api, owner)


def conditions(api, namespace):
    found = api.get(f"/api/v1/namespaces/{namespace}").ok()["status"].get("conditions", ())
    return " ".join(each["message"] for each in found if each["status"] == "True")


@pytest.mark.parametrize(("above", "below"), PAIRS)
def test_each_policy(extension, api, above, below):
    def family(name, **metadata):
        owner = make(api, extension, above, f"{name}-owner")
        return owner, make(api, extension, below, name, owner, **metadata)

    owner, orphan = family("orphan")
    api.delete(owner, {"propagationPolicy": "Orphan"}).ok()
    goes(api, owner)
    assert not api.get(orphan).ok()["metadata"].get("ownerReferences")

    owner, dependent = family("background")
    api.delete(owner).ok()
    goes(api, dependent)

    owner, dependent = family("foreground", finalizers=[HOLD])
    api.delete(owner, {"propagationPolicy": "Foreground"}).ok()
    eventually(lambda: "deletionTimestamp" in api.get(dependent).ok()["metadata"])
    api.get(owner).ok()
    release(api, dependent)
    goes(api, owner)
    api.get(orphan).ok()


def test_an_owner_is_known_by_its_uid(extension, api):
    owner = make(api, extension, "parrot", "polly")
    kept = make(api, extension, "map", "kept", owner)
    impostor = owner | {"metadata": owner["metadata"] | {"uid": "another"}}
    goes(api, make(api, extension, "map", "lost", impostor))
    api.get(kept).ok()


def test_a_namespace_takes_its_objects_along(extension, api):
    plain = make(api, extension, "parrot", "plain")
    held = make(api, extension, "parrot", "held", finalizers=[HOLD])
    api.delete(namespace := f"/api/v1/namespaces/{api.namespace}").ok()
    goes(api, plain)
    eventually(lambda: f"parrots.{extension.group} has 1 " in conditions(api, api.namespace))
    assert HOLD in conditions(api, api.namespace)
    api.apply(extension.manifest("held", phrase="bye"), fieldManager="test", force="true").ok()
    release(api, held)
    goes(api, namespace)


def test_a_dead_extension_costs_nothing_and_holds_up_only_its_namespaces(
    start_server, start_extension
):
    server = start_server()
    extension = start_extension(server, "grpc")
    api, used, unused = (server.api.within(server.api.create_namespace(n)) for n in "abc")
    doomed = make(used, extension, "parrot", "doomed")
    owned_there = make(api, extension, "map", "owned-there", make(api, extension, "parrot", "p"))
    owner = make(api, extension, "map", "owner")
    orphan = make(api, extension, "parrot", "orphan", owner)
    extension.kill()
    server.restart()

    assert api.get(f"/apis/{extension.api_version}").ok()["resources"]
    assert api.get(f"/openapi/v3/apis/{extension.api_version}").ok()["paths"]
    for namespace in "bc":
        api.delete(f"/api/v1/namespaces/{namespace}").ok()
    api.delete(owner, {"propagationPolicy": "Orphan"}).ok()
    goes(api, owner)
    goes(api, f"/api/v1/namespaces/{unused.namespace}")
    let_collection_run(api)
    eventually(lambda: f"{extension.api_version} is unavailable" in conditions(api, "b"))
    api.get(owned_there).ok()

    extension.start()
    goes(api, "/api/v1/namespaces/b")
    assert api.get(doomed).status == 404
    eventually(lambda: not api.get(orphan).ok()["metadata"].get("ownerReferences"))
    api.get(owned_there).ok()


@pytest.fixture
def store(server):
    """An extension with no watch, whose creates wait for `may_create`."""
    with HttpBackend(server) as backend:
        verbs = ["create", "delete", "list"]
        backend.resources = [{"name": "widgets", "kind": "W", "namespaced": True, "verbs": verbs}]
        backend.items, backend.may_create = [], threading.Event()
        backend.stack.callback(backend.may_create.set)

        def behave(handler):
            handler.rfile.read(int(handler.headers.get("Content-Length", 0)))
            if handler.command == "POST":
                backend.may_create.wait(DEADLINE)
                namespace = handler.path.split("/")[5]
                backend.items.append({"metadata": {"name": "one", "namespace": namespace}})
            elif handler.command == "DELETE":
                backend.items.clear()
            handler.answer(200, {"metadata": {}, "items": backend.items})

        backend.behave = behave
        yield backend


def test_a_namespace_waits_for_a_create_that_is_on_its_way(store, api):
    store.register()
    widgets = f"{store.root}/namespaces/{api.namespace}/widgets"
    with ThreadPoolExecutor() as pool:
        created = pool.submit(api.post, widgets, {})
        eventually(lambda: any(seen.command == "POST" for seen in store.seen))
        api.delete(namespace := f"/api/v1/namespaces/{api.namespace}").ok()
        eventually(lambda: store.group in conditions(api, api.namespace))
        assert api.post(widgets, {}).status == 403
        store.may_create.set()
        created.result().ok()
    goes(api, namespace)
    assert store.items == []


def test_objects_from_before_registration_go_with_their_namespace(store, api):
    store.items.append({"metadata": {"name": "old", "namespace": api.namespace}})
    store.register()
    api.delete(namespace := f"/api/v1/namespaces/{api.namespace}").ok()
    goes(api, namespace)
    assert store.items == []


def test_unregistering_lets_a_held_namespace_go(store, api):
    store.may_create.set()
    store.register()
    api.post(f"{store.root}/namespaces/{api.namespace}/widgets", {}).ok()
    store.behave = lambda handler: handler.answer(200, {"items": [{"metadata": 7}]})
    api.delete(namespace := f"/api/v1/namespaces/{api.namespace}").ok()
    eventually(lambda: "cannot be read" in conditions(api, api.namespace))
    await_condition(api, store.group, "True")
    api.delete(f"{APISERVICES}/v1.{store.group}").ok()
    goes(api, namespace)


def test_a_slow_extension_does_not_use_up_the_collector(store, api):
    def hang_on_delete(handler):
        if handler.command == "DELETE":
            store.may_create.wait(DEADLINE)
        usual(handler)

    def deletes():
        return sum(seen.command == "DELETE" for seen in store.seen)

    owners = [{"apiVersion": "v1", "kind": "ConfigMap", "name": "gone", "uid": "1"}]
    meta = {"namespace": api.namespace, "ownerReferences": owners}
    workers = GarbageCollector.workers
    store.items += [{"metadata": {"name": f"w{n}", **meta}} for n in range(2 * workers)]
    usual, store.behave = store.behave, hang_on_delete
    store.register()
    eventually(lambda: deletes() == workers)
    let_collection_run(api)
    assert deletes() == workers


async def test_an_informer_can_keep_metadata_alone(server, extension, api):
    resource = ApiResource(extension.api_version, "Parrot", "parrots", namespaced=True)
    make(api, extension, "parrot", "listed")
    async with Client(load_kubeconfig(server.kubeconfig)) as client:
        informer = Informer(Collection(client, resource, api.namespace), metadata_only=True)
        async with background(informer.run()):
            await informer.synced.wait()
            make(api, extension, "parrot", "watched")
            await eventually_async(lambda: len(informer.objects) == 2)
    assert not any("spec" in obj for obj in informer.objects.values())
