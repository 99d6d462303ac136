"""The local etcd, through `apiplane serve`."""

import os
import signal
import stat
import subprocess
from pathlib import Path

import pytest

from apiplane.api.errors import SetupError
from apiplane.files import locked
from apiserver.host.local_etcd import local_etcd
from tests.support.manifests import config_map
from tests.support.processes import free_port
from tests.support.servers import run_apiplane
from tests.support.waiting import eventually

needs_proc = pytest.mark.skipif(not Path("/proc/net/tcp").exists(), reason="needs Linux's /proc")


def processes():
    """(pid, parent, process group, name) of each process that has not exited."""
    listing = subprocess.check_output(["ps", "-Ao", "pid=,ppid=,pgid=,stat=,comm="], text=True)
    rows = (line.split(None, 4) for line in listing.splitlines())
    return [(*map(int, ids), name) for *ids, state, name in rows if not state.startswith("Z")]


def etcd_of(server):
    [pid] = [
        pid
        for pid, parent, _, name in processes()
        if parent == server.process.pid and name.endswith("etcd")
    ]
    return pid


def is_gone(group):
    return all(each != group for _, _, each, _ in processes())


def test_a_killed_server_takes_its_etcd_along_and_restarts_with_its_data(start_server):
    server = start_server()
    created, etcd = server.api.create(config_map("kept")).ok(), etcd_of(server)
    os.kill(server.process.pid, signal.SIGKILL)
    eventually(lambda: is_gone(etcd))
    assert server.restart().api.get(created).ok() == created
    assert server.restart().api.get(created).ok() == created


def test_etcd_is_restarted_whenever_it_dies(start_server):
    server = start_server()
    created = server.api.create(config_map("kept")).ok()
    for death in (signal.SIGKILL, signal.SIGTERM):
        etcd = etcd_of(server)
        os.kill(etcd, death)
        eventually(lambda etcd=etcd: is_gone(etcd))
        assert eventually(lambda: server.api.get(created).ok()) == created
    assert server.api.create(config_map("new")).status == 201


def test_ctrl_c_reaches_only_the_server_which_then_stops_etcd(start_server):
    server = start_server()
    etcd = etcd_of(server)
    assert os.getsid(etcd) != os.getsid(server.process.pid)
    os.killpg(server.process.pid, signal.SIGINT)
    assert server.process.wait() == 0
    eventually(lambda: is_gone(etcd))
    assert "restarting" not in server.output


def test_a_second_server_on_the_data_directory_is_refused_and_changes_nothing(server, api):
    kubeconfig, etcd = server.kubeconfig.read_bytes(), etcd_of(server)
    second = run_apiplane("serve", f"--data-dir={server.data_dir}", f"--secure-port={free_port()}")
    assert second.returncode == 1
    [line] = second.stderr.splitlines()
    assert f"another server is using {server.data_dir}" in line
    assert (server.kubeconfig.read_bytes(), etcd_of(server)) == (kubeconfig, etcd)
    assert api.create(config_map("still-served")).status == 201


def test_only_the_owner_can_read_secrets_or_reach_etcd(server):
    def mode(path):
        return stat.S_IMODE(path.stat().st_mode)

    folder = server.data_dir
    assert {mode(path) for path in (folder, folder / "pki", folder / "etcd")} == {0o700}
    assert {mode(path) for path in (server.kubeconfig, *folder.glob("pki/*.key"))} == {0o600}


@needs_proc
def test_etcd_opens_no_port_whatever_the_environment_or_the_path(start_server, tmp_path):
    settings = {"ETCD_LISTEN_METRICS_URLS": f"http://127.0.0.1:{free_port()}", "ETCD_NAME": "other"}
    server = start_server(data_dir=tmp_path / ("long é%41?#" * 12), env=settings)
    assert server.api.create(config_map("a")).status == 201
    held = {os.readlink(path) for path in Path(f"/proc/{etcd_of(server)}/fd").iterdir()}
    tables = [path.read_text().splitlines()[1:] for path in Path("/proc/net").glob("tcp*")]
    assert not held & {f"socket:[{row.split()[9]}]" for table in tables for row in table}
    server.stop()


async def test_a_relative_directory_and_a_clean_stop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with local_etcd(Path("data")) as target:
        assert target.startswith("unix:/")
    with locked(tmp_path / "data" / "etcd" / "server.lock", wait=False):
        assert (tmp_path / "data" / "etcd" / "data" / "member").is_dir()


async def test_an_etcd_that_cannot_start_is_explained(tmp_path):
    (tmp_path / "etcd").mkdir()
    (tmp_path / "etcd" / "data").write_text("not a folder")
    with pytest.raises(SetupError, match=r"etcd exited with status \d+: see .*etcd\.log"):
        async with local_etcd(tmp_path):
            pass
    assert "not a directory" in (tmp_path / "etcd" / "etcd.log").read_text()
