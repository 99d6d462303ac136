"""`apiplane backup` and `restore`, on real servers."""

import base64
import gzip
import io
import json
import subprocess
import threading

import grpc
import pytest
from aetcd import rpc

from apiplane.api.errors import SetupError
from apiplane.storage.etcd import EtcdConfig
from apiplane.storage.etcd.transfer import Import
from apiplane.storage.record import Key
from apiserver.backup import back_up, restore
from apiserver.host.credentials import Credentials
from apiserver.host.deployment import Deployment
from apiserver.host.keyring import Keyring
from tests.support.identities import account, token_for, whoami
from tests.support.manifests import config_map, widget, widget_crd
from tests.support.records import document
from tests.support.servers import APIPLANE, environment, run_apiplane
from tests.support.waiting import eventually

SECRET = {
    "apiVersion": "v1",
    "kind": "Secret",
    "metadata": {"name": "s"},
    "stringData": {"password": "swordfish"},
}
KEYS = [Key("a", f"n{number:03}") for number in range(250)]


def version(obj):
    return int(obj["metadata"]["resourceVersion"])


def unversioned(obj):
    return obj | {"metadata": obj["metadata"] | {"resourceVersion": ""}}


def stored_values(backup):
    lines = map(json.loads, gzip.decompress(backup).splitlines())
    return {line["key"]: base64.b64decode(line["value"]) for line in lines if "key" in line}


def test_a_local_server_comes_back_on_a_cluster(start_server, etcd, etcd_prefix, tmp_path):
    old = start_server()
    old.api.install_crd(widget_crd("example.com"))
    manifests = [SECRET, widget("example.com", "w", n=1), config_map("big", pad="x" * 900_000)]
    originals = [old.api.create(manifest).ok() for manifest in manifests]
    old.api.create(account()).ok()
    token = token_for(old.api)
    file = tmp_path / "backup.gz"
    assert run_apiplane("backup", file, f"--data-dir={old.data_dir}").returncode == 0
    assert file.stat().st_mode & 0o777 == 0o600
    assert b"c3dvcmRmaXNo" not in stored_values(file.read_bytes())["core/secrets/default/s"]
    later = old.api.create(config_map("later")).ok()

    refused = run_apiplane("restore", file, f"--data-dir={old.data_dir}")
    assert (refused.returncode, "already has data" in refused.stderr) == (1, True)
    assert old.api.get(later).status == 200

    variables = {
        "APIPLANE_DATA_DIR": str(tmp_path / "new"),
        "APIPLANE_ETCD_SERVERS": etcd.url,
        "APIPLANE_ETCD_PREFIX": etcd_prefix,
    }
    command = [*APIPLANE, "restore", "-"]
    subprocess.run(command, input=file.read_bytes(), env=environment(**variables), check=True)
    new = start_server(data_dir=tmp_path / "new", env=variables)
    assert new.ca_file.read_bytes() == old.ca_file.read_bytes()
    assert whoami(new.api.with_token(token))["username"].endswith(":robot")
    for original in originals:
        restored = new.api.get(original).ok()
        assert unversioned(restored) == unversioned(original)
        assert version(restored) > version(later)
        assert new.api.update(original).status == 409
        new.api.edit(restored, lambda obj: obj["metadata"].update(labels={"a": "b"})).ok()
    assert new.api.get(later).status == 404
    with new.api.watch(new.api.collection(later), resourceVersion=version(later)) as events:
        assert next(events)["object"]["code"] == 410


def test_a_backup_taken_under_writes_is_of_one_moment(server, api):
    """The two counters are far apart in etcd, and the later one is always written second."""
    for number in range(200):
        api.create(config_map(f"m{number}")).ok()
    counters = [api.create(config_map(name, n="0")).ok() for name in ("a", "z")]
    finished = threading.Event()

    def count():
        number = 0
        while not finished.is_set():
            number += 1
            for counter in counters:
                api.patch(counter, {"data": {"n": str(number)}}).ok()

    (writer := threading.Thread(target=count)).start()
    try:
        eventually(lambda: api.get(counters[1]).ok()["data"]["n"] != "0")
        command = [*APIPLANE, "backup", "-", f"--data-dir={server.data_dir}"]
        values = stored_values(subprocess.check_output(command, env=environment()))
    finally:
        finished.set()
        writer.join()
    first, second = (
        int(json.loads(values[f"core/configmaps/{api.namespace}/{name}"][6:])["data"]["n"])
        for name in ("a", "z")
    )
    assert 0 < second <= first <= second + 1


@pytest.fixture
def deployments(etcd, etcd_prefix, tmp_path):
    """One to back up, and an empty one."""
    Credentials.load(tmp_path / "old", [])
    return [
        Deployment(tmp_path / name, EtcdConfig(etcd.urls, f"{etcd_prefix}/{name}", patience=60))
        for name in ("old", "new")
    ]


@pytest.fixture
async def backup(deployments):
    async with deployments[0].open_store() as store:
        for key in KEYS:
            await store.storage("", "secrets").put(key, document(key), 0)
    await back_up(deployments[0], output := io.BytesIO())
    return output.getvalue()


def keys_of(etcd, deployment):
    prefix = deployment.etcd.prefix.encode()
    with grpc.insecure_channel(etcd.target) as channel:
        request = rpc.RangeRequest(key=prefix + b"/", range_end=prefix + b"0")
        return [kv.key for kv in rpc.KVStub(channel).Range(request).kvs]


async def test_a_file_that_is_not_a_whole_backup_changes_nothing(backup, deployments, etcd):
    header, *lines = gzip.decompress(backup).splitlines(keepends=True)
    middle = len(backup) // 2

    def with_header(**fields):
        return gzip.compress(
            b"".join([json.dumps(json.loads(header) | fields).encode(), b"\n", *lines])
        )

    for damaged, why in [
        (b"", "not a whole"),
        (b"some text", "not a whole"),
        (backup[:middle], "not a whole"),
        (backup[:-1], "not a whole"),
        (backup[:middle] + bytes([backup[middle] ^ 1]) + backup[middle + 1 :], "not a whole"),
        (backup + backup, "does not match"),
        (gzip.compress(header + b"".join(lines[:-1])), "ends too soon"),
        (gzip.compress(header + b"".join(lines[1:])), "does not match"),
        (with_header(pki={"../outside": ""}), "not a whole"),
        (with_header(apiplane_backup=2, pki=None), "has format 2"),
    ]:
        with pytest.raises(SetupError, match=why):
            await restore(deployments[1], io.BytesIO(damaged))
    assert not deployments[1].data_dir.exists()
    assert not keys_of(etcd, deployments[1])


async def test_an_interrupted_restore_is_not_served_and_can_be_repeated(
    backup, deployments, monkeypatch
):
    new = deployments[1]
    with monkeypatch.context() as patched:
        patched.delattr(Import, "finish")
        with pytest.raises(AttributeError, match="finish"):
            await restore(new, io.BytesIO(backup))
    with pytest.raises(SetupError, match="has not finished"):
        async with new.open_store():
            pass
    with pytest.raises(SetupError, match="has not finished"):
        await back_up(new, io.BytesIO())
    assert await restore(new, io.BytesIO(backup)) == len(KEYS)
    async with new.open_store() as store:
        records = store.storage("", "secrets").peek_all()
    assert [record.load()["metadata"]["name"] for record in records] == [key.name for key in KEYS]
    assert len({record.version for record in records}) == len(KEYS)


async def test_the_keys_of_another_deployment_are_left_alone(backup, deployments, etcd):
    old, new = deployments
    theirs = Credentials.load(new.data_dir, [])
    with pytest.raises(SetupError, match="keys of another deployment"):
        await restore(new, io.BytesIO(backup))
    assert Credentials.load(new.data_dir, []) == theirs
    assert not keys_of(etcd, new)
    with pytest.raises(SetupError, match="encrypted Secrets"):
        await back_up(Deployment(new.data_dir, old.etcd), io.BytesIO())


async def test_keys_made_since_the_backup_are_kept(backup, deployments):
    old, new = deployments
    (keyring := Keyring(old.data_dir)).add_key()
    keys = keyring.path.read_bytes()
    await restore(Deployment(old.data_dir, new.etcd), io.BytesIO(backup))
    assert keyring.path.read_bytes() == keys


def test_a_backup_that_fails_leaves_the_earlier_one(deployments, etcd, tmp_path):
    (file := tmp_path / "out" / "backup.gz").parent.mkdir()
    file.write_text("earlier")
    for flags, why in [([], "holds no etcd"), (etcd.flags("/nothing-here"), "has no data under")]:
        failed = run_apiplane("backup", file, f"--data-dir={deployments[0].data_dir}", *flags)
        assert (failed.returncode, why in failed.stderr) == (1, True)
    assert [each.read_text() for each in file.parent.iterdir()] == ["earlier"]
