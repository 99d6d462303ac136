import os
import re
import signal
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.api import Api
from tests.support.manifests import config_map
from tests.support.servers import run_apiplane
from tests.support.waiting import eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux spreads connections")


def workers_of(server):
    pid = server.process.pid
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [int(c) for c in children if b"spawn_main" in Path(f"/proc/{c}/cmdline").read_bytes()]


def is_alive(pid):
    stat = Path(f"/proc/{pid}/stat")
    return stat.exists() and ") Z" not in stat.read_text()


def processes_answering(server, path):
    """Each new connection goes to any of them. All must have the object."""
    started = set()
    for _ in range(40):
        with closing(Api(server.url, server.api.tls, server.api.token)) as api:
            api.get(path).ok()
            started |= {*re.findall(rb"\nprocess_start_time_seconds .*", api.get("/metrics").body)}
    return started


def test_workers_share_the_port_are_restarted_and_drain(start_server, tmp_path):
    server = start_server("--workers=2")
    path = server.api.path(server.api.create(config_map("a")).ok())
    before = processes_answering(server, path)
    assert len(before) == 2
    rival = run_apiplane(
        "serve", "--workers=2", "--data-dir", tmp_path, "--secure-port", server.port
    )
    assert "Address already in use" in rival.stderr

    (worker,) = workers_of(server)
    os.kill(worker, signal.SIGKILL)
    eventually(lambda: not is_alive(worker))
    assert len(processes_answering(server, path) - before) == 1
    (worker,) = workers_of(server)
    assert server.stop() == 0
    assert not is_alive(worker)
    assert "Traceback" not in server.output


def test_no_worker_outlives_a_killed_server(start_server):
    server = start_server("--workers=2")
    (worker,) = workers_of(server)
    server.kill()
    eventually(lambda: not is_alive(worker))
