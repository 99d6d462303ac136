"""The first test needs the network: it installs etcd from conda-forge into an empty cache."""

import asyncio
import subprocess

import pytest

from apiplane.api.errors import SetupError
from apiserver.host import programs


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def downloads(monkeypatch):
    """Stands in for the network. The first download breaks off halfway."""
    prefixes = []

    async def download(program, prefix):
        prefixes.append(prefix)
        (prefix / "bin").mkdir(parents=True)
        await asyncio.sleep(0)
        if len(prefixes) == 1:
            raise RuntimeError("connection\nreset")
        (prefix / "bin" / program.name).touch()

    monkeypatch.setattr(programs, "_download", download)
    return prefixes


def test_a_server_with_no_etcd_on_its_path_installs_one_once(start_server, cache, tmp_path):
    server = start_server(env={"PATH": str(tmp_path)})
    [etcd] = cache.glob("apiplane/programs/*/bin/etcd")
    assert subprocess.check_output([etcd, "--version"]).startswith(b"etcd Version: 3.")
    assert server.restart().output.count("Installing etcd from conda-forge") == 1


async def test_a_broken_download_is_explained_and_concurrent_callers_share_the_next(downloads):
    with pytest.raises(SetupError, match="cannot install etcd from conda-forge: connection reset"):
        await programs.install(programs.ETCD)
    [path] = set(await asyncio.gather(*(programs.install(programs.ETCD) for _ in range(4))))
    assert path.exists()
    assert len(downloads) == 2


async def test_a_program_on_the_path_is_preferred(downloads, tmp_path, monkeypatch):
    (tmp_path / "etcd").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert await programs.find_or_install(programs.ETCD) == tmp_path / "etcd"
    assert downloads == []
