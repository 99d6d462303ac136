import json

import pytest

from apiplane import MemoryStorage, NotFound, Object, Server, SetupError
from apiplane.client import load_kubeconfig
from apiplane.testing import control_plane
from tests.support.extensions import TRANSPORTS
from tests.support.servers import ROOT

CRONTAB = ROOT / "examples" / "crontab"


class Pebble(Object, group="beach.example.com"):
    colour: str = "grey"


def _manifest(kind, name, api_version="v1", **metadata):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **metadata}}


@pytest.fixture(scope="module")
def plane():
    with control_plane() as plane:
        yield plane
    assert not plane.kubeconfig.parent.parent.exists()


@pytest.fixture
def cluster(plane):
    with plane.new_namespace() as cluster:
        yield cluster


def test_a_namespace_is_in_the_kubeconfig_and_goes_with_its_content(plane):
    with plane.new_namespace() as cluster:
        assert load_kubeconfig(cluster.kubeconfig).namespace == cluster.namespace
        (applied,) = cluster.apply(_manifest("ConfigMap", "mine"))
        assert applied["metadata"]["namespace"] == cluster.namespace
        with pytest.raises(NotFound):
            plane.get("cm", "mine")
    plane.wait_until_gone("namespace", cluster.namespace)
    assert cluster.get_all("cm") == []


def test_install_crds_takes_only_the_definitions_of_a_folder(cluster):
    (crd,) = cluster.install_crds(CRONTAB)
    assert crd["metadata"]["name"] == "crontabs.stable.example.com"
    assert cluster.get_all("crontabs") == []
    cluster.apply(str(CRONTAB / "nightly.yaml"))
    assert cluster.get("ct", "nightly")["spec"]["command"] == "backup --all"
    with pytest.raises(SetupError, match="found no CustomResourceDefinition"):
        cluster.install_crds(CRONTAB / "nightly.yaml")


def test_files_are_read_as_users_save_them(cluster, tmp_path):
    listed = {"kind": "List", "items": [_manifest("ConfigMap", name) for name in "ab"]}
    file = tmp_path / "maps.yaml"
    file.write_bytes(f"\ufeff# maps\r\n---\r\n---\r\n{json.dumps(listed)}\r\n".encode())
    assert [each["metadata"]["name"] for each in cluster.apply(file)] == ["a", "b"]
    file.write_text("kind: ConfigMap\n")
    with pytest.raises(SetupError, match=r"maps\.yaml needs an apiVersion"):
        cluster.apply(file)


def test_a_wait_that_fails_shows_the_object(cluster):
    with pytest.raises(AssertionError, match="ConfigMap late does not exist"):
        cluster.wait_for("cm", "late", timeout=0)
    cluster.apply(_manifest("ConfigMap", "late", finalizers=["example.com/hold"]))
    with pytest.raises(AssertionError, match=r"example\.com/hold"):
        cluster.wait_for("cm", "late", lambda obj: obj["data"]["absent"], timeout=0)
    cluster.delete("cm", "late")
    with pytest.raises(AssertionError, match="deletionTimestamp"):
        cluster.wait_until_gone("cm", "late", timeout=0)


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_a_server_is_mounted_and_then_unregistered(cluster, transport):
    server = Server()
    server.add(Pebble, storage=MemoryStorage())
    with cluster.mount(server, transport):
        (pebble,) = cluster.apply(_manifest("Pebble", "flat", "beach.example.com/v1"))
        assert pebble["colour"] == "grey"
    with pytest.raises(NotFound):
        cluster.get("apiservice", "v1.beach.example.com")


def test_what_keeps_a_server_from_being_mounted_is_raised(cluster):
    with pytest.raises(SetupError, match="has no kinds"), cluster.mount(Server()):
        pass


def test_a_server_that_does_not_start_says_why():
    with pytest.raises(SetupError, match="--no-such-flag"), control_plane("--no-such-flag"):
        pass
