"""Node selectors, by which pods and PersistentVolumes say where they may be."""

from collections.abc import Iterator

from apiplane.api import causes, names
from apiplane.api.causes import Cause
from apiplane.api.objects import Json
from apiserver.kinds.checks import (
    ANYTHING,
    Check,
    each,
    fields,
    holds,
    named,
    required,
    using,
    when,
)
from apiserver.kinds.node_labels import deprecated_label

_VALUE_COUNTS = {
    "In": "some",
    "NotIn": "some",
    "Exists": "no",
    "DoesNotExist": "no",
    "Gt": "one",
    "Lt": "one",
}


def _operands(requirement: Json, field: str) -> Iterator[Cause]:
    operator, count = requirement["operator"], len(requirement.get("values", ()))
    wanted = _VALUE_COUNTS.get(operator)
    if wanted is None:
        yield causes.invalid(f"{field}.operator", operator, "not a valid selector operator")
    elif wanted == "no" and count:
        yield causes.forbidden(f"{field}.values", f"{operator} takes no values")
    elif wanted == "some" and not count:
        yield causes.required(f"{field}.values", f"{operator} needs values")
    elif wanted == "one" and count != 1:
        yield causes.required(f"{field}.values", f"{operator} needs exactly one value")


def _field_operands(requirement: Json, field: str) -> Iterator[Cause]:
    operator = requirement["operator"]
    if operator not in ("In", "NotIn"):
        yield causes.invalid(f"{field}.operator", operator, "not a valid selector operator")
    elif len(requirement.get("values", ())) != 1:
        yield causes.required(f"{field}.values", f"{operator} needs exactly one value")


_FIELD_REQUIREMENT = fields(
    {"key": holds(lambda key: key == "metadata.name", "only metadata.name can be selected")},
    using(_field_operands),
    when(
        lambda requirement: requirement["key"] == "metadata.name",
        fields({"values": each(named(names.dns_subdomain))}),
    ),
)


def _term(value: Check) -> Check:
    requirement = fields(
        {"key": named(names.qualified_name), "values": each(value)}, using(_operands)
    )
    return fields({"matchExpressions": each(requirement), "matchFields": each(_FIELD_REQUIREMENT)})


NODE_SELECTOR_TERM = _term(named(names.label_value))
PREFERRED_TERM = _term(ANYTHING)
"""A preference may name values that no label can have."""
NODE_SELECTOR = fields({"nodeSelectorTerms": required(each(NODE_SELECTOR_TERM))})


def term_warnings(term: Json, field: str) -> Iterator[str]:
    for index, requirement in enumerate(term.get("matchExpressions", ())):
        path = f"{field}.matchExpressions[{index}]"
        yield from deprecated_label(requirement["key"], f"{path}.key")
        for position, value in enumerate(requirement.get("values", ())):
            if names.label_value(value):
                yield f"{path}.values[{position}]: no label can have this value"
