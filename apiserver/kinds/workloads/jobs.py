"""Jobs."""

import time
from collections.abc import Iterator
from typing import ClassVar

from apiplane.api import causes, names
from apiplane.api.causes import Cause
from apiplane.api.objects import Json, parse_timestamp
from apiplane.api.request import Options
from apiplane.api.selectors import label_selector, validate_label_selector
from apiplane.rest.resource import Column
from apiplane.rest.tables import AGE, NAME, human_duration
from apiserver.kinds.checks import NON_NEGATIVE, fields, fill, unchanged
from apiserver.kinds.pods.resources import equivalent
from apiserver.kinds.pods.templates import Templated
from apiserver.kinds.pods.updates import without, without_placement
from apiserver.kinds.workloads.job_spec import (
    JOB_SPEC,
    default_failure_policy,
    is_indexed,
    job_warnings,
)
from apiserver.kinds.workloads.job_status import check_status_change, true_conditions
from apiserver.kinds.workloads.replicas import CONTAINERS, SELECTOR, check_selected

_UID_LABEL = "batch.kubernetes.io/controller-uid"
_FIXED = (
    "selector",
    "completionMode",
    "podFailurePolicy",
    "backoffLimitPerIndex",
    "managedBy",
    "successPolicy",
)
_COUNTS = ("active", "succeeded", "failed", "ready", "terminating")


def _own_labels(job: Json) -> dict[str, str]:
    """What marks the pods of a Job whose selector is generated."""
    name, uid = job["metadata"].get("name", ""), job["metadata"]["uid"]
    return {
        _UID_LABEL: uid,
        "batch.kubernetes.io/job-name": name,
        "controller-uid": uid,
        "job-name": name,
    }


def _check_selector(job: Json, old: Json | None) -> Iterator[Cause]:
    spec = job["spec"]
    selector = spec.get("selector")
    if selector is None:
        yield causes.required("spec.selector")
    problems = validate_label_selector(selector, "spec.selector")
    yield from problems or check_selected(spec, "spec")
    if spec["manualSelector"] or selector is None:
        return
    labels, expected = spec["template"]["metadata"].get("labels", {}), _own_labels(job)
    if old and _UID_LABEL not in old["spec"]["template"]["metadata"].get("labels", ()):
        expected = {key: value for key, value in expected.items() if "/" not in key}
    for key, value in expected.items():
        field = f"spec.template.metadata.labels[{key}]"
        if key not in labels:
            yield causes.required(field, f"must be '{value}'")
        elif labels[key] != value:
            yield causes.invalid(field, labels[key], f"must be '{value}'")
    if not problems and not label_selector(selector).matches(expected):
        yield causes.invalid("spec.selector", selector, "`selector` not auto-generated")


def _check_hostnames(job: Json) -> Iterator[Cause]:
    name, completions = job["metadata"].get("name", ""), job["spec"].get("completions", 0)
    if is_indexed(job["spec"]) and completions > 0 and names.dns_label(f"{name}-{completions - 1}"):
        yield causes.invalid("metadata.name", name, "must be a DNS label with an index after it")


def _fixed_template(template: Json, *, waiting: bool) -> Json:
    """A Job that is suspended and has never run may still be steered to other nodes."""
    if not waiting:
        return template
    return {
        "metadata": without(template["metadata"], "labels", "annotations"),
        "spec": without(without_placement(template["spec"]), "tolerations", "schedulingGates"),
    }


def _state(job: Json) -> str:
    holding = true_conditions(job)
    if "deletionTimestamp" in job["metadata"]:
        holding.add("Terminating")
    states = (
        "Complete",
        "Failed",
        "Terminating",
        "Suspended",
        "FailureTarget",
        "SuccessCriteriaMet",
    )
    return next((state for state in states if state in holding), "Running")


def _completions(job: Json) -> str:
    spec, succeeded = job["spec"], job["status"].get("succeeded", 0)
    if "completions" not in spec and spec["parallelism"] > 1:
        return f"{succeeded}/1 of {spec['parallelism']}"
    return f"{succeeded}/{spec.get('completions', 1)}"


def _duration(job: Json) -> str:
    start, end = job["status"].get("startTime"), job["status"].get("completionTime")
    if not start:
        return ""
    return human_duration((parse_timestamp(end) if end else time.time()) - parse_timestamp(start))


class Job(Templated):
    columns = (
        NAME,
        Column("Status", _state),
        Column("Completions", _completions),
        Column("Duration", _duration),
        AGE,
        *CONTAINERS,
        SELECTOR,
    )
    selectable_fields: ClassVar = {
        "status.successful": lambda job: str(job["status"].get("succeeded", 0))
    }
    default_propagation = "Orphan"
    names_pods = True
    defaults: ClassVar = {
        "spec": {"completionMode": "NonIndexed", "suspend": False, "manualSelector": False},
    }
    rules = fields({"spec": JOB_SPEC})
    status_rules = fields(dict.fromkeys(_COUNTS, NON_NEGATIVE))

    def default(self, obj: Json) -> None:
        super().default(obj)
        spec = obj["spec"]
        default_failure_policy(spec)
        if "parallelism" not in spec:
            fill(spec, {"parallelism": 1, "completions": 1})
        spec.setdefault("backoffLimit", 2**31 - 1 if "backoffLimitPerIndex" in spec else 6)
        replaced = "Failed" if "podFailurePolicy" in spec else "TerminatingOrFailed"
        spec.setdefault("podReplacementPolicy", replaced)
        if labels := spec["template"]["metadata"].get("labels"):
            # The very same dict: `prepare` tells by that that the Job had no labels of its own.
            obj["metadata"].setdefault("labels", labels)

    def prepare(self, obj: Json, old: Json | None, subresource: str) -> None:
        super().prepare(obj, old, subresource)
        spec = obj["spec"]
        if old is None and not spec["manualSelector"]:
            meta, template = obj["metadata"], spec["template"]["metadata"]
            given = template.get("labels", {})
            template["labels"] = _own_labels(obj) | given
            if "labels" not in meta or (meta["labels"] is given and "generateName" not in meta):
                meta["labels"] = dict(template["labels"])
            selected = spec.setdefault("selector", {}).setdefault("matchLabels", {})
            selected.setdefault(_UID_LABEL, obj["metadata"]["uid"])

    def validate(self, obj: Json, old: Json | None, subresource: str) -> Iterator[Cause]:
        yield from super().validate(obj, old, subresource)
        if subresource and old is not None:
            yield from check_status_change(obj, old)
        else:
            yield from _check_selector(obj, old)
            yield from _check_hostnames(obj)

    def validate_change(self, obj: Json, old: Json) -> Iterator[Cause]:
        spec, before = obj["spec"], old["spec"]
        yield from unchanged(spec, before, "spec", _FIXED)
        waiting = before["suspend"] and "startTime" not in old["status"]
        now, then = (_fixed_template(one["template"], waiting=waiting) for one in (spec, before))
        if not equivalent(now, then):
            yield causes.immutable("spec.template", spec["template"])
        if not is_indexed(spec):
            yield from unchanged(spec, before, "spec", ["completions"])
        elif spec.get("completions") not in (None, before.get("completions"), spec["parallelism"]):
            detail = "can only be changed together with parallelism"
            yield causes.invalid("spec.completions", spec["completions"], detail)

    def deletion_warnings(self, options: Options) -> Iterator[str]:
        if options.propagation_policy is None and options.orphan_dependents is None:
            yield "a Job's pods outlive it, unless it is deleted with propagationPolicy=Background"

    def spec_warnings(self, obj: Json) -> Iterator[str]:
        return job_warnings(obj["spec"], "spec")
