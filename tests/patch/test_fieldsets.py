"""The tree form must behave as the plain set of paths that it stands for."""

import operator
import random

import pytest

from apiplane.api.objects import clone
from apiplane.patch import fieldsets


def random_paths(rng):
    return {
        tuple(rng.choices(["f:a", "f:b", "f:c"], k=rng.randint(1, 3)))
        for _ in range(rng.randint(0, 12))
    }


def tree(paths):
    fields = {}
    for head in {path[0] for path in paths}:
        below = tree({path[1:] for path in paths if path[0] == head and path[1:]})
        fields[head] = below | {".": {}} if below and (head,) in paths else below
    return fields


@pytest.mark.parametrize(
    ("on_trees", "on_sets"),
    [
        (fieldsets.union, operator.or_),
        (fieldsets.intersection, operator.and_),
        (fieldsets.difference, operator.sub),
    ],
)
def test_algebra_agrees_with_sets(on_trees, on_sets):
    rng = random.Random(1)
    for _ in range(500):
        left, right = random_paths(rng), random_paths(rng)
        arguments = [tree(left), tree(right)]
        before = clone(arguments)
        assert on_trees(*arguments) == tree(on_sets(left, right))
        assert arguments == before


def test_leaving_out_a_subtree_agrees_with_sets():
    rng = random.Random(2)
    for _ in range(500):
        paths, names = random_paths(rng), rng.choices("abc", k=rng.randint(1, 3))
        prefix = tuple(f"f:{name}" for name in names)
        rest = {path for path in paths if path[: len(prefix)] != prefix}
        assert fieldsets.without_subtree(tree(paths), names) == tree(rest)


def test_a_clients_set_is_made_canonical():
    written = {
        ".": {},
        "f:a": {".": {}},
        "f:b": {'k:{"z": 1.0, "a": "<"}': None, "x:future": {}},
    }
    assert fieldsets.parse(written) == {"f:a": {}, "f:b": {'k:{"a":"\\u003c","z":1}': {}}}


@pytest.mark.parametrize("written", [[], {"f": {}}, {"k:1": {}}, {"v:{": {}}, {"f:a": 1}])
def test_an_unsound_set_is_refused(written):
    with pytest.raises(ValueError):  # noqa: PT011
        fieldsets.parse(written)


def test_paths_are_shown_as_kubectl_users_know_them():
    fields = {"f:a": {'k:{"n":"x","p":80}': {".": {}, "f:b": {}}}, "f:s": {'v:"y"': {}}}
    assert list(fieldsets.show_paths(fields)) == ['.a[n="x",p=80]', '.a[n="x",p=80].b', '.s[="y"]']
