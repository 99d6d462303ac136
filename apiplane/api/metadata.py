"""The rules that the metadata of every object obeys."""

from collections.abc import Iterator, Mapping
from functools import lru_cache

from apiplane.api import causes, names
from apiplane.api.causes import Cause
from apiplane.api.names import NameRule
from apiplane.api.objects import Json, split_api_version

ORPHAN = "orphan"
FOREGROUND = "foregroundDeletion"
"""The finalizers through which a deletion asks the garbage collector for work."""

MAX_ANNOTATION_BYTES = 256 * 1024
_MAX_MANAGER_LENGTH = 128
_LONGEST_KEY = 253 + 1 + 63

_remembered_key_problems = lru_cache(4096)(names.qualified_name)


def _check_key(key: str, field: str) -> list[Cause]:
    rule = _remembered_key_problems if len(key) <= _LONGEST_KEY else names.qualified_name
    return list(names.check(rule, key, field)) if rule(key) else []


def validate_labels(labels: Mapping[str, str] | None, field: str) -> list[Cause]:
    found: list[Cause] = []
    for key, value in (labels or {}).items():
        found += _check_key(key, field)
        if names.label_value(value):
            found += names.check(names.label_value, value, field)
    return found


def validate_annotations(annotations: Mapping[str, str] | None, field: str) -> list[Cause]:
    found: list[Cause] = []
    size = 0
    for key, value in (annotations or {}).items():
        found += _check_key(key.lower(), field)
        size += len(key) + len(value.encode())
    if size > MAX_ANNOTATION_BYTES:
        found.append(causes.too_long(field, MAX_ANNOTATION_BYTES))
    return found


def validate_manager(manager: str, field: str) -> Iterator[Cause]:
    if len(manager.encode()) > _MAX_MANAGER_LENGTH:
        yield causes.too_long(field, _MAX_MANAGER_LENGTH)
    if not manager.isprintable():
        yield causes.invalid(field, manager, "must have only printable characters")


def _validate_owners(owners: list[Json], field: str) -> Iterator[Cause]:
    for owner in owners:
        api_version = owner.get("apiVersion", "")
        if api_version.count("/") > 1 or not split_api_version(api_version)[1]:
            yield causes.invalid(f"{field}.apiVersion", api_version, "must name a version")
        for name in ("kind", "name", "uid"):
            if not owner.get(name):
                yield causes.invalid(f"{field}.{name}", "", "must not be empty")
        if (api_version, owner.get("kind")) == ("v1", "Event"):
            yield causes.invalid(field, owner, "an Event cannot be an owner")
    controllers = [owner.get("name") for owner in owners if owner.get("controller")]
    for other in controllers[1:]:
        yield causes.invalid(field, other, "only one owner can be the controller")


def _validate_finalizers(finalizers: list[str], field: str) -> Iterator[Cause]:
    for finalizer in finalizers:
        yield from _check_key(finalizer, field)
    if ORPHAN in finalizers and FOREGROUND in finalizers:
        yield causes.invalid(field, finalizers, f"{ORPHAN} and {FOREGROUND} exclude each other")


def _validate_names(meta: Json, field: str, rule: NameRule, namespaced: bool) -> Iterator[Cause]:
    if prefix := meta.get("generateName"):
        # A prefix may end in a dash, since a suffix follows.
        stand_in = prefix[:-2] + "a" if len(prefix) > 1 and prefix.endswith("-") else prefix
        if rule is names.path_segment:
            stand_in = prefix + "a"
        yield from names.check(lambda _: rule(stand_in), prefix, f"{field}.generateName")
    if not (name := meta.get("name")):
        yield causes.required(f"{field}.name", "name or generateName is required")
    elif problems := rule(name) or names.path_segment(name):
        yield from (causes.invalid(f"{field}.name", name, problem) for problem in problems)
    if not (namespace := meta.get("namespace")):
        if namespaced:
            yield causes.required(f"{field}.namespace")
    elif not namespaced:
        yield causes.forbidden(f"{field}.namespace", "not allowed on this type")
    elif names.dns_label(namespace):
        yield from names.check(names.dns_label, namespace, f"{field}.namespace")


def validate_metadata(meta: Json, field: str, name_rule: NameRule, namespaced: bool) -> list[Cause]:
    found = list(_validate_names(meta, field, name_rule, namespaced))
    if meta.get("generation", 0) < 0:
        found.append(causes.invalid(f"{field}.generation", meta["generation"], "is negative"))
    if "labels" in meta:
        found += validate_labels(meta["labels"], f"{field}.labels")
    if "annotations" in meta:
        found += validate_annotations(meta["annotations"], f"{field}.annotations")
    if "ownerReferences" in meta:
        found += _validate_owners(meta["ownerReferences"], f"{field}.ownerReferences")
    if "finalizers" in meta:
        found += _validate_finalizers(meta["finalizers"], f"{field}.finalizers")
    return found


def validate_metadata_update(meta: Json, old: Json) -> Iterator[Cause]:
    for name in ("name", "namespace", "uid", "deletionTimestamp", "deletionGracePeriodSeconds"):
        if meta.get(name) != old.get(name):
            yield causes.immutable(f"metadata.{name}", meta.get(name))
    if "deletionTimestamp" in old and (
        added := set(meta.get("finalizers", ())) - set(old.get("finalizers", ()))
    ):
        yield causes.forbidden(
            "metadata.finalizers",
            f"no new finalizers can be added if the object is being deleted: {sorted(added)}",
        )
