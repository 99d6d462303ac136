import os
import shutil
import subprocess
from pathlib import Path

from apiplane.tether import Tethered
from tests.support.inner_pytest import PYTEST, pytest_environment, run_pytest
from tests.support.servers import ROOT


def test_a_run_that_does_not_use_it_imports_nothing_more(tmp_path):
    (tmp_path / "test_it.py").write_text(
        "import sys\n"
        "def test():\n"
        "    roots = ('apiplane', 'apiserver', 'aiohttp', 'msgspec', 'yaml')\n"
        "    loaded = sorted(name for name in sys.modules if name.startswith(roots))\n"
        "    assert loaded == ['apiplane', 'apiplane.testing', 'apiplane.testing.plugin']\n"
    )
    assert "1 passed" in run_pytest(tmp_path)


def test_the_kopf_example_passes(tmp_path):
    project = shutil.copytree(ROOT / "examples" / "kopf", tmp_path / "project")
    assert "2 passed" in run_pytest(project)


def test_each_xdist_worker_has_a_server_whatever_the_environment_says(tmp_path):
    (tmp_path / "test_it.py").write_text(
        "import os, pathlib\n"
        "def test(apiplane_cluster, worker_id):\n"
        "    assert os.environ['KUBECONFIG'] == str(apiplane_cluster.kubeconfig)\n"
        "    assert 'KUBERNETES_SERVICE_HOST' not in os.environ\n"
        "    pathlib.Path(f'{worker_id}.url').write_text(apiplane_cluster.url)\n"
    )
    variables = {"APIPLANE_ETCD_SERVERS": "not a URL://", "KUBERNETES_SERVICE_HOST": "127.0.0.1"}
    run_pytest(tmp_path, "-p", "xdist.plugin", "-n2", "--dist=each", **variables)
    assert len({file.read_text() for file in tmp_path.glob("*.url")}) == 2


def _descendants(pid):
    lines = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid="], text=True).splitlines()
    parents = dict(map(int, line.split()) for line in lines)
    found = [pid]
    for each in found:
        found += (child for child, parent in parents.items() if parent == each)
    return found


def _alive(pids):
    listing = ["ps", "-o", "stat=,args=", "-p", ",".join(map(str, pids))]
    lines = subprocess.run(listing, capture_output=True, text=True).stdout.splitlines()
    return [line for line in lines if not line.lstrip().startswith("Z")]


def test_nothing_is_left_when_pytest_is_killed(tmp_path, eventually):
    (tmp_path / "test_it.py").write_text(
        "import pathlib, signal\n"
        "def test(apiplane_cluster):\n"
        "    with apiplane_cluster.running('sleep', '600'):\n"
        "        pathlib.Path('where').write_text(str(apiplane_cluster.kubeconfig.parent))\n"
        "        signal.pause()\n"
    )
    run = Tethered(PYTEST, tmp_path / "log", cwd=tmp_path, env=pytest_environment())
    try:
        folder = Path(eventually((tmp_path / "where").read_text))
        family = _descendants(run.pid)
        assert folder.is_dir()
        assert all(any(word in line for line in _alive(family)) for word in ("etcd", "sleep 600"))
        os.kill(run.pid, 9)
        eventually(lambda: not folder.exists())
    finally:
        run.stop(0)
    eventually(lambda: not _alive(family))
