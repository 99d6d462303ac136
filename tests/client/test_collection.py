import asyncio

import pytest

from apiplane.api.errors import AlreadyExists, BadRequest, Conflict, NotFound
from apiplane.client import Client, Collection, find_kind, find_resource, load_kubeconfig
from apiplane.client import collection as collection_module
from tests.support.manifests import config_map, fresh_name


@pytest.fixture(params=["server", "reference"])
def peer(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
async def client(peer):
    async with Client(load_kubeconfig(peer.kubeconfig)) as client:
        yield client


@pytest.fixture
async def maps(peer, client):
    namespace = peer.api.create_namespace(fresh_name())
    return Collection(client, await find_kind(client, "v1", "ConfigMap"), namespace)


async def test_verbs_and_their_errors(maps):
    created = await maps.create(config_map("a", x="1"))
    with pytest.raises(AlreadyExists):
        await maps.create(config_map("a"))
    await maps.update(created | {"data": {"x": "2"}})
    with pytest.raises(Conflict):
        await maps.update(created)
    await maps.patch("a", {"data": {"y": "3"}})
    with pytest.raises(Conflict):
        await maps.apply(config_map("a", x="4"), "other")
    await maps.apply(config_map("a", x="4"), "other", force=True)
    assert (await maps.get("a"))["data"] == {"x": "4", "y": "3"}
    await maps.delete("a")
    with pytest.raises(NotFound, match='"a" not found'):
        await maps.get("a")


async def test_a_list_is_read_in_pages_and_a_watch_goes_on_from_it(maps, monkeypatch):
    monkeypatch.setattr(collection_module, "_PAGE_SIZE", 2)
    await asyncio.gather(*(maps.create(config_map(name)) for name in "abcde"))
    listing = await maps.list()
    assert [(item["kind"], item["metadata"]["name"]) for item in listing.items] == [
        ("ConfigMap", name) for name in "abcde"
    ]
    large = await maps.create(config_map("large", text="x" * 900_000))
    await maps.delete("a")
    async with maps.watch(listing.resource_version) as events:
        changes = (event async for event in events if event.type != "BOOKMARK")
        assert await anext(changes) == ("ADDED", large)
        assert (await anext(changes)).type == "DELETED"


async def test_a_name_stays_a_name(maps):
    await maps.create(config_map("a"))
    for name in ("", "..", "a/status"):
        with pytest.raises(BadRequest):
            await maps.delete(name)
    with pytest.raises(NotFound):
        await maps.delete("a?x=1")
    assert await maps.get("a")


async def test_resources_are_found_by_any_of_their_names(client):
    for typed in ("ns", "Namespace", "namespaces"):
        found = await find_resource(client, typed)
        assert (found.plural, found.namespaced) == ("namespaces", False)
        assert "status" in found.subresources
    for typed in ("crd", "crd.apiextensions.k8s.io", "crds.v1.apiextensions.k8s.io"):
        assert (await find_resource(client, typed)).kind == "CustomResourceDefinition"
    with pytest.raises(NotFound, match=r"no resource type 'cm\.apps'"):
        await find_resource(client, "cm.apps")
    with pytest.raises(NotFound, match="no kind Thing"):
        await find_kind(client, "nowhere.example.com/v1", "Thing")
