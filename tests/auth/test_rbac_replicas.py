"""Authorization across replicas, restarts and the loss of etcd."""

import asyncio
import time

import pytest

from apiplane.api.errors import Forbidden
from apiplane.api.request import User
from apiplane.storage.contract import ABSENT
from apiplane.storage.etcd import EtcdConfig, EtcdStore
from apiplane.storage.record import Key, encode_document
from apiserver.auth.authorization import MAX_STALENESS, Attributes, Authorizer
from tests.support.manifests import config_map
from tests.support.rbac import ALICE, GROUP, binding, cluster_role, grant, role, rule
from tests.support.servers import USER_TOKEN
from tests.support.waiting import eventually

AUTOUPDATE = "rbac.authorization.kubernetes.io/autoupdate"


async def test_a_replica_whose_watch_lags_catches_up_before_it_refuses_or_relies_on_old_rules(
    etcd, etcd_prefix, monkeypatch
):
    config = EtcdConfig([etcd.url], etcd_prefix)
    alice, asked = User("alice"), Attributes("get", resource="pods", namespace="home")
    async with EtcdStore.connect(config) as writer, EtcdStore.connect(config) as reader:
        read = reader._follower._read_watch

        async def late():
            response = await read()
            await asyncio.sleep(0.05)
            return response

        monkeypatch.setattr(reader._follower, "_read_watch", late)
        authorizer, key = Authorizer(reader), Key("home", "reader")
        bindings = writer.storage(GROUP, "rolebindings")
        reading = role("reader", rule("get", "pods"))
        await writer.storage(GROUP, "roles").put(key, encode_document(reading), ABSENT)
        await authorizer.refresh()

        bound = await bindings.put(key, encode_document(binding("reader", reading)), ABSENT)
        await authorizer.confirm(alice, asked)

        await bindings.delete(key, bound.version)
        reader.fence.current_at = time.monotonic() - MAX_STALENESS
        with pytest.raises(Forbidden):
            await authorizer.confirm(alice, asked)


def test_replicas_agree_and_one_without_etcd_allows_nothing(
    start_etcd, start_server, start_extension
):
    etcd = start_etcd()
    first = start_server(*etcd.flags("/rbac"))
    second = start_server(*etcd.flags("/rbac"), data_dir=first.data_dir)
    alice, maps = second.api.with_token(USER_TOKEN), first.api.collection(config_map("any"))
    _, bound = grant(first.api, rule("list", "configmaps"))
    assert alice.get(maps).status == 200
    first.api.delete(bound).ok()
    eventually(lambda: alice.get(maps).status == 403)

    extension = start_extension(second, "http")
    parrots = second.api.collection(extension.manifest("any"))
    grant(first.api, rule("list watch", "parrots", extension.group))
    with alice.watch(parrots) as events:
        assert alice.get(parrots).status == 200
        etcd.kill()
        refusal = eventually(lambda: (reply := alice.get(parrots)).status != 200 and reply)
        assert refusal.status == 503
        assert etcd.target.encode() not in refusal.body
        assert second.api.get(parrots).status == 200
        assert list(events) == []
        second.kill()


def test_a_start_repairs_the_defaults_and_keeps_what_was_added(start_server):
    server = start_server()
    api = server.api
    extra = rule("get", "pods")
    discovery, basic = (
        binding(name, name, kind="ClusterRoleBinding")
        for name in ("system:discovery", "system:basic-user")
    )
    delegator, monitoring = cluster_role("system:auth-delegator"), cluster_role("system:monitoring")
    original, view = api.get(delegator).ok()["rules"], api.get(cluster_role("view")).ok()
    untouched = api.get(cluster_role("cluster-admin")).ok()
    api.patch(delegator, {"rules": [extra, original[0]]}).ok()
    api.patch(monitoring, {"rules": [], "metadata": {"annotations": {AUTOUPDATE: "false"}}}).ok()
    api.patch(discovery, {"subjects": [ALICE]}).ok()
    api.delete(basic).ok()
    api.create(binding("system:basic-user", "edit", kind="ClusterRoleBinding")).ok()
    api.delete(view).ok()
    server.restart()
    assert api.get(delegator).ok()["rules"] == [extra, *original]
    assert not api.get(monitoring).ok()["rules"]
    subjects = [one["name"] for one in api.get(discovery).ok()["subjects"]]
    assert subjects == ["alice", "system:authenticated"]
    assert api.get(basic).ok()["roleRef"]["name"] == "system:basic-user"
    assert api.get(view).ok()["rules"] == view["rules"]
    assert api.get(untouched).ok() == untouched
