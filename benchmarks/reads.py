"""Rows that get and list."""

import gzip
import json
from urllib.parse import urlencode

import yaml

from apiplane.schema import protobuf
from benchmarks.work import Work, expect, expect_names, expect_size
from benchmarks.wrk import KEY, Request

_TABLE = "application/json;as=Table;v=v1;g=meta.k8s.io"
_PROTOBUF = "application/vnd.kubernetes.protobuf"


def get(target):
    def check(_, mean_size):
        reply = target.api.get(f"{target.collection}/object-0")
        expect("the object read", reply.ok()["spec"]["revision"], "0")
        expect_size(mean_size, reply)

    return Work(Request("GET", f"{target.collection}/object-{KEY}"), check)


def list_all(target):
    return _list(target, range(target.stored))


def list_by_label(target):
    return _list(target, range(3, target.stored, 10), labelSelector="shard=s3")


def list_by_field(target):
    return _list(target, range(3, target.stored, 10), fieldSelector="spec.nodeName=node-3")


def list_page(target):
    """The second of ten."""
    size = target.stored // 10
    token = target.api.get(target.collection, limit=size).ok()["metadata"]["continue"]
    numbers = sorted(range(target.stored), key=str)[size : 2 * size]
    return _list(target, numbers, limit=size, **{"continue": token})


def list_table(target):
    def rows(body):
        return [row["object"] for row in json.loads(body)["rows"]]

    return _list(target, range(target.stored), {"Accept": _TABLE}, rows)


def list_gzipped(target):
    def read(body):
        return json.loads(gzip.decompress(body))["items"] if body[0] != ord("{") else _items(body)

    return _list(target, range(target.stored), {"Accept-Encoding": "gzip"}, read)


def list_yaml(target):
    def read(body):
        return yaml.load(body, yaml.CSafeLoader)["items"]

    return _list(target, range(target.stored), {"Accept": "application/yaml"}, read)


def list_protobuf(target):
    def read(body):
        return protobuf.decode(body)["items"]

    return _list(target, range(target.stored), {"Accept": _PROTOBUF}, read)


def _items(body):
    return json.loads(body)["items"]


def _list(target, numbers, headers=None, read=_items, **query):
    path = f"{target.collection}?{urlencode(query)}".rstrip("?")

    def check(_, mean_size):
        reply = target.api.get(path, headers=headers)
        expect_names("the objects listed", read(reply.body), numbers)
        expect_size(mean_size, reply)

    return Work(Request("GET", path, headers=headers), check)
