"""The rules for a definition as a whole: its names, and what an update may change."""

import re
from collections.abc import Iterable, Iterator

from apiplane.api import causes, names
from apiplane.api.causes import Cause
from apiplane.api.objects import Json, dig
from apiplane.schema.formats import find_format, is_uri
from apiplane.schema.structural.embedded import check_kind
from apiserver.crds.validation.conversion import validate_conversion
from apiserver.crds.validation.subschemas import walk
from apiserver.crds.validation.versions import (
    schema_of,
    validate_stored_versions,
    validate_versions,
)
from apiserver.kinds import checks
from apiserver.kinds.checks import REQUIRED, each, fields, named, one_of, required, unless_empty

APPROVAL = "api-approved.kubernetes.io"
_PROTECTED_GROUPS = (".k8s.io", ".kubernetes.io")
_HAS_HOST = re.compile("[^:/]++://[^/?]")


def _group_problems(group: str) -> list[str]:
    problems = names.dns_subdomain(group)
    return problems[:1] or ([] if "." in group else ["should be a domain with at least one dot"])


def _distinct_kinds(declared: Json, field: str, found: list[Cause]) -> None:
    if declared.get("kind") and declared["kind"] == declared.get("listKind"):
        found.append(causes.invalid(f"{field}.listKind", declared["kind"], "must differ from kind"))


_LABEL = named(names.dns_1035_label)
_NAMES = fields(
    {
        "plural": unless_empty(_LABEL),
        "singular": unless_empty(_LABEL),
        "kind": unless_empty(named(check_kind)),
        "listKind": unless_empty(named(check_kind)),
        "shortNames": each(_LABEL),
        "categories": each(_LABEL),
    },
    _distinct_kinds,
)
_SPEC = fields(
    {
        "group": required(named(_group_problems)),
        "scope": required(one_of("Cluster", "Namespaced")),
        "names": checks.or_zero(
            {}, fields(dict.fromkeys(("plural", "singular", "kind", "listKind"), REQUIRED)), _NAMES
        ),
        "preserveUnknownFields": checks.holds(
            lambda preserve: not preserve,
            "must be false: set x-kubernetes-preserve-unknown-fields in the schema instead",
        ),
    }
)


def validate_definition(crd: Json, old: Json | None) -> Iterator[Cause]:
    spec = crd["spec"]
    established = old is not None and _is_established(old)
    if old is None:
        yield from _validate_name(crd["metadata"].get("name", ""), spec)
    yield from checks.run(_SPEC, spec, "spec")
    yield from validate_versions(spec.get("versions") or [], dig(old, "spec", "versions") or [])
    yield from validate_conversion(spec, old["spec"] if old and established else None)
    if old is not None:
        yield from _validate_changes(spec, old["spec"], established)
    yield from validate_definition_status(crd, old)
    yield from validate_stored_versions(crd)
    yield from _validate_approval(crd, old)


def validate_definition_status(crd: Json, old: Json | None) -> Iterable[Cause]:
    return checks.run(_NAMES, dig(crd, "status", "acceptedNames") or {}, "status.acceptedNames")


def definition_warnings(crd: Json, old: Json | None) -> list[str]:
    """A warning for each format that checks nothing, unless the old definition had it too."""
    known = set(_unknown_formats(old)) if old else set()
    formats = dict.fromkeys(_unknown_formats(crd))
    return [f'unrecognized format "{name}"' for name in formats if name not in known]


def _unknown_formats(crd: Json) -> Iterator[str]:
    for version in crd["spec"].get("versions") or ():
        for schema, _ in walk(schema_of(version) or {}, ""):
            name = schema.get("format")
            if name and schema.get("type") == "string" and not find_format(name):
                yield name


def _is_established(crd: Json) -> bool:
    conditions = dig(crd, "status", "conditions") or ()
    return any((each["type"], each["status"]) == ("Established", "True") for each in conditions)


def _validate_name(name: str, spec: Json) -> Iterator[Cause]:
    if name and name != f"{dig(spec, 'names', 'plural') or ''}.{spec.get('group', '')}":
        yield causes.invalid("metadata.name", name, 'must be spec.names.plural+"."+spec.group')


def _validate_changes(spec: Json, old: Json, established: bool) -> Iterator[Cause]:
    """What stored objects depend on is fixed as soon as there can be any."""
    yield from checks.unchanged(spec, old, "spec", ("scope", "group") if established else ["group"])
    fixed_names = ("kind", "plural") if established else ["plural"]
    yield from checks.unchanged(spec["names"], old["names"], "spec.names", fixed_names)


def _approval(crd: Json) -> str:
    """missing, invalid or given."""
    text = dig(crd, "metadata", "annotations", APPROVAL)
    if not text:
        return "missing"
    is_link = is_uri(text) and _HAS_HOST.match(text) is not None
    return "given" if is_link or text.startswith("unapproved") else "invalid"


def _validate_approval(crd: Json, old: Json | None) -> Iterator[Cause]:
    if not f".{crd['spec'].get('group', '')}".endswith(_PROTECTED_GROUPS):
        return
    state = _approval(crd)
    if state == "given" or (old and _approval(old) == state):
        return
    field = f"metadata.annotations[{APPROVAL}]"
    detail = 'groups of the Kubernetes project need a link to their approval, or "unapproved..."'
    if state == "missing":
        yield causes.required(field, detail)
    else:
        yield causes.invalid(field, crd["metadata"]["annotations"][APPROVAL], detail)
