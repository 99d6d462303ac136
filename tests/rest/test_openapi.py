import pytest

from apiplane.rest.openapi import v2_document, v2_protobuf

KINDS = "x-kubernetes-group-version-kind"
PRESERVE = "x-kubernetes-preserve-unknown-fields"
STRING = {"type": "string"}


def document(**schemas):
    return {"components": {"schemas": schemas}}


@pytest.mark.parametrize(
    ("v3", "v2"),
    [
        ({"type": "string", "default": "a", "anyOf": [{"pattern": "a"}], "not": {}}, STRING),
        ({"type": "array", "nullable": True, "items": STRING}, {}),
        ({"type": "array"}, {}),
        ({"type": "null"}, {}),
        ({"type": "object", PRESERVE: True, "properties": {"a": STRING}}, {PRESERVE: True}),
        (
            {"properties": {"a": {"nullable": True}, "b": STRING}, "required": ["a", "b"]},
            {"properties": {"a": {}, "b": STRING}, "required": ["b"]},
        ),
        (
            {"type": "object", PRESERVE: True, KINDS: [], "properties": {"a": STRING}},
            {"type": "object", KINDS: []},
        ),
        ({"allOf": [{"$ref": "#/components/schemas/Other"}]}, {"$ref": "#/definitions/Other"}),
        ({"$ref": "#/components/schemas/Missing"}, {}),
    ],
)
def test_v2_keeps_only_what_kubectl_can_read(v3, v2):
    converted = v2_document([document(Tried=v3, Other=STRING)])
    assert converted["definitions"]["Tried"] == v2
    assert b"Tried" in v2_protobuf(converted)


@pytest.mark.parametrize(
    "broken",
    [
        {"paths": []},
        {"paths": {"/a": {"get": 1}}},
        {"paths": {"/a": {"parameters": [1]}}},
        document(Bad={"properties": {"a": 1}}),
        document(Bad={"maxLength": 2**70}),
    ],
)
def test_a_broken_document_spoils_no_other(broken):
    merged = v2_document([broken, document(Good=STRING)])
    assert (merged["paths"], merged["definitions"]) == ({}, {"Good": STRING})


def test_the_first_document_wins_a_name():
    merged = v2_document([document(Same=STRING), document(Same={"type": "integer"})])
    assert merged["definitions"] == {"Same": STRING}
