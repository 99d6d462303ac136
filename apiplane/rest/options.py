"""Which values and combinations of options each verb takes."""

from collections.abc import Iterable, Iterator

from apiplane.api import causes
from apiplane.api.causes import Cause
from apiplane.api.errors import BadRequest, Invalid, Subject
from apiplane.api.metadata import validate_manager
from apiplane.api.request import APPLY_PATCH, Options, Request

EXACT, NOT_OLDER_THAN = _MATCHES = ("Exact", "NotOlderThan")
_VALIDATIONS = ("", "Ignore", "Strict", "Warn")
_PROPAGATIONS = ("Foreground", "Background", "Orphan")
_MATCH = "resourceVersionMatch"


def parse_version(text: str) -> int:
    """0 where no particular resourceVersion is named."""
    if text and not (text.isascii() and text.isdigit() and len(text) <= 20):
        raise BadRequest(f"invalid resource version {text[:40]!r}: it is not one that we gave out")
    return int(text or 0)


def _refuse(kind: str, found: Iterable[Cause]) -> None:
    if found := list(found):
        raise Invalid.of(Subject("meta.k8s.io", kind), found)


def _list_problems(options: Options, watching: bool) -> Iterator[Cause]:
    match, initial = options.resource_version_match, options.send_initial_events is not None
    allowed = (NOT_OLDER_THAN,) if watching else _MATCHES
    if match and match not in allowed:
        yield causes.not_supported(_MATCH, match, allowed)
    if options.continue_ and (match or watching):
        yield causes.forbidden(_MATCH, "it cannot be used with continue")
    if watching:
        if initial and match != NOT_OLDER_THAN:
            yield causes.forbidden(_MATCH, f"sendInitialEvents needs {NOT_OLDER_THAN}")
        if match and not initial:
            yield causes.forbidden(_MATCH, "a watch takes it only with sendInitialEvents")
        return
    if match and not options.resource_version:
        yield causes.forbidden(_MATCH, "it needs a resourceVersion")
    if match == EXACT and options.resource_version == "0":
        yield causes.forbidden(_MATCH, f'{EXACT} needs a resourceVersion other than "0"')
    if initial:
        yield causes.forbidden("sendInitialEvents", "only a watch takes it")


def _dry_run_problems(options: Options) -> Iterator[Cause]:
    if any(value != "All" for value in options.dry_run):
        yield causes.not_supported("dryRun", options.dry_run, ["All"])


def _write_problems(request: Request) -> Iterator[Cause]:
    options = request.options
    if request.verb == "patch" and request.media_type == APPLY_PATCH:
        if not options.field_manager:
            yield causes.required("fieldManager", "an apply patch needs one")
    elif request.verb == "patch" and options.force is not None:
        yield causes.forbidden("force", "only an apply patch takes it")
    if options.field_manager:
        yield from validate_manager(options.field_manager, "fieldManager")
    if options.dry_run:
        yield from _dry_run_problems(options)
    if options.field_validation not in _VALIDATIONS:
        yield causes.not_supported("fieldValidation", options.field_validation, _VALIDATIONS)


def _delete_problems(options: Options) -> Iterator[Cause]:
    if (policy := options.propagation_policy) is not None:
        if options.orphan_dependents is not None:
            yield causes.invalid("propagationPolicy", policy, "orphanDependents excludes it")
        if policy not in _PROPAGATIONS:
            yield causes.not_supported("propagationPolicy", policy, _PROPAGATIONS)
    yield from _dry_run_problems(options)


def check_list_options(options: Options, *, watching: bool = False) -> None:
    _refuse("ListOptions", _list_problems(options, watching))


def check_write_options(request: Request) -> None:
    _refuse(f"{request.verb.title()}Options", _write_problems(request))


def check_delete_options(options: Options) -> None:
    _refuse("DeleteOptions", _delete_problems(options))
