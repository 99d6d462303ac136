"""apiplane and kube-apiserver as real processes, with the same users.

Both have `url`, `api` (the admin's client), `kubeconfig`, `data_dir`, `credentials`, `output`,
and `stop`, `kill`, `start` and `restart`.
"""

import os
import ssl
import subprocess
import sys
import time
from functools import cached_property
from pathlib import Path

from apiplane.api.objects import timestamp
from apiserver.host import programs
from apiserver.host.credentials import PROXY_NAME, Credentials
from tests.support.api import Api
from tests.support.processes import Service, free_port, installed
from tests.support.waiting import DEADLINE, eventually

ROOT = Path(__file__).parents[2]
APIPLANE = (sys.executable, "-m", "apiserver")
ADMIN_TOKEN = "admin-token"
USER_TOKEN = "user-token"
"""For "alice", of the group "developers", who has been granted nothing."""
_TOKENS = f'{ADMIN_TOKEN},admin,1,"system:masters"\n{USER_TOKEN},alice,2,"developers"\n'
_PLUGINS_FOR_MACHINES = (
    "ServiceAccount,StorageObjectInUseProtection,DefaultTolerationSeconds,Priority,"
    "TaintNodesByCondition"
)


def environment(**variables):
    """An environment in which Python finds this checkout from any directory."""
    return {**os.environ, "PYTHONPATH": str(ROOT), **variables}


def run_apiplane(*arguments, env=None, **options):
    """Run the command line to its end, and return the CompletedProcess with text output."""
    return subprocess.run(
        [*APIPLANE, *map(str, arguments)],
        env=environment(**env or {}),
        capture_output=True,
        text=True,
        timeout=2 * DEADLINE,
        **options,
    )


class _ApiServer(Service):
    def __init__(self, command, folder, data_dir, **options):
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.data_dir = data_dir
        self.kubeconfig = data_dir / "admin.kubeconfig"
        self.ca_file = data_dir / "pki" / "cluster-ca.crt"
        tokens = folder / "tokens.csv"
        tokens.write_text(_TOKENS)
        common = [f"--secure-port={self.port}", f"--token-auth-file={tokens}"]
        super().__init__([*command, *common], folder / "server.log", **options)

    @cached_property
    def api(self):
        return Api(self.url, ssl.create_default_context(cafile=self.ca_file), ADMIN_TOKEN)

    @cached_property
    def credentials(self):
        return Credentials.load(self.data_dir, [])

    def is_ready(self):
        return self.api.get("/readyz").status == 200


class Server(_ApiServer):
    """Replicas on one `data_dir` share a kubeconfig, which points at the last one started."""

    def __init__(self, folder, *flags, data_dir=None, env=None):
        data_dir = data_dir or folder / "data"
        command = [*APIPLANE, "serve", f"--data-dir={data_dir}", *flags]
        super().__init__(command, folder, data_dir, env=environment(**env or {}))
        self._announcements = 0

    def launch(self):
        self._announcements = self.output.count(self.kubeconfig.name) if self.process else 0
        return super().launch()

    def is_ready(self):
        announced = self.output.count(self.kubeconfig.name) > self._announcements
        return announced and super().is_ready()


class Reference(_ApiServer):
    """kube-apiserver 1.34, without the admission plugins that serve a cluster of machines."""

    def __init__(self, folder, *flags, as_proxy=False):
        credentials = Credentials.load(folder, [])
        if as_proxy:
            flags += (
                f"--requestheader-client-ca-file={credentials.proxy_ca.cert_path}",
                f"--requestheader-allowed-names={PROXY_NAME}",
                "--requestheader-username-headers=X-Remote-User",
                f"--proxy-client-cert-file={credentials.proxy_client.cert_path}",
                f"--proxy-client-key-file={credentials.proxy_client.key_path}",
            )
        command = [
            installed(programs.KUBE_APISERVER),
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--tls-cert-file={credentials.serving.cert_path}",
            f"--tls-private-key-file={credentials.serving.key_path}",
            f"--client-ca-file={credentials.cluster_ca.cert_path}",
            f"--service-account-key-file={credentials.serving.cert_path}",
            f"--service-account-signing-key-file={credentials.serving.key_path}",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--authorization-mode=RBAC",
            "--allow-privileged",
            f"--disable-admission-plugins={_PLUGINS_FOR_MACHINES}",
            *flags,
        ]
        super().__init__(command, folder, folder)
        credentials.write_admin_kubeconfig(self.url)

    def is_ready(self):
        return super().is_ready() and self.api.get("/api/v1/namespaces/default").status == 200


def skip_settling(api, crd):
    """Backdate a CRD: kube-apiserver holds each create for 2 s until the CRD is 5 s old."""

    def backdate(current):
        for condition in current["status"]["conditions"]:
            condition["lastTransitionTime"] = timestamp(time.time() - 60)

    # Under the server's own name, this leaves managedFields as they were.
    eventually(lambda: api.edit(crd, backdate, "status", fieldManager="kube-apiserver").ok())
