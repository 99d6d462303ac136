"""kube-controller-manager and kube-scheduler, with no rights but those of the default roles."""

import contextlib
import json

import pytest

from apiplane.api.request import PROTOBUF
from apiserver.host.programs import KUBE_CONTROLLER_MANAGER, Program
from tests.ecosystem.samples import workload
from tests.support.manifests import config_map
from tests.support.processes import Service, installed
from tests.support.waiting import eventually

KUBE_SCHEDULER = Program("kube-scheduler", KUBE_CONTROLLER_MANAGER.package)
LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
ROOM = {"cpu": "2", "memory": "2Gi", "pods": "10"}
NODE = {
    "apiVersion": "v1",
    "kind": "Node",
    "metadata": {"name": "only"},
    "status": {"capacity": ROOM, "conditions": [{"type": "Ready", "status": "True"}]},
}


@pytest.fixture
def server(start_server):
    """One of its own, since the whole controller manager acts on everything."""
    return start_server()


@pytest.fixture
def start(server, tmp_path_factory):
    with contextlib.ExitStack() as stack:

        def start(program, configure):
            """`configure(kubeconfig)` gives its flags."""
            folder = tmp_path_factory.mktemp(program.name)
            kubeconfig = folder / "kubeconfig"
            user = f"system:{program.name}"
            kubeconfig.write_bytes(server.credentials.kubeconfig(server.url, user, []))
            command = [installed(program), "--secure-port=0", *configure(kubeconfig)]
            service = Service(command, folder / "log", env={"HOME": str(folder)})
            stack.callback(service.kill)
            return service.launch()

        yield start


def scheduler_flags(kubeconfig):
    """It accepts only protobuf. Otherwise it would get JSON, as the manager does."""
    config = kubeconfig.with_name("config.json")
    formats = {"contentType": PROTOBUF, "acceptContentTypes": PROTOBUF}
    settings = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(kubeconfig), **formats},
        "leaderElection": {"leaderElect": True, "retryPeriod": "500ms"},
    }
    config.write_text(json.dumps(settings))
    return [f"--config={config}"]


def test_they_elect_leaders_and_bring_a_deployment_to_a_node(server, start, api, namespace):
    def manager_flags(kubeconfig):
        return [
            f"--kubeconfig={kubeconfig}",
            f"--kube-api-content-type={PROTOBUF}",
            "--kube-api-qps=500",
            "--kube-api-burst=500",
            "--leader-elect",
            "--use-service-account-credentials",
            f"--root-ca-file={server.ca_file}",
            "--node-monitor-grace-period=1h",
            f"--flex-volume-plugin-dir={kubeconfig.parent}/plugins",
        ]

    def leader(program):
        return api.get(f"{LEASES}/{program.name}").ok()["spec"].get("holderIdentity")

    def placed():
        pods = api.get(f"/api/v1/namespaces/{namespace}/pods").ok()["items"]
        return [pod["spec"].get("nodeName") for pod in pods]

    manager = start(KUBE_CONTROLLER_MANAGER, manager_flags)
    first = start(KUBE_SCHEDULER, scheduler_flags)
    first_leader = eventually(lambda: leader(KUBE_SCHEDULER))
    second = start(KUBE_SCHEDULER, scheduler_flags)

    web = workload("Deployment", "web", replicas=2)
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}}
    api.create(NODE).ok()
    api.create(web).ok()
    api.create(service | {"spec": {"selector": {"app": "web"}, "ports": [{"port": 80}]}}).ok()
    eventually(lambda: placed() == ["only"] * 2)
    assert leader(KUBE_CONTROLLER_MANAGER)
    assert leader(KUBE_SCHEDULER) == first_leader
    slices = f"/apis/discovery.k8s.io/v1/namespaces/{namespace}/endpointslices"
    eventually(lambda: api.get(slices).ok()["items"])
    root = eventually(lambda: api.get(config_map("kube-root-ca.crt")).ok())
    assert root["data"]["ca.crt"] == server.ca_file.read_text()

    first.stop()
    api.patch(web, {"spec": {"replicas": 3}}, subresource="scale").ok()
    eventually(lambda: placed() == ["only"] * 3)
    assert leader(KUBE_SCHEDULER) != first_leader

    assert manager.process.poll() is None
    for program in (manager, second):
        assert "forbidden: User" not in program.output
        assert "Failed to watch" not in program.output
