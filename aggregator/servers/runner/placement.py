"""Whether a Pod fits on a Node. No I/O."""

from collections.abc import Iterable, Iterator, Mapping

from apiplane import Json, Quantity, dig, effective, label_selector, parse_amounts

_ONE_POD = parse_amounts({"pods": "1"})
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_UNSCHEDULABLE = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
_ORDERS = {"Gt": int.__gt__, "Lt": int.__lt__}

Amounts = dict[str, Quantity]


def is_over(pod: Json) -> bool:
    return dig(pod, "status", "phase") in ("Succeeded", "Failed")


def awaits_placement(pod: Json) -> bool:
    spec = pod["spec"]
    held = spec.get("nodeName") or spec.get("schedulingGates") or is_over(pod)
    ours = spec.get("schedulerName") == "default-scheduler"
    return ours and not held and "deletionTimestamp" not in pod["metadata"]


class Room:
    """What a Node has left."""

    def __init__(self, node: Json, residents: Iterable[Json]) -> None:
        self._node = node
        self._free = parse_amounts(dig(node, "status", "allocatable") or {})
        for pod in residents:
            if not is_over(pod):
                self.take(pod)

    def take(self, pod: Json) -> None:
        for name, amount in _needs(pod).items():
            self._free[name] = self._free.get(name, Quantity()) - amount

    def objections(self, pod: Json) -> Iterator[str]:
        spec, node = pod["spec"], self._node
        labels = node["metadata"].get("labels", {})
        if not spec.get("nodeSelector", {}).items() <= labels.items():
            yield "the node does not match the Pod's nodeSelector"
        terms = dig(spec, "affinity", "nodeAffinity", _REQUIRED, "nodeSelectorTerms")
        if terms and not any(_matches(term, node) for term in terms):
            yield "the node does not match the Pod's node affinity"
        for kind in ("podAffinity", "podAntiAffinity"):
            if dig(spec, "affinity", kind, _REQUIRED):
                yield f"a required {kind} needs a real scheduler"
        cordon = [_UNSCHEDULABLE] if dig(node, "spec", "unschedulable") else []
        for taint in (*(dig(node, "spec", "taints") or ()), *cordon):
            tolerated = any(_tolerates(each, taint) for each in spec.get("tolerations", ()))
            if taint["effect"] != "PreferNoSchedule" and not tolerated:
                yield f"the node has the untolerated taint {taint['key']}"
        for name, amount in _needs(pod).items():
            if amount and amount > self._free.get(name, Quantity()):
                yield f"Insufficient {name}"


def _needs(pod: Json) -> Amounts:
    return effective(pod, "requests") | _ONE_POD


def _tolerates(toleration: Json, taint: Json) -> bool:
    applies = all(toleration.get(name) in (None, taint[name]) for name in ("key", "effect"))
    any_value = toleration.get("operator") == "Exists"
    return applies and (any_value or toleration.get("value", "") == taint.get("value", ""))


def _matches(term: Json, node: Json) -> bool:
    meta = node["metadata"]
    checks = [
        *(_holds(each, meta.get("labels", {})) for each in term.get("matchExpressions", ())),
        *(_holds(each, {"metadata.name": meta["name"]}) for each in term.get("matchFields", ())),
    ]
    return bool(checks) and all(checks)


def _holds(requirement: Json, values: Mapping[str, str]) -> bool:
    if (compare := _ORDERS.get(requirement["operator"])) is None:
        return label_selector({"matchExpressions": [requirement]}).matches(values)
    try:
        return compare(int(values[requirement["key"]]), int(requirement["values"][0]))
    except (KeyError, ValueError):
        return False
