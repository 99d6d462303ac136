"""Quotas are never overshot, and their status follows what is stored."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from tests.support.api import STRATEGIC_PATCH
from tests.support.manifests import config_map, container, limit_range, pod, resource_quota
from tests.support.waiting import eventually


def cpu(amount):
    return {"requests": {"cpu": amount}}


def wait_for_usage(api, quota, used):
    def check():
        assert api.get(quota).ok()["status"].get("used") == used
        return True

    eventually(check)


def test_it_holds_from_its_creation_whatever_its_status_says(api):
    api.create(config_map("before")).ok()
    quota = api.create(resource_quota("q", {"configmaps": "1"})).ok()
    assert api.create(config_map("after")).status == 403
    api.patch(quota, {"status": {"used": {"configmaps": "0"}}}, subresource="status").ok()
    assert api.create(config_map("after")).status == 403
    wait_for_usage(api, quota, {"configmaps": "1"})
    api.delete(config_map("before")).ok()
    api.create(config_map("after")).ok()
    api.delete(quota).ok()
    api.create(config_map("unlimited")).ok()


def test_a_write_that_fails_is_not_charged(api):
    quota = api.create(resource_quota("q", {"configmaps": "5"})).ok()
    assert [api.create(config_map("c")).status for _ in range(3)] == [201, 409, 409]
    api.create(config_map("trial"), dryRun="All").ok()
    assert api.get(quota).ok()["status"]["used"] == {"configmaps": "1"}


def test_writers_that_fail_take_no_room_from_those_beside_them(api):
    quota = api.create(resource_quota("q", {"cpu": "20"})).ok()
    path = api.collection(pod(""))

    def create(number):
        return api.post(path, pod(f"p{number // 4}", cpu("1"))).status

    with ThreadPoolExecutor(24) as pool:
        assert Counter(pool.map(create, range(120)))[201] == 20
    wait_for_usage(api, quota, {"cpu": "20"})


def test_status_follows_pods_and_the_spec(api):
    quota = api.create(resource_quota("q", {"cpu": "9", "pods": "9"})).ok()
    for name in ("finishing", "deleted", "abandoned", "staying"):
        api.create(pod(name, cpu("500m"), nodeName="silent")).ok()
    assert api.get(quota).ok()["status"]["used"] == {"cpu": "2", "pods": "4"}
    api.patch(pod("finishing"), {"status": {"phase": "Succeeded"}}, subresource="status").ok()
    api.delete(pod("deleted"), gracePeriodSeconds=0).ok()
    api.delete(pod("abandoned"), gracePeriodSeconds=1).ok()
    wait_for_usage(api, quota, {"cpu": "500m", "pods": "1"})
    api.patch(quota, {"spec": {"hard": {"cpu": None, "count/pods": "1"}}}).ok()
    assert api.create(pod("more")).status == 403
    wait_for_usage(api, quota, {"count/pods": "3", "pods": "1"})


def test_a_shrinking_container_counts_in_full_until_its_node_agrees(api):
    def report(amount):
        status = {"name": "c0", "resources": cpu(amount)}
        api.patch(pod("p"), {"status": {"containerStatuses": [status]}}, subresource="status").ok()

    quota = api.create(resource_quota("q", {"cpu": "2"})).ok()
    api.create(pod("p", cpu("2"))).ok()
    report("2")
    smaller = {"spec": {"containers": [container("c0", cpu("1"))]}}
    api.patch(pod("p"), smaller, STRATEGIC_PATCH, "resize").ok()
    assert api.create(pod("next", cpu("1"))).status == 403
    report("1")
    wait_for_usage(api, quota, {"cpu": "1"})


def test_what_initializers_add_is_limited_and_charged(api):
    def add(*arguments, **fields):
        patch = {"spec": {"containers": [container(*arguments, **fields)]}}
        return api.patch(waiting, patch, STRATEGIC_PATCH)

    bounds = {"type": "Container", "max": {"cpu": "2"}, "default": {"cpu": "1"}}
    api.create(limit_range("r", bounds)).ok()
    api.create(quota := resource_quota("q", {"cpu": "2"})).ok()
    waiting = pod("p")
    waiting["metadata"]["initializers"] = {"pending": [{"name": "proxy.example.com"}]}
    api.create(waiting, includeUninitialized=True).ok()
    assert "maximum cpu usage" in add("huge", {"limits": {"cpu": "3"}}).json["message"]
    add("proxy").ok()
    assert api.get(quota).ok()["status"]["used"] == {"cpu": "2"}
    assert "exceeded quota" in add("another").json["message"]


def test_writers_on_two_replicas_never_overshoot(start_server, etcd, etcd_prefix):
    first = start_server(*etcd.flags(etcd_prefix))
    second = start_server(*etcd.flags(etcd_prefix), data_dir=first.data_dir)
    replicas = (first.api, second.api)
    path = first.api.collection(config_map(""))

    def create(number):
        return replicas[number % 2].post(path, config_map(f"c{number}")).status

    def count():
        return len(first.api.get(path).ok()["items"])

    with ThreadPoolExecutor(24) as pool:
        quota = first.api.create(resource_quota("q", {"configmaps": "100"})).ok()
        assert Counter(pool.map(create, range(160))) == {201: 100, 403: 60}
        assert count() == 100

        # A limit that tightens among writers holds for each that commits after it.
        first.api.patch(quota, {"spec": {"hard": {"configmaps": None}}}).ok()
        codes = pool.map(create, range(200, 400))
        eventually(lambda: count() > 110)
        closed = second.api.patch(quota, {"spec": {"hard": {"configmaps": "0"}}}).ok()
        assert set(codes) <= {201, 403}
    versions = [
        int(each["metadata"]["resourceVersion"]) for each in first.api.get(path).ok()["items"]
    ]
    assert max(versions) < int(closed["metadata"]["resourceVersion"])
    wait_for_usage(second.api, quota, {"configmaps": str(len(versions))})
