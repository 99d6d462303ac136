"""Deployments."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

from apiplane.api import causes
from apiplane.api.causes import Cause
from apiplane.api.objects import Json, copy_fields
from apiplane.rest.behavior import FieldPath
from apiplane.rest.resource import Column
from apiplane.rest.tables import AGE, NAME
from apiserver.kinds.checks import NON_NEGATIVE, fields, fill, run, using
from apiserver.kinds.workloads.replicas import (
    CONTAINERS,
    PART_OF_WHOLE,
    PORTION,
    SCALE,
    SELECTOR,
    Revised,
    counters,
    is_zero,
    number,
    out_of,
    selecting,
)

_ROLLING = fields({"maxUnavailable": PART_OF_WHOLE, "maxSurge": PORTION})


def _strategy(strategy: Json, field: str) -> Iterator[Cause]:
    rolling, path = strategy.get("rollingUpdate"), f"{field}.rollingUpdate"
    if strategy["type"] == "RollingUpdate":
        yield from run(_ROLLING, rolling, path)
        if all(map(is_zero, strategy["rollingUpdate"].values())):
            yield causes.invalid(f"{path}.maxUnavailable", 0, "may not be 0 when `maxSurge` is 0")
    elif strategy["type"] != "Recreate":
        yield causes.not_supported(field, strategy, ("Recreate", "RollingUpdate"))
    elif rolling is not None:
        yield causes.forbidden(path, "may not be specified when strategy `type` is 'Recreate'")


def _deadline(spec: Json, field: str) -> Iterator[Cause]:
    if (deadline := spec["progressDeadlineSeconds"]) <= spec.get("minReadySeconds", 0):
        detail = "must be greater than minReadySeconds"
        yield causes.invalid(f"{field}.progressDeadlineSeconds", deadline, detail)


_SPEC = fields(
    {
        "replicas": NON_NEGATIVE,
        "minReadySeconds": NON_NEGATIVE,
        "revisionHistoryLimit": NON_NEGATIVE,
        "progressDeadlineSeconds": NON_NEGATIVE,
        "strategy": using(_strategy),
    },
    selecting(),
    using(_deadline),
)


class Deployment(Revised):
    columns = (
        NAME,
        Column("Ready", out_of),
        number("Up-to-date", "status.updatedReplicas", "string"),
        number("Available", "status.availableReplicas", "string"),
        AGE,
        *CONTAINERS,
        SELECTOR,
    )
    scale = SCALE
    names_pods = True
    defaults: ClassVar = {
        "spec": {"replicas": 1, "revisionHistoryLimit": 10, "progressDeadlineSeconds": 600},
        "spec.strategy": {"type": "RollingUpdate"},
    }
    dropped = ("status.terminatingReplicas",)
    rules = fields({"spec": _SPEC})
    immutable = ("spec.selector",)
    status_rules = counters(
        "replicas",
        "unavailableReplicas",
        "collisionCount",
        updatedReplicas=("replicas",),
        readyReplicas=("replicas",),
        availableReplicas=("replicas", "readyReplicas"),
    )

    def default(self, obj: Json) -> None:
        super().default(obj)
        strategy = obj["spec"]["strategy"]
        if strategy["type"] == "RollingUpdate":
            rolling = strategy.setdefault("rollingUpdate", {})
            fill(rolling, {"maxUnavailable": "25%", "maxSurge": "25%"})

    def confine(self, obj: Json, old: Json | None, subresource: str) -> None:
        super().confine(obj, old, subresource)
        if subresource and old is not None:
            copy_fields(old["metadata"], obj["metadata"], ["labels"])

    def unowned_fields(self, subresource: str) -> Sequence[FieldPath]:
        fixed = super().unowned_fields(subresource)
        return (*fixed, ("metadata", "labels")) if subresource else fixed

    def changes_generation(self, obj: Json, old: Json) -> bool:
        """Annotations count, since the controller copies them to its ReplicaSets."""
        now, before = (one["metadata"].get("annotations") for one in (obj, old))
        return now != before or super().changes_generation(obj, old)
