"""Opens what the first release stored. The files in formats/ are never changed, only added to."""

import base64
import json
import shutil
from pathlib import Path

import grpc
import pytest
from aetcd import rpc

from aggregator.servers.timeseries.samples import END_OF_TIME, Query, Samples
from apiplane.storage.etcd import EtcdConfig
from apiplane.storage.record import Key
from apiplane.storage.sqlite import SqliteStorage
from apiserver.backup import restore
from apiserver.host.deployment import Deployment
from tests.support.manifests import config_map, widget
from tests.support.records import version_of

FORMATS = Path(__file__).with_name("formats")


def check_served(server):
    api = server.api.within("fixture")
    assert api.get(config_map("plain")).ok()["data"] == {"greeting": "héllo"}
    secret = api.get("/api/v1/namespaces/fixture/secrets/sealed").ok()
    assert base64.b64decode(secret["data"]["password"]) == b"swordfish"
    assert api.patch(widget("example.com", "one"), {"spec": {"n": 1}}).ok()["spec"] == {
        "size": 3,
        "n": 1,
    }


@pytest.mark.parametrize("name", ["etcd-1.json"])
def test_keys_and_values_in_etcd(name, etcd, etcd_prefix, start_server, tmp_path):
    """The file has each byte of a value as one character."""
    entries = json.loads((FORMATS / name).read_text())
    with grpc.insecure_channel(etcd.target) as channel:
        for key in sorted(entries, key="head".__eq__):
            value = entries[key].encode("latin-1")
            rpc.KVStub(channel).Put(
                rpc.PutRequest(key=f"{etcd_prefix}/{key}".encode(), value=value)
            )
    (tmp_path / "pki").mkdir()
    shutil.copy(FORMATS / "encryption-keys", tmp_path / "pki")
    check_served(start_server(*etcd.flags(etcd_prefix), data_dir=tmp_path))


@pytest.mark.parametrize("name", ["backup-1.gz"])
async def test_a_backup(name, start_server, tmp_path):
    with (FORMATS / name).open("rb") as file:
        await restore(Deployment(tmp_path, EtcdConfig([])), file)
    check_served(start_server(data_dir=tmp_path))


async def test_the_high_water_file(tmp_path):
    shutil.copy(FORMATS / "high-water-89a24d0e4fe8", tmp_path)
    (tmp_path / "pki").mkdir()
    async with Deployment(tmp_path, EtcdConfig([])).open_store() as store:
        assert await version_of(store.storage("", "pods")) > 5_000_000_000_000_000_999


@pytest.mark.parametrize("name", ["objects-1.sqlite"])
async def test_an_extensions_objects(name, tmp_path):
    await (storage := SqliteStorage(shutil.copy(FORMATS / name, tmp_path))).open()
    assert (await storage.get(Key("fixture", "one"))).load()["size"] == 3
    await storage.close()


@pytest.mark.parametrize("name", ["samples-1.sqlite"])
async def test_samples(name, tmp_path):
    async with (samples := Samples(Path(shutil.copy(FORMATS / name, tmp_path)))).opened():
        found = await samples.find("uid-1", Query(0, END_OF_TIME, limit=10))
    assert found.points == [(1_000_000, 1.5), (2_000_000, 2.5)]
