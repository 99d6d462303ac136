"""LimitRanges and ResourceQuotas, beside kube-apiserver's."""

import random

import pytest

from tests.support.api import STRATEGIC_PATCH, TABLE
from tests.support.manifests import (
    config_map,
    container,
    limit_range,
    pod,
    resource_quota,
    widget,
    widget_crd,
)
from tests.support.waiting import eventually

GPU = "example.com/gpu"
COMPUTE = ("cpu", "memory", "ephemeral-storage")


def asking(cpu, limit=None, **more):
    requests = {"cpu": cpu, **more}
    return {"requests": requests, "limits": requests | {"cpu": limit or cpu}}


def claim(name, size, **spec):
    spec |= {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": name},
        "spec": spec,
    }


def service(name, kind, ports, **spec):
    spec |= {"type": kind, "ports": [{"name": f"p{n}", "port": 80 + n} for n in range(ports)]}
    return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec}


def random_pod(pick, name, gaps=0.3):
    def resources(scale=1):
        chosen = {"requests": {}, "limits": {}}
        for resource, unit in (("cpu", "m"), ("memory", "Mi")):
            request = pick.choice([50, 100, 250, 400]) * scale
            for side, amount in (
                ("requests", request),
                ("limits", request * pick.choice([1, 2, 5])),
            ):
                if pick.random() > gaps:
                    chosen[side][resource] = f"{amount}{unit}"
        return chosen

    spec = {"initContainers": [container(f"i{n}", resources()) for n in range(pick.randrange(3))]}
    for init in spec["initContainers"]:
        if pick.random() < 0.5:
            init["restartPolicy"] = "Always"
    if pick.random() < 0.2:
        spec["resources"] = resources(scale=8)
    return pod(name, *(resources() for _ in range(pick.randint(1, 2))), **spec)


def impose_range(both, *limits):
    both.create(limit_range("range", *limits)).ok()
    probe = pod("probe", asking("9999")), claim("probe", "9Ei")
    eventually(lambda: any(both.theirs.create(one, dryRun="All").status == 403 for one in probe))


class Quota:
    """A bare kube-apiserver runs no controller, so its quota starts from our status."""

    def __init__(self, both, hard, name="quota", **spec):
        self.both, self.manifest = both, resource_quota(name, hard, **spec)
        both.create(self.manifest).ok()
        status = eventually(lambda: self.status(both.ours))
        both.theirs.patch(self.manifest, {"status": status}, subresource="status").ok()

    def status(self, api):
        return api.get(self.manifest).ok()["status"]

    def wait_until_it_refuses(self, probe):
        """kube-apiserver learns of a status a moment after it is written."""

        def is_refused():
            message = self.both.theirs.create(probe, dryRun="All").json.get("message", "")
            return f"exceeded quota: {self.manifest['metadata']['name']}," in message

        eventually(is_refused)

    def used(self):
        ours = self.status(self.both.ours)
        assert ours == self.status(self.both.theirs)
        return ours["used"]


def same_refusal(answers):
    assert answers.status == 403
    assert answers.ours.json["message"] == answers.theirs.json["message"]


@pytest.mark.parametrize(
    "limits",
    [
        [
            {
                "type": "Container",
                "default": {"cpu": "300m"},
                "defaultRequest": {"memory": "64Mi"},
                "max": {"cpu": "1"},
            }
        ],
        [
            {
                "type": "Container",
                "min": {"memory": "100Mi"},
                "max": {"cpu": "2"},
                "maxLimitRequestRatio": {"cpu": "5"},
            }
        ],
        [
            {
                "type": "Pod",
                "min": {"cpu": "200m"},
                "max": {"cpu": "2", "memory": "2Gi"},
                "maxLimitRequestRatio": {"memory": "2500m"},
            }
        ],
    ],
    ids=["defaults", "containers", "pods"],
)
def test_random_pods_in_a_limit_range(both, limits):
    impose_range(both, *limits)
    pick = random.Random(0)
    codes = {both.create(random_pod(pick, "p"), dryRun="All").status for _ in range(80)}
    assert {201, 403} <= codes


def test_a_limit_range_bounds_claims_and_resizes(both):
    both.create(pod("old", asking("5"))).ok()
    storage = {
        "type": "PersistentVolumeClaim",
        "min": {"storage": "1Gi"},
        "max": {"storage": "2Gi"},
    }
    impose_range(both, storage, {"type": "Container", "max": {"cpu": "2"}})
    assert [both.create(claim("c", size)).status for size in ("1G", "3Gi", "2Gi")] == [
        403,
        403,
        201,
    ]
    both.patch(pod("old"), {"metadata": {"labels": {"still": "editable"}}}).ok()
    for cpu, code in (("3", 403), ("2", 200)):
        resize = {"spec": {"containers": [{"name": "c0", "resources": asking(cpu)}]}}
        assert both.patch(pod("old"), resize, STRATEGIC_PATCH, "resize").status == code


def test_random_pods_are_charged_alike(both):
    sides = ("", "requests.", "limits.")
    hard = {side + name: "40Gi" if name != "cpu" else "40" for side in sides for name in COMPUTE}
    quota = Quota(both, hard | {"pods": "99", "count/pods": "99"})
    quota.wait_until_it_refuses(pod("probe", asking("99", memory="1")))
    pick, codes = random.Random(1), set()
    for number in range(50):
        answers = both.create(random_pod(pick, f"p{number}", gaps=0.05))
        codes.add(answers.status)
        if answers.status == 403:
            same_refusal(answers)
        quota.used()
    both.list(quota.manifest, headers=TABLE, includeObject="None")
    assert {201, 403} <= codes


def test_overhead_extended_resources_and_resizes(both):
    runtime = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "handler": "vm"}
    runtime |= {"metadata": {"name": both.namespace}, "overhead": {"podFixed": {"cpu": "250m"}}}
    both.create(runtime).ok()
    hard = {"cpu": "3", "limits.cpu": "9", f"requests.{GPU}": "2", "hugepages-2Mi": "8Mi"}
    quota = Quota(both, hard)
    quota.wait_until_it_refuses(pod("probe", asking("99")))
    heavy = asking("1", "2", **{GPU: "2", "hugepages-2Mi": "4Mi"})
    both.create(pod("p", heavy, runtimeClassName=both.namespace)).ok()
    assert quota.used()["cpu"] == "1250m"
    same_refusal(both.create(pod("q", heavy)))
    for cpu, code in (("3", 403), ("2", 200)):
        resize = {"spec": {"containers": [{"name": "c0", "resources": asking(cpu, "4")}]}}
        assert both.patch(pod("p"), resize, STRATEGIC_PATCH, "resize").status == code
    assert quota.used()["limits.cpu"] == "4250m"
    both.delete(runtime).ok()


def test_objects_are_counted(both):
    both.install_crd(widget_crd(both.group))
    both.create(config_map("before")).ok()
    devices = "gpu.deviceclass.resource.k8s.io/devices"
    hard = {
        "configmaps": "1",
        "secrets": "1",
        "count/events": "0",
        f"count/widgets.{both.group}": "1",
    }
    quota = Quota(both, hard | {devices: "40"})
    quota.wait_until_it_refuses(config_map("probe"))
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}}
    for obj in (secret, widget(both.group, "w")):
        both.create(obj, dryRun="All").ok()
        both.create(obj).ok()
        same_refusal(both.create(obj | {"metadata": {"name": "another"}}))
    event = {"apiVersion": "v1", "kind": "Event", "metadata": {"name": "e"}}
    both.create(event | {"involvedObject": {"namespace": both.namespace}}).ok()
    options = [{"name": f"n{n}", "deviceClassName": "gpu", "count": n} for n in (2, 3)]
    requests = [
        {"name": "all", "exactly": {"deviceClassName": "gpu", "allocationMode": "All"}},
        {"name": "some", "firstAvailable": options},
    ]
    wanted = {
        "apiVersion": "resource.k8s.io/v1",
        "kind": "ResourceClaim",
        "metadata": {"name": "c"},
    }
    both.create(wanted | {"spec": {"devices": {"requests": requests}}}).ok()
    assert quota.used()[devices] == "35"


def test_services_and_claims(both):
    fast = "fast.storageclass.storage.k8s.io/"
    hard = {"services": "9", "services.nodeports": "3", "services.loadbalancers": "1"}
    hard |= {"requests.storage": "9Gi", "persistentvolumeclaims": "3"}
    quota = Quota(
        both, hard | {f"{fast}requests.storage": "2Gi", f"{fast}persistentvolumeclaims": "5"}
    )
    quota.wait_until_it_refuses(claim("probe", "1Ti"))
    both.create(service("a", "NodePort", 2)).ok()
    same_refusal(both.create(service("b", "LoadBalancer", 2)))
    both.create(service("b", "LoadBalancer", 2, allocateLoadBalancerNodePorts=False)).ok()
    both.create(service("c", "ClusterIP", 1)).ok()
    same_refusal(both.patch(service("c", "", 0), {"spec": {"type": "LoadBalancer"}}))
    both.patch(service("c", "", 0), {"spec": {"type": "NodePort"}}).ok()
    both.create(claim("a", "2Gi", storageClassName="fast")).ok()
    same_refusal(both.create(claim("b", "1Gi", storageClassName="fast")))
    both.create(claim("b", "1Gi")).ok()
    assert quota.used()["requests.storage"] == "3Gi"


def test_scopes(both):
    def selecting(scope, operator, *values):
        term = {"scopeName": scope, "operator": operator, "values": list(values)}
        return {"scopeSelector": {"matchExpressions": [term]}}

    plain = (
        "Terminating",
        "NotTerminating",
        "BestEffort",
        "NotBestEffort",
        "CrossNamespacePodAffinity",
    )
    specs = [
        *({"scopes": [scope]} for scope in plain),
        *(selecting("PriorityClass", operator, "high") for operator in ("In", "NotIn")),
        *(selecting("PriorityClass", operator) for operator in ("Exists", "DoesNotExist")),
        {"scopes": ["BestEffort"], **selecting("Terminating", "Exists")},
        selecting("VolumeAttributesClass", "In", "gold"),
    ]
    hard = dict.fromkeys(("count/pods", "count/persistentvolumeclaims", "count/secrets"), "9")
    quotas = [Quota(both, hard, f"q{number}", **spec) for number, spec in enumerate(specs)]
    Quota(both, {"configmaps": "0"}).wait_until_it_refuses(config_map("probe"))
    term = {"topologyKey": "zone", "namespaceSelector": {}}
    affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    for obj in (
        pod("plain"),
        pod("brief", asking("1"), activeDeadlineSeconds=9, priorityClassName="low"),
        pod("high", priorityClassName="high", affinity=affinity),
        claim("gold", "1Gi", volumeAttributesClassName="gold"),
        claim("plain", "1Gi"),
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}},
    ):
        both.create(obj).ok()
    assert [quota.used()["count/pods"] for quota in quotas] == list("12211122100")
    both.patch(pod("plain"), {"spec": {"activeDeadlineSeconds": 9}}).ok()
    assert quotas[0].used()["count/pods"] == "2"
