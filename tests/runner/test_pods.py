"""Pods on a real server and runner."""

import base64
import os
import shutil

import pytest

from tests.runner.cluster import FOREVER, condition, first_container, mounted, processes, sh
from tests.support.manifests import fresh_name
from tests.support.servers import ROOT
from tests.support.waiting import eventually

SCRATCH = [{"name": "scratch", "emptyDir": {}}]
AT_S = [mounted("scratch", "/s")]


def until(path):
    return f"until [ -e {path} ]; do sleep 0.05; done"


def test_the_example_becomes_ready_and_kubectl_reads_and_enters_it(cluster):
    kubectl = cluster.kubectl
    kubectl("apply", "-f", ROOT / "examples" / "init-containers.yaml")
    kubectl("wait", "--for=condition=Ready", "pod/www", "--timeout=50s")
    assert cluster.shown("www") == ["1/1", "Running"]
    assert kubectl("logs", "www", "-c", "download") == "downloaded\n"
    assert kubectl("exec", "www", "--", "cat", "/var/www/html/index.html") == "first\nsecond\n"
    assert "No image is pulled" in cluster.event("ImageNotPulled")
    (sandbox,) = kubectl.json("get", "sandboxes")["items"]
    assert (sandbox["spec"]["pod"], sandbox["status"]["phase"]) == ("www", "Running")
    folder = cluster.server.data_dir / "extensions/runner/sandboxes"
    folder /= kubectl.json("get", "pod/www")["metadata"]["uid"]
    assert folder.exists()
    kubectl("delete", "pod/www")
    eventually(lambda: not folder.exists() and not kubectl.json("get", "sandboxes")["items"])


def test_init_containers_and_sidecars_run_in_turn_and_the_pod_completes(cluster):
    sidecar = "trap 'echo stopped; exit' TERM; echo side >> /s/order; sleep 3600 & wait"
    probe = {"exec": {"command": ["grep", "side", "/s/order"]}, "periodSeconds": 1}
    probe |= {"timeoutSeconds": 30, "failureThreshold": 60}
    retried = "echo try >> /s/order; [ $(grep -c try /s/order) = 2 ]"
    inits = [
        sh(retried, "retried", volumeMounts=AT_S),
        sh(sidecar, "side", restartPolicy="Always", startupProbe=probe, volumeMounts=AT_S),
        sh(f"{until('/s/go')}; echo held >> /s/order", "held", volumeMounts=AT_S),
    ]
    apps = [
        sh(f"touch /s/a; {until('/s/b')}; cat /s/order", "a", volumeMounts=AT_S),
        sh(f"touch /s/b; {until('/s/a')}", "b", volumeMounts=AT_S),
    ]
    cluster.run("p", *apps, initContainers=inits, volumes=SCRATCH, restartPolicy="OnFailure")
    eventually(lambda: cluster.shown("p") == ["1/3", "Init:2/3"])
    assert "waiting to start: PodInitializing" in cluster.kubectl.run("logs", "p").stderr
    cluster.kubectl.run("exec", "p", "-c", "side", "--", "touch", "/s/go")
    cluster.phase("p", "Succeeded")
    assert cluster.shown("p") == ["0/3", "Completed"]
    assert cluster.logs("p", container="a").split() == ["try", "try", "side", "held"]
    assert cluster.logs("p", container="side") == "stopped\n"


def test_a_crashing_container_backs_off_and_keeps_its_previous_log(cluster):
    script = "echo run >> /s/runs; wc -l < /s/runs; echo why > /dev/termination-log; exit 3"
    cluster.run("p", sh(script, volumeMounts=AT_S), volumes=SCRATCH)
    assert "back-off" in cluster.waiting("p", "CrashLoopBackOff")
    status = first_container(cluster.phase("p", "Running"))
    ended = status["lastState"]["terminated"]
    assert (ended["exitCode"], ended["message"]) == (3, "why\n")
    assert int(cluster.kubectl("logs", "p", "--previous")) >= 2


@pytest.mark.parametrize(
    ("command", "explanation"), [([], "no command"), (["nginx-9"], "executable file not found")]
)
def test_a_container_that_cannot_start_says_why(cluster, command, explanation):
    cluster.run("p", {"name": "c", "image": "nginx", "command": command}, restartPolicy="Never")
    ended = first_container(cluster.phase("p", "Failed"))["state"]["terminated"]
    assert (ended["reason"], explanation in ended["message"]) == ("StartError", True)
    assert explanation in cluster.event("Failed")


def test_what_is_unsupported_is_explained_and_not_run(cluster):
    volumes = [{"name": "host", "hostPath": {"path": "/"}}]
    cluster.run("p", sh("true", volumeMounts=[mounted("host", "/host")]), volumes=volumes)
    assert "hostPath" in cluster.waiting("p", "CreateContainerConfigError")
    assert "hostPath" in cluster.event("Failed")


def test_a_shell_with_stdin_waits_and_an_ephemeral_container_is_refused(cluster):
    cluster.run("p", {"name": "c", "image": "none", "args": ["sh"], "stdin": True})
    cluster.ready("p")
    cluster.kubectl("debug", "p", "--image=none", "--profile=baseline", "--", "true")
    pod = cluster.wait("p", lambda pod: "ephemeralContainerStatuses" in pod["status"])
    (refused,) = pod["status"]["ephemeralContainerStatuses"]
    assert refused["state"]["waiting"]["message"] in cluster.event("Failed")
    assert (first_container(pod)["restartCount"], cluster.sh("p", "echo in")) == (0, "in\n")


def test_variables_and_files_come_from_the_pod_and_the_objects_it_names(cluster):
    env = [
        {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
        {"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "s", "key": "key"}}},
        {"name": "MI", "valueFrom": {"resourceFieldRef": {"resource": "requests.memory"}}},
        {"name": "ALL", "value": "$(POD) $(KEY) $(C_colour) $(MI) $$(POD)"},
    ]
    own = {"items": [{"path": "own/name", "fieldRef": {"fieldPath": "metadata.name"}}]}
    volumes = [
        {"name": "map", "configMap": {"name": "c"}},
        {"name": "secret", "secret": {"secretName": "s", "defaultMode": 0o400}},
        {"name": "mixed", "projected": {"sources": [{"downwardAPI": own}]}},
    ]
    mounts = [
        mounted("map", "/usr/share/site"),
        mounted("map", "/etc/colour.conf", subPath="colour"),
        mounted("secret", "/usr/share/site/inner"),
        mounted("mixed", "/mixed"),
    ]
    app = sh(
        f"echo '$(ALL)'; {FOREVER}",
        env=env,
        envFrom=[{"prefix": "C_", "configMapRef": {"name": "c"}}],
        volumeMounts=mounts,
        workingDir="/usr/share/site",
        resources={"requests": {"memory": "1Ki"}},
    )
    cluster.create("ConfigMap", "c", data={"colour": "red"})
    cluster.run("p", app, volumes=volumes)
    assert cluster.waiting("p", "CreateContainerConfigError") == 'secret "s" not found'
    cluster.create("Secret", "s", data={"key": base64.b64encode(b"k3y").decode()})
    cluster.ready("p")
    eventually(lambda: cluster.logs("p") == "p k3y red 1024 $(POD)\n")
    script = "cat colour /etc/colour.conf inner/key /mixed/own/name; stat -c %a inner/key"
    assert cluster.sh("p", f"{script}; touch x 2>/dev/null || echo $KEY") == "redredk3yp400\nk3y\n"


def test_a_pod_sees_nothing_of_the_server_or_of_other_pods(cluster):
    marker = fresh_name()
    cluster.run("other", sh(f"touch /tmp/{marker} /dev/shm/{marker}; echo up; sleep 3600"))
    cluster.run("p", sh(FOREVER))
    cluster.ready("p")
    eventually(lambda: cluster.logs("other"))
    seen = cluster.sh(
        "p",
        f"env; cat /proc/*/environ /proc/*/cmdline; ls /tmp /dev/shm /run /proc/*/root/tmp; "
        f"cat {cluster.server.kubeconfig} /proc/*/root{cluster.server.kubeconfig}; true",
    )
    assert "HOSTNAME=p" in seen
    for secret in ("hunter2", marker, "client-key", "apiserver", "KUBERNETES", "secrets"):
        assert secret not in seen


def test_readiness_follows_probes_of_each_sort(cluster):
    if not shutil.which("perl", path=os.defpath):
        pytest.skip("the listener needs perl")
    listener = """
        use IO::Socket::INET; $SIG{PIPE} = "IGNORE";
        my $port = IO::Socket::INET->new(LocalPort => 80, Listen => 5) or die $!;
        while (my $c = $port->accept) {
            while (<$c>) { last if /^\\r$/ }
            print $c "HTTP/1.0 ", (-e "/s/up" ? 200 : 503), " x\\r\\n\\r\\n";
        }"""

    def probed(name, **action):
        probe = {"periodSeconds": 1, "failureThreshold": 1, "timeoutSeconds": 30, **action}
        return sh(FOREVER, name, readinessProbe=probe, volumeMounts=AT_S)

    web = probed("web", httpGet={"port": "http"}) | {"command": ["perl", "-e", listener]}
    web["ports"] = [{"name": "http", "containerPort": 80}]
    by_exec = probed("exec", exec={"command": ["test", "-e", "/s/up"]})
    cluster.run("p", web, by_exec, probed("tcp", tcpSocket={"port": 80}), volumes=SCRATCH)

    def ready_ones(*names):
        def check(pod):
            statuses = pod["status"].get("containerStatuses", ())
            return tuple(each["name"] for each in statuses if each["ready"]) == names

        return cluster.wait("p", check)

    assert condition(ready_ones("tcp"), "Ready")["status"] == "False"
    cluster.sh("p", "touch /s/up")
    assert condition(ready_ones("web", "exec", "tcp"), "Ready")["status"] == "True"
    cluster.sh("p", "rm /s/up")
    ready_ones("tcp")
    assert "HTTP status 503" in cluster.event("Unhealthy")


def test_a_failed_liveness_probe_restarts_the_container(cluster):
    alive = {"exec": {"command": ["test", "-e", "/s/again"]}, "failureThreshold": 1}
    stop = {"preStop": {"exec": {"command": ["touch", "/s/again"]}}}
    app = sh(FOREVER, livenessProbe=alive | {"timeoutSeconds": 30}, lifecycle=stop)
    cluster.run("p", app | {"volumeMounts": AT_S}, volumes=SCRATCH)
    pod = cluster.wait("p", lambda pod: first_container(pod)["restartCount"] == 1)
    assert first_container(pod)["lastState"]["terminated"]["exitCode"] == 143


def test_deletion_asks_first_and_kills_when_the_time_is_up(cluster):
    marker = fresh_name()
    script = f"trap 'echo asked' TERM; echo up; while :; do sleep 3600 & wait; done # {marker}"
    pod = cluster.run("p", sh(script), terminationGracePeriodSeconds=3600)
    eventually(lambda: cluster.logs("p") == "up\n")
    cluster.api.delete(pod).ok()
    eventually(lambda: cluster.logs("p") == "up\nasked\n")
    assert cluster.shown("p")[1] == "Terminating"
    assert processes(marker)
    cluster.api.delete(pod, {"gracePeriodSeconds": 1}).ok()
    eventually(lambda: cluster.api.get(pod).status == 404)
    eventually(lambda: not processes(marker))


def test_a_pod_fails_at_its_deadline(cluster):
    cluster.run("p", sh(FOREVER), activeDeadlineSeconds=1)
    assert cluster.phase("p", "Failed")["status"]["reason"] == "DeadlineExceeded"


def test_only_pods_that_fit_are_claimed(cluster):
    node = cluster.api.get("/api/v1/nodes/main").ok()
    assert condition(node, "Ready")["status"] == "True"
    whole = sh(FOREVER, resources={"requests": {"cpu": node["status"]["allocatable"]["cpu"]}})
    cluster.run("gated", sh(FOREVER), schedulingGates=[{"name": "example.com/gate"}])
    cluster.run("foreign", sh(FOREVER), schedulerName="another")
    cluster.run("elsewhere", sh(FOREVER), nodeSelector={"disk": "tape"})
    first = cluster.run("first", whole, nodeSelector={"disk": "ssd"})
    cluster.run("second", whole)
    cluster.wait("second", lambda pod: "cpu" in condition(pod, "PodScheduled").get("message", ""))
    cluster.ready("first")
    cluster.api.delete(first).ok()
    cluster.ready("second")
    pods = cluster.api.get(cluster.pods).ok()["items"]
    assert [pod["metadata"]["name"] for pod in pods if "nodeName" in pod["spec"]] == ["second"]
    assert "nodeSelector" in cluster.event("FailedScheduling")
