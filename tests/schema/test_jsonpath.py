import random

import pytest

from apiplane.schema.jsonpath import JsonPath

OBJECT = {"a": [{"k": "x", "n": 1}, {"k": "y", "n": 1}, {"n": 3}], "b.c": None}


@pytest.mark.parametrize(
    ("path", "found"),
    [
        (".a[*].n", [1, 1, 3]),
        (".a[-1,0].n", [3, 1]),
        (".a[::2].n", [1, 3]),
        (".a[?(@.k != 'x')].k", ["y"]),
        (".a[?(@.k)].n", [1, 1]),
        ("..k", ["x", "y"]),
        (r".b\.c", [None]),
        (".a[3]", []),
        (".a[?(@.n == 'x')]", []),
    ],
)
def test_finds(path, found):
    assert JsonPath(path).find(OBJECT) == found


@pytest.mark.parametrize("path", [".a[", ".a[b]", ".a[?(@.k=='x)]", "....a", ".a,.b"])
def test_malformed_paths_are_refused(path):
    with pytest.raises(ValueError, match=r"unexpected|not an index"):
        JsonPath(path)


def test_matches_do_not_multiply():
    value = "leaf"
    for _ in range(60):
        value = [value]
    assert JsonPath("[0,0]" * 59 + "[0]").find(value) == ["leaf"]


def test_any_path_that_parses_can_be_followed():
    rng = random.Random(0)
    pieces = [".a", ".n", "..", ".*", "[", "]", "[?(", ")]", "@", "==", "<", "'x'", *"01-:,*. "]
    followed = 0
    for _ in range(5000):
        try:
            path = JsonPath("".join(rng.choices(pieces, k=rng.randint(1, 8))))
        except ValueError:
            continue
        followed += bool(path.find(OBJECT))
    assert followed > 100
