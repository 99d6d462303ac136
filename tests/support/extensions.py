"""SDK servers as real processes behind a main server."""

import contextlib
import secrets
import shutil
import subprocess
import sys
from pathlib import Path

from apiplane.api.apiservice import READY
from tests.support.processes import Service
from tests.support.servers import ROOT, environment
from tests.support.waiting import DEADLINE

TRANSPORTS = ("http", "grpc")
AVIARY = Path(__file__).with_name("aviary.py")
PARROTS = ROOT / "examples" / "parrots.py"
APISERVICES = "/apis/apiregistration.k8s.io/v1/apiservices"


def fresh_group():
    return f"g{secrets.token_hex(5)}.example.com"


class Extension(Service):
    """Runs in a folder of its own, with a copy of the kubeconfig and nothing else of the server's.

    The program finds `group` in the variable GROUP. Pass the group of one that has its own.
    """

    def __init__(self, folder, server, transport, *flags, program=AVIARY, group=None):
        self.folder, self.server, self.transport = folder, server, transport
        self.group = group or fresh_group()
        self.api_version = f"{self.group}/v1"
        self.apiservice = f"{APISERVICES}/v1.{self.group}"
        kubeconfig = shutil.copy(server.kubeconfig, folder / "kubeconfig")
        self._program = [sys.executable, str(program), f"--kubeconfig={kubeconfig}"]
        command = [*self._program, f"--transport={transport}", *flags]
        env = environment(GROUP=self.group)
        super().__init__(command, folder / "extension.log", cwd=folder, env=env)
        self._announcements = 0

    def launch(self):
        self._announcements = self.output.count(READY) if self.process else 0
        return super().launch()

    def is_ready(self):
        return self.output.count(READY) > self._announcements

    def run(self, *arguments):
        """Run the program once more, to its end."""
        command = [*self._program, *arguments]
        return subprocess.run(
            command, capture_output=True, text=True, timeout=DEADLINE, **self._options
        )

    def manifest(self, name, kind="Parrot", **spec):
        return {
            "apiVersion": self.api_version,
            "kind": kind,
            "metadata": {"name": name},
            "spec": spec,
        }

    @property
    def annotations(self):
        return self.server.api.get(self.apiservice).ok()["metadata"]["annotations"]

    def remove(self):
        self.kill()
        with contextlib.suppress(OSError):
            self.server.api.delete(self.apiservice)


@contextlib.contextmanager
def extension_starter(tmp_path_factory):
    """A function that starts extensions. At the end, all are killed and unregistered."""
    with contextlib.ExitStack() as stack:

        def start(server, transport, *flags, **options):
            folder = tmp_path_factory.mktemp("extension")
            extension = Extension(folder, server, transport, *flags, **options)
            stack.callback(extension.remove)
            return extension.start()

        yield start
