"""`serve --with runner,workloads`."""

import pytest

from tests.ecosystem.samples import job, workload
from tests.support.kubectl import Kubectl
from tests.support.servers import ROOT
from tests.support.waiting import eventually


def pods(kubectl):
    return [each["metadata"]["name"] for each in kubectl.json("get", "pods")["items"]]


def test_a_deployment_scales_rolls_out_and_rolls_back(kubectl):
    def settles_on(*greetings):
        kubectl("rollout", "status", "deployment/greeter")
        eventually(lambda: len(pods(kubectl)) == len(greetings))
        eventually(lambda: kubectl("logs", "--selector=app=greeter").split() == list(greetings))

    kubectl("apply", "-f", ROOT / "examples/deployment.yaml")
    settles_on("hello")
    kubectl("scale", "deployment/greeter", "--replicas=2")
    settles_on("hello", "hello")
    kubectl("set", "env", "deployment/greeter", "GREETING=goodbye")
    settles_on("goodbye", "goodbye")
    kubectl("rollout", "undo", "deployment/greeter")
    settles_on("hello", "hello")

    kubectl("delete", "deployment/greeter", "--cascade=foreground")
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


def test_a_cron_job_and_a_replication_controller_make_pods(api):
    template = {"spec": job("", "true")["spec"]}
    nightly = {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "nightly"}}
    api.create(nightly | {"spec": {"schedule": "@every 1s", "jobTemplate": template}}).ok()
    eventually(lambda: api.get(nightly).ok()["status"].get("lastSuccessfulTime"))
    api.delete(nightly).ok()

    old = workload("ReplicationController", "old", selector={"app": "old"}) | {"apiVersion": "v1"}
    api.create(old).ok()
    eventually(lambda: api.get(old).ok()["status"].get("readyReplicas") == 1)


def test_the_controllers_have_only_their_own_rights(server, tmp_path):
    theirs = Kubectl(server.data_dir / "extensions/workloads/kubeconfig", tmp_path, "default")
    assert theirs("auth", "can-i", "create", "pods") == "yes\n"
    for refused in ("list secrets", "create deployments", "create leases", "delete nodes"):
        assert theirs.run("auth", "can-i", *refused.split()).stdout == "no\n"
    assert "forbidden: User" not in (server.data_dir / "extensions/workloads.log").read_text()
