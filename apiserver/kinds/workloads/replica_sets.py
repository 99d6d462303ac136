"""ReplicaSets, and the ReplicationControllers that came before them."""

from collections.abc import Iterator
from typing import ClassVar

from apiplane.api.causes import Cause
from apiplane.api.objects import Json, dig
from apiplane.api.selectors import label_selector
from apiplane.rest.resource import Column, Scale
from apiplane.rest.tables import AGE, NAME
from apiserver.kinds.checks import NON_NEGATIVE, REQUIRED, fields, present, using
from apiserver.kinds.pods.templates import Templated
from apiserver.kinds.workloads.replicas import (
    CONTAINERS,
    LASTING_TEMPLATE,
    SCALE,
    SELECTOR,
    check_selected,
    counters,
    number,
    selecting,
)

_COUNTS = fields({"replicas": NON_NEGATIVE, "minReadySeconds": NON_NEGATIVE})
_COLUMNS = (
    NAME,
    number("Desired", "spec.replicas"),
    number("Current", "status.replicas"),
    number("Ready", "status.readyReplicas"),
    AGE,
    *CONTAINERS,
)


class _Replicator(Templated):
    names_pods = True
    defaults: ClassVar = {"spec": {"replicas": 1}}
    status_rules = counters(
        "replicas",
        fullyLabeledReplicas=("replicas",),
        readyReplicas=("replicas",),
        availableReplicas=("replicas", "readyReplicas"),
    )


class ReplicaSet(_Replicator):
    columns = (*_COLUMNS, SELECTOR)
    scale = SCALE
    dropped = ("status.terminatingReplicas",)
    rules = fields({"spec": (_COUNTS, selecting())})
    immutable = ("spec.selector",)


def _labels_selected(obj: Json) -> str:
    return str(label_selector({"matchLabels": obj["spec"]["selector"]}))


def _check_selected(spec: Json, field: str) -> Iterator[Cause]:
    if "template" in spec:
        selector = {"matchLabels": spec.get("selector")}
        yield from check_selected(spec | {"selector": selector}, field)


class ReplicationController(_Replicator):
    columns = (*_COLUMNS, Column("Selector", _labels_selected, priority=1))
    scale = Scale(selector=_labels_selected)
    selectable_fields: ClassVar = {"status.replicas": lambda obj: str(obj["status"]["replicas"])}
    default_propagation = "Orphan"
    rules = fields(
        {
            "spec": fields(
                {"selector": REQUIRED, "template": present(LASTING_TEMPLATE)},
                _COUNTS,
                using(_check_selected),
            )
        }
    )

    def default(self, obj: Json) -> None:
        super().default(obj)
        if labels := dig(obj, "spec", "template", "metadata", "labels"):
            obj["spec"].setdefault("selector", dict(labels))
            obj["metadata"].setdefault("labels", dict(labels))
