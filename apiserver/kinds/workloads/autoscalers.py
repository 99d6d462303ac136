"""HorizontalPodAutoscalers. Rules and columns are those of v2, whichever version is served."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from apiplane.api import causes, names
from apiplane.api.causes import Cause
from apiplane.api.objects import Json, clone, dig, split_api_version
from apiplane.rest.resource import Column
from apiplane.rest.tables import AGE, NAME
from apiserver.kinds.amounts import POSITIVE_AMOUNT
from apiserver.kinds.cells import NONE, at
from apiserver.kinds.checks import (
    NON_NEGATIVE,
    POSITIVE,
    REQUIRED,
    Check,
    Rule,
    between,
    each,
    fields,
    holds,
    named,
    one_of,
    required,
    using,
)
from apiserver.kinds.declared import Declared
from apiserver.kinds.pods.resources import check_container_resource
from apiserver.kinds.workloads.autoscaler_versions import (
    AutoscalerConversion,
    default_v2,
    to_v1,
    to_v2,
)
from apiserver.kinds.workloads.replicas import number

_SEGMENT = required(named(names.path_segment))
_TARGET = fields(
    {"type": REQUIRED, "value": POSITIVE_AMOUNT, "averageValue": POSITIVE_AMOUNT},
    fields(
        {
            "type": holds(
                lambda kind: kind in ("Utilization", "Value", "AverageValue"),
                "must be Utilization, Value or AverageValue",
            ),
            "averageUtilization": POSITIVE,
        }
    ),
)


def _reference(*, needs_group: bool) -> Check:
    def check_version(reference: Json, field: str) -> Iterator[Cause]:
        api_version, blamed = reference.get("apiVersion", ""), f"{field}.apiVersion"
        ungrouped = reference["kind"] != "ReplicationController" and needs_group
        if api_version.count("/") > 1:
            yield causes.invalid(blamed, api_version, "must be a group and a version")
        elif ungrouped and not split_api_version(api_version)[0]:
            yield causes.invalid(blamed, api_version, "must name an API group")

    return fields({"kind": _SEGMENT, "name": _SEGMENT}, using(check_version))


def _source(table: dict[str, Rule], *amounts: str, exclusive: bool = False) -> Check:
    """A source of metrics, whose target needs one of the `amounts`."""

    def check_amounts(target: Json, field: str) -> Iterator[Cause]:
        given = target.keys() & amounts
        if not given:
            yield causes.required(f"{field}.{amounts[0]}", f"must set {' or '.join(amounts)}")
        elif exclusive and len(given) > 1:
            yield causes.forbidden(f"{field}.{amounts[1]}", f"cannot stand beside {amounts[0]}")

    return fields(table | {"target": (_TARGET, using(check_amounts))})


_METRIC: dict[str, Rule] = {"metric": fields({"name": _SEGMENT})}
_IN_CONTAINER: dict[str, Rule] = {
    "name": required(using(check_container_resource)),
    "container": required(named(names.dns_label)),
}
_SOURCES = {
    "object": _source(
        _METRIC | {"describedObject": _reference(needs_group=False)}, "averageValue", "value"
    ),
    "external": _source(_METRIC, "averageValue", "value", exclusive=True),
    "pods": _source(_METRIC, "averageValue"),
    "resource": _source({"name": REQUIRED}, "averageUtilization", "averageValue", exclusive=True),
    "containerResource": _source(
        _IN_CONTAINER, "averageUtilization", "averageValue", exclusive=True
    ),
}
_SOURCE_OF_TYPE = {name[0].upper() + name[1:]: name for name in _SOURCES}


def _metric(metric: Json, field: str, found: list[Cause]) -> None:
    given = [name for name in _SOURCES if name in metric]
    expected = _SOURCE_OF_TYPE.get(metric["type"])
    if not metric["type"]:
        found.append(causes.required(f"{field}.type"))
    if expected is None:
        found.append(causes.not_supported(f"{field}.type", metric["type"], _SOURCE_OF_TYPE))
    elif expected not in given:
        found.append(causes.required(f"{field}.{expected}", "is what `type` names"))
    if given:
        _SOURCES[given[0]](metric[given[0]], f"{field}.{given[0]}", found)
    if len(given) > 1:
        detail = "is not what `type` names"
        found += (causes.forbidden(f"{field}.{name}", detail) for name in given if name != expected)


def _bounds(spec: Json, field: str) -> Iterator[Cause]:
    if spec["maxReplicas"] < spec["minReplicas"]:
        detail = "must be greater than or equal to `minReplicas`"
        yield causes.invalid(f"{field}.maxReplicas", spec["maxReplicas"], detail)
    types = {metric["type"] for metric in spec["metrics"]}
    if spec["minReplicas"] == 0 and types.isdisjoint(("Object", "External")):
        yield causes.forbidden(f"{field}.metrics", "these cannot be measured without pods")


_POLICY = fields(
    {"type": one_of("Percent", "Pods"), "value": POSITIVE, "periodSeconds": between(1, 1800)}
)
_SCALING = fields(
    {
        "stabilizationWindowSeconds": between(0, 3600),
        "selectPolicy": one_of("Disabled", "Max", "Min"),
        "policies": required(each(_POLICY)),
    }
)
_SPEC = fields(
    {
        "scaleTargetRef": _reference(needs_group=True),
        "minReplicas": POSITIVE,
        "maxReplicas": POSITIVE,
        "metrics": each(_metric),
        "behavior": fields({"scaleUp": _SCALING, "scaleDown": _SCALING}),
    },
    using(_bounds),
)


def _progress(metric: Json, status: Json | None) -> str:
    """How far one metric is from its target."""
    name = _SOURCE_OF_TYPE[metric["type"]]
    source, current = metric[name], dig(status, name, "current") or {}
    label = f"{source['name']}: " if "name" in source else ""
    target = source["target"]
    if "averageValue" in target:
        suffix = " (avg)" if name in ("object", "external") else ""
        return f"{label}{current.get('averageValue', '<unknown>')}/{target['averageValue']}{suffix}"
    if not label:
        return f"{current.get('value', '<unknown>')}/{target['value']}"
    used = f"{current['averageUtilization']}%" if "averageUtilization" in current else "<unknown>"
    return f"{label}{used}/{target['averageUtilization']}%"


def _targets(obj: Json) -> str:
    metrics, statuses = obj["spec"]["metrics"], obj["status"].get("currentMetrics") or ()
    shown = ", ".join(map(_progress, metrics[:2], (*statuses, None, None)))
    return f"{shown} + {len(metrics) - 2} more..." if len(metrics) > 2 else shown or NONE


class Autoscaler(Declared):
    conversion = AutoscalerConversion()
    columns: ClassVar[Sequence[Column]] = (
        NAME,
        Column("Reference", lambda obj: "{kind}/{name}".format(**obj["spec"]["scaleTargetRef"])),
        Column("Targets", _targets),
        Column("MinPods", lambda obj: str(obj["spec"]["minReplicas"])),
        Column("MaxPods", at("spec.maxReplicas")),
        number("Replicas", "status.currentReplicas", "string"),
        AGE,
    )
    dropped = ("spec.behavior.scaleUp.tolerance", "spec.behavior.scaleDown.tolerance")
    rules = fields({"spec": _SPEC})
    status_rules = fields({"currentReplicas": NON_NEGATIVE, "desiredReplicas": NON_NEGATIVE})

    def default(self, obj: Json) -> None:
        default_v2(obj)


def _on_v2(cell: Callable[[Json], Any]) -> Callable[[Json], Any]:
    return lambda obj: cell(to_v2(clone(obj)))


class AutoscalerV1(Autoscaler):
    """Each step is taken on the object as v2 has it, with the annotations unpacked."""

    columns: ClassVar = [
        replace(column, cell=_on_v2(column.cell)) if column.cell is _targets else column
        for column in Autoscaler.columns
    ]

    def default(self, obj: Json) -> None:
        obj.update(to_v1(to_v2(clone(obj))))

    def confine(self, obj: Json, old: Json | None, subresource: str) -> None:
        new = to_v2(obj)
        super().confine(new, old and to_v2(clone(old)), subresource)
        if old is None:
            new["status"] = {"desiredReplicas": 0}
        super().prepare(new, old, subresource)
        obj.update(to_v1(new))

    def validate(self, obj: Json, old: Json | None, subresource: str) -> Iterable[Cause]:
        return super().validate(to_v2(clone(obj)), old, subresource)
