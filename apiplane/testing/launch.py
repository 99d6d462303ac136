"""Starts `apiplane serve` for a test, so that neither it nor its data outlives the test run."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from apiplane.api.errors import SetupError
from apiplane.client import Client, load_kubeconfig
from apiplane.testing.cluster import Cluster
from apiplane.testing.portal import Portal
from apiplane.tether import Tethered, python_path

_READY = "apiplane is ready at"
_START_SECONDS = 300
"""The first start on a machine may have to download etcd."""
_STOP_SECONDS = 30
# The pause lets the servers, which are killed at the same moment, stop writing.
_JANITOR = 'read -r _; sleep 1; rm -rf -- "$1"'


@contextmanager
def control_plane(*flags: str) -> Iterator[Cluster]:
    """A real, empty control plane on a free port. `flags` are those of `apiplane serve`."""
    with ExitStack() as stack:
        folder = stack.enter_context(_scratch_folder())
        data_dir, log = folder / "data", folder / "server.log"
        # Settings meant for a real deployment must not lead a test to its etcd.
        env = {key: value for key, value in os.environ.items() if not key.startswith("APIPLANE_")}
        command = [sys.executable, "-P", "-m", "apiserver", "serve"]
        command += [f"--data-dir={data_dir}", "--secure-port=0", *flags]
        server = Tethered(command, log, env=env | python_path())
        stack.callback(server.stop, _STOP_SECONDS)
        _wait_until_ready(server, log)
        kubeconfig, portal = data_dir / "admin.kubeconfig", stack.enter_context(Portal())
        client = Client(load_kubeconfig(kubeconfig), agent="apiplane-testing")
        yield Cluster(
            kubeconfig, "default", log, portal, stack.enter_context(portal.entered(client))
        )


def _wait_until_ready(server: Tethered, log: Path) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while _READY not in log.read_text(errors="replace"):
        if server.poll() is not None or time.monotonic() > deadline:
            raise SetupError(f"apiplane did not start:\n{log.read_text(errors='replace')}")
        time.sleep(0.01)


@contextmanager
def _scratch_folder() -> Iterator[Path]:
    """If this process is killed, a shell that waits for its pipe to close removes the folder."""
    folder = tempfile.TemporaryDirectory(prefix="apiplane-")
    with (
        subprocess.Popen(
            ["/bin/sh", "-c", _JANITOR, "janitor", folder.name],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        ) as janitor,
        ExitStack() as stack,
    ):
        stack.callback(janitor.kill)
        yield Path(stack.enter_context(folder))
