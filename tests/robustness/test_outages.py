"""What clients see while etcd is gone, full or wiped, and while replicas are restarted."""

import asyncio
import contextlib
import itertools
import shutil
import signal

import grpc
import pytest
from aetcd import rpc

from apiplane.api.errors import AlreadyExists, Timeout, Unavailable
from apiplane.client import Client, Collection, load_kubeconfig
from apiplane.client.wellknown import CONFIGMAPS
from tests.support.manifests import config_map
from tests.support.servers import run_apiplane
from tests.support.waiting import eventually, eventually_async

MAPS = "/api/v1/namespaces/default/configmaps"
SMALL_QUOTA = "--quota-backend-bytes=3000000"
PADDING = "x" * 100_000


def version(obj):
    return int(obj["metadata"]["resourceVersion"])


def test_without_quorum_all_is_refused_for_now_until_it_is_back(start_etcd, start_server):
    etcd = start_etcd(members=3)
    api = start_server(*etcd.flags("/test")).api
    since = version(eventually(lambda: api.post(MAPS, {"metadata": {"generateName": "a"}}).ok()))
    with api.watch(MAPS, resourceVersion=since) as events:
        for member in etcd.members[1:]:
            member.process.send_signal(signal.SIGSTOP)
        assert not list(events)
    for reply in (
        api.get(MAPS),
        api.get(MAPS, resourceVersion=0),
        api.get(f"{MAPS}/missing"),
        api.get(MAPS, watch="true", resourceVersion=since, allowWatchBookmarks="true"),
        api.post(MAPS, config_map("refused")),
        api.delete(f"{MAPS}/missing"),
    ):
        assert (reply.status, reply.headers["Retry-After"]) == (503, "1")
        assert "etcd is unavailable" in reply.json["message"]
    assert b"[-]etcd failed" in api.get("/readyz").body
    assert api.get("/livez").status == 200

    etcd.members[1].process.send_signal(signal.SIGCONT)
    eventually(lambda: api.get("/readyz").status == 200)
    eventually(lambda: api.post(MAPS, config_map("after")).status in (201, 409))

    def resumed():
        with api.watch(MAPS, resourceVersion=since, fieldSelector="metadata.name=after") as events:
            return next(events, None)

    assert eventually(resumed)["type"] == "ADDED"
    assert eventually(lambda: api.get(f"{MAPS}/refused").status == 404)


def test_an_etcd_full_of_old_revisions_is_freed_with_no_hand(start_etcd, start_server):
    api = start_server(*start_etcd(SMALL_QUOTA).flags("/test")).api
    created = api.create(config_map("busy", pad=PADDING)).ok()
    patches = (api.patch(created, {"data": {"n": str(n)}}) for n in range(1000))
    refusal = next(reply for reply in patches if reply.status != 200)
    assert "etcd is full" in refusal.json["message"]
    eventually(lambda: api.patch(created, {"data": {"n": "last"}}).ok())


def test_an_etcd_full_of_objects_is_freed_by_deleting_some(start_etcd, start_server):
    flags = start_etcd(SMALL_QUOTA).flags("/test")
    server = start_server(*flags, "--etcd-compaction-interval=0")
    api = server.api
    kept = [api.create(config_map(name)).ok() for name in ("kept", "unwanted")]
    junk = api.within(api.create_namespace("junk"))
    for number in itertools.count():
        if junk.create(config_map(f"m{number}", pad=PADDING)).status != 201:
            reclaimed = run_apiplane("reclaim", *flags)
            if reclaimed.returncode:
                break
    assert "still full" in reclaimed.stderr
    refusal = api.delete(kept[1])
    assert (refusal.status, "apiplane reclaim" in refusal.json["message"]) == (500, True)
    server.restart()
    since = version(api.get(MAPS).ok())

    reclaimed = run_apiplane("reclaim", "--delete=core/configmaps/junk", *flags)
    assert reclaimed.returncode == 0, reclaimed.stderr
    eventually(lambda: api.delete(kept[1]).ok())
    assert junk.list(kept[0] | {"metadata": {}}).ok()["items"] == []
    assert api.get(kept[0]).ok() == kept[0]
    with api.watch("/api/v1/configmaps", resourceVersion=since) as events:
        assert next(events)["object"]["code"] == 410


@pytest.mark.parametrize("by_hand", [False, True])
def test_the_local_etcd_is_freed_too(start_server, by_hand):
    server = start_server(*["--etcd-compaction-interval=0"] * by_hand)
    with grpc.insecure_channel(f"unix:{server.data_dir}/etcd/client:0") as channel:
        maintenance = rpc.MaintenanceStub(channel)
        member = maintenance.Status(rpc.StatusRequest()).header.member_id
        maintenance.Alarm(rpc.AlarmRequest(action="ACTIVATE", memberID=member, alarm=rpc.NOSPACE))
    assert "etcd is full" in server.api.create(config_map("a")).json["message"]
    if by_hand:
        assert run_apiplane("reclaim", f"--data-dir={server.data_dir}").returncode == 0
    eventually(lambda: server.api.create(config_map("a")).status in (201, 409))


def test_after_a_wipe_clients_list_again_and_the_first_objects_return(start_etcd, start_server):
    etcd = start_etcd()
    (member,) = etcd.members
    api = start_server(*etcd.flags("/test")).api
    lost = api.create(config_map("a")).ok()
    member.kill()
    shutil.rmtree(member.data_dir)
    member.start()
    assert version(eventually(lambda: api.create(config_map("b")).ok())) > version(lost)
    assert api.get(lost).status == 404
    with api.watch(MAPS, resourceVersion=version(lost)) as events:
        assert next(events)["object"]["code"] == 410
    eventually(lambda: api.get("/apis/rbac.authorization.k8s.io/v1/clusterroles/admin").ok())


def test_a_stopping_server_fails_readyz_and_still_serves(start_server):
    server = start_server("--shutdown-delay-duration=10m")
    server.process.terminate()
    eventually(lambda: b"[-]shutdown failed" in server.api.get("/readyz").body)
    reply = server.api.create(config_map("a"))
    assert (reply.status, reply.headers["Connection"]) == (201, "close")


async def test_a_rolling_restart_fails_no_request_of_a_client_that_retries(
    start_server, etcd, etcd_prefix
):
    flags = [*etcd.flags(etcd_prefix), "--shutdown-delay-duration=200ms"]
    replicas = [start_server(*flags)]
    configs = [load_kubeconfig(replicas[0].kubeconfig)]
    replicas.append(start_server(*flags, data_dir=replicas[0].data_dir))
    configs.append(load_kubeconfig(replicas[1].kubeconfig))
    begun, created, restarted = [], set(), asyncio.Event()

    async def write():
        while not restarted.is_set():
            begun.append(name := f"m{len(begun)}")
            first, second = collections[:: 1 if len(begun) % 2 else -1]
            try:
                await first.create(config_map(name))
            except (Unavailable, Timeout):
                with contextlib.suppress(AlreadyExists):
                    await second.create(config_map(name))
            created.add(name)

    async def work():
        """Until all that had begun has ended, so that no request meets both restarts."""
        goal = len(begun) + 20
        await eventually_async(lambda: len(begun) > goal and created.issuperset(begun[:goal]))

    async with Client(configs[0]) as one, Client(configs[1]) as other:
        collections = [Collection(client, CONFIGMAPS, "default") for client in (one, other)]
        async with asyncio.TaskGroup() as tasks:
            for _ in range(16):
                tasks.create_task(write())
            for replica in replicas:
                await work()
                assert await asyncio.to_thread(replica.stop) == 0
                await asyncio.to_thread(replica.start)
            await work()
            restarted.set()
        stored = {item["metadata"]["name"] for item in (await collections[0].list()).items}
    assert stored == created
