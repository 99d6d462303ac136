import pytest

from apiplane.api.errors import BadRequest, Invalid, TooLarge
from apiplane.api.objects import same
from apiplane.patch.json_patch import MAX_OPERATIONS, apply_json_patch
from apiplane.patch.merge_patch import apply_merge_patch


def op(name, path, **rest):
    return {"op": name, "path": path} | {key.rstrip("_"): value for key, value in rest.items()}


@pytest.mark.parametrize(
    ("doc", "operation", "expected"),
    [
        ({"a": [1, 2]}, op("add", "/a/1", value=3), {"a": [1, 3, 2]}),
        ({"a": [1, 2]}, op("add", "/a/-", value=3), {"a": [1, 2, 3]}),
        ({"a": [1, 2]}, op("add", "/a/-1", value=3), {"a": [1, 2, 3]}),
        ({"a": [1, 2]}, op("remove", "/a/-2"), {"a": [2]}),
        ({}, op("replace", "/a", value=1), {"a": 1}),
        ({}, op("test", "/a", value=None), {}),
        ({"a/b": 1}, op("move", "/~01", from_="/a~1b"), {"~1": 1}),
        ({"a": 1}, op("replace", "", value={"b": 2}), {"b": 2}),
    ],
)
def test_operations(doc, operation, expected):
    assert same(apply_json_patch(doc, [operation]), expected)


@pytest.mark.parametrize(
    "operation",
    [
        op("test", "/n", value=True),
        op("test", "/list", value=[True]),
        op("add", "/missing/a", value=1),
        op("add", "/n/a", value=1),
        op("add", "/list/2", value=1),
        op("add", "/list/" + "9" * 5000, value=1),
        op("remove", "/list/\u0660"),
        op("remove", "/missing"),
        op("move", "/list/0/a", from_="/list"),
        op("copy", "/a"),
        op("rename", "/n"),
        None,
    ],
)
def test_an_operation_that_cannot_be_done_is_named(operation):
    with pytest.raises(Invalid, match="operation 2 "):
        apply_json_patch({"n": 1, "list": [1]}, [op("test", "/n", value=1), operation])


@pytest.mark.parametrize("patch", [{}, "add", [1], [[]], [{"op": 1}], [op("add", ["a"])]])
def test_a_malformed_patch_is_a_bad_request(patch):
    with pytest.raises(BadRequest):
        apply_json_patch({}, patch)


def test_a_copy_is_independent_of_its_source():
    patch = [op("copy", "/b", from_="/a"), op("add", "/b/-", value=1)]
    assert apply_json_patch({"a": []}, patch) == {"a": [], "b": [1]}


def test_operations_are_limited():
    patch = [op("add", "/a", value=1)] * MAX_OPERATIONS
    assert apply_json_patch({}, patch) == {"a": 1}
    with pytest.raises(TooLarge):
        apply_json_patch({}, [*patch, patch[0]])


def test_copies_cannot_grow_without_bound():
    with pytest.raises(Invalid, match="copies add up"):
        apply_json_patch({"a": ["x"]}, [op("copy", "/a/-", from_="/a")] * 24)


def test_a_long_list_cannot_be_shifted_without_bound():
    with pytest.raises(TooLarge, match="list items"):
        apply_json_patch({"a": [0] * 200_000}, [op("remove", "/a/0")] * 1000)


@pytest.mark.parametrize("levels", [300, 3000])
def test_moves_cannot_nest_without_bound(levels):
    wrap = [op("add", "/b", value={}), op("move", "/b/a", from_="/a"), op("move", "/a", from_="/b")]
    with pytest.raises(BadRequest, match="levels deep"):
        apply_json_patch({"a": 1}, [dict(each, value={}) for each in wrap * levels])


@pytest.mark.parametrize(
    ("doc", "patch", "expected"),
    [
        ({"a": {"b": 1, "c": 2}}, {"a": {"b": None, "d": 3}}, {"a": {"c": 2, "d": 3}}),
        ({"a": [1]}, {"a": [2, None]}, {"a": [2, None]}),
        ({"a": 1}, {"a": {"b": {"c": None}}}, {"a": {"b": {}}}),
        ({}, {"a": [{"b": None}], "c": None}, {"a": [{}]}),
    ],
)
def test_merge_patch(doc, patch, expected):
    assert apply_merge_patch(doc, patch) == expected


@pytest.mark.parametrize("patch", [None, [], "a", 1])
def test_a_merge_patch_is_an_object(patch):
    with pytest.raises(BadRequest):
        apply_merge_patch({}, patch)
