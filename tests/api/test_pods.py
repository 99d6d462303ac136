from apiplane.api.pods import effective
from tests.support.manifests import container, pod


def totals(obj, side):
    return {name: str(amount) for name, amount in effective(obj, side).items()}


def test_a_pods_own_resources_replace_its_containers_and_overhead_comes_on_top():
    asked = {"requests": {"cpu": "1", "memory": "1Gi"}, "limits": {"cpu": "2"}}
    overhead = {"cpu": "100m", "memory": "1Gi"}
    made = pod("p", asked, asked, resources={"requests": {"cpu": "3"}}, overhead=overhead)
    assert totals(made, "requests") == {"cpu": "3100m", "memory": "3Gi"}
    assert totals(made, "limits") == {"cpu": "4100m"}


def test_a_resize_that_the_node_refused_does_not_count():
    made = pod("p", {"requests": {"cpu": "8"}}, initContainers=[container("idle")])
    made["status"] = {
        "containerStatuses": [{"name": "c0", "resources": {"requests": {"cpu": "1"}}}]
    }
    assert totals(made, "requests") == {"cpu": "8"}
    made["status"]["conditions"] = [{"type": "PodResizePending", "reason": "Infeasible"}]
    assert totals(made, "requests") == {"cpu": "1"}
