"""The toolkit against real servers."""

import asyncio
import secrets
from contextlib import asynccontextmanager

import pytest

from apiplane import (
    Client,
    Collection,
    Election,
    Forbidden,
    Informer,
    Webhook,
    background,
    find_kind,
    modify,
)
from apiplane.client import load_kubeconfig
from tests.support.manifests import config_map
from tests.support.waiting import eventually_async


@asynccontextmanager
async def config_maps(server):
    namespace = server.api.create_namespace(f"toolkit-{secrets.token_hex(4)}")
    async with Client(load_kubeconfig(server.kubeconfig)) as client:
        yield Collection(client, await find_kind(client, "v1", "ConfigMap"), namespace), namespace


async def test_an_informer_reports_what_changed_while_it_was_cut_off(start_server):
    server = start_server()
    async with config_maps(server) as (maps, namespace):
        for name in ("kept", "changed", "gone", "replaced"):
            await maps.create(config_map(name))
        informer, seen = Informer(maps), []
        async with background(informer.run()):
            await informer.synced.wait()
        await maps.patch("changed", {"data": {"a": "1"}})
        await maps.delete("gone")
        await maps.delete("replaced")
        await maps.create(config_map("replaced"))
        # The restarted server no longer has those changes, so the informer must list again.
        await asyncio.to_thread(server.restart)
        informer.subscribe(
            lambda old, new: seen.append(((old or new)["metadata"]["name"], bool(old), bool(new)))
        )
        seen.clear()
        async with background(informer.run()):
            await eventually_async(lambda: len(seen) >= 4)
            await maps.create(config_map("later"))
            await eventually_async(lambda: (namespace, "later") in informer.objects)
    assert seen == [
        ("gone", True, False),
        ("changed", True, True),
        ("replaced", True, False),
        ("replaced", False, True),
        ("later", False, True),
    ]


async def test_modify_loses_no_update(server):
    def increment(obj):
        obj["data"]["n"] = str(int(obj["data"]["n"]) + 1)

    async with config_maps(server) as (maps, _):
        await maps.create(config_map("counter", n="0"))
        await asyncio.gather(*(modify(maps, "counter", increment) for _ in range(8)))
        assert (await maps.get("counter"))["data"]["n"] == "8"


@pytest.mark.parametrize("which", ["server", "reference"])
async def test_one_candidate_leads_at_a_time_and_hands_over(request, which):
    leaders, overlaps = set(), []

    async def lead(number):
        overlaps.append(len(leaders))
        leaders.add(number)
        try:
            await asyncio.Future()
        finally:
            leaders.remove(number)

    async with config_maps(request.getfixturevalue(which)) as (maps, namespace):
        candidates = [
            asyncio.create_task(Election(maps.client, namespace, "e", 5).run(lambda n=n: lead(n)))
            for n in range(3)
        ]
        for _ in candidates:
            (leader,) = await eventually_async(lambda: leaders)
            candidates[leader].cancel()
            await asyncio.wait([candidates[leader]])
    assert overlaps == [0, 0, 0]


@pytest.mark.parametrize("which", ["server", "reference"])
async def test_a_webhook_changes_refuses_and_warns(request, which):
    server = request.getfixturevalue(which)
    async with config_maps(server) as (maps, namespace):
        webhook = Webhook(f"{namespace}.example.com")
        here = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}}}

        @webhook.mutate("v1", "configmaps", **here)
        async def sign(obj, review):
            obj.setdefault("data", {})["by"] = review.user.name
            obj["data"].pop("draft", None)

        @webhook.validate("v1", "configmaps", ["CREATE", "DELETE"], **here)
        async def check(obj, review):
            review.warnings.append("checked")
            if review.operation == "DELETE":
                raise Forbidden(f"{obj['metadata']['name']} must stay")

        async def is_active():
            api = server.api.within(namespace)
            reply = await asyncio.to_thread(api.create, config_map("a", draft="1"), dryRun="All")
            return reply.ok()["data"] == {"by": "admin"} and reply.warnings == ['299 - "checked"']

        async with webhook.serving(maps.client):
            try:
                await eventually_async(is_active)
                await maps.create(config_map("a"))
                with pytest.raises(Forbidden, match="a must stay"):
                    await maps.delete("a")
            finally:
                await webhook.unregister(maps.client)
