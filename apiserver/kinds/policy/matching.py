"""How webhooks and admission policies say which requests they are for."""

from collections.abc import Callable, Iterator

from apiplane.api import causes, names
from apiplane.api.causes import Cause
from apiplane.api.selectors import validate_label_selector
from apiserver.kinds.checks import (
    NOT_EMPTY,
    Check,
    Rule,
    all_of,
    each,
    fields,
    holds,
    max_items,
    named,
    one_of,
    required,
    unique,
    using,
)
from apiserver.kinds.policy.expressions import Variables, expression

MATCH_DEFAULTS = {"matchPolicy": "Equivalent", "namespaceSelector": {}, "objectSelector": {}}
RULE_DEFAULTS = {"scope": "*"}

FAILURE_POLICY = one_of("Fail", "Ignore")
WILDCARD_ALONE = holds(lambda items: len(items) == 1 or "*" not in items, "'*' must stand alone")


def _resources(resources: list[str], field: str) -> Iterator[Cause]:
    """No entry may be one that a wildcard covers."""
    seen: set[str] = set()
    for index, entry in enumerate(resources):
        resource, slash, subresource = entry.partition("/")
        if slash and not seen.isdisjoint((f"{resource}/*", f"*/{subresource}")):
            yield causes.invalid(f"{field}[{index}]", entry, "is covered by an earlier wildcard")
        seen.add(entry)
    plain = [entry for entry in resources if entry and "/" not in entry]
    if ("*/*" in seen and len(resources) > 1) or ("*" in seen and plain[-1] != "*"):
        yield causes.invalid(field, resources, "must not list what its wildcard covers")


RULE = fields(
    {
        "operations": required(
            WILDCARD_ALONE, each(one_of("*", "CONNECT", "CREATE", "DELETE", "UPDATE"))
        ),
        "apiGroups": required(WILDCARD_ALONE),
        "apiVersions": required(WILDCARD_ALONE, each(NOT_EMPTY)),
        "resources": required(each(NOT_EMPTY), using(_resources)),
        "resourceNames": (each(named(names.path_segment)), unique()),
        "scope": one_of("*", "Cluster", "Namespaced"),
    }
)
SELECTION: dict[str, Rule] = {
    "matchPolicy": one_of("Equivalent", "Exact"),
    "namespaceSelector": using(validate_label_selector),
    "objectSelector": using(validate_label_selector),
}


def match_conditions(variables: Callable[[], Variables]) -> Check:
    condition = fields(
        {"name": required(named(names.qualified_name)), "expression": expression(variables, "bool")}
    )
    return all_of(max_items(64), each(condition), unique("name"))
