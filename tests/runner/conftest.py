"""A runner claims every Pod, so these tests have a server of their own."""

import pytest

from apiserver.host import programs
from tests.runner.cluster import Cluster
from tests.support.processes import installed
from tests.support.servers import Server


@pytest.fixture(scope="session")
def bubblewrap():
    return installed(programs.BUBBLEWRAP, programs.find_or_install)


@pytest.fixture(scope="session")
def runner_server(tmp_path_factory, bubblewrap):
    """`apiplane serve --with runner`, with a variable that no Pod may see."""
    flags = "--with=runner --node-name=main --node-labels=disk=ssd"
    server = Server(tmp_path_factory.mktemp("runner"), flags, env={"SERVER_SECRET": "hunter2"})
    with server.running():
        yield server


@pytest.fixture
def cluster(runner_server, tmp_path):
    """A new namespace on `runner_server`. Its Pods are removed afterwards."""
    cluster = Cluster(runner_server, tmp_path)
    yield cluster
    cluster.api.delete(cluster.pods, {"gracePeriodSeconds": 0}).ok()
