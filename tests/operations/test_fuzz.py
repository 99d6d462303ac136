"""Mangled input makes our parsers refuse, never crash. APIPLANE_FUZZ_RUNS asks for a longer run."""

import os
import random

import pytest
from yarl import URL

from apiplane.api import quantity
from apiplane.api.encoding import load_json, load_yaml
from apiplane.api.errors import ApiError
from apiplane.api.objects import encode
from apiplane.api.request import Request
from apiplane.api.selectors import parse_field_selector, parse_label_selector
from apiplane.patch.json_patch import apply_json_patch
from apiplane.patch.strategic import apply_strategic_patch
from apiplane.schema import protobuf
from apiplane.schema.builtin import schema_of
from apiplane.schema.cel.budget import Budget, CostError
from apiplane.schema.cel.expression import EvaluationError, compile_expression
from apiplane.schema.cel.syntax import CompileError
from apiplane.schema.cel.types import DYN
from apiplane.schema.jsonpath import JsonPath
from apiplane.transport.http.negotiation import negotiate
from apiplane.transport.http.requests import parse_target

RUNS = int(os.environ.get("APIPLANE_FUZZ_RUNS", 1500))
PIECES = [
    *(bytes([byte]) for byte in b"{}[](),:;'\"\\*&!|>-+.?@$#%~/= \n\t\x00\xff0189eE"),
    *(b"null", b"true", b"{}", b"[]", b'""', b"<<: ", b"!!binary ", b"!!int ", b"\\u", b"\\ud800"),
    *(b"9" * 30, b"9" * 5000, b"1e999", b"-1", b"0x", b"\xc3\xa9", b"\xd9\xa3", b"\xc2\xb2"),
]


def pod():
    container = {"name": "a", "ports": [{"containerPort": 1}], "resources": {"limits": {"a": "1"}}}
    meta = {"name": "a", "creationTimestamp": "2024-01-01T00:00:00Z", "finalizers": ["a"]}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": meta,
        "spec": {"containers": [container]},
    }


def as_text(parse):
    return lambda data: parse(data.decode(errors="replace"))


def evaluate(source):
    compile_expression(source, {"x": DYN}).evaluate({"x": {"a": [1, 2], "s": "b"}}, Budget())


TARGETS = {
    "json": (
        lambda data: encode(load_json(data, [])),
        [b'{"a":[1,2.5,{"b":null,"b":"\\u00e9"}],"c":12345678901234567890}'],
    ),
    "yaml": (
        lambda data: encode(load_yaml(data, [])),
        [
            b"a: &x {b: [1, 0x1f, 1.5e3, yes]}\nc:\n  <<: *x\n"
            b"  ? d\n  : |\n    e\nf: !!binary YQ==\n"
        ],
    ),
    "pod": (
        lambda data: schema_of("v1", "Pod").normalize({"spec": load_json(data)}),
        [encode(pod()["spec"])],
    ),
    "protobuf": (lambda data: encode(protobuf.decode(data)), [protobuf.encode(pod())]),
    "labels": (
        as_text(lambda text: parse_label_selector(text).matches({"d": "2"})),
        [b"d>1,a=b,c in (x,y),!e,f.io/g!=h"],
    ),
    "fields": (as_text(parse_field_selector), [rb"a.b=c\,d,e!=f,g==h"]),
    "target": (
        as_text(
            lambda text: parse_target(
                "GET",
                URL.build(
                    path="/api/v1/" + text.partition("?")[0],
                    query_string=text.partition("?")[2],
                    encoded=True,
                ),
            )
        ),
        [b"watch/namespaces/a/pods/b%2Fc/log?limit=1&watch=true&dryRun=All"],
    ),
    "accept": (
        as_text(lambda text: negotiate(text, Request("list", version="v1"))),
        [b"application/json;as=Table;g=meta.k8s.io;v=v1;q=0.9, */*"],
    ),
    "json patch": (
        lambda data: apply_json_patch(pod(), load_json(data)),
        [
            b'[{"op":"copy","from":"/spec/containers/0","path":"/spec/containers/-"}]',
            b'[{"op":"move","from":"/metadata/finalizers/0","path":"/a~1b"},'
            b'{"op":"remove","path":"/a~1b"}]',
            b'[{"op":"add","path":"/spec/containers/1","value":1},{"op":"test","path":"","value":1}]',
        ],
    ),
    "strategic patch": (
        lambda data: apply_strategic_patch(pod(), load_json(data), schema_of("v1", "Pod").root),
        [
            b'{"spec":{"$setElementOrder/containers":[{"name":"a"}],'
            b'"containers":[{"name":"a","$patch":"delete"}]}}',
            b'{"metadata":{"$deleteFromPrimitiveList/finalizers":["a"],"$retainKeys":["name"],"name":"b"}}',
        ],
    ),
    "quantity": (as_text(quantity.parse), [b"1.5Gi", b"-12e3", b"100m"]),
    "jsonpath": (
        as_text(lambda text: JsonPath(text).find(pod())),
        [b".spec.containers[?(@.name=='a')].ports[0:1]..containerPort", b".metadata['name']"],
    ),
    "cel": (
        as_text(evaluate),
        [
            b"x.a.all(n, n * 2 > -1) && x.s.matches('^b+$')"
            b" ? {'k': [1u]}['k'][0] : x.?z.orValue(0)",
            b"'%d %s'.format([1, quantity('1Gi').asInteger()]).substring(1)"
            b" + string(duration('1h'))",
        ],
    ),
}
REFUSALS = {
    "quantity": ValueError,
    "jsonpath": ValueError,
    "cel": (CompileError, EvaluationError, CostError),
}


def test_an_error_that_the_cel_library_cuts_inside_a_character():
    with pytest.raises(CompileError):
        evaluate("'%\\\ufffds'.size()")


def mangled(rng, data):
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(data) + 1)
        own = data[rng.randrange(len(data) + 1) :][: rng.randrange(12)]
        new = rng.choice([b"", own, rng.randbytes(1), rng.choice(PIECES), rng.choice(PIECES)])
        data = data[:start] + new + data[start + rng.choice([0, 0, 1, 1, 3]) :]
    return data


@pytest.mark.parametrize("name", TARGETS)
def test_mangled_input_is_read_or_refused(name):
    parse, samples = TARGETS[name]
    rng, accepted = random.Random(name), 0
    for _ in range(RUNS):
        data = mangled(rng, rng.choice(samples))
        try:
            parse(data)
            accepted += 1
        except REFUSALS.get(name, ApiError):
            pass
        except Exception as crash:
            raise AssertionError(data[:500]) from crash
    assert 0 < accepted < RUNS
