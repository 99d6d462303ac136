"""The rules for a definition's versions, and for the parts that each of them has."""

from collections.abc import Iterator
from typing import Any

from apiplane.api import causes, names
from apiplane.api.causes import Cause
from apiplane.api.objects import Json, dig, same
from apiserver.crds.validation.schemas import validate_root_with_status, validate_schema
from apiserver.kinds import checks
from apiserver.kinds.checks import REQUIRED, each, fields, holds, renamed, required, unless_empty

MAX_SELECTABLE_FIELDS = 8
MAX_WARNING_BYTES = 256


def _among(*choices: str) -> checks.Check:
    return holds(choices.__contains__, f"must be one of {', '.join(choices)}")


def _path_under(*prefixes: str) -> checks.Check:
    detail = f"must be a JSON path that starts with {' or '.join(map(repr, prefixes))}"
    return holds(lambda path: path.startswith(prefixes), detail)


_COLUMN = fields(
    {
        "name": REQUIRED,
        "type": required(_among("boolean", "date", "integer", "number", "string")),
        "format": unless_empty(
            _among("byte", "date", "date-time", "double", "float", "int32", "int64", "password")
        ),
        "jsonPath": checks.Demanded(renamed("JSONPath", required(_path_under(".")).check)),
    }
)
_SCALE = fields(
    {
        "specReplicasPath": required(_path_under(".spec.")),
        "statusReplicasPath": required(_path_under(".status.")),
        "labelSelectorPath": unless_empty(_path_under(".spec.", ".status.")),
    }
)
_PARTS = {"subresources": fields({"scale": _SCALE}), "additionalPrinterColumns": each(_COLUMN)}


def schema_of(version: Json) -> Json | None:
    schema: Json | None = dig(version, "schema", "openAPIV3Schema")
    return schema


def validate_versions(versions: list[Json], old: list[Json]) -> Iterator[Cause]:
    declared = [version.get("name", "") for version in versions]
    for index, version in enumerate(versions):
        field = f"spec.versions[{index}]"
        if schema_of(version) is None:
            yield causes.required(f"{field}.schema.openAPIV3Schema")
        yield from names.check(names.dns_1035_label, declared[index], f"{field}.name")
        for problem in _warning_problems(version):
            yield causes.invalid(
                f"{field}.deprecationWarning", version["deprecationWarning"], problem
            )
    if len(set(declared)) < len(declared):
        yield causes.invalid("spec.versions", declared, "must contain unique version names")
    if sum(bool(version.get("storage")) for version in versions) != 1:
        yield causes.invalid("spec.versions", declared, "must have exactly one storage version")
    if declared and declared[0]:
        yield from names.check(names.dns_1035_label, declared[0], "spec.version")
    yield from _validate_schemas(versions, old)
    for name, check in _PARTS.items():
        for part, field, _ in _parts(versions, name):
            yield from checks.run(check, part, field)
    yield from _validate_selectable(versions)


def _is_shared(versions: list[Json], name: str) -> bool:
    return all(same(version.get(name), versions[0].get(name)) for version in versions[1:])


def _parts(versions: list[Json], name: str) -> Iterator[tuple[Any, str, list[Json]]]:
    """Each version's value of a field, where it is blamed, and the versions that it serves."""
    if versions and _is_shared(versions, name):
        places = [(f"spec.{'validation' if name == 'schema' else name}", versions)]
    else:
        places = [(f"spec.versions[{index}].{name}", [each]) for index, each in enumerate(versions)]
    for field, users in places:
        if (part := users[0].get(name)) is not None:
            yield part, field, users


def _validate_schemas(versions: list[Json], old: list[Json]) -> Iterator[Cause]:
    accepted = {version["name"]: schema_of(version) for version in old}
    for _, field, users in _parts(versions, "schema"):
        if (schema := schema_of(users[0])) is None:
            continue
        if any(dig(version, "subresources", "status") is not None for version in users):
            yield from validate_root_with_status(schema, f"{field}.openAPIV3Schema")
        if not same(schema, accepted.get(users[0].get("name"))):
            yield from validate_schema(schema, f"{field}.openAPIV3Schema")


def _warning_problems(version: Json) -> Iterator[str]:
    warning = version.get("deprecationWarning")
    if warning is None:
        return
    if not version.get("deprecated"):
        yield "can only be set for deprecated versions"
        return
    if not 0 < len(warning.encode()) <= MAX_WARNING_BYTES:
        yield f"must have between 1 and {MAX_WARNING_BYTES} bytes"
    if not warning.isprintable():
        yield "must have only printable characters"


def _validate_selectable(versions: list[Json]) -> Iterator[Cause]:
    for selectable, field, users in _parts(versions, "selectableFields"):
        # kube-apiserver looks for the schema only beside these fields, in its internal form.
        if _is_shared(versions, "selectableFields") != _is_shared(versions, "schema"):
            detail = "versions must have both the same schema and selectableFields, or neither"
            yield causes.invalid(field, selectable, detail)
        else:
            paths = [entry.get("jsonPath", "") for entry in selectable]
            yield from _validate_paths(paths, users[0], field)


def _validate_paths(paths: list[str], version: Json, field: str) -> Iterator[Cause]:
    seen = set()
    for index, path in enumerate(paths):
        place = f"{field}[{index}].jsonPath"
        if not path:
            yield causes.required(place)
        elif (target := _resolve(path, schema_of(version))) is None:
            yield causes.invalid(place, path, "must be a path like .spec.name to a declared field")
        else:
            if path.split(".")[1] == "metadata":
                yield causes.invalid(place, path, "must not point to fields in metadata")
            if target.get("type") not in ("string", "boolean", "integer"):
                yield causes.invalid(place, path, "must point to a string, boolean or integer")
            if path in seen:
                yield causes.duplicate(place, path)
            seen.add(path)
    if len(seen) > MAX_SELECTABLE_FIELDS:
        yield causes.too_many(field, len(seen), MAX_SELECTABLE_FIELDS)


def _resolve(path: str, schema: Any) -> Json | None:
    before, *steps = path.split(".")
    if before or "" in steps or "[" in path or "]" in path:
        return None
    for step in steps:
        schema = dig(schema, "properties", step) or dig(schema, "additionalProperties")
    return schema if type(schema) is dict else None


def validate_stored_versions(crd: Json) -> Iterator[Cause]:
    field = "status.storedVersions"
    stored = dig(crd, "status", "storedVersions") or []
    versions = crd["spec"].get("versions") or []
    if not stored:
        yield causes.invalid(field, stored, "must have at least one stored version")
        return
    positions = {name: index for index, name in enumerate(stored)}
    for version in versions:
        name = version.get("name", "")
        if positions.pop(name, None) is None and version.get("storage"):
            yield causes.invalid(field, stored, f"must have the storage version {name}")
    detail = f"must stay in spec.versions until its objects are migrated and it has left {field}"
    for name, index in positions.items():
        yield causes.invalid(f"{field}[{index}]", name, detail)
