"""A namespace's LimitRanges give containers their defaults, and bound pods and claims."""

from collections.abc import Iterator

from apiplane.api.errors import Forbidden
from apiplane.api.objects import Json
from apiplane.api.pods import Amounts, parse_amounts, pod_total, stated
from apiplane.rest.behavior import Admission, Write
from apiplane.storage.contract import Step
from apiserver.admission.namespace_rules import NamespaceRules
from apiserver.kinds.pods.containers import lasting_containers

_ANNOTATION = "kubernetes.io/limit-ranger"
_CLAIM = "PersistentVolumeClaim"
_DEFAULTS = (("requests", "defaultRequest", "request"), ("limits", "default", "limit"))
_CONTAINERS = (("containers", "container"), ("initContainers", "init container"))
_MAX_COMPLAINTS = 20


class LimitRanger(Admission):
    def __init__(self, ranges: NamespaceRules) -> None:
        self._ranges = ranges

    async def mutate(self, write: Write) -> None:
        ranges = self._ranges.within(write.request.namespace)
        if ranges and write.obj and _sizes_pod(write):
            for _, limit_range in ranges:
                for limit in limit_range["spec"]["limits"] or ():
                    if limit["type"] == "Container":
                        _fill(write.obj, limit)

    async def validate(self, write: Write) -> None:
        ranges = self._ranges.within(write.request.namespace)
        if not ranges or not write.obj or not (_sizes_pod(write) or _sizes_claim(write)):
            return
        for record, limit_range in ranges:
            complaints = [
                complaint
                for limit in limit_range["spec"]["limits"] or ()
                for requests, limits in _measured(write.obj, limit["type"])
                for complaint in _check(limit, requests, limits)
            ][:_MAX_COMPLAINTS]
            if complaints:
                # The refusal stands only if the range does.
                write.along.append(Step(self._ranges.storage, record.key, record.version))
                why = complaints[0] if len(complaints) == 1 else f"[{', '.join(complaints)}]"
                raise Forbidden.of(write.subject, why)


def _is_deleted(write: Write) -> bool:
    return write.old is not None and "deletionTimestamp" in write.old["metadata"]


def _sizes_pod(write: Write) -> bool:
    resizes = write.is_forming or write.request.subresource == "resize"
    return resizes and write.is_for("pods") and not _is_deleted(write)


def _sizes_claim(write: Write) -> bool:
    is_claim = write.is_for("persistentvolumeclaims") and not write.request.subresource
    return is_claim and not _is_deleted(write)


def _fill(pod: Json, limit: Json) -> None:
    notes = []
    for field, title in _CONTAINERS:
        for container in pod["spec"].get(field) or ():
            resources = container["resources"]
            for side, source, word in _DEFAULTS:
                defaults, own = limit.get(source, {}), resources.get(side, {})
                if missing := sorted(defaults.keys() - own.keys()):
                    resources[side] = defaults | own
                    notes.append(f"{', '.join(missing)} {word} for {title} {container['name']}")
    if notes:
        annotations = pod["metadata"].setdefault("annotations", {})
        annotations[_ANNOTATION] = f"LimitRanger plugin set: {'; '.join(notes)}"


def _measured(obj: Json, kind: str) -> list[tuple[Amounts, Amounts]]:
    """The requests and limits of each part of the object that a type of limit bounds."""
    spec = obj["spec"]
    if kind == obj["kind"] == _CLAIM:
        # A claim gets what it requests, whatever its limits say.
        return [(stated(spec, "requests"),) * 2]
    if kind == obj["kind"] == "Pod":
        return [(pod_total(spec, "requests"), pod_total(spec, "limits"))]
    if kind == "Container" and obj["kind"] == "Pod":
        return [
            (stated(one, "requests"), stated(one, "limits")) for one in lasting_containers(spec)
        ]
    return []


def _check(limit: Json, requests: Amounts, limits: Amounts) -> Iterator[str]:
    kind = limit["type"]
    sides = {"request": requests, "limit": limits}
    for bound, title, needed in (("min", "minimum", "request"), ("max", "maximum", "limit")):
        for name, edge in parse_amounts(limit.get(bound, {})).items():
            rule = f"{title} {name} usage per {kind} is {edge}"
            if name not in sides[needed]:
                yield f"{rule}, but no {needed} is specified"
                continue
            for side in (needed, *sides.keys() - {needed}):
                amount = sides[side].get(name, edge)
                if amount < edge if bound == "min" else amount > edge:
                    yield f"{rule}, but {'request' if kind == _CLAIM else side} is {amount}"
                    break
    ratios = {} if kind == _CLAIM else limit.get("maxLimitRequestRatio", {})
    for name, ratio in parse_amounts(ratios).items():
        rule = f"{name} max limit to request ratio per {kind} is {ratio}"
        if not requests.get(name) or not limits.get(name):
            yield f"{rule}, but it needs a request and a limit above zero"
        elif limits[name].value > requests[name].value * ratio.value:
            yield f"{rule}, but request is {requests[name]} and limit is {limits[name]}"
