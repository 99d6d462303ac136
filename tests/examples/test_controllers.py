"""The examples of docs/controllers.md, run as a user runs them."""

import contextlib
import subprocess
import sys

import pytest

from tests.support.kubectl import Kubectl
from tests.support.processes import Service
from tests.support.servers import ROOT, environment
from tests.support.waiting import eventually

EXAMPLES = ROOT / "examples"


@pytest.fixture
def server(start_server):
    """The examples act on every namespace."""
    return start_server()


@pytest.fixture
def kubectl(server, tmp_path):
    return Kubectl(server.kubeconfig, tmp_path)


@pytest.fixture
def start(server, tmp_path):
    with contextlib.ExitStack() as stack:

        def start(name):
            command = [sys.executable, EXAMPLES / name, f"--kubeconfig={server.kubeconfig}"]
            program = Service(command, tmp_path / "program.log", cwd=tmp_path, env=environment())
            stack.callback(program.kill)
            return program.launch()

        yield start


def containers(kubectl, name):
    return [each["name"] for each in kubectl.json("get", "pod", name)["spec"]["containers"]]


@pytest.mark.parametrize("way", ["initializer", "webhook"])
def test_the_sidecar_is_injected(kubectl, start, way):
    folder = EXAMPLES / "sidecar"
    program = start(f"sidecar/{way}.py")
    if way == "initializer":
        kubectl("apply", "-f", folder / "initializer-configuration.yaml")
    else:
        eventually(lambda: "is registered" in program.output)
    assert '"sidecar" not found' in kubectl.run("create", "-f", folder / "pod.yaml").stderr
    kubectl("apply", "-f", folder / "proxy.yaml")
    kubectl("create", "-f", folder / "pod.yaml")
    kubectl("run", "plain", "--image=none")
    assert (containers(kubectl, "shop"), containers(kubectl, "plain")) == (
        ["shop", "proxy"],
        ["plain"],
    )
    assert program.stop() == 0
    if way == "webhook":
        assert kubectl.run("run", "late", "--image=none").returncode
        subprocess.run([*program.command, "unregister"], env=environment(), check=True)
        kubectl("run", "late", "--image=none")


def test_the_crontab_controller_cleans_up_behind_its_finalizer(kubectl, start, tmp_path):
    kubectl("apply", "-f", EXAMPLES / "crontab" / "crd.yaml")
    controller = start("crontab/controller.py")
    kubectl("apply", "-f", EXAMPLES / "crontab" / "nightly.yaml")
    kubectl("patch", "ct", "nightly", "--type=merge", '-p={"spec":{"command":"sweep"}}')
    kubectl("wait", "ct/nightly", "--for=jsonpath={.status.observedGeneration}=2", "--timeout=50s")
    file = tmp_path / kubectl.json("get", "ct", "nightly")["status"]["file"]
    assert file.read_text() == "0 3 * * * sweep\n"

    assert controller.stop() == 0
    kubectl("delete", "ct", "nightly", "--wait=false")
    assert kubectl.json("get", "ct", "nightly")["metadata"]["finalizers"]
    start("crontab/controller.py")
    eventually(lambda: not kubectl.json("get", "ct")["items"])
    assert not file.exists()
