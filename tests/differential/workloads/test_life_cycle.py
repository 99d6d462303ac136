"""Valid pods and workloads, from their creation to their deletion."""

import pytest

from tests.differential.workloads.samples import OBJECTS, STATUSES, TABLE, sample
from tests.support.api import STRATEGIC_PATCH

SCALED = ("controller", "replica-set", "deployment", "stateful-set")
TEMPLATED = (*SCALED, "daemon-set")


def show(both, obj):
    return both.get(obj, headers=TABLE, includeObject="Object").ok()


@pytest.mark.parametrize("name", OBJECTS)
def test_created_reported_on_and_deleted(both, name):
    obj = sample(name)
    both.create(obj).ok()
    show(both, obj)
    if name in STATUSES:
        both.patch(obj, {"status": STATUSES[name]}, subresource="status").ok()
        show(both, obj)
    # kube-apiserver compares a revision's data as text, so a patch can seem to change it.
    if name != "revision":
        both.patch(obj, {"metadata": {"labels": {"new": "1"}, "annotations": {"new": "1"}}}).ok()
        both.edit(obj, lambda current: current.pop("status", None)).ok()
    both.delete(obj).ok()


@pytest.mark.parametrize("name", OBJECTS)
def test_applied_twice(both, name):
    assert both.apply(sample(name)).status == 201
    both.apply(sample(name), fieldManager="second")


@pytest.mark.parametrize("name", STATUSES)
def test_status_leaves_the_rest_alone(both, name):
    obj = sample(name)
    both.create(obj | {"status": STATUSES[name]}).ok()
    patch = {"metadata": {"labels": {"a": "b"}}, "spec": None, "status": STATUSES[name]}
    both.patch(obj, patch, subresource="status").ok()


@pytest.mark.parametrize("name", TEMPLATED)
def test_a_new_template_is_a_new_generation(both, name):
    def limit(memory):
        first = obj["spec"]["template"]["spec"]["containers"][0]["name"]
        container = {"name": first, "resources": {"limits": {"memory": memory}}}
        patch = {"spec": {"template": {"spec": {"containers": [container]}}}}
        return both.patch(obj, patch, STRATEGIC_PATCH).ok()["metadata"]["generation"]

    obj = sample(name)
    both.create(obj).ok()
    assert [limit("1Ki"), limit("1024"), limit("2Ki")] == [2, 2, 3]


@pytest.mark.parametrize("name", SCALED)
def test_scale(both, name):
    obj = sample(name)
    both.create(obj).ok()
    both.get(obj, "scale").ok()
    both.edit(obj, lambda scale: scale["spec"].update(replicas=5), "scale").ok()
    for replicas in (5, 0, 7):
        both.patch(obj, {"spec": {"replicas": replicas}}, subresource="scale").ok()
        assert both.get(obj).ok()["spec"]["replicas"] == replicas
    assert both.patch(obj, {"spec": {"replicas": -1}}, subresource="scale").status == 422


@pytest.mark.parametrize(
    ("name", "selectors"),
    [
        (
            "configured",
            "status.phase=Pending status.podIP=198.51.100.5 status.podIPs= spec.nodeName= "
            "spec.serviceAccountName=runner spec.restartPolicy!=Never spec.hostNetwork=false "
            "spec.schedulerName=default-scheduler status.nominatedNodeName= spec.host=",
        ),
        ("controller", "status.replicas=3"),
        ("job", "status.successful=1"),
    ],
)
def test_field_selectors(both, name, selectors):
    obj = sample(name)
    both.create(obj).ok()
    both.patch(obj, {"status": STATUSES[name]}, subresource="status").ok()
    for selector in selectors.split():
        assert both.list(obj, fieldSelector=selector).ok()["items"]
    assert not both.list(obj, fieldSelector=selectors.split()[0] + "0").ok()["items"]


@pytest.mark.parametrize("name", ["plain", "replica-set", "deployment", "cron-job"])
def test_other_fields_cannot_be_selected(both, name):
    assert both.list(sample(name), fieldSelector="status.replicas=0").status == 400


def test_an_autoscaler_is_one_object_in_both_versions(both):
    new = sample("autoscaler")
    old = new | {"apiVersion": "autoscaling/v1"}
    both.create(new).ok()
    both.patch(new, {"status": STATUSES["autoscaler"]}, subresource="status").ok()
    assert both.get(old).ok()["spec"]["targetCPUUtilizationPercentage"] == 60
    both.patch(old, {"spec": {"targetCPUUtilizationPercentage": 40}}, fieldManager="old").ok()
    both.patch(old, {"status": {"desiredReplicas": 5}}, subresource="status").ok()
    assert len(both.get(new).ok()["spec"]["metrics"]) == len(new["spec"]["metrics"])


@pytest.mark.parametrize("text", ["", "[", "7", '[{"type": 1}]', '{"ScaleUp": []}'])
def test_an_autoscaler_ignores_annotations_that_it_cannot_read(both, text):
    obj = sample("old-autoscaler")
    names = ("metrics", "behavior", "conditions", "current-metrics")
    obj["metadata"]["annotations"] = {f"autoscaling.alpha.kubernetes.io/{n}": text for n in names}
    assert "annotations" not in both.create(obj).ok()["metadata"]


@pytest.mark.parametrize("name", ["job", "controller"])
def test_labels_that_are_removed_return_from_the_template(both, name):
    obj = sample(name)
    both.create(obj).ok()
    assert "app" in both.patch(obj, {"metadata": {"labels": None}}).ok()["metadata"]["labels"]
