"""A runner apart from its server: its flags, and its own end."""

import os
import subprocess

import pytest

from tests.runner.cluster import (
    FOREVER,
    Cluster,
    Runner,
    condition,
    first_container,
    mounted,
    processes,
    sh,
)
from tests.support.manifests import fresh_name
from tests.support.servers import environment
from tests.support.waiting import DEADLINE, eventually

ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"


@pytest.fixture
def cluster(start_server, tmp_path, bubblewrap):
    return Cluster(start_server(), tmp_path)


@pytest.fixture
def runner(cluster, tmp_path):
    runner = Runner(cluster.server, tmp_path)
    yield runner
    runner.kill()


def node_ready(cluster):
    return condition(cluster.api.get("/api/v1/nodes/apart").ok(), "Ready")


def test_an_ended_runner_leaves_no_process_and_the_next_tells_the_truth(cluster, runner):
    runner.start()
    marker, at_s = fresh_name(), [mounted("s", "/s")]
    stubborn = f"trap '' TERM HUP; cat /s/*; setsid sh -c 'sleep 3600; : {marker}' & wait"
    volumes = {"volumes": [{"name": "s", "emptyDir": {}}]}
    init = sh("echo once >> /s/init", "init", volumeMounts=at_s)
    cluster.run("always", sh(stubborn, volumeMounts=at_s), initContainers=[init], **volumes)
    cluster.run("never", sh(stubborn), restartPolicy="Never")
    cluster.run("done", sh("echo result"), restartPolicy="Never")
    gone = cluster.run("gone", sh(stubborn))
    cluster.phase("done", "Succeeded")
    for name in ("always", "never", "gone"):
        cluster.ready(name)
    eventually(lambda: len(processes(marker)) == 6)

    runner.kill()
    eventually(lambda: not processes(marker))
    cluster.api.delete(gone, {"gracePeriodSeconds": 0}).ok()
    runner.start()
    lost = first_container(cluster.phase("never", "Failed"))["state"]["terminated"]
    assert (lost["exitCode"], lost["reason"]) == (137, "ContainerStatusUnknown")
    cluster.wait("always", lambda pod: first_container(pod)["restartCount"] == 1)
    eventually(lambda: cluster.logs("always") == cluster.logs("always", previous="1") == "once\n")
    assert cluster.logs("done") == "result\n"
    assert len(list((runner.data_dir / "sandboxes").iterdir())) == 3
    assert len(cluster.kubectl.json("get", "sandboxes")["items"]) == 3

    cluster.server.restart()
    eventually(lambda: cluster.logs("always") == "once\n")
    assert first_container(cluster.ready("always"))["restartCount"] == 1

    assert runner.stop() == 0
    assert not processes(marker)
    cluster.ready("always", "False")
    assert node_ready(cluster)["reason"] == "RunnerStopped"
    assert "Traceback" not in runner.output


def test_without_a_sandbox_nothing_runs_and_the_node_says_why(cluster, runner, tmp_path):
    runner.start(f"--bwrap={tmp_path}/missing")
    assert node_ready(cluster)["status"] == "False"
    assert "install" in node_ready(cluster)["message"]
    cluster.run("unbound", sh(FOREVER))
    cluster.run("bound", sh(FOREVER), nodeName="apart")
    assert "install" in cluster.waiting("bound", "CreatePodSandboxError")
    assert "install" in cluster.event("FailedScheduling")


def test_a_shared_network_brings_the_api_and_a_second_runner_is_refused(cluster, runner, tmp_path):
    runner.start("--share-network", "--no-claim")
    cluster.run("unbound", sh(FOREVER))
    cluster.run("p", sh(FOREVER), nodeName="apart")
    cluster.run("anonymous", sh(FOREVER), nodeName="apart", automountServiceAccountToken=False)
    cluster.create("ServiceAccount", "robot")
    named = cluster.run("named", sh(FOREVER), nodeName="apart", serviceAccountName="robot")
    cluster.ready("named")
    robot = cluster.api.with_token(cluster.sh("named", f"cat {ACCOUNT}/token"))
    assert robot.get("/apis").status == 200
    cluster.api.delete(named).ok()
    eventually(lambda: robot.get("/apis").status == 401)
    cluster.ready("p")
    cluster.ready("anonymous")
    assert cluster.sh("anonymous", "ls /run") == ""
    script = (
        "echo https://$KUBERNETES_SERVICE_HOST:$KUBERNETES_SERVICE_PORT;"
        f"readlink /proc/self/ns/net; cd {ACCOUNT}; cat token; echo; cat ca.crt"
    )
    url, network, token, authority = cluster.sh("p", script).split("\n", 3)
    assert (url, network) == (cluster.server.url, os.readlink("/proc/self/ns/net"))
    assert authority == cluster.server.ca_file.read_text()
    refusal = cluster.api.with_token(token).get(cluster.pods)
    assert f"system:serviceaccount:{cluster.namespace}:default" in refusal.json["message"]

    for name, complaint in (("apart", "another runner"), ("second", "has a handler")):
        second = [*runner.command[:-2], f"--data-dir={tmp_path / name}", f"--node-name={name}"]
        done = subprocess.run(
            second, env=environment(), capture_output=True, text=True, timeout=DEADLINE
        )
        assert (done.returncode, complaint in done.stderr) == (1, True), done.stderr
    assert node_ready(cluster)["status"] == "True"
    assert "nodeName" not in cluster.phase("unbound", "Pending")["spec"]
