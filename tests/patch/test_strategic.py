import pytest

from apiplane.api.errors import ApiError, TooLarge
from apiplane.patch.strategic import apply_strategic_patch
from apiplane.schema.node import Node

ROOT = Node(
    type="object",
    properties={
        "keyed": Node(type="array", patch_strategies=("merge",), patch_merge_key="name"),
        "values": Node(type="array", patch_strategies=("merge",)),
        "plain": Node(type="array"),
        "whole": Node(type="object", patch_strategies=("replace",)),
    },
)


def named(names):
    return [{"name": name} for name in names]


@pytest.mark.parametrize(
    ("obj", "patch", "expected"),
    [
        ({"plain": [1]}, {"plain": [2]}, {"plain": [2]}),
        ({"whole": {"a": 1}}, {"whole": {"b": 2}}, {"whole": {"b": 2}}),
        ({"m": {"a": 1}}, {"m": {"b": 2, "$patch": "replace"}}, {"m": {"b": 2}}),
        ({"m": {"a": 1}}, {"m": {"$patch": "delete"}}, {"m": {}}),
        ({}, {"m": {"$patch": "delete"}, "n": {"a": None}}, {"n": {}}),
        ({"a": 1, "b": 1}, {"$retainKeys": ["b", "c"], "c": 1}, {"b": 1, "c": 1}),
        ({"values": ["a", "b"]}, {"values": ["c", "b"]}, {"values": ["c", "a", "b"]}),
        ({"values": ["a", "b"]}, {"$deleteFromPrimitiveList/values": ["a"]}, {"values": ["b"]}),
        ({"keyed": named("ab")}, {"keyed": named("c")}, {"keyed": named("cab")}),
        (
            {"keyed": [{"name": "a", "x": 1}]},
            {"keyed": [{"name": "a", "y": 2}]},
            {"keyed": [{"name": "a", "x": 1, "y": 2}]},
        ),
        (
            {"keyed": named("aba")},
            {"keyed": [{"name": "a", "$patch": "delete"}]},
            {"keyed": named("b")},
        ),
        (
            {"keyed": named("ab")},
            {"keyed": [*named("c"), {"$patch": "replace"}]},
            {"keyed": named("c")},
        ),
        (
            {"keyed": named("xab")},
            {"$setElementOrder/keyed": named("bac"), "keyed": named("c")},
            {"keyed": named("xbac")},
        ),
    ],
)
def test_merging(obj, patch, expected):
    assert apply_strategic_patch(obj, patch, ROOT) == expected


def test_a_large_item_cannot_be_merged_over_and_over():
    obj = {"keyed": [{"name": "a", "values": list(range(10_000))}]}
    assert apply_strategic_patch({"keyed": []}, {"keyed": named("a" * 100)}, ROOT)[
        "keyed"
    ] == named("a")
    with pytest.raises(TooLarge):
        apply_strategic_patch(obj, {"keyed": named("a" * 100)}, ROOT)


@pytest.mark.parametrize(
    ("patch", "code"),
    [
        ([], 400),
        ({"$retainKeys": ["a"], "b": 1}, 400),
        ({"$retainKeys": "a"}, 400),
        ({"$setElementOrder": []}, 400),
        ({"$deleteFromPrimitiveListvalues": []}, 400),
        ({"$patch": "merge"}, 500),
        ({"keyed": [{"x": 1}]}, 500),
        ({"keyed": [{"name": {}}]}, 500),
        ({"values": [1]}, 500),
        ({"$setElementOrder/keyed": named("ab"), "keyed": named("ba")}, 500),
    ],
)
def test_refusals(patch, code):
    with pytest.raises(ApiError) as refusal:
        apply_strategic_patch({"keyed": named("a"), "values": ["a"]}, patch, ROOT)
    assert refusal.value.code == code
