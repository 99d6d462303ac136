"""`apiplane serve --with` and `apiplane extension`."""

import fcntl
import os
import signal
import subprocess

import pytest

from apiserver.extensions.bundled import choose
from tests.support.extensions import APISERVICES
from tests.support.servers import run_apiplane
from tests.support.waiting import eventually

APISERVICE = f"{APISERVICES}/v1.timeseries.apiplane.dev"
SERIES = "/apis/timeseries.apiplane.dev/v1/namespaces/default/series"
COLD = {"apiVersion": "timeseries.apiplane.dev/v1", "kind": "Series", "metadata": {"name": "cold"}}


def child_of(server):
    listed = ["ps", "-ww", "-A", "-o", "pid=,ppid=,args="]
    rows = (line.split() for line in subprocess.check_output(listed, text=True).splitlines())
    (pid,) = (row[0] for row in rows if row[1] == str(server.process.pid) and "extension" in row)
    return int(pid)


def store_is_free(server):
    with (server.data_dir / "extensions/timeseries/series.db").open("r+b") as file:
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    return True


def test_an_extension_is_restarted_dies_with_the_server_and_keeps_its_data(start_server):
    server = start_server("--with=timeseries")
    server.api.post(SERIES, COLD).ok()
    server.api.post(f"{SERIES}/cold/samples", {"samples": [{"value": -4}]}).ok()
    os.kill(child_of(server), signal.SIGKILL)
    eventually(lambda: server.api.get(f"{SERIES}/cold").ok())

    with pytest.raises(OSError, match="Errno"):
        store_is_free(server)
    server.kill()
    eventually(lambda: store_is_free(server))

    without = start_server(data_dir=server.data_dir)
    assert without.api.get(APISERVICE).status == 404
    assert store_is_free(server)
    assert without.stop() == 0

    server.start()
    assert server.api.get(f"{SERIES}/cold/samples").ok()["samples"][0]["value"] == -4
    assert server.stop() == 0
    assert store_is_free(server)


def test_an_extension_that_cannot_start_stops_the_server_and_says_why(tmp_path):
    flags = (f"--data-dir={tmp_path}", "--secure-port=0", "--with=timeseries --port=-1")
    result = run_apiplane("serve", *flags)
    assert result.returncode == 1
    assert "timeseries did not start: Invalid value for '--port'" in result.stderr
    assert "ready" not in result.stdout


@pytest.mark.parametrize("words", [("extension", "nope"), ("serve", "--with=nope")])
def test_an_unknown_name_is_answered_with_the_known_ones(words):
    result = run_apiplane(*words)
    assert result.returncode == 2
    assert "timeseries" in result.stderr


def test_flags_follow_their_extension():
    assert choose(["timeseries,", "timeseries --port '1'"]) == {"timeseries": ["--port", "1"]}
