"""LimitRanges and ResourceQuotas, as stored objects."""

from collections.abc import Iterable, Iterator

from apiplane.api import causes, names, quantity
from apiplane.api.causes import Cause
from apiplane.api.objects import Json
from apiplane.api.pods import HUGE_PAGES
from apiplane.rest.resource import Column
from apiplane.rest.tables import AGE, NAME
from apiserver.kinds.amounts import COUNTED, check_amount, is_native, round_amounts
from apiserver.kinds.cells import PLAIN_COLUMNS
from apiserver.kinds.checks import distinct, each, fields, fill, using
from apiserver.kinds.declared import Declared, reach
from apiserver.kinds.pods.resources import check_container_resource

_SIDES = ("", "requests.", "limits.")
_COMPUTE = frozenset(side + name for side in _SIDES for name in ("cpu", "memory"))
_QUOTABLE = _COMPUTE | COUNTED | {"requests.storage", *(f"{s}ephemeral-storage" for s in _SIDES)}


def _is_quotable(name: str) -> bool:
    return name in _QUOTABLE or name.removeprefix("requests.").startswith(HUGE_PAGES)


def _check_name(name: str, field: str, is_standard: bool) -> Iterator[Cause]:
    yield from names.check(names.qualified_name, name, field)
    if "/" not in name and not is_standard:
        yield causes.invalid(field, name, "must be standard, or have a domain prefix")


_LIMIT_TYPES = ("Container", "PersistentVolumeClaim", "Pod")
_DEFAULTS = ("default", "defaultRequest")
_BOUNDS = ("min", "max", *_DEFAULTS, "maxLimitRequestRatio")
_ORDER = (
    ("min", "max", "min"),
    ("min", "defaultRequest", "defaultRequest"),
    ("defaultRequest", "max", "defaultRequest"),
    ("defaultRequest", "default", "defaultRequest"),
    ("min", "default", "default"),
    ("default", "max", "default"),
)
"""A bound, one that it may not exceed, and which of them is blamed."""


def _check_bounds(name: str, texts: dict[str, str], field: str) -> Iterator[Cause]:
    def wrong(bound: str, detail: str) -> Cause:
        return causes.invalid(f"{field}.{bound}[{name}]", texts[bound], detail)

    amounts = {bound: quantity.parse(text).value for bound, text in texts.items()}
    for low, high, blamed in _ORDER:
        if low in amounts and high in amounts and amounts[low] > amounts[high]:
            yield wrong(blamed, f"{low} {texts[low]} is greater than {high} {texts[high]}")
    if (ratio := amounts.get("maxLimitRequestRatio")) is not None:
        if ratio < 1:
            yield wrong("maxLimitRequestRatio", "must be at least 1")
        if amounts.get("min") and "max" in amounts and ratio > amounts["max"] / amounts["min"]:
            yield wrong("maxLimitRequestRatio", "must not be greater than max divided by min")
    exact = not is_native(name) or name.startswith(HUGE_PAGES)
    if exact and len({amounts[bound] for bound in _DEFAULTS if bound in amounts}) > 1:
        yield wrong("defaultRequest", "must equal default, as this cannot be overcommitted")


def _limit(limit: Json, field: str) -> Iterator[Cause]:
    kind = limit["type"]
    yield from _check_name(kind, f"{field}.type", kind in _LIMIT_TYPES)
    by_resource: dict[str, dict[str, str]] = {}
    for bound in filter(limit.__contains__, _BOUNDS):
        if kind == "Pod" and bound in _DEFAULTS:
            yield causes.forbidden(f"{field}.{bound}", "may not be specified when `type` is 'Pod'")
            continue
        for name, text in limit[bound].items():
            by_resource.setdefault(name, {})[bound] = text
            path = f"{field}.{bound}[{name}]"
            if kind in ("Pod", "Container"):
                yield from check_container_resource(name, path)
            else:
                yield from _check_name(name, path, name == "storage" or _is_quotable(name))
    if kind == "PersistentVolumeClaim" and not by_resource.get("storage", {}).keys() & {
        "min",
        "max",
    }:
        yield causes.required(f"{field}.limits", "needs a minimum or a maximum for storage")
    for name, texts in by_resource.items():
        yield from _check_bounds(name, texts, field)


class LimitRange(Declared):
    create_on_update = True
    columns = PLAIN_COLUMNS
    rules = fields(
        {"spec": fields({"limits": (each(using(_limit)), distinct("type", blame=".type"))})}
    )

    def default(self, obj: Json) -> None:
        for limit in reach(obj, "spec.limits"):
            for bound in _BOUNDS:
                round_amounts(limit.get(bound, {}))
            if limit["type"] == "Container":
                for source, target in (
                    ("max", "default"),
                    ("default", "defaultRequest"),
                    ("min", "defaultRequest"),
                ):
                    if source in limit:
                        fill(limit.setdefault(target, {}), limit[source])


_OF_PODS = _COMPUTE | {"pods"}
_SCOPES = {
    "BestEffort": {"pods"},
    "NotBestEffort": _OF_PODS,
    "Terminating": _OF_PODS,
    "NotTerminating": _OF_PODS,
    "CrossNamespacePodAffinity": _OF_PODS,
    "PriorityClass": _OF_PODS,
    "VolumeAttributesClass": {"persistentvolumeclaims", "requests.storage"},
}
"""The standard resources that a quota of each scope can limit."""
_VALUED_SCOPES = ("PriorityClass", "VolumeAttributesClass")


def _quota_amounts(amounts: Json, field: str) -> Iterator[Cause]:
    for name, text in amounts.items():
        yield from _check_name(name, f"{field}[{name}]", _is_quotable(name))
        yield from check_amount(name, text, f"{field}[{name}]")


def _check_scopes(scopes: set[str], hard: Iterable[str], field: str, name: str) -> Iterator[Cause]:
    standard = set(filter(_is_quotable, hard))
    for scope in sorted(scopes):
        if scope not in _SCOPES:
            yield causes.invalid(name, scope, "unsupported scope")
        elif not standard <= _SCOPES[scope]:
            yield causes.invalid(field, scope, "unsupported scope applied to resource")
        if f"Not{scope}" in scopes & _SCOPES.keys():
            yield causes.invalid(field, scope, "conflicting scopes")


def _check_requirement(requirement: Json, field: str) -> Iterator[Cause]:
    scope, operator = requirement["scopeName"], requirement["operator"]
    known = operator in ("In", "NotIn", "Exists", "DoesNotExist")
    if not known or (scope in _SCOPES and scope not in _VALUED_SCOPES and operator != "Exists"):
        yield causes.invalid(f"{field}.operator", operator, f"is not an operator for {scope}")
    if known and operator.endswith("In") and "values" not in requirement:
        yield causes.required(f"{field}.values", f"{operator} needs values")
    if known and not operator.endswith("In") and "values" in requirement:
        yield causes.invalid(f"{field}.values", requirement["values"], f"{operator} takes none")


def _scopes(spec: Json, field: str) -> Iterator[Cause]:
    hard, listed = spec.get("hard", ()), f"{field}.scopes"
    yield from _check_scopes(set(spec.get("scopes", ())), hard, listed, listed)
    field += ".scopeSelector.matchExpressions"
    requirements = list(reach(spec, "scopeSelector.matchExpressions"))
    selected = {requirement["scopeName"] for requirement in requirements}
    yield from _check_scopes(selected, hard, field, f"{field}.scopeName")
    for requirement in requirements:
        yield from _check_requirement(requirement, field)


def _usage(title: str, of_limits: bool) -> Column:
    def cell(quota: Json) -> str:
        hard, used = (quota["status"].get(side, {}) for side in ("hard", "used"))
        shown = (name for name in sorted(hard) if name.startswith("limits.") == of_limits)
        return ", ".join(f"{name}: {used.get(name, 0)}/{hard[name]}" for name in shown)

    return Column(title, cell)


class ResourceQuota(Declared):
    returns_deleted = True
    columns = (NAME, _usage("Request", False), _usage("Limit", True), AGE)
    rules = fields({"spec": fields({"hard": using(_quota_amounts)}, using(_scopes))})
    status_rules = fields(dict.fromkeys(("hard", "used"), using(_quota_amounts)))

    def default(self, obj: Json) -> None:
        for path in ("spec.hard", "status.hard", "status.used"):
            for amounts in reach(obj, path):
                round_amounts(amounts)

    def validate_change(self, obj: Json, old: Json) -> Iterator[Cause]:
        if set(reach(obj, "spec.scopes")) != set(reach(old, "spec.scopes")):
            yield causes.immutable("spec.scopes", obj["spec"].get("scopes"))
