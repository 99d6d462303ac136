"""The formats that Kubernetes requires of names and labels.

Each rule returns what is wrong with a text, and nothing for a good one.
"""

import re
from collections.abc import Callable, Iterator

from apiplane.api import causes
from apiplane.api.causes import Cause

NameRule = Callable[[str], list[str]]

_LABEL = "[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_WORD = "[A-Za-z0-9](?:[-A-Za-z0-9_.]*[A-Za-z0-9])?"
_ENDS = "starting and ending with a letter or digit"


def pattern_rule(pattern: str, max_length: int, expectation: str) -> NameRule:
    matches = re.compile(pattern).fullmatch

    def rule(text: str) -> list[str]:
        too_long = len(text) > max_length
        problems = [f"must be no more than {max_length} characters"] if too_long else []
        return problems if matches(text) else [*problems, expectation]

    return rule


dns_label = pattern_rule(
    _LABEL, 63, f"must be an RFC 1123 label: lower case letters, digits and '-', {_ENDS}"
)
dns_1035_label = pattern_rule(
    f"(?=[a-z]){_LABEL}",
    63,
    "must be a DNS-1035 label: a lower case letter, then those, digits or '-', with no '-' last",
)
dns_subdomain = pattern_rule(
    rf"{_LABEL}(?:\.{_LABEL})*",
    253,
    f"must be an RFC 1123 subdomain: lower case letters, digits, '-' and '.', {_ENDS}",
)
label_value = pattern_rule(
    f"(?:{_WORD})?", 63, f"must be empty, or letters, digits, '-', '_' and '.', {_ENDS}"
)
_word = pattern_rule(_WORD, 63, f"must be letters, digits, '-', '_' and '.', {_ENDS}")


def qualified_name(text: str) -> list[str]:
    """A label key or the like: a name, with an optional DNS prefix and a slash before it."""
    prefix, slash, name = text.rpartition("/")
    if "/" in prefix:
        return ["must be a name with at most one '/', after a DNS subdomain"]
    problems = [f"the prefix {problem}" for problem in dns_subdomain(prefix)] if slash else []
    return problems + [f"the name {problem}" for problem in _word(name)]


def path_segment(text: str) -> list[str]:
    """The least that any object's name must satisfy."""
    if text in (".", ".."):
        return [f"may not be '{text}'"]
    return [f"may not contain '{character}'" for character in "/%" if character in text]


def check(rule: NameRule, text: str, field: str) -> Iterator[Cause]:
    for problem in rule(text):
        yield causes.invalid(field, text, problem)
