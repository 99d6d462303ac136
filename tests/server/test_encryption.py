"""Secrets in etcd, as someone who can read or write etcd finds them."""

import base64
import os

import grpc
import pytest
from aetcd import rpc

from tests.support.servers import run_apiplane
from tests.support.waiting import eventually

PASSWORD = "correct horse"
ENCODED = base64.b64encode(PASSWORD.encode())


def secret(name, **fields):
    head = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}}
    return head | {"stringData": {"password": PASSWORD}, **fields}


@pytest.fixture
def flags(etcd, etcd_prefix):
    return etcd.flags(etcd_prefix)


@pytest.fixture
def stored(etcd, etcd_prefix):
    """`stored(name)` reads a Secret's value in etcd, and `stored(name, value)` writes it."""
    with grpc.insecure_channel(etcd.target) as channel:
        kv = rpc.KVStub(channel)

        def access(name, value=None):
            key = f"{etcd_prefix}/core/secrets/default/{name}".encode()
            if value:
                kv.Put(rpc.PutRequest(key=key, value=value))
            return kv.Range(rpc.RangeRequest(key=key)).kvs[0].value

        yield access


def test_a_secret_is_unreadable_in_etcd_and_cannot_be_moved(start_server, flags, stored):
    server = start_server(*flags)
    server.api.create(secret("a")).ok()
    assert ENCODED not in stored("a")
    assert b"password" not in stored("a")
    assert (server.data_dir / "pki" / "encryption-keys").stat().st_mode & 0o077 == 0
    stored("b", stored("a"))
    eventually(lambda: server.api.get(secret("b")).status == 500)
    assert server.api.get(secret("a")).ok()["data"] == {"password": ENCODED.decode()}


def test_a_missing_or_wrong_key_stops_the_start_and_loses_nothing(start_server, flags):
    server = start_server(*flags)
    created = server.api.create(secret("a")).ok()
    server.stop()
    file = server.data_dir / "pki" / "encryption-keys"
    keys = file.read_bytes()
    file.unlink()
    for content, complaint in [
        (None, "is missing"),
        (base64.b64encode(os.urandom(32)), "does not hold their key"),
        (b"c2hvcnQ=", "32 bytes"),
    ]:
        if content:
            file.write_bytes(content)
        done = run_apiplane("serve", "--data-dir", server.data_dir, "--secure-port", 0, *flags)
        assert done.returncode == 1
        assert complaint in done.stderr
        assert file.exists() == bool(content)
    file.write_bytes(b"\xef\xbb\xbf" + keys.replace(b"\n", b"\r\n"))
    assert server.start().api.get(created).ok() == created


def test_rotation_reaches_every_secret_and_replica(start_server, flags, stored):
    first = start_server(*flags)
    second = start_server(*flags, data_dir=first.data_dir)
    made = [first.api.create(each).ok() for each in (secret("a"), secret("b", immutable=True))]
    old_label = stored("a")[6:30]
    assert "2 Secrets" in run_apiplane("rotate-key", "--data-dir", first.data_dir).stdout
    made.append(first.api.create(secret("c")).ok())
    assert len({old_label, *(stored(name)[6:30] for name in "abc")}) == 2
    assert all(old_label not in stored(name) for name in "abc")

    file = first.data_dir / "pki" / "encryption-keys"
    file.write_text(file.read_text().split()[-1])
    for api in (first.restart().api, second.api):
        assert all(api.get(each).ok()["data"] == each["data"] for each in made)


def test_a_replica_with_other_keys_writes_no_secret(start_server, flags):
    first, stranger = start_server(*flags), start_server(*flags)
    first.api.create(secret("a")).ok()
    assert stranger.api.get(secret("a")).status == 500
    assert "another replica" in stranger.api.create(secret("b")).json["message"]
