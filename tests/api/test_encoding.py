import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apiplane.api.encoding import MAX_DEPTH, load_json, load_yaml, load_yaml_documents
from apiplane.api.errors import BadRequest
from apiplane.api.objects import encode, same
from apiplane.api.yaml import dump_yaml

TRICKY = st.sampled_from(["y", "No", "1e3", "0o7", "~", "", "=", "<<", "1_0", ".inf", "1:2", "08"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.text() | TRICKY | st.just(0.5),
    lambda inner: st.lists(inner) | st.dictionaries(st.text() | TRICKY, inner),
    max_leaves=12,
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(VALUES)
def test_what_we_write_reads_back(value):
    assert same(load_yaml(dump_yaml([value])), [value])
    duplicates = []
    assert same(load_json(encode(value), duplicates), value)
    assert not duplicates


@settings(derandomize=True, deadline=None, max_examples=500)
@given(st.text("a1:-[]{},&*<!|>'\"\n #?%.", max_size=30))
def test_any_text_is_read_or_refused(text):
    for load in (load_json, load_yaml):
        try:
            value = load(text.encode())
        except BadRequest:
            continue
        assert same(load_json(encode(value)), value)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("2024-01-01", "2024-01-01"),
        ("12:30:45", "12:30:45"),
        ("=", "="),
        ("0644", 420),
        ("0x1F", 31),
        ("1e3", 1000),
        ("1.0", 1),
        ("yes", True),
        ("'yes'", "yes"),
        ("!!str 5", "5"),
        ("{<<: [{a: 1}, {a: 2, b: 2}], b: 3}", {"a": 1, "b": 3}),
        ("{80: a, true: b}", {"80": "a", "true": "b"}),
    ],
)
def test_scalars_mean_what_they_do_to_kubernetes(text, value):
    assert same(load_yaml(f"key: {text}".encode()), {"key": value})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_editors_save_them(encoding):
    text = "# note\r\n---\r\n---\r\na: |\r\n  é\r\n  b\r\n---\r\n# only a comment\r\n"
    assert load_yaml_documents(text.encode(encoding)) == [{"a": "é\nb\n"}]


@pytest.mark.parametrize("load", [load_json, load_yaml])
def test_repeated_keys_are_named(load):
    duplicates = []
    assert load(b'{"a": [{"b": 1, "b": 2}], "c": 0}', duplicates) == {"a": [{"b": 2}], "c": 0}
    assert duplicates == ["a[0].b"]


@pytest.mark.parametrize("load", [load_json, load_yaml])
@pytest.mark.parametrize("depth", [MAX_DEPTH + 1, 1_000_000])
def test_deep_nesting_is_refused(load, depth):
    assert load(b"[" * MAX_DEPTH + b"]" * MAX_DEPTH)
    with pytest.raises(BadRequest, match="nest"):
        load(b"[" * depth + b"]" * depth)


def test_aliases_cannot_expand_without_bound():
    levels = [f"l{n + 1}: &l{n + 1} [{', '.join([f'*l{n}'] * 9)}]" for n in range(12)]
    with pytest.raises(BadRequest, match="aliases expand"):
        load_yaml("\n".join(["l0: &l0 [lol]", *levels]).encode())
    with pytest.raises(BadRequest, match="no finished anchor"):
        load_yaml(b"&a [*a]")
