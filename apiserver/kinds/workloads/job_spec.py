"""The rules of a Job's spec, which the template of a CronJob shares."""

from collections.abc import Iterator

from apiplane.api import causes, names
from apiplane.api.causes import Cause
from apiplane.api.objects import Json, dig
from apiserver.kinds.checks import (
    NON_NEGATIVE,
    chosen,
    each,
    fields,
    holds,
    max_bytes,
    max_items,
    named,
    one_of,
    or_zero,
    refused,
    required,
    unique,
    using,
    when,
)
from apiserver.kinds.declared import locate, reach
from apiserver.kinds.domains import check_domain_and_path
from apiserver.kinds.pods.containers import lasting_containers
from apiserver.kinds.pods.spec import pod_template
from apiserver.kinds.pods.warnings import template_warnings
from apiserver.kinds.workloads.indexes import parse_indexes

_MANY = 100_000
_FEW = 10_000
"""Above `_MANY` completions, no more failed or running indexes than this fit in the status."""


def is_indexed(spec: Json) -> bool:
    return spec.get("completionMode") == "Indexed"


def default_failure_policy(spec: Json) -> None:
    for pattern in reach(spec, "podFailurePolicy.rules.onPodConditions"):
        pattern["status"] = pattern["status"] or "True"


_EXIT_CODES = fields(
    {
        "operator": chosen("In", "NotIn"),
        "values": or_zero(
            [],
            holds(bool, "at least one value is required"),
            holds(lambda codes: codes == sorted(codes), "must be ordered"),
            max_items(255),
            unique(),
        ),
    },
    when(
        lambda codes: codes["operator"] == "In",
        fields({"values": each(holds(bool, "must not be 0 for the In operator"))}),
    ),
)
_CONDITION_PATTERN = fields(
    {"type": named(names.qualified_name), "status": one_of("False", "True", "Unknown")}
)
_FAILURE_RULE = fields(
    {
        "action": chosen("Count", "FailIndex", "FailJob", "Ignore"),
        "onExitCodes": _EXIT_CODES,
        "onPodConditions": (max_items(20), each(_CONDITION_PATTERN)),
    },
    holds(
        lambda rule: ("onExitCodes" in rule) != bool(rule.get("onPodConditions")),
        "must specify exactly one of onExitCodes and onPodConditions",
    ),
)


def _failure_policy(spec: Json, field: str) -> Iterator[Cause]:
    containers = {None, *(one["name"] for one in lasting_containers(spec["template"]["spec"]))}
    for path, rule in locate(spec, "podFailurePolicy.rules", field):
        if rule["action"] == "FailIndex" and "backoffLimitPerIndex" not in spec:
            yield causes.invalid(f"{path}.action", "FailIndex", "needs backoffLimitPerIndex")
        if (name := dig(rule, "onExitCodes", "containerName")) not in containers:
            detail = "must name a container or an init container of the template"
            yield causes.invalid(f"{path}.onExitCodes.containerName", name, detail)


def _policies(spec: Json, field: str) -> Iterator[Cause]:
    judges_failures = "podFailurePolicy" in spec
    replacements = ("Failed",) if judges_failures else ("Failed", "TerminatingOrFailed")
    if (replacement := spec.get("podReplacementPolicy", "Failed")) not in replacements:
        yield causes.not_supported(f"{field}.podReplacementPolicy", replacement, replacements)
    restart = spec["template"]["spec"]["restartPolicy"]
    blamed = f"{field}.template.spec.restartPolicy"
    if restart == "Always":
        yield causes.required(blamed, 'valid values: "OnFailure", "Never"')
    elif restart not in ("OnFailure", "Never"):
        yield causes.not_supported(blamed, restart, ("OnFailure", "Never"))
    elif judges_failures and restart != "Never":
        yield causes.invalid(blamed, restart, "must be Never when there is a podFailurePolicy")
    if "maxFailedIndexes" in spec and "backoffLimitPerIndex" not in spec:
        yield causes.required(f"{field}.backoffLimitPerIndex", "maxFailedIndexes needs it")


_SUCCESS_RULE = fields({"succeededIndexes": max_bytes(64 * 1024), "succeededCount": NON_NEGATIVE})
_SUCCESS_POLICY = fields({"rules": required(max_items(20), each(_SUCCESS_RULE))})


def _success_rule(rule: Json, completions: int, field: str) -> Iterator[Cause]:
    if not rule:
        yield causes.required(field, "needs succeededCount or succeededIndexes")
    ceilings = [completions]
    if "succeededIndexes" in rule:
        indexes = parse_indexes(rule["succeededIndexes"], completions)
        ceilings.append(sum(map(len, indexes or ())))
        if indexes is None:
            detail = "must be rising indexes below completions, such as 1,3-5"
            yield causes.invalid(f"{field}.succeededIndexes", rule["succeededIndexes"], detail)
    for ceiling in ceilings:
        if "succeededCount" in rule and rule["succeededCount"] > ceiling:
            detail = f"must be less than or equal to {ceiling}"
            yield causes.invalid(f"{field}.succeededCount", rule["succeededCount"], detail)


def _indexed(spec: Json, field: str) -> Iterator[Cause]:
    completions = spec.get("completions")
    ceilings = [("parallelism", _MANY), ("maxFailedIndexes", _MANY)]
    if completions is None:
        yield causes.required(f"{field}.completions", "when completion mode is Indexed")
    else:
        ceilings.append(("maxFailedIndexes", completions))
        if completions > _MANY and "backoffLimitPerIndex" in spec:
            ceilings += [("parallelism", _FEW), ("maxFailedIndexes", _FEW)]
            if "maxFailedIndexes" not in spec:
                yield causes.required(f"{field}.maxFailedIndexes", "with so many completions")
        for path, rule in locate(spec, "successPolicy.rules", field):
            yield from _success_rule(rule, completions, path)
    for name, ceiling in ceilings:
        if name in spec and spec[name] > ceiling:
            detail = f"must be less than or equal to {ceiling} for this indexed Job"
            yield causes.invalid(f"{field}.{name}", spec[name], detail)


_NEEDS_INDEXES = refused("requires indexed completion mode")
_COUNTS = (
    "parallelism",
    "completions",
    "activeDeadlineSeconds",
    "backoffLimit",
    "backoffLimitPerIndex",
    "maxFailedIndexes",
    "ttlSecondsAfterFinished",
)
JOB_SPEC = fields(
    {
        **dict.fromkeys(_COUNTS, NON_NEGATIVE),
        "completionMode": one_of("NonIndexed", "Indexed"),
        "managedBy": (required(using(check_domain_and_path)).check, max_bytes(63)),
        "podFailurePolicy": fields({"rules": (max_items(20), each(_FAILURE_RULE))}),
        "template": pod_template,
    },
    using(_policies),
    when(lambda spec: "podFailurePolicy" in spec, using(_failure_policy)),
    when(is_indexed, using(_indexed), fields({"successPolicy": _SUCCESS_POLICY})),
    when(lambda spec: not is_indexed(spec), fields({"successPolicy": _NEEDS_INDEXES})),
    when(
        lambda spec: spec.get("completionMode", "NonIndexed") == "NonIndexed",
        fields({"backoffLimitPerIndex": _NEEDS_INDEXES, "maxFailedIndexes": _NEEDS_INDEXES}),
    ),
)


def job_warnings(spec: Json, field: str) -> Iterator[str]:
    if is_indexed(spec) and spec["completions"] > _MANY and spec.get("parallelism", 0) > _FEW:
        yield f"{field}: with so many indexes, the status may grow too large for the Job to finish"
    yield from template_warnings(spec["template"], f"{field}.template")
