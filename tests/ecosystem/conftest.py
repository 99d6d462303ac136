"""Clients that others wrote, unchanged, on one server that runs Pods and their controllers."""

import os

import pytest

from apiserver.host import programs
from tests.support.manifests import fresh_name, widget_crd
from tests.support.processes import installed
from tests.support.servers import Server

_COUNT = {"type": "integer"}
_WIDGET = {
    "type": "object",
    "properties": {
        "spec": {
            "type": "object",
            "properties": {
                "size": _COUNT | {"minimum": 1},
                "colour": {"type": "string", "default": "grey"},
            },
        },
        "status": {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
    },
}


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    """Stands in for the session's server, so `api`, `kubectl` and `namespace` use it too."""
    installed(programs.BUBBLEWRAP, programs.find_or_install)
    server = Server(tmp_path_factory.mktemp("ecosystem"), "--with=runner,workloads,timeseries")
    with server.running():
        yield server


@pytest.fixture
def namespace(server):
    """Deleted afterwards, which ends its Pods."""
    name = server.api.create_namespace(fresh_name())
    yield name
    server.api.delete(f"/api/v1/namespaces/{name}").ok()


@pytest.fixture(scope="package")
def group(server):
    """The API group of Widgets, which have a size, a colour and a status."""
    group = "ecosystem.example.com"
    columns = [{"name": "Colour", "type": "string", "jsonPath": ".spec.colour"}]
    version = {"subresources": {"status": {}}, "additionalPrinterColumns": columns}
    server.api.install_crd(widget_crd(group, _WIDGET, **version))
    return group


@pytest.fixture
def client_env(server, tmp_path):
    """An environment in which a program finds this server, and nothing of the user's."""
    return {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "KUBECONFIG": str(server.kubeconfig)}
