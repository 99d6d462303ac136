"""The operator against a real control plane. The apiplane_* fixtures come with apiplane."""

import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
GREETING = {
    "apiVersion": "kopf.example.com/v1",
    "kind": "Greeting",
    "metadata": {"name": "morning"},
    "spec": {"to": "world"},
}


@pytest.fixture(scope="session", autouse=True)
def operator(apiplane_server):
    apiplane_server.install_crds(HERE / "crd.yaml")
    kopf = (sys.executable, "-m", "kopf", "run", "--standalone", "--all-namespaces")
    with apiplane_server.running(*kopf, HERE / "greeter.py"):
        yield


def test_the_card_follows_its_greeting(apiplane_cluster):
    apiplane_cluster.apply(GREETING)
    assert apiplane_cluster.wait_for("configmap", "morning")["data"] == {"text": "Hello, world"}

    apiplane_cluster.patch("greeting", "morning", {"spec": {"to": "moon"}})
    apiplane_cluster.wait_for("greeting", "morning", lambda it: it["status"]["greeted"] == "moon")
    assert apiplane_cluster.get("configmap", "morning")["data"] == {"text": "Hello, moon"}


def test_the_card_is_garbage_collected(apiplane_cluster):
    apiplane_cluster.apply(GREETING)
    apiplane_cluster.wait_for("configmap", "morning")
    apiplane_cluster.delete("greeting", "morning")
    apiplane_cluster.wait_until_gone("configmap", "morning")
