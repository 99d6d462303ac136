"""Pods as these tests write and watch them."""

import contextlib
from pathlib import Path

from tests.support.kubectl import Kubectl
from tests.support.manifests import fresh_name
from tests.support.processes import Service
from tests.support.servers import APIPLANE, environment
from tests.support.waiting import eventually

FOREVER = "exec sleep 3600"


def sh(script, name="app", **fields):
    return {"name": name, "image": "none", "command": ["sh", "-c", script], **fields}


def mounted(name, path, **fields):
    return {"name": name, "mountPath": path, **fields}


def condition(obj, kind):
    return next((each for each in obj["status"].get("conditions", ()) if each["type"] == kind), {})


def first_container(pod):
    return (pod["status"].get("containerStatuses") or [{"state": {}, "restartCount": 0}])[0]


def processes(marker):
    """The ids of this machine's processes that have `marker` in their command line."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            found += [int(path.parent.name)] * (marker.encode() in path.read_bytes())
    return found


class Cluster:
    def __init__(self, server, folder):
        self.server = server
        self.namespace = server.api.create_namespace(fresh_name())
        self.api = server.api.within(self.namespace)
        self.kubectl = Kubectl(server.kubeconfig, folder, self.namespace)
        self.pods = f"/api/v1/namespaces/{self.namespace}/pods"

    def create(self, kind, name, api_version="v1", **fields):
        manifest = {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}
        return self.api.create(manifest).ok()

    def run(self, name, *containers, **spec):
        return self.create("Pod", name, spec={"containers": list(containers), **spec})

    def wait(self, name, check):
        def checked():
            pod = self.api.get(f"{self.pods}/{name}").ok()
            assert check(pod), pod["status"]
            return pod

        return eventually(checked)

    def ready(self, name, status="True"):
        return self.wait(name, lambda pod: condition(pod, "Ready").get("status") == status)

    def phase(self, name, phase):
        return self.wait(name, lambda pod: pod["status"]["phase"] == phase)

    def waiting(self, name, reason):
        """The message of the first container, once it waits for that reason."""

        def state(pod):
            return first_container(pod)["state"].get("waiting", {})

        return state(self.wait(name, lambda pod: state(pod).get("reason") == reason))["message"]

    def logs(self, name, **options):
        reply = self.api.get(f"{self.pods}/{name}/log", **options)
        assert reply.status == 200, reply.body
        return reply.body.decode()

    def sh(self, name, script):
        return self.kubectl("exec", name, "--", "sh", "-c", script)

    def shown(self, name):
        """The columns READY and STATUS."""
        return self.kubectl("get", "pod", name, "--no-headers").split()[1:3]

    def event(self, reason):
        def find():
            events = self.api.get(f"/api/v1/namespaces/{self.namespace}/events").ok()["items"]
            return " ".join(each["message"] for each in events if each["reason"] == reason)

        return eventually(find)


class Runner(Service):
    """`apiplane extension runner`, apart from its server."""

    def __init__(self, server, folder, *flags):
        self.data_dir = folder / "runner"
        places = (f"--kubeconfig={server.kubeconfig}", f"--data-dir={self.data_dir}")
        self._base = [*APIPLANE, "extension", "runner", *places, "--node-name=apart"]
        super().__init__([*self._base, *flags], folder / "runner.log", env=environment())
        self._seen = 0

    def start(self, *flags):
        """With other flags, if any are given."""
        self.command = [*self._base, *flags] if flags else self.command
        self._seen = len(self.output) if self.process else 0
        return super().start()

    def is_ready(self):
        return "available" in self.output[self._seen :]
