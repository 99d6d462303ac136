"""`serve --with runner,workloads`."""

import pytest

from tests.ecosystem.samples import job, workload
from tests.support.kubectl import Kubectl
from tests.support.waiting import eventually


def pods(kubectl):
    return [each["metadata"]["name"] for each in kubectl.json("get", "pods")["items"]]


def test_a_deployment_scales_rolls_out_and_rolls_back(api, kubectl):
    def settles_on(*versions):
        kubectl("rollout", "status", "deployment/web")
        eventually(lambda: len(pods(kubectl)) == len(versions))
        expected = [f"started {version}" for version in versions]
        eventually(lambda: kubectl("logs", "--selector=app=web").splitlines() == expected)

    api.create(workload("Deployment", "web")).ok()
    settles_on("one")
    kubectl("scale", "deployment/web", "--replicas=2")
    settles_on("one", "one")
    kubectl("set", "env", "deployment/web", "VERSION=two")
    settles_on("two", "two")
    kubectl("rollout", "undo", "deployment/web")
    settles_on("one", "one")

    kubectl("delete", "deployment/web", "--cascade=foreground")
    assert kubectl.json("get", "replicasets,pods")["items"] == []


def test_a_job_completes_and_another_fails_and_expires(api, kubectl):
    failing = job("failing", "exit 3", backoffLimit=0)
    api.create(job("sum", "echo $((40 + 2))", completions=2, parallelism=2)).ok()
    api.create(failing).ok()
    kubectl("wait", "job/sum", "--for=condition=Complete")
    assert kubectl("logs", "--selector=job-name=sum").split() == ["42", "42"]
    kubectl("wait", "job/failing", "--for=condition=Failed")
    api.patch(failing, {"spec": {"ttlSecondsAfterFinished": 0}}).ok()
    eventually(lambda: api.get(failing).status == 404)


@pytest.mark.parametrize("kind", ["StatefulSet", "DaemonSet"])
def test_a_set_with_revisions_rolls_out(api, kubectl, kind):
    target = f"{kind}/db"
    api.create(workload(kind, "db")).ok()
    kubectl("rollout", "status", target)
    kubectl("set", "env", target, "VERSION=two")
    kubectl("rollout", "status", target)
    eventually(lambda: kubectl("logs", target) == "started two\n")


def test_the_controllers_have_only_their_own_rights(server, tmp_path):
    theirs = Kubectl(server.data_dir / "extensions/workloads/kubeconfig", tmp_path, "default")
    assert theirs("auth", "can-i", "create", "pods") == "yes\n"
    for refused in ("list secrets", "create deployments", "create leases", "delete nodes"):
        assert theirs.run("auth", "can-i", *refused.split()).stdout == "no\n"
    assert "forbidden: User" not in (server.data_dir / "extensions/workloads.log").read_text()
