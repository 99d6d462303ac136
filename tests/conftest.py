"""Fixtures with real servers. Each starts when a test first asks for it.

The session's servers are shared, so a test keeps to its own namespace and API groups. A test that
stops or misconfigures a server makes its own with `start_server`.
"""

import contextlib
import os
import signal
from pathlib import Path

import pytest

from tests.support import waiting
from tests.support.differential import Both
from tests.support.etcd import Etcd
from tests.support.extensions import TRANSPORTS, extension_starter
from tests.support.kubectl import Kubectl
from tests.support.manifests import fresh_name
from tests.support.servers import Reference, Server

# A shell starts background jobs with SIGINT ignored, and programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@contextlib.contextmanager
def _starter(service_class, tmp_path_factory):
    """A function that starts services, each in a folder of its own. All are killed at the end."""
    with contextlib.ExitStack() as stack:

        def start(*flags, **options):
            folder = tmp_path_factory.mktemp(service_class.__name__.lower())
            service = service_class(folder, *flags, **options)
            stack.callback(service.kill)
            return service.start()

        yield start


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """`apiplane serve` on its own local etcd."""
    with _starter(Server, tmp_path_factory) as start:
        yield start()


@pytest.fixture
def start_server(tmp_path_factory):
    """`start_server(*flags, data_dir=None, env=None)`. For replicas:

    first = start_server(*etcd.flags(etcd_prefix))
    second = start_server(*etcd.flags(etcd_prefix), data_dir=first.data_dir)
    """
    with _starter(Server, tmp_path_factory) as start:
        yield start


@pytest.fixture(scope="session")
def etcd(tmp_path_factory):
    """One member. Use it under `etcd_prefix`; to compact, fill or stop etcd, use `start_etcd`."""
    with _starter(Etcd, tmp_path_factory) as start:
        yield start()


@pytest.fixture
def etcd_prefix():
    return f"/{fresh_name()}"


@pytest.fixture
def start_etcd(tmp_path_factory):
    """`start_etcd(*flags, members=1, tls=False)`"""
    with _starter(Etcd, tmp_path_factory) as start:
        yield start


@pytest.fixture(scope="session")
def reference(tmp_path_factory):
    """kube-apiserver on its own etcd."""
    with _starter(Etcd, tmp_path_factory) as etcd, _starter(Reference, tmp_path_factory) as start:
        # On conda-forge's etcd, which is older than 3.4.31, the watch cache cannot learn that it is
        # current, and fails every watch that names no resourceVersion.
        yield start(*etcd().flags("/registry"), "--watch-cache=false")


@pytest.fixture
def namespace(server):
    """The name of a new namespace on `server`."""
    return server.api.create_namespace(fresh_name())


@pytest.fixture
def api(server, namespace):
    """The admin's client of `server`, within `namespace`."""
    return server.api.within(namespace)


@pytest.fixture
def kubectl(server, namespace, tmp_path_factory):
    """kubectl as the admin of `server`, within `namespace`."""
    return Kubectl(server.kubeconfig, tmp_path_factory.mktemp("kubectl"), namespace)


@pytest.fixture(scope="module", params=TRANSPORTS)
def transport(request):
    """Runs a test once for each way of reaching an extension."""
    return request.param


@pytest.fixture
def start_extension(tmp_path_factory):
    """`start_extension(server, transport, *flags, program=AVIARY)`: an SDK server, registered."""
    with extension_starter(tmp_path_factory) as start:
        yield start


@pytest.fixture(scope="module")
def extension(server, transport, tmp_path_factory):
    """`tests/support/aviary.py` behind `server`, in a group of its own."""
    with extension_starter(tmp_path_factory) as start:
        yield start(server, transport)


@pytest.fixture
def both(server, reference):
    """The differential harness: see `tests.support.differential`."""
    return Both(server.api, reference.api, fresh_name())


@pytest.fixture(scope="session")
def corpus():
    """Other projects' CRDs and manifests, which are not ours to distribute."""
    if not (folder := os.environ.get("APIPLANE_CORPUS")):
        pytest.skip("APIPLANE_CORPUS is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def eventually():
    return waiting.eventually
