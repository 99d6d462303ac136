"""The stack on a real engine. The tests share one, and each leaves it whole."""

import contextlib
import json
import socket

import pytest

from apiplane.api.conditions import find_condition
from tests.deploy.stack import EXTRA_NAME, LONGEST_STEP, PARROTS, Stack, has_engine
from tests.support.kubectl import Kubectl
from tests.support.manifests import config_map, fresh_name
from tests.support.servers import ROOT, run_apiplane
from tests.support.waiting import eventually

pytestmark = [pytest.mark.compose, pytest.mark.timeout(2 * LONGEST_STEP)]

MEMBERS = ("etcd-1", "etcd-2", "etcd-3")
EXTENSIONS = ("runner", "timeseries")
SERIES = {"apiVersion": "timeseries.apiplane.dev/v1", "kind": "Series", "metadata": {"name": "s"}}
SECRET = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "data": {"word": "aGk="}}
POD = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"name": "www"},
    "spec": {
        "terminationGracePeriodSeconds": 1,
        "initContainers": [
            {
                "name": "fill",
                "image": "busybox",
                "command": ["sh", "-c", "cat /secret/word > /site/index.html"],
                "volumeMounts": [
                    {"name": "site", "mountPath": "/site"},
                    {"name": "secret", "mountPath": "/secret"},
                ],
            }
        ],
        "containers": [
            {
                "name": "serve",
                "image": "busybox",
                "command": ["sh", "-c", "cat /site/index.html; echo; exec sleep 3600"],
                "volumeMounts": [{"name": "site", "mountPath": "/site"}],
            }
        ],
        "volumes": [
            {"name": "site", "emptyDir": {}},
            {"name": "secret", "secret": {"secretName": "s"}},
        ],
    },
}


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    if not has_engine():
        pytest.skip("no Docker engine with Compose answers")
    stack = Stack(tmp_path_factory.mktemp("stack"))
    try:
        stack.start()
        yield stack
    finally:
        stack.remove()


@pytest.fixture
def namespace(stack):
    return stack.api.create_namespace(fresh_name())


@pytest.fixture
def api(stack, namespace):
    api = stack.api.within(namespace)
    yield api
    api.close()


@pytest.fixture
def kubectl(stack, namespace, tmp_path):
    return Kubectl(stack.kubeconfig, tmp_path, namespace)


@contextlib.contextmanager
def killed(stack, *services):
    stack("kill", *services)
    try:
        yield
    finally:
        # `up --wait` would give up on a service that has yet to notice that these are back.
        stack("up", "--detach", "--no-deps", *services)
        eventually(stack.is_healthy, LONGEST_STEP)


def add_data(api, kubectl):
    for manifest in (SECRET, SERIES, POD):
        kubectl("create", "-f", "-", stdin=manifest)
    api.post(api.path(SERIES, "samples"), {"samples": [{"value": 21.5}]}).ok()
    check_data(api, kubectl)


def check_data(api, kubectl):
    assert kubectl.json("get", "secret", "s")["data"] == SECRET["data"]
    assert [each["value"] for each in api.get(SERIES, "samples").ok()["samples"]] == [21.5]
    eventually(lambda: kubectl("exec", "www", "--", "cat", "/site/index.html") == "hi")
    eventually(lambda: kubectl("logs", "www") == "hi\n")


def check_parrot(stack, namespace, kind, *command):
    def apiplane(action, *arguments, **options):
        flags = (f"--kubeconfig={stack.kubeconfig}", f"--namespace={namespace}")
        done = run_apiplane(action, *flags, f"{kind}/polly", *arguments, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert eventually(lambda: apiplane("logs")) == "Pieces of eight!\n"
    assert eventually(lambda: apiplane("exec", "-i", "--", *command, input="HELLO")) == "HELLO"


def test_kubectl_works_through_the_balancer(stack, api, kubectl):
    assert kubectl.json("auth", "whoami")["status"]["userInfo"]["username"] == "admin"
    with api.watch(api.collection(config_map("a"))) as events:
        kubectl("apply", "--server-side", "-f", "-", stdin=config_map("a", colour="red"))
        assert next(events)["object"]["data"] == {"colour": "red"}
    with (
        socket.create_connection(("127.0.0.1", stack.port)) as plain,
        api.tls.wrap_socket(plain, server_hostname=EXTRA_NAME) as connection,
    ):
        assert ("DNS", EXTRA_NAME) in connection.getpeercert()["subjectAltName"]


def test_services_are_confined(stack):
    eventually(stack.is_healthy)
    containers = stack.containers()
    for name, container in containers.items():
        config, host = container["Config"], container["HostConfig"]
        assert config["User"] == "10001:10001", name
        assert host["RestartPolicy"]["Name"] == "unless-stopped", name
        assert (host["Privileged"], host["CapDrop"]) == (False, ["ALL"]), name
        assert bool(host["SecurityOpt"]) == (name == "runner"), name
        assert bool(host["PortBindings"]) == (name == "balancer"), name
    for name in (*MEMBERS, *EXTENSIONS):
        volumes = {each["Name"]: each["RW"] for each in containers[name]["Mounts"]}
        own = f"{stack.name}_{name}"
        assert volumes == {f"{own}-data": True, f"{own}-credentials": False}


def test_etcd_refuses_a_client_without_a_certificate(stack):
    asking = ("etcd-1", "etcdctl", "get", "anything")
    assert stack.run("exec", "-T", "-eETCDCTL_CERT=", "-eETCDCTL_KEY=", *asking).returncode == 1
    eventually(lambda: stack.run("exec", "-T", *asking).returncode == 0)


def test_both_extensions_serve(api, kubectl):
    add_data(api, kubectl)
    kubectl("wait", "--for=condition=Ready", "pod/www", "node/runner")
    assert kubectl("exec", "-i", "www", "--", "tr", "a-z", "A-Z", stdin="hello") == "HELLO"
    assert kubectl.run("exec", "www", "--", "test", "-e", "/credentials").returncode == 1
    assert "www" in kubectl("get", "sandboxes")
    eventually(lambda: "Scheduled" in kubectl("get", "events"))
    kubectl("delete", "pod", "www")


def test_the_loadtest_profile(stack):
    report = json.loads(stack("run", "--rm", "-T", "loadtest", "--duration=3", "--json"))
    assert report["passed"]


def test_etcds_leader_and_a_replica_are_killed(stack, api, kubectl):
    add_data(api, kubectl)
    with killed(stack, eventually(stack.etcd_leader), "apiserver-1"):
        eventually(lambda: kubectl("apply", "-f", "-", stdin=config_map("during", by="2")))
        eventually(lambda: check_data(api, kubectl) is None)
    with killed(stack, "apiserver-2"):
        assert eventually(lambda: kubectl.json("get", "cm", "during"))["data"] == {"by": "2"}


def test_without_quorum_clients_are_told_so(stack, api):
    path = api.collection(config_map("a"))
    with killed(stack, "etcd-1", "etcd-2"):
        eventually(lambda: stack.containers()["balancer"]["State"]["Health"]["FailingStreak"])
        api.close()
        assert api.get(path).status in (503, 504)
    eventually(lambda: api.get(path).ok())


def test_an_extension_joins_from_the_host(stack, namespace, kubectl, start_extension):
    flags = ("--bind-address=0.0.0.0", "--advertise-address=host.docker.internal")
    extension = start_extension(stack, "http", *flags)
    polly = extension.manifest("polly", phrase="Pieces of eight!")
    eventually(lambda: kubectl("apply", "-f", "-", stdin=polly))
    check_parrot(stack, namespace, f"parrots.{extension.group}", "cat")


def test_an_extension_joins_as_a_container(stack, namespace, kubectl):
    stack("up", "--wait", adding=PARROTS)
    assert "grpcs://parrots:8443" in kubectl("get", "apiservice", "v1.zoo.example.com")
    kubectl("apply", "-f", ROOT / "examples" / "polly.yaml")
    check_parrot(stack, namespace, "parrots.zoo.example.com", "repeat")
    kubectl("delete", "apiservice", "v1.zoo.example.com")
    stack("up", "--wait", "--remove-orphans")


def test_where_the_sandbox_is_forbidden_the_node_says_so(stack, kubectl, tmp_path):
    def ready():
        return find_condition(kubectl.json("get", "node", "runner"), "Ready")

    (strict := tmp_path / "strict.yml").write_text("services: {runner: {security_opt: !reset []}}")
    stack("up", "--wait", adding=strict)
    condition = ready()
    assert (condition["status"], condition["reason"]) == ("False", "NoSandbox")
    assert "security_opt" in condition["message"]
    stack("up", "--wait")
    assert ready()["status"] == "True"


def test_down_and_up_keep_all_data(stack, api, kubectl):
    add_data(api, kubectl)
    stack("down")
    stack("up", "--wait")
    check_data(api, kubectl)


def test_a_backup_fills_an_empty_stack(stack, api, kubectl):
    once = ("run", "--rm", "--no-deps", "-T")
    tar = (*once, "--entrypoint=tar")
    add_data(api, kubectl)
    stack("stop", *EXTENSIONS)
    backup = stack("exec", "-T", "apiserver-1", "apiplane", "backup", "-")
    archives = {name: stack(*tar, name, "-c", ".") for name in EXTENSIONS}

    stack("down", "--volumes")
    stack("up", "--wait", *MEMBERS)
    stack(*once, "apiserver-1", "restore", "-", stdin=backup)
    for name, archive in archives.items():
        stack(*tar, name, "-x", stdin=archive)
    stack("up", "--wait")
    check_data(api, kubectl)
