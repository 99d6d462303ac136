"""A HorizontalPodAutoscaler in v1, where annotations carry what only v2 has fields for."""

from contextlib import suppress
from typing import Any

from apiplane.api.encoding import load_json
from apiplane.api.errors import ApiError
from apiplane.api.objects import Json, clone, copy_fields, dig, encode
from apiplane.schema.builtin import schema_of
from apiplane.schema.node import Node
from apiserver.kinds.checks import fill

V1, V2 = "autoscaling/v1", "autoscaling/v2"
_KIND = "HorizontalPodAutoscaler"

_PREFIX = "autoscaling.alpha.kubernetes.io/"
_CARRIED = ("metrics", "behavior", "current-metrics", "conditions")
_CPU_TARGET, _CPU_CURRENT = "targetCPUUtilizationPercentage", "currentCPUUtilizationPercentage"

# For each source of metrics, in the order of the annotations: v1's names, and v2's paths.
_METRIC = {"metricName": "metric.name"}
_SELECTOR = {"selector": "metric.selector"}
_SPEC_USAGE = {
    "name": "name",
    "targetAverageUtilization": "target.averageUtilization",
    "targetAverageValue": "target.averageValue",
}
_SPEC_SOURCES = {
    "object": {"target": "describedObject", **_METRIC, "targetValue": "target.value"}
    | {**_SELECTOR, "averageValue": "target.averageValue"},
    "pods": {**_METRIC, "targetAverageValue": "target.averageValue", **_SELECTOR},
    "resource": _SPEC_USAGE,
    "containerResource": _SPEC_USAGE | {"container": "container"},
    "external": {**_METRIC, "metricSelector": "metric.selector", "targetValue": "target.value"}
    | {"targetAverageValue": "target.averageValue"},
}
_STATUS_SOURCES = {
    source: {
        name if name == "target" else name.replace("target", "current"): path.replace(
            "target.", "current."
        )
        for name, path in paths.items()
    }
    for source, paths in _SPEC_SOURCES.items()
}
_ALWAYS_WRITTEN = {
    ("object", "targetValue"),
    ("object", "currentValue"),
    ("pods", "targetAverageValue"),
    ("pods", "currentAverageValue"),
    ("resource", "currentAverageValue"),
    ("containerResource", "currentAverageValue"),
    ("external", "currentValue"),
}
"""Amounts that v1 cannot leave out, and gives as zero."""
_FIELD_ORDER = """type kind name apiVersion status lastTransitionTime reason message matchLabels
matchExpressions key operator values""".split()  # noqa: SIM905

_RULE_FIELDS = ("stabilizationWindowSeconds", "selectPolicy", "policies", "tolerance")
_POLICY_FIELDS = ("type", "value", "periodSeconds")
_DOUBLING = {"type": "Percent", "value": 100, "periodSeconds": 15}
_DEFAULT_RULES: Json = {
    "scaleUp": {
        "stabilizationWindowSeconds": 0,
        "selectPolicy": "Max",
        "policies": [{"type": "Pods", "value": 4, "periodSeconds": 15}, _DOUBLING],
    },
    "scaleDown": {"selectPolicy": "Max", "policies": [_DOUBLING]},
}


def _cpu_metric(side: str, **values: Any) -> Json:
    return {"type": "Resource", "resource": {"name": "cpu", side: values}}


def _cpu_utilization(metric: Json, side: str) -> int | None:
    is_cpu = metric["type"] == "Resource" and dig(metric, "resource", "name") == "cpu"
    return metric["resource"][side].get("averageUtilization") if is_cpu else None


def _take_annotations(obj: Json) -> dict[str, Any]:
    """Remove the carrying annotations. Those that are not JSON are ignored."""
    annotations = obj["metadata"].get("annotations", {})
    carried = {}
    for name in _CARRIED:
        if (text := annotations.pop(_PREFIX + name, None)) is not None:
            with suppress(ApiError):
                carried[name] = load_json(text.encode(), None)
    if not annotations:
        obj["metadata"].pop("annotations", None)
    return carried


def default_v2(obj: Json) -> None:
    _take_annotations(obj)
    spec = obj["spec"]
    spec.setdefault("minReplicas", 1)
    spec.setdefault("metrics", [_cpu_metric("target", type="Utilization", averageUtilization=80)])
    if "behavior" in spec:
        for direction, defaults in clone(_DEFAULT_RULES).items():
            fill(spec["behavior"].setdefault(direction, {}), defaults)


def _ordered(value: Any, free_keys: bool = False) -> Any:
    """With fields in Kubernetes' order, since clients compare the annotations as text."""
    if type(value) is list:
        return list(map(_ordered, value))
    if type(value) is not dict:
        return value
    names = sorted(value) if free_keys else sorted(value, key=_FIELD_ORDER.index)
    return {name: _ordered(value[name], name == "matchLabels") for name in names}


def _old_metric(metric: Json, sources: dict[str, dict[str, str]]) -> Json:
    old: Json = {"type": metric["type"]}
    for source in filter(metric.__contains__, sources):
        old[source] = {}
        for name, path in sources[source].items():
            if (value := dig(metric[source], *path.split("."))) is not None:
                old[source][name] = _ordered(value)
            elif (source, name) in _ALWAYS_WRITTEN:
                old[source][name] = "0"
    return old


def _new_metric(old: Any, sources: dict[str, dict[str, str]]) -> Json:
    """`old` may be any JSON value."""
    metric: Json = {"type": dig(old, "type")}
    for source, paths in sources.items():
        if dig(old, source) is None:
            continue
        metric[source] = {}
        for name, path in paths.items():
            parent, _, leaf = path.rpartition(".")
            holder = metric[source].setdefault(parent, {}) if parent else metric[source]
            zero = "0" if (source, name) in _ALWAYS_WRITTEN else None
            holder[leaf] = zero if (value := dig(old, source, name)) is None else value
        if target := metric[source].get("target"):
            target["type"] = _target_type(source, target)
    return metric


def _target_type(source: str, target: Json) -> str:
    if target.get("averageUtilization") is not None:
        return "Utilization"
    if source == "object":
        return "Value" if target["averageValue"] is None else "AverageValue"
    return "AverageValue" if target.get("value") is None else "Value"


def _capitalized(obj: Json, names: tuple[str, ...]) -> Json:
    return {name[0].upper() + name[1:]: obj.get(name) for name in names}


def _old_behavior(behavior: Json) -> Json:
    """This annotation has capitals, and null for what is unset."""
    old = {}
    for direction, rules in behavior.items():
        policies = [_capitalized(policy, _POLICY_FIELDS) for policy in rules["policies"]]
        old[direction] = _capitalized(rules | {"policies": policies}, _RULE_FIELDS)
    return _capitalized(old, tuple(_DEFAULT_RULES))


def _uncapitalized(value: Any) -> Any:
    if type(value) is dict:
        return {name[:1].lower() + name[1:]: _uncapitalized(item) for name, item in value.items()}
    return list(map(_uncapitalized, value)) if type(value) is list else value


def _as_text(value: Any) -> str:
    text = encode(value).decode()
    return text.translate({ord(character): f"\\u{ord(character):04x}" for character in "<>&"})


def to_v1(obj: Json) -> Json:
    """Changes its argument, as `to_v2` does."""
    spec, status = obj["spec"], obj["status"]
    metrics, current = spec.pop("metrics", ()), status.pop("currentMetrics", None) or ()
    others = []
    for metric in metrics:
        if (wanted := _cpu_utilization(metric, "target")) is None:
            others.append(_old_metric(metric, _SPEC_SOURCES))
        else:
            spec.setdefault(_CPU_TARGET, wanted)
    for metric in current:
        if (used := _cpu_utilization(metric, "current")) is not None:
            status[_CPU_CURRENT] = used
    status.setdefault("currentReplicas", 0)
    carried = (
        others,
        _old_behavior(spec.pop("behavior")) if "behavior" in spec else None,
        [_old_metric(metric, _STATUS_SOURCES) for metric in current],
        _ordered(status.pop("conditions", None)),
    )
    for name, value in zip(_CARRIED, carried, strict=True):
        if value:
            obj["metadata"].setdefault("annotations", {})[_PREFIX + name] = _as_text(value)
    return obj | {"apiVersion": V1}


def _restore(obj: Json, part: str, name: str, value: Any) -> None:
    """Set a field of v2 from an annotation, unless the value has the wrong shape."""
    trial = {part: {name: value}}
    with suppress(ApiError):
        schema_of(V2, _KIND).normalize(trial)
        if trial[part].get(name):
            copy_fields(trial[part], obj[part], [name])


def _new_metrics(old: Any, sources: dict[str, dict[str, str]]) -> list[Json]:
    return [_new_metric(metric, sources) for metric in old] if type(old) is list else []


def to_v2(obj: Json) -> Json:
    spec, status = obj["spec"], obj["status"]
    carried = _take_annotations(obj)
    _restore(obj, "spec", "metrics", _new_metrics(carried.get("metrics"), _SPEC_SOURCES))
    if (wanted := spec.pop(_CPU_TARGET, None)) is not None:
        cpu = _cpu_metric("target", type="Utilization", averageUtilization=wanted)
        spec.setdefault("metrics", []).append(cpu)
    _restore(obj, "spec", "behavior", _uncapitalized(carried.get("behavior")))
    used = status.pop(_CPU_CURRENT, None)
    cpu = _cpu_metric("current", averageUtilization=used)
    status["currentMetrics"] = None if used is None else [cpu]
    current = _new_metrics(carried.get("current-metrics"), _STATUS_SOURCES)
    _restore(obj, "status", "currentMetrics", current)
    _restore(obj, "status", "conditions", carried.get("conditions"))
    if not status.get("currentReplicas"):
        status.pop("currentReplicas", None)
    default_v2(obj)
    return obj | {"apiVersion": V2}


def _converted(obj: Json, api_version: str) -> Json:
    if obj["apiVersion"] == api_version:
        return obj
    # An applied object comes before it is normalized.
    schema_of(obj["apiVersion"], _KIND).normalize(obj)
    return to_v1(obj) if api_version == V1 else to_v2(obj)


class AutoscalerConversion:
    stored_as = V2

    def moved_root(self, api_version: str) -> Node | None:
        return schema_of(api_version, _KIND).root if api_version in (V1, V2) else None

    async def convert(self, objects: list[Json], api_version: str) -> list[Json]:
        return [_converted(obj, api_version) for obj in objects]
