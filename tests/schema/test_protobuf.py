import contextlib
import random

import pytest

from apiplane.api.errors import BadRequest
from apiplane.api.objects import clone, same
from apiplane.schema import protobuf
from apiplane.schema.builtin import table
from tests.schema.populated import normalized, populated

KINDS = [
    (api_version, kind)
    for api_version, kind in (name.rsplit("/", 1) for name in table.kinds())
    if kind not in ("Table", "WatchEvent")
]


def field(number, payload):
    size, length = len(payload), b""
    while size >= 0x80:
        size, length = size >> 7, length + bytes([size & 0x7F | 0x80])
    return bytes([number << 3 | 2]) + length + bytes([size]) + payload


def envelope(api_version, kind, raw):
    return b"k8s\0" + field(1, field(1, api_version) + field(2, kind)) + field(2, raw)


@pytest.mark.parametrize("zeros", [False, True])
def test_every_kind_survives_the_round_trip(zeros):
    for api_version, kind in KINDS:
        obj = normalized(populated(api_version, kind, zeros=zeros))
        assert same(protobuf.decode(protobuf.encode(clone(obj))), obj), kind


def test_unset_stays_unset():
    for api_version, kind in KINDS:
        obj = normalized({"apiVersion": api_version, "kind": kind})
        assert same(protobuf.decode(protobuf.encode(obj)), obj), kind


def test_a_null_time_in_a_map():
    status = {"disruptedPods": {"a": None}}
    obj = normalized({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "status": status})
    assert protobuf.decode(protobuf.encode(obj)) == obj


def test_supports():
    assert protobuf.supports("apps/v1", "DeploymentList")
    assert protobuf.supports("example.com/v9", "DeleteOptions")
    assert not protobuf.supports("meta.k8s.io/v1", "Table")
    assert not protobuf.supports("example.com/v1", "Pod")


def test_watch_frame():
    obj = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}
    inner = envelope(b"v1", b"ConfigMap", field(1, field(1, b"a")))
    event = field(1, b"ADDED") + field(2, field(1, inner))
    assert protobuf.encode_watch_event("ADDED", obj) == len(event).to_bytes(4) + event


def test_text_that_is_not_utf8_is_mended():
    data = envelope(b"v1", b"ConfigMap", field(2, field(1, b"k") + field(2, b"a\xff")))
    assert protobuf.decode(data)["data"] == {"k": "a\ufffd"}


def test_an_envelope_may_leave_its_kind_to_the_request():
    assert protobuf.decode(envelope(b"", b"", b""), "v1", "Secret")["kind"] == "Secret"


@pytest.mark.parametrize(
    ("data", "why"),
    [
        (b"", "not Kubernetes protobuf"),
        (b"k8s\0\x0a\x7f", "malformed"),
        (envelope(b"v1", b"Nothing", b""), "no kind"),
        (envelope(b"v1", b"Pod", field(1, field(8, b"\x08" + b"\xff" * 8 + b"\x7f"))), "a time"),
        (envelope(b"apps/v1", b"ControllerRevision", field(2, field(1, b"{"))), "not valid JSON"),
    ],
)
def test_refused(data, why):
    with pytest.raises(BadRequest, match=why):
        protobuf.decode(data)


def test_nesting_is_bounded():
    schema = {}
    for _ in range(150):
        schema = {"not": schema}
    definition = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "spec": {"versions": [{"schema": {"openAPIV3Schema": schema}}]},
    }
    with pytest.raises(BadRequest, match="levels deep"):
        protobuf.decode(protobuf.encode(definition))


def test_damaged_input_is_decoded_or_refused():
    pick = random.Random(0)
    decoded = 0
    for api_version, kind in KINDS:
        intact = protobuf.encode(populated(api_version, kind))
        for _ in range(10):
            data = bytearray(intact)
            data[pick.randrange(len(data))] = pick.randrange(256)
            with contextlib.suppress(BadRequest):
                obj = protobuf.decode(bytes(data))
                assert protobuf.decode(protobuf.encode(obj))["kind"] == obj["kind"]
                decoded += 1
    assert 0 < decoded < 10 * len(KINDS)
