import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apiplane.api.errors import BadRequest
from apiplane.api.selectors import (
    MAX_REQUIREMENTS,
    MAX_SELECTOR_BYTES,
    label_selector,
    parse_field_selector,
    parse_label_selector,
)

TOKENS = ["a", "b/c", "1", " ", ",", "=", "!", "in", "notin", "(", ")", "<", ">", "\\"]


@settings(derandomize=True, deadline=None, max_examples=1000)
@given(st.lists(st.sampled_from(TOKENS), max_size=9).map("".join))
def test_a_label_selector_is_refused_or_prints_as_itself(text):
    try:
        selector = parse_label_selector(text)
    except BadRequest:
        return
    assert set(parse_label_selector(str(selector))) == set(selector)


def test_a_structure_means_what_its_text_does():
    terms = [
        {"key": "b", "operator": "NotIn", "values": ["y", "x"]},
        {"key": "c", "operator": "DoesNotExist"},
    ]
    selector = label_selector({"matchLabels": {"a": "1"}, "matchExpressions": terms})
    assert str(selector) == "a=1,b notin (x,y),!c"
    assert selector.matches({"a": "1"})
    assert not selector.matches({"a": "1", "b": "x"})


def test_field_values_can_hold_escaped_separators():
    assert parse_field_selector(r"a=x\,y\=z,b!=").matches({"a": "x,y=z", "b": "1"})


@pytest.mark.parametrize("parse", [parse_label_selector, parse_field_selector])
@pytest.mark.parametrize(
    "text", [",".join(["a=b"] * (MAX_REQUIREMENTS + 1)), "a=b" + " " * MAX_SELECTOR_BYTES + ",a=b"]
)
def test_oversized_selectors_are_refused(parse, text):
    with pytest.raises(BadRequest, match="may not"):
        parse(text)
