"""Named formats, as in `format.dns1123Label().validate(text)`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from apiplane.api import names
from apiplane.api.names import NameRule
from apiplane.schema.cel.budget import Budget, scan_cost
from apiplane.schema.cel.functions.overload import Overload
from apiplane.schema.cel.functions.strings import regex_cost
from apiplane.schema.cel.values import MISSING, Maybe
from apiplane.schema.formats import find_format


@dataclass(frozen=True, slots=True, eq=False)
class Format:
    type_name: ClassVar[str] = "format"
    problems: NameRule
    pattern_size: int
    """A check costs as much as matching a regular expression of this length."""


def _prefix(rule: NameRule) -> NameRule:
    """For generateName, which may end with a dash."""
    return lambda text: rule(f"{text[:-2]}a" if len(text) > 1 and text[-1] == "-" else text)


def _of_schemas(name: str) -> NameRule:
    is_valid = find_format(name)
    assert is_valid is not None
    return lambda text: [] if is_valid(text) else [f"invalid {name}"]


_FORMATS = {
    "dns1123Label": Format(names.dns_label, 30),
    "dns1123Subdomain": Format(names.dns_subdomain, 60),
    "dns1035Label": Format(names.dns_1035_label, 30),
    "dns1123LabelPrefix": Format(_prefix(names.dns_label), 30),
    "dns1123SubdomainPrefix": Format(_prefix(names.dns_subdomain), 60),
    "dns1035LabelPrefix": Format(_prefix(names.dns_1035_label), 30),
    "qualifiedName": Format(names.qualified_name, 60),
    "labelValue": Format(names.label_value, 40),
    "uri": Format(_of_schemas("uri"), 1103),
    "uuid": Format(_of_schemas("uuid"), 70),
    "byte": Format(_of_schemas("byte"), 84),
    "date": Format(_of_schemas("date"), 71),
    "datetime": Format(_of_schemas("datetime"), 71),
}


def _validate(budget: Budget, named: Format, text: str) -> Maybe:
    budget.spend(regex_cost(len(text), named.pattern_size))
    return Maybe(named.problems(text) or MISSING)


def overloads() -> Iterator[Overload]:
    for name in _FORMATS:
        yield Overload(f"format.{name}() format", partial(_FORMATS.get, name))
    yield Overload(
        "format.named(string) optional(format)", lambda name: Maybe(_FORMATS.get(name, MISSING))
    )
    yield Overload(
        ".validate(format, string) optional(list(string))",
        _validate,
        metered=True,
        estimate=lambda _, size: 32 * scan_cost(size),
    )
