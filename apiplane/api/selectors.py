"""Label and field selectors, as query text and as the structure in specs."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from apiplane.api import causes, names
from apiplane.api.causes import Cause
from apiplane.api.errors import BadRequest
from apiplane.api.metadata import validate_labels
from apiplane.api.objects import Json

MAX_SELECTOR_BYTES = 32 * 1024
MAX_REQUIREMENTS = 100

_OPERATORS = {"In": "in", "NotIn": "notin", "Exists": "", "DoesNotExist": "!"}
_WORD = r"[^\s=!(),<>]"
_LABEL_TERM = re.compile(
    rf"""\s*+(?:
        !\s*+(?P<absent>{_WORD}++)
      | (?P<key>{_WORD}++)\s*+(?:
            (?P<operator>==|!=|=|<|>)\s*+(?P<value>{_WORD}*+)
          | (?P<membership>in|notin)\s*+\((?P<values>[^()]*+)\)
        )?
    )\s*+(?:,(?!\s*+$)|$)""",
    re.VERBOSE,
)
_FIELD_TERM = re.compile(r"(?:[^\\,]|\\.?)++", re.DOTALL)
_FIELD_PARTS = re.compile(r"([^=]*?)(!=|==?)((?:[^\\=]|\\[\\,=])*+)")
_is_integer = re.compile(r"[-+]?[0-9]{1,18}").fullmatch


class Requirement(NamedTuple):
    key: str
    operator: str
    """=, !=, in, notin, <, >, ! for "absent", or empty for "present"."""
    values: frozenset[str] = frozenset()

    def allows(self, value: str | None) -> bool:
        match self.operator:
            case "=" | "in":
                return value in self.values
            case "!=" | "notin":
                return value not in self.values
            case "":
                return value is not None
            case "!":
                return value is None
        if value is None or not _is_integer(value):
            return False
        (bound,) = map(int, self.values)
        return int(value) < bound if self.operator == "<" else int(value) > bound

    def __str__(self) -> str:
        values = ",".join(sorted(self.values))
        if self.operator in ("in", "notin"):
            return f"{self.key} {self.operator} ({values})"
        return f"!{self.key}" if self.operator == "!" else f"{self.key}{self.operator}{values}"


class Selector(tuple[Requirement, ...]):
    """Requirements that must all hold. An empty selector matches everything."""

    def matches(self, values: Mapping[str, str]) -> bool:
        for requirement in self:  # noqa: SIM110 (a generator would double the cost of a list)
            if not requirement.allows(values.get(requirement.key)):
                return False
        return True

    def exact(self, key: str) -> str:
        """The one value that the key must have, or nothing."""
        return next((min(r.values) for r in self if r.key == key and r.operator == "="), "")

    def __str__(self) -> str:
        return ",".join(map(str, sorted(self, key=lambda requirement: requirement.key)))


def _bounded(text: str, requirements: Iterable[Requirement]) -> Selector:
    if len(text) > MAX_SELECTOR_BYTES:
        raise BadRequest(f"a selector may not be longer than {MAX_SELECTOR_BYTES} bytes")
    selector = Selector(requirements)
    if len(selector) > MAX_REQUIREMENTS:
        raise BadRequest(f"a selector may not have more than {MAX_REQUIREMENTS} requirements")
    return selector


def _label_requirements(text: str) -> Iterator[Requirement]:
    position = 0
    while position < len(text):
        term = _LABEL_TERM.match(text, position)
        if term is None:
            raise BadRequest(f"unable to parse the label selector at {text[position:][:80]!r}")
        position = term.end()
        key = term["absent"] or term["key"]
        operator = "!" if term["absent"] else term["membership"] or term["operator"] or ""
        listed = term["values"] if term["membership"] else term["value"]
        values = frozenset() if listed is None else frozenset(map(str.strip, listed.split(",")))
        for word, rule in [(key, names.qualified_name), *((v, names.label_value) for v in values)]:
            if problems := rule(word):
                raise BadRequest(f"unable to parse the label selector: {word!r}: {problems[0]}")
        if operator in ("<", ">") and not _is_integer(listed):
            raise BadRequest(f"unable to parse the label selector: {operator} needs an integer")
        yield Requirement(key, operator.replace("==", "="), values)


def _field_requirements(text: str) -> Iterator[Requirement]:
    for term in _FIELD_TERM.findall(text):
        parts = _FIELD_PARTS.fullmatch(term)
        if parts is None:
            raise BadRequest(f"unable to parse the field selector at {term[:80]!r}")
        key, operator, value = parts.groups()
        values = frozenset([re.sub(r"\\(.)", r"\1", value)])
        yield Requirement(key, operator.replace("==", "="), values)


def parse_label_selector(text: str) -> Selector:
    return _bounded(text, _label_requirements(text.strip()))


def parse_field_selector(text: str) -> Selector:
    return _bounded(text, _field_requirements(text))


def label_selector(selector: Json) -> Selector:
    """The meaning of a valid matchLabels and matchExpressions structure."""
    labels = (selector.get("matchLabels") or {}).items()
    terms = selector.get("matchExpressions") or ()
    return Selector(
        [Requirement(key, "=", frozenset([value])) for key, value in labels]
        + [
            Requirement(t["key"], _OPERATORS[t["operator"]], frozenset(t.get("values") or ()))
            for t in terms
        ]
    )


def validate_label_selector(selector: Json | None, field: str) -> list[Cause]:
    if not selector:
        return []
    found = validate_labels(selector.get("matchLabels"), f"{field}.matchLabels")
    for index, term in enumerate(selector.get("matchExpressions") or ()):
        path = f"{field}.matchExpressions[{index}]"
        operator, values = term.get("operator", ""), term.get("values") or ()
        if operator not in _OPERATORS:
            found.append(causes.invalid(f"{path}.operator", operator, "not a selector operator"))
        elif operator in ("In", "NotIn"):
            if not values:
                found.append(causes.required(f"{path}.values", f"{operator} needs values"))
        elif values:
            found.append(causes.forbidden(f"{path}.values", f"{operator} takes no values"))
        found += names.check(names.qualified_name, term.get("key", ""), f"{path}.key")
        for position, value in enumerate(values):
            found += names.check(names.label_value, value, f"{path}.values[{position}]")
    return found
