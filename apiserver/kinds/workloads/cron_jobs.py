"""CronJobs."""

from collections.abc import Iterator
from typing import ClassVar

from apiplane.api import causes
from apiplane.api.causes import Cause
from apiplane.api.objects import Json
from apiplane.rest.resource import Column
from apiplane.rest.tables import AGE, NAME, age
from apiserver.kinds.cells import NONE, at, count
from apiserver.kinds.checks import NON_NEGATIVE, fields, named, one_of, refused, required
from apiserver.kinds.pods.columns import container_columns
from apiserver.kinds.pods.templates import Templated
from apiserver.kinds.workloads import schedules
from apiserver.kinds.workloads.job_spec import JOB_SPEC, default_failure_policy, job_warnings

_MAX_NAME_LENGTH = 52
"""A Job's name has 63 characters, of which its time takes 11."""

_GENERATED_SELECTOR = fields(
    {
        "selector": refused("is generated for each Job"),
        "manualSelector": one_of(False),
    }
)
_SPEC = fields(
    {
        "schedule": required(named(schedules.schedule)),
        "timeZone": named(schedules.time_zone),
        "concurrencyPolicy": one_of("Allow", "Forbid", "Replace"),
        "startingDeadlineSeconds": NON_NEGATIVE,
        "successfulJobsHistoryLimit": NON_NEGATIVE,
        "failedJobsHistoryLimit": NON_NEGATIVE,
        "jobTemplate": fields({"spec": (JOB_SPEC, _GENERATED_SELECTOR)}),
    }
)


def _last_schedule(cron_job: Json) -> str:
    last = cron_job["status"].get("lastScheduleTime")
    return age(last) if last else NONE


class CronJob(Templated):
    template_path = ("spec", "jobTemplate", "spec", "template")
    names_pods = True
    columns = (
        NAME,
        Column("Schedule", at("spec.schedule")),
        Column("Timezone", at("spec.timeZone", NONE)),
        Column("Suspend", lambda cron_job: str(cron_job["spec"]["suspend"]), type="boolean"),
        Column("Active", count("status.active"), type="integer"),
        Column("Last Schedule", _last_schedule),
        AGE,
        *container_columns(template_path),
        Column("Selector", lambda cron_job: NONE, priority=1),
    )
    defaults: ClassVar = {
        "spec": {
            "concurrencyPolicy": "Allow",
            "suspend": False,
            "successfulJobsHistoryLimit": 3,
            "failedJobsHistoryLimit": 1,
        },
    }
    rules = fields({"spec": _SPEC})

    def default(self, obj: Json) -> None:
        super().default(obj)
        default_failure_policy(obj["spec"]["jobTemplate"]["spec"])

    def validate_creation(self, obj: Json) -> Iterator[Cause]:
        if len(name := obj["metadata"].get("name", "")) > _MAX_NAME_LENGTH:
            detail = f"must be no more than {_MAX_NAME_LENGTH} characters"
            yield causes.invalid("metadata.name", name, detail)

    def spec_warnings(self, obj: Json) -> Iterator[str]:
        return job_warnings(obj["spec"]["jobTemplate"]["spec"], "spec.jobTemplate.spec")
