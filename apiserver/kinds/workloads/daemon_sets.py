"""DaemonSets."""

import re
from collections.abc import Iterator
from typing import ClassVar

from apiplane.api import causes
from apiplane.api.causes import Cause
from apiplane.api.errors import BadRequest
from apiplane.api.objects import Json
from apiplane.api.selectors import validate_label_selector
from apiplane.rest.resource import Column
from apiplane.rest.tables import AGE, NAME
from apiserver.kinds.cells import labels_text
from apiserver.kinds.checks import NON_NEGATIVE, fields, fill, run, using
from apiserver.kinds.pods.resources import equivalent
from apiserver.kinds.workloads.replicas import (
    CONTAINERS,
    LASTING_TEMPLATE,
    PART_OF_WHOLE,
    SELECTOR,
    Revised,
    check_selected,
    counters,
    is_zero,
    number,
)

_TEMPLATE_GENERATION = "deprecated.daemonset.template.generation"
"""The server keeps this annotation. It counts the changes of the template."""

_is_integer = re.compile("[-+]?[0-9]{1,18}").fullmatch
_ROLLING = fields({"maxUnavailable": PART_OF_WHOLE, "maxSurge": PART_OF_WHOLE})


def _strategy(strategy: Json, field: str) -> Iterator[Cause]:
    if strategy["type"] == "RollingUpdate":
        rolling, path = strategy["rollingUpdate"], f"{field}.rollingUpdate"
        yield from run(_ROLLING, rolling, path)
        zeros = sum(map(is_zero, rolling.values()))
        if zeros == 0:
            detail = "must be 0 when `maxUnavailable` is not"
            yield causes.invalid(f"{path}.maxSurge", rolling["maxSurge"], detail)
        elif zeros == 2:
            yield causes.required(f"{path}.maxUnavailable", "cannot be 0 when `maxSurge` is 0")
    elif strategy["type"] != "OnDelete":
        yield causes.not_supported(field, strategy, ("RollingUpdate", "OnDelete"))


def _selector(spec: Json, field: str) -> Iterator[Cause]:
    if spec["selector"] == {}:
        yield causes.invalid(f"{field}.selector", {}, "an empty selector is not allowed")
    problems = validate_label_selector(spec["selector"], f"{field}.selector")
    yield from problems or check_selected(spec, field)


_SPEC = fields(
    {
        "minReadySeconds": NON_NEGATIVE,
        "revisionHistoryLimit": NON_NEGATIVE,
        "updateStrategy": using(_strategy),
        "template": LASTING_TEMPLATE,
    },
    using(_selector),
)


def _template_generation(obj: Json) -> int:
    text = obj["metadata"].get("annotations", {}).get(_TEMPLATE_GENERATION, "0")
    if not _is_integer(text):
        raise BadRequest(f"the annotation {_TEMPLATE_GENERATION} must be an integer")
    return int(text)


def _set_template_generation(obj: Json, generation: int) -> None:
    annotations = obj["metadata"].get("annotations", {})
    obj["metadata"]["annotations"] = annotations | {_TEMPLATE_GENERATION: str(generation)}


class DaemonSet(Revised):
    columns = (
        NAME,
        number("Desired", "status.desiredNumberScheduled"),
        number("Current", "status.currentNumberScheduled"),
        number("Ready", "status.numberReady"),
        number("Up-to-date", "status.updatedNumberScheduled"),
        number("Available", "status.numberAvailable"),
        Column("Node Selector", labels_text("spec.template.spec.nodeSelector")),
        AGE,
        *CONTAINERS,
        SELECTOR,
    )
    defaults: ClassVar = {
        "spec": {"revisionHistoryLimit": 10},
        "spec.updateStrategy": {"type": "RollingUpdate"},
    }
    rules = fields({"spec": _SPEC})
    immutable = ("spec.selector",)
    status_rules = counters(
        "currentNumberScheduled",
        "numberMisscheduled",
        "desiredNumberScheduled",
        "numberReady",
        "updatedNumberScheduled",
        "numberAvailable",
        "numberUnavailable",
        "collisionCount",
    )

    def default(self, obj: Json) -> None:
        super().default(obj)
        strategy = obj["spec"]["updateStrategy"]
        if strategy["type"] == "RollingUpdate":
            fill(strategy.setdefault("rollingUpdate", {}), {"maxUnavailable": 1, "maxSurge": 0})
        _set_template_generation(obj, _template_generation(obj))

    def prepare(self, obj: Json, old: Json | None, subresource: str) -> None:
        super().prepare(obj, old, subresource)
        if old is None:
            _set_template_generation(obj, max(1, _template_generation(obj)))
        else:
            changed = not equivalent(obj["spec"]["template"], old["spec"]["template"])
            _set_template_generation(obj, _template_generation(old) + changed)
