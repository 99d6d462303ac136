"""StatefulSets."""

from collections.abc import Iterator
from typing import ClassVar

from apiplane.api import causes, names
from apiplane.api.causes import Cause
from apiplane.api.objects import Json
from apiplane.rest.resource import Column
from apiplane.rest.tables import AGE, NAME
from apiserver.kinds.amounts import round_amounts
from apiserver.kinds.checks import (
    NON_NEGATIVE,
    each,
    fields,
    holds,
    named,
    one_of,
    run,
    unless_empty,
    using,
)
from apiserver.kinds.pods.resources import equivalent
from apiserver.kinds.pods.warnings import claim_warnings
from apiserver.kinds.storage.claims import default_claim_spec, validate_claim_spec
from apiserver.kinds.workloads.replicas import (
    CONTAINERS,
    SCALE,
    Revised,
    counters,
    out_of,
    selecting,
)

_FIXED = ("selector", "serviceName", "podManagementPolicy", "volumeClaimTemplates")
_ROLLING = fields({"partition": NON_NEGATIVE})
_RETENTION = one_of("Retain", "Delete")
_SELECTING = selecting()


def _strategy(strategy: Json, field: str) -> Iterator[Cause]:
    rolling, path = strategy.get("rollingUpdate"), f"{field}.rollingUpdate"
    if strategy["type"] == "RollingUpdate":
        yield from run(_ROLLING, rolling or {}, path)
    elif strategy["type"] != "OnDelete":
        yield causes.invalid(field, strategy, "must be 'RollingUpdate' or 'OnDelete'")
    elif rolling is not None:
        yield causes.invalid(path, rolling, "is only for the strategy 'RollingUpdate'")


def _pods_with_claims(spec: Json, field: str, found: list[Cause]) -> None:
    """The template is judged as its pods will be: with a volume for each claim, and a hostname."""
    claimed = dict.fromkeys(
        claim["metadata"].get("name", "") for claim in spec.get("volumeClaimTemplates", ())
    )
    pod = dict(spec["template"]["spec"])
    pod["volumes"] = [
        *({"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claimed),
        *(volume for volume in pod.get("volumes", ()) if volume["name"] not in claimed),
    ]
    for name in ("hostname", "subdomain"):
        pod.pop(name, None)
    _SELECTING(spec | {"template": spec["template"] | {"spec": pod}}, field, found)


_SPEC = fields(
    {
        "replicas": NON_NEGATIVE,
        "minReadySeconds": NON_NEGATIVE,
        "ordinals": fields({"start": NON_NEGATIVE}),
        "podManagementPolicy": holds(
            lambda policy: policy in ("OrderedReady", "Parallel"),
            "must be 'OrderedReady' or 'Parallel'",
        ),
        "updateStrategy": using(_strategy),
        "persistentVolumeClaimRetentionPolicy": fields(
            {"whenDeleted": _RETENTION, "whenScaled": _RETENTION}
        ),
    },
    _pods_with_claims,
)
_NEW_SPEC = fields(
    {
        "serviceName": unless_empty(named(names.dns_label)),
        "volumeClaimTemplates": each(fields({"spec": using(validate_claim_spec)})),
    }
)


class StatefulSet(Revised):
    columns = (NAME, Column("Ready", out_of), AGE, *CONTAINERS)
    scale = SCALE
    defaults: ClassVar = {
        "spec": {
            "replicas": 1,
            "revisionHistoryLimit": 10,
            "podManagementPolicy": "OrderedReady",
            "persistentVolumeClaimRetentionPolicy": {},
        },
        "spec.persistentVolumeClaimRetentionPolicy": {
            "whenDeleted": "Retain",
            "whenScaled": "Retain",
        },
        "spec.volumeClaimTemplates.status": {"phase": "Pending"},
    }
    dropped = ("spec.updateStrategy.rollingUpdate.maxUnavailable",)
    rules = fields({"spec": _SPEC})
    status_rules = counters(
        "replicas",
        "collisionCount",
        readyReplicas=("replicas",),
        currentReplicas=("replicas",),
        updatedReplicas=("replicas",),
        availableReplicas=("replicas", "readyReplicas"),
    )

    def check_name(self, name: str) -> list[str]:
        return names.dns_label(name)

    def default(self, obj: Json) -> None:
        super().default(obj)
        strategy = obj["spec"]["updateStrategy"]
        if "type" not in strategy:
            strategy["type"] = "RollingUpdate"
            strategy.setdefault("rollingUpdate", {})
        if strategy["type"] == "RollingUpdate" and "rollingUpdate" in strategy:
            strategy["rollingUpdate"].setdefault("partition", 0)
        for claim in obj["spec"].get("volumeClaimTemplates", ()):
            claim.update(apiVersion="v1", kind="PersistentVolumeClaim")
            default_claim_spec(claim["spec"])
            round_amounts(claim["status"].get("capacity", {}))

    def validate_creation(self, obj: Json) -> list[Cause]:
        return run(_NEW_SPEC, obj["spec"], "spec")

    def validate_change(self, obj: Json, old: Json) -> Iterator[Cause]:
        if not all(equivalent(obj["spec"].get(name), old["spec"].get(name)) for name in _FIXED):
            detail = f"updates to statefulset spec may not change {', '.join(_FIXED)}"
            yield causes.forbidden("spec", detail)

    def spec_warnings(self, obj: Json) -> Iterator[str]:
        yield from super().spec_warnings(obj)
        for index, claim in enumerate(obj["spec"].get("volumeClaimTemplates", ())):
            yield from claim_warnings(claim["spec"], f"spec.volumeClaimTemplates[{index}].spec")
        if obj["spec"]["revisionHistoryLimit"] < 0:
            yield "spec.revisionHistoryLimit: a negative value keeps every revision"
