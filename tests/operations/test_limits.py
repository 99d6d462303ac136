"""Input past each stated limit, for each sort of kind, on a server whose memory is capped."""

import json
import resource
import sys

import pytest

from apiplane.api.encoding import MAX_BODY_BYTES, MAX_DEPTH, load_yaml
from apiplane.api.errors import MAX_CAUSES
from apiplane.schema import protobuf
from apiserver.kinds import checks
from tests.support.api import APPLY_PATCH, JSON_PATCH, MERGE_PATCH
from tests.support.extensions import extension_starter, fresh_group
from tests.support.manifests import config_map, fresh_name, widget, widget_crd
from tests.support.servers import Server

JSON, YAML, PROTOBUF = "application/json", "application/yaml", "application/vnd.kubernetes.protobuf"
MEMORY_CAP = 1 << 30

DEEP = b'{"a":' + b"[" * 100_000 + b"]" * 100_000 + b"}"
JUST_TOO_DEEP = b'{"a":' * (MAX_DEPTH + 1) + b"1" + b"}" * (MAX_DEPTH + 1)
LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
COPIES = [{"op": "copy", "from": "/metadata", "path": f"/metadata/x{n}"} for n in range(60)]
OVERSIZED = b" " * (MAX_BODY_BYTES + 1)
REFUSED = {
    **{f"size, {form}": ("POST", form, OVERSIZED, 413) for form in (JSON, YAML, PROTOBUF)},
    "size, patch": ("PATCH", MERGE_PATCH, OVERSIZED, 413),
    "nesting": ("POST", JSON, DEEP, 400),
    "nesting by one": ("PUT", JSON, JUST_TOO_DEEP, 400),
    "nesting, YAML": ("POST", YAML, b"a: " + b"[" * 100_000, 400),
    "nesting, patch": ("PATCH", MERGE_PATCH, DEEP, 400),
    "nesting, apply": ("PATCH", APPLY_PATCH, DEEP, 400),
    "nesting, delete": ("DELETE", JSON, DEEP, 400),
    "aliases": ("POST", YAML, LAUGHS, 400),
    "aliases, apply": ("PATCH", APPLY_PATCH, LAUGHS, 400),
    "operations": ("PATCH", JSON_PATCH, [{"op": "test", "path": "/a"}] * 10_001, 413),
    "copies": ("PATCH", JSON_PATCH, COPIES, 422),
    "huge number": ("POST", JSON, b'{"a":' + b"9" * 400 + b"}", 400),
    "lone surrogate": ("POST", JSON, rb'{"a":"\ud800"}', 400),
}


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("capped"))
    try:
        server.start()
        if sys.platform == "linux":
            resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
        yield server
        assert "Traceback" not in server.output
    finally:
        server.kill()


@pytest.fixture(scope="module", params=["built-in", "custom", "http", "grpc"])
def existing(request, capped, tmp_path_factory):
    with extension_starter(tmp_path_factory) as start:
        if request.param == "built-in":
            manifest = config_map(fresh_name())
        elif request.param == "custom":
            manifest = define(capped.api)("a")
        else:
            manifest = start(capped, request.param).manifest("polly", phrase="hello")
        yield capped.api.create(manifest).ok()


def define(api, **spec):
    group = fresh_group()
    schema = {"type": "object", "properties": {"spec": {"type": "object", **spec}}}
    api.install_crd(widget_crd(group, schema if spec else None))
    return lambda name, **fields: widget(group, name, **fields)


def test_bodies_past_a_limit_are_refused(capped, existing):
    api, statuses = capped.api, {}
    for name, (method, form, body, _) in REFUSED.items():
        path = api.collection(existing) if method == "POST" else api.path(existing)
        statuses[name] = api.request(method, path, body, content_type=form, fieldManager="a").status
    assert statuses == {name: case[-1] for name, case in REFUSED.items()}
    assert api.get(existing).json == existing


def test_selectors_past_a_limit_are_refused(capped, existing):
    for selector in ("a" * 40_000, ",".join(["a=b"] * 101)):
        assert capped.api.list(existing, labelSelector=selector).status == 400
        assert capped.api.list(existing, fieldSelector=selector, watch="true").status == 400


def test_odd_headers_and_queries_are_no_fault_of_the_server(capped, existing):
    names = (
        "Accept",
        "Content-Type",
        "User-Agent",
        "Accept-Encoding",
        "Content-Encoding",
        "Expect",
    )
    for name in (*names, "Impersonate-User", "Authorization", "Upgrade", "If-None-Match"):
        for value in (b"\xff\xfe", b"", b";;=,q=nan", b"Bearer \xc3"):
            assert capped.api.patch(existing, {}, headers={name: value}).status < 500, name
    for name in ("fieldManager", "resourceVersion", "continue", "limit", "labelSelector", "dryRun"):
        for value in ("%ff", "%00", "9" * 5000, "-1", "%ED%A0%80"):
            path = f"{capped.api.collection(existing)}?{name}={value}"
            assert capped.api.get(path).status < 500, (name, value[:9])


def test_an_object_too_large_to_store_is_refused(capped):
    assert capped.api.create(define(capped.api)("a", text="x" * 1_600_000)).status == 413


def test_a_built_in_kind_of_countless_parts_is_refused(capped):
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}}
    assert capped.api.create(pod | {"spec": {"containers": [{}] * 700_000}}).status == 413


def test_repeated_keys_under_a_long_one_cost_little(capped):
    manifest = json.dumps(define(capped.api)("a", **{"k" * 100_000: "?"}))
    body = manifest.replace('"?"', "{" + '"a":1,' * 20_000 + '"a":1}')
    reply = capped.api.post(capped.api.collection(json.loads(manifest)), body)
    assert (reply.status, len(reply.warnings)) == (201, 1)


def test_faults_are_not_collected_without_end():
    found = checks.run(checks.each(checks.forbidden("no")), range(100_000))
    assert MAX_CAUSES <= len(found) < 2 * MAX_CAUSES


def test_warnings_fit_a_plain_client(capped):
    reply = capped.api.create(config_map(fresh_name()) | {f"u{n}": 1 for n in range(500)})
    assert (reply.status, len(reply.warnings)) == (201, 90)


def test_costly_rules_are_stopped(capped):
    rule = {"rule": "self.all(a, self.all(b, a + b >= 0))"}
    numbers = {"type": "array", "maxItems": 900, "items": {"type": "integer"}}
    make = define(capped.api, properties={"n": numbers | {"x-kubernetes-validations": [rule]}})
    reply = capped.api.create(make("a", n=list(range(900))))
    assert reply.status == 422
    assert "cost limit exceeded" in reply.json["message"] or "too long" in reply.json["message"]


def test_an_integer_beyond_64_bits_is_a_float(capped):
    made = capped.api.create(define(capped.api)("a", n=10**30 + 1, m=2**63 - 1)).ok()
    assert made["spec"] == {"n": 1e30, "m": 2**63 - 1}


def test_a_deep_object_is_not_indented_without_bound(capped):
    value = [1] * 100_000
    for _ in range(240):
        value = [value]
    made = capped.api.create(define(capped.api)("a", v=value, pad="x" * 100_000)).ok()
    assert len(capped.api.get(made, pretty="true").body) < 1 << 20
    assert capped.api.get(made, headers={"Accept": YAML}).status == 406


def test_a_list_recoded_in_parts_is_the_same_list(capped):
    api = capped.api.within(capped.api.create_namespace(fresh_name()))
    for number in range(12):
        api.create(config_map(f"m{number}", text=f"{number} é\n" * 8000)).ok()
    wanted = api.list(config_map("")).ok()
    as_yaml, as_protobuf = (
        api.list(config_map(""), headers={"Accept": form}).body for form in (YAML, PROTOBUF)
    )
    assert load_yaml(as_yaml)["items"] == wanted["items"]
    assert protobuf.decode(as_protobuf)["items"] == wanted["items"]
    assert protobuf.decode(as_protobuf)["metadata"]["resourceVersion"]
