"""The table, normalization and protobuf against kube-apiserver's own codecs.

Objects are planted in its etcd, from which it reads JSON and protobuf alike without validating,
so every field of every stored kind can be tried.
"""

import contextlib
import http.client
import json
from base64 import b64encode
from pathlib import Path

import pytest

from apiplane.api.objects import clone, dig, encode, join_api_version
from apiplane.api.request import PROTOBUF
from apiplane.schema import protobuf
from apiplane.schema.builtin import builtin_schema
from scripts import derive_kinds
from tests.schema.populated import STORED, normalized, populated
from tests.support.servers import Reference

PREFIX = "/planted"
FOLDERS = {
    "apiservices": "apiregistration.k8s.io/apiservices",
    "customresourcedefinitions": "apiextensions.k8s.io/customresourcedefinitions",
    "endpoints": "services/endpoints",
    "ingresses": "ingress",
    "nodes": "minions",
    "replicationcontrollers": "controllers",
    "services": "services/specs",
}


def blank(resource):
    metadata = {"name": "planted"} | ({"namespace": "default"} if resource.namespaced else {})
    api_version = join_api_version(resource.group, resource.version)
    return {"apiVersion": api_version, "kind": resource.kind, "metadata": metadata}


def samples(resource):
    empty = blank(resource)
    for zeros in (False, True):
        obj = populated(empty["apiVersion"], resource.kind, zeros=zeros)
        obj["metadata"] |= empty["metadata"]
        yield obj
    yield normalized(empty)


@pytest.fixture(scope="module")
def revisions(etcd):
    """By type, where in etcd's history each sample stands: as JSON, and as our protobuf.

    Each is deleted at once. The controllers of a server that starts later never meet it.
    """

    def call(method, **fields):
        body = {name: b64encode(value).decode() for name, value in fields.items()}
        connection.request("POST", f"/v3/kv/{method}", json.dumps(body))
        return json.load(connection.getresponse())["header"]["revision"]

    def plant(resource, data):
        folder = FOLDERS.get(resource.plural, resource.plural)
        key = f"{PREFIX}/{folder}/{'default/' * resource.namespaced}planted".encode()
        revision = call("put", key=key, value=data)
        call("deleterange", key=key)
        return revision

    with contextlib.closing(http.client.HTTPConnection(etcd.target)) as connection:
        return {
            resource.type_name: [
                (plant(resource, encode(obj)), plant(resource, protobuf.encode(normalized(obj))))
                for obj in samples(resource)
            ]
            for resource in STORED
        }


@pytest.fixture(scope="module")
def reader(etcd, revisions, tmp_path_factory):
    flags = [*etcd.flags(PREFIX), "--watch-cache=false", "--etcd-compaction-interval=0"]
    server = Reference(tmp_path_factory.mktemp("reader"), *flags)
    try:
        yield server.start()
    finally:
        server.kill()


def only_item(listing):
    (item,) = clone(listing["items"])
    del item["metadata"]["resourceVersion"]
    return item


@pytest.mark.parametrize("resource", STORED, ids=lambda resource: resource.type_name)
def test_stored_kind(reader, revisions, resource):
    path = reader.api.collection(blank(resource))

    def read(revision, **options):
        return reader.api.get(
            path, resourceVersion=revision, resourceVersionMatch="Exact", **options
        )

    for as_json, as_protobuf in revisions[resource.type_name]:
        from_json, from_protobuf = read(as_json).ok(), read(as_protobuf).ok()
        their_protobuf = read(as_protobuf, headers={"Accept": PROTOBUF}).body
        theirs = only_item(from_json)
        assert only_item(from_protobuf) == theirs
        for claim in dig(from_protobuf["items"][0], "spec", "volumeClaimTemplates") or ():
            del claim["apiVersion"], claim["kind"]  # Protobuf has no place for these.
        assert protobuf.decode(their_protobuf) == from_protobuf

        ours = clone(theirs)
        assert builtin_schema(resource.type_name).normalize(ours) == []
        assert ours == theirs


def test_the_table_is_in_step(reader):
    derived = derive_kinds.derive(Path(reader.command[0]), lambda path: reader.api.get(path).ok())
    assert derived == json.loads(derive_kinds.TABLE.read_text())
