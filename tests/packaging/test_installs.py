"""Each way of installing runs the main job, outside the checkout and with no etcd on PATH.

Both install the last commit. The wheel gets the oldest dependencies that pyproject.toml allows,
and the other way the newest.
"""

import os
import shutil
import subprocess
import sys
import tomllib
import zipfile

import pytest

from apiplane import __version__
from apiplane.tether import Tethered
from apiserver.host import programs
from tests.support.processes import installed
from tests.support.servers import ROOT

pytestmark = [pytest.mark.packaging, pytest.mark.timeout(900)]

PACKAGES = ("aggregator", "apiplane", "apiserver")


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command}:\n{done.stdout}{done.stderr}"
    return done.stdout


def wheel(pip, folder):
    source = folder / "source"
    run("git", "clone", ROOT, source)
    run(pip, "wheel", "--no-deps", "--wheel-dir", folder, source)
    (built,) = folder.glob("*.whl")
    with zipfile.ZipFile(built) as archive:
        names = set(archive.namelist())
    metadata = {name for name in names if name.startswith(f"apiplane-{__version__}.dist-info/")}
    assert names - metadata == set(run("git", "ls-files", *PACKAGES, cwd=source).splitlines())
    assert {f"{package}/py.typed" for package in PACKAGES} <= names
    assert any(name.endswith("/LICENSE") for name in metadata)
    project = tomllib.loads((source / "pyproject.toml").read_text())["project"]
    shutil.rmtree(source)
    return [built, *(each.replace(">=", "==") for each in project["dependencies"])]


def git(pip, folder):
    return [f"git+{ROOT.as_uri()}"]


@pytest.mark.parametrize("requirements", [wheel, git])
def test_an_install_runs_the_main_job(requirements, tmp_path, eventually):
    tools, work = tmp_path / "venv" / "bin", tmp_path / "work"
    run(sys.executable, "-m", "venv", tools.parent)
    run(tools / "pip", "install", "pytest", *requirements(tools / "pip", tmp_path), cwd=tmp_path)
    (tools / "kubectl").symlink_to(installed(programs.KUBECTL))
    shutil.copytree(ROOT / "examples", work)
    env = {key: value for key, value in os.environ.items() if not key.startswith("PYTHON")}
    env |= {
        "PATH": str(tools),
        "KUBECONFIG": str(work / ".data" / "admin.kubeconfig"),
        "KUBECACHEDIR": str(tmp_path / "kubectl"),
        # An empty cache, so that etcd is downloaded.
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
    }

    def typed(line, folder=work):
        return run(*line.split(), cwd=folder, env=env)

    def start(line, announcement):
        log = tmp_path / f"{len(started)}.log"
        started.append(process := Tethered(line.split(), log, cwd=work, env=env))
        eventually(lambda: announcement in log.read_text() or process.poll() is not None, 300)
        assert process.poll() is None, log.read_text()

    started = []
    try:
        assert typed("apiplane --version") == f"apiplane {__version__}\n"
        start("apiplane serve --secure-port 0 --with timeseries", "is ready at")
        typed("kubectl apply -f crontab/crd.yaml")
        typed("kubectl apply -f crontab/nightly.yaml")
        assert "nightly" in typed("kubectl get crontabs")
        assert "replicas" in typed("kubectl explain deployment.spec")
        start("python parrots.py --transport grpc", "available")
        typed("kubectl apply -f polly.yaml")
        phrase = typed("kubectl get parrot polly -o jsonpath={.spec.phrase}")
        assert typed("kubectl apiplane logs parrot/polly") == f"{phrase}\n"
        assert "v1.zoo.example.com" in typed("apiplane status")
        assert "PASSED" in typed("apiplane loadtest --duration 1 --report load.html")
        assert "<svg" in (work / "load.html").read_text()
        typed("apiplane new night-owl")
        assert "3 passed" in typed("pytest", work / "night-owl")
    finally:
        for process in reversed(started):
            process.stop(30)
