"""Conditions in the standard form, which newer kinds check."""

from apiplane.api import names
from apiserver.kinds.checks import (
    NON_NEGATIVE,
    all_of,
    distinct,
    each,
    fields,
    max_bytes,
    named,
    one_of,
    present,
    required,
)

_reason = names.pattern_rule(
    "[A-Za-z](?:[A-Za-z0-9_,:]*[A-Za-z0-9_])?", 1024, "must be a word such as CamelCase"
)
_CONDITION = fields(
    {
        "type": named(names.qualified_name),
        "status": one_of("False", "True", "Unknown"),
        "observedGeneration": NON_NEGATIVE,
        "lastTransitionTime": present(),
        "reason": required(named(_reason)),
        "message": max_bytes(32768),
    }
)
CONDITIONS = all_of(each(_CONDITION), distinct("type", blame=".type"))
