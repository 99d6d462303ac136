"""The rules for one version's schema, in the order in which they build on each other."""

from collections.abc import Iterator

from apiplane.api import causes
from apiplane.api.causes import Cause
from apiplane.api.objects import Json
from apiplane.schema.cel import check_rules, malformed_rules
from apiplane.schema.structural.faults import first_causes
from apiplane.schema.tree import build_tree
from apiserver.crds.validation.defaults import validate_defaults
from apiserver.crds.validation.keywords import is_foreign, validate_keywords
from apiserver.crds.validation.structure import validate_structure
from apiserver.crds.validation.subschemas import walk

_AT_ROOT_WITH_STATUS = frozenset(
    """description example exclusiveMaximum exclusiveMinimum externalDocs format items maxItems
    maxLength maximum minItems minLength minimum multipleOf pattern properties required title type
    uniqueItems x-kubernetes-preserve-unknown-fields x-kubernetes-validations""".split()  # noqa: SIM905
)


def validate_root_with_status(schema: Json, field: str) -> Iterator[Cause]:
    """A write to /status is checked by the schema of `status` alone, which must then suffice."""
    if schema.get("type", "object") != "object":
        yield causes.invalid(f"{field}.type", schema["type"], "must be object with a /status")
    elif extra := sorted(schema.keys() - _AT_ROOT_WITH_STATUS):
        yield causes.invalid(field, extra, "may not be at the root of a schema with a /status")


def validate_schema(schema: Json, field: str) -> list[Cause]:
    found = first_causes(validate_keywords(schema, field))
    if any(is_foreign(each) for each, _ in walk(schema, field)):
        return found or [causes.invalid(field, "", "$schema is not supported")]
    root = build_tree(schema)
    malformed = first_causes(malformed_rules(root, field))
    if faults := first_causes(validate_structure(schema, field)) or first_causes(
        validate_defaults(root, field, by_rules=not malformed)
    ):
        return faults + found + malformed
    # A rule is judged only where the schema at and below it is sound.
    return found + [
        cause
        for cause in check_rules(root, field)
        if not _lies_below(found, cause.field.rpartition(".x-kubernetes-validations")[0])
    ]


def _lies_below(found: list[Cause], field: str) -> bool:
    return any(cause.field.startswith(f"{field}.") for cause in found)
