"""The states that a Job's controller, be it a third party's, may take it through."""

from collections.abc import Iterator

from apiplane.api import causes
from apiplane.api.causes import Cause
from apiplane.api.objects import Json
from apiserver.kinds.declared import locate
from apiserver.kinds.workloads.indexes import overlap, parse_indexes
from apiserver.kinds.workloads.job_spec import is_indexed

_LASTING_CONDITIONS = ("Complete", "Failed", "FailureTarget", "SuccessCriteriaMet")


def true_conditions(job: Json) -> set[str]:
    return {one["type"] for one in job["status"].get("conditions", ()) if one["status"] == "True"}


def _facts(job: Json) -> Json:
    """The status's fields, and beside them whether each lasting condition holds."""
    holding = true_conditions(job)
    facts: Json = job["status"] | {name: name in holding for name in _LASTING_CONDITIONS}
    return facts | {"finished": facts["Complete"] or facts["Failed"]}


_EXCLUSIVE = (
    ("conditions", "Complete", "Failed"),
    ("conditions", "Complete", "FailureTarget"),
    ("conditions", "SuccessCriteriaMet", "Failed"),
    ("conditions", "SuccessCriteriaMet", "FailureTarget"),
    ("active", "active", "finished"),
    ("terminating", "terminating", "finished"),
    ("uncountedTerminatedPods", "uncountedTerminatedPods", "finished"),
)
"""The field to blame, and two facts that cannot both hold."""
_IMPLIED = (
    ("conditions", "Failed", "FailureTarget"),
    ("conditions", "Complete", "SuccessCriteriaMet"),
    ("completionTime", "completionTime", "Complete"),
    ("completionTime", "Complete", "completionTime"),
    ("startTime", "finished", "startTime"),
)
"""The field to blame, a fact, and another that must hold with it."""


def _check_consistent(now: Json, changed: set[str]) -> Iterator[Cause]:
    """Only what an update touches is judged, so that a changed spec cannot wedge the status."""
    for field, first, second in _EXCLUSIVE:
        if now.get(first) and now.get(second) and changed & {first, second}:
            yield causes.invalid(f"status.{field}", first, f"cannot be set when {second} is")
    for field, fact, needed in _IMPLIED:
        if now.get(fact) and not now.get(needed) and changed & {fact, needed}:
            if field == needed:
                yield causes.required(f"status.{field}", f"the Job is {fact.lower()}")
            else:
                yield causes.invalid(f"status.{field}", fact, f"needs the condition {needed}")
    start, end = now.get("startTime"), now.get("completionTime")
    if start and end and end < start and changed & {"startTime", "completionTime"}:
        yield causes.invalid("status.completionTime", end, "must not be before startTime")
    if "ready" in now and now["ready"] > now.get("active", 0) and changed & {"ready", "active"}:
        yield causes.invalid("status.ready", now["ready"], "cannot be greater than active")


def _check_indexes(spec: Json, now: Json, changed: set[str]) -> Iterator[Cause]:
    allowed = {
        "completedIndexes": is_indexed(spec),
        "failedIndexes": "backoffLimitPerIndex" in spec,
    }
    parsed = {
        name: parse_indexes(now.get(name, ""), spec.get("completions", 0)) for name in allowed
    }
    for name in changed & now.keys() & allowed.keys():
        if not allowed[name]:
            yield causes.invalid(f"status.{name}", now[name], "is not tracked for this Job")
        elif parsed[name] is None:
            yield causes.invalid(f"status.{name}", now[name], "must be rising, valid indexes")
    if changed & allowed.keys() and overlap(*(indexes or [] for indexes in parsed.values())):
        yield causes.invalid("status.failedIndexes", now["failedIndexes"], "some have completed")


def _check_progress(spec: Json, now: Json, before: Json) -> Iterator[Cause]:
    for name in _LASTING_CONDITIONS:
        if before[name] and not now[name]:
            yield causes.invalid("status.conditions", name, "cannot be withdrawn")
    elastic = is_indexed(spec) and spec["completions"] == spec["parallelism"]
    for name in ("failed",) if elastic else ("failed", "succeeded"):
        if now.get(name, 0) < before.get(name, 0):
            yield causes.invalid(f"status.{name}", now.get(name, 0), "cannot decrease")
    end = now.get("completionTime")
    if end and before.get("completionTime", end) != end:
        yield causes.immutable("status.completionTime", end)
    if (
        "startTime" in before
        and now.get("startTime") != before["startTime"]
        and not spec["suspend"]
    ):
        yield causes.required("status.startTime", "can change only while the Job is suspended")


def _check_uncounted(status: Json) -> Iterator[Cause]:
    seen: set[str] = set()
    for outcome in ("succeeded", "failed"):
        for field, uid in locate(status, f"uncountedTerminatedPods.{outcome}", "status"):
            if not uid:
                yield causes.invalid(field, uid, "must not be empty")
            elif uid in seen:
                yield causes.duplicate(field, uid)
            seen.add(uid)


def check_status_change(job: Json, old: Json) -> Iterator[Cause]:
    now, before = _facts(job), _facts(old)
    changed = {name for name in now.keys() | before.keys() if now.get(name) != before.get(name)}
    yield from _check_uncounted(now)
    yield from _check_consistent(now, changed)
    yield from _check_indexes(job["spec"], now, changed)
    yield from _check_progress(job["spec"], now, before)
