"""What can be done to a pod once it exists."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.differential.workloads.samples import POD_CHANGES, STATUSES, TABLE, sample
from tests.support.api import STRATEGIC_PATCH

RUNNING = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}


def pod_named(name, **spec):
    pod = sample("plain")
    pod["metadata"] = {"name": name, "labels": {"app": "web"}}
    pod["spec"] |= spec
    return pod


def start(client, name, status=RUNNING):
    pod = pod_named(name, nodeName="node-1")
    client.create(pod).ok()
    client.patch(pod, {"status": status}, subresource="status").ok()
    return pod


def order(client, kind, pod, **fields):
    api_version = "policy/v1" if kind == "Eviction" else "v1"
    body = {"apiVersion": api_version, "kind": kind, "metadata": {"name": pod["metadata"]["name"]}}
    path = f"/api/v1/namespaces/{client.namespace}/pods/{pod['metadata']['name']}/{kind.lower()}"
    return lambda **options: client.post(path, body | fields, **options)


def protect(client, name="budget", **status):
    budget = sample("budget")
    budget["metadata"]["name"] = name
    del budget["spec"]["unhealthyPodEvictionPolicy"]
    client.create(budget).ok()
    client.patch(budget, {"status": STATUSES["budget"] | status}, subresource="status").ok()
    return budget


@pytest.mark.parametrize(("name", "subresource", "status", "spec"), POD_CHANGES)
def test_changes_to_the_spec(both, name, subresource, spec, status):
    pod = sample(name)
    both.create(pod).ok()
    patch = {"spec": spec, "metadata": {"labels": {"changed": "yes"}}}
    assert both.patch(pod, patch, STRATEGIC_PATCH, subresource).status == status


def test_ephemeral_containers_are_only_added(both):
    def patch(**container):
        spec = {"hostname": "ignored", "ephemeralContainers": [container]}
        return both.patch(pod, {"spec": spec}, STRATEGIC_PATCH, "ephemeralcontainers").status

    pod = sample("plain")
    both.create(pod).ok()
    assert patch(name="one", image="sh", targetContainerName="app") == 200
    assert patch(name="two", image="sh") == 200
    assert patch(name="one", image="other") == 422


def test_a_finished_container_stays_finished(both):
    def report(state):
        status = {"containerStatuses": [{"name": "app", "state": state}]}
        return both.patch(pod, {"status": status}, subresource="status").status

    pod = pod_named("once", restartPolicy="OnFailure")
    both.create(pod).ok()
    states = [{"terminated": {"exitCode": 1}}, {"running": {}}, {"terminated": {}}, {"running": {}}]
    assert list(map(report, states)) == [200, 200, 200, 422]


def test_the_table_sums_up_any_states_of_containers(both):
    choice = random.Random(1).choice
    states = [{}, {"running": {}}, {"running": {}}, {"terminated": {"exitCode": 1, "signal": 9}}]
    states += [{"waiting": {"reason": reason}} for reason in ("PodInitializing", "ErrImagePull")]
    states += [{"terminated": {"reason": "Completed"}}] * 3

    def containers(*names):
        flags = ("ready", "started")
        return [
            {"name": name, "state": choice(states), "restartCount": choice([0, 2])}
            | {flag: choice([True, False]) for flag in flags}
            for name in names
        ]

    path = both.ours.path(both.create(sample("supervised")).ok(), "status")
    for _ in range(150):
        status = {
            "conditions": [{"type": choice(["Ready", "Initialized", "Other"]), "status": "True"}],
            "initContainerStatuses": containers("setup", "proxy"),
            "containerStatuses": containers("app", "second"),
        }
        both.patch(path, {"status": status}, dryRun="All", headers=TABLE, includeObject="None").ok()


def test_a_running_pod_is_given_time_to_stop(both):
    def delete(**options):
        return both.delete(pod, **options).ok()["metadata"]["deletionGracePeriodSeconds"]

    pod = start(both, "web")
    assert [delete(), delete(gracePeriodSeconds=99), delete(gracePeriodSeconds=20)] == [30, 30, 20]
    assert both.get(pod, headers=TABLE).ok()["rows"][0]["cells"][2] == "Terminating"
    assert delete(gracePeriodSeconds=0) == 0
    assert both.get(pod).status == 404


@pytest.mark.parametrize("phase", ["Succeeded", "Failed"])
def test_a_finished_pod_goes_at_once(both, phase):
    pod = start(both, "web", {"phase": phase})
    assert both.get(pod, headers=TABLE).ok()["rows"][0]["conditions"]
    both.delete(pod).ok()
    assert both.get(pod).status == 404


def test_a_pod_is_bound_once(both):
    pod = sample("plain")
    bind = order(both, "Binding", pod, target={"kind": "Node", "name": "node-1"})
    assert bind().status == 404
    both.create(pod).ok()
    stale = {"name": "plain", "uid": "another"}
    assert order(both, "Binding", pod, metadata=stale, target={"name": "node-1"})().status == 409
    assert [bind(dryRun="All").status, bind().status, bind().status] == [201, 201, 409]
    assert both.get(pod).ok()["spec"]["nodeName"] == "node-1"


def test_bindings_are_a_resource_too(both):
    def bind(**metadata):
        binding = {"apiVersion": "v1", "kind": "Binding", "metadata": metadata}
        return both.create(binding | {"target": {"name": "node-1"}}).status

    both.create(sample("plain")).ok()
    both.create(sample("placed")).ok()
    assert bind(name="placed") == 409
    assert (
        bind(name="plain", uid="ignored", annotations={"by": "scheduler"}, labels={"a": "b"}) == 201
    )
    assert both.get(sample("plain")).ok()["metadata"]["annotations"] == {"by": "scheduler"}


def test_a_binding_needs_the_name_of_a_node(api):
    api.create(sample("plain")).ok()
    for target in ({}, {"name": "Not Valid"}, {"kind": "Pod", "name": "node-1"}):
        assert order(api, "Binding", sample("plain"), target=target)().status == 422


def test_evictions_spend_the_budget(both):
    first, second = start(both, "first"), start(both, "second")
    unready = start(both, "unready", {"phase": "Running"})
    budget = protect(both)
    assert order(both, "Eviction", first)(dryRun="All").status == 201
    assert order(both, "Eviction", first, deleteOptions={"gracePeriodSeconds": 9})().status == 201
    assert order(both, "Eviction", second)().status == 429
    assert order(both, "Eviction", unready, apiVersion="policy/v1beta1")().status == 201
    assert both.get(first).ok()["metadata"]["deletionGracePeriodSeconds"] == 9
    assert list(both.get(budget).ok()["status"]["disruptedPods"]) == ["first"]


def test_a_pod_under_two_budgets_is_not_evicted(both):
    pod = start(both, "web")
    protect(both, "one")
    protect(both, "two")
    assert order(both, "Eviction", pod)().status == 500


def test_racing_evictions_never_overspend(api):
    evictions = [order(api, "Eviction", start(api, f"web-{index}")) for index in range(12)]
    budget = protect(api, disruptionsAllowed=3)
    with ThreadPoolExecutor(len(evictions)) as pool:
        statuses = sorted(pool.map(lambda evict: evict().status, evictions))
    assert statuses == [201] * 3 + [429] * 9
    assert len(api.get(budget).ok()["status"]["disruptedPods"]) == 3


def test_a_refused_eviction_costs_nothing(api):
    pod, budget = start(api, "web"), protect(api)
    evict = order(api, "Eviction", pod, deleteOptions={"preconditions": {"uid": "another"}})
    assert evict().status == 409
    assert api.get(budget).ok()["status"]["disruptionsAllowed"] == 1


def test_a_runtime_class_adds_to_its_pods(both):
    def create(**spec):
        return both.create(pod_named("web", runtimeClassName=both.namespace, **spec), dryRun="All")

    assert create().status == 403
    sandbox = {"key": "sandbox", "operator": "Exists"}
    runtime = {
        "apiVersion": "node.k8s.io/v1",
        "kind": "RuntimeClass",
        "metadata": {"name": both.namespace},
        "handler": "sandbox",
        "overhead": {"podFixed": {"cpu": "250m"}},
        "scheduling": {"nodeSelector": {"sandbox": "yes"}, "tolerations": [sandbox]},
    }
    both.create(runtime).ok()
    tolerations = [{"key": "sandbox", "value": "yes"}, {"key": "other", "operator": "Exists"}]
    assert create(tolerations=tolerations).ok()["spec"]["overhead"] == {"cpu": "250m"}
    both.create(pod_named("stored", runtimeClassName=both.namespace)).ok()
    assert create(overhead={"cpu": "1"}).status == 403
    assert create(nodeSelector={"sandbox": "no"}).status == 403


def test_kubectl_drains_a_node(api, kubectl):
    node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": api.namespace}}
    api.create(node).ok()
    pod = pod_named("web", nodeName=api.namespace, terminationGracePeriodSeconds=0)
    api.create(pod).ok()
    assert "evicted" in kubectl("drain", api.namespace, "--force")
    assert api.get(pod).status == 404
    api.delete(node).ok()
