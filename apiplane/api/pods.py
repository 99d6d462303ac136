"""How much of each resource a Pod asks for, and is limited to."""

from collections.abc import Callable, Iterable
from typing import Literal

from apiplane.api import quantity
from apiplane.api.objects import Json
from apiplane.api.quantity import Quantity

CPU_AND_MEMORY = ("cpu", "memory")
HUGE_PAGES = "hugepages-"

Amounts = dict[str, Quantity]
Side = Literal["requests", "limits"]
REQUESTS: Side = "requests"
LIMITS: Side = "limits"

_ZERO = Quantity()


def parse_amounts(texts: Json) -> Amounts:
    return {name: quantity.parse(text) for name, text in texts.items()}


def stated(holder: Json, side: Side) -> Amounts:
    """What the `resources` of a container, a pod's spec or a claim's spec say."""
    return parse_amounts(holder.get("resources", {}).get(side, {}))


def is_sidecar(init_container: Json) -> bool:
    return init_container.get("restartPolicy") == "Always"


def is_pod_level(name: str) -> bool:
    """Whether a pod can state this resource for all its containers together."""
    return name in CPU_AND_MEMORY or name.startswith(HUGE_PAGES)


def container_total(
    spec: Json, side: Side, read: Callable[[Json, Side], Amounts] = stated
) -> Amounts:
    """The most that a pod's containers need at one time.

    Init containers run one by one, each beside the sidecars that started before it.
    """
    running: Amounts = {}
    peak: Amounts = {}
    staged = [(one, is_sidecar(one)) for one in spec.get("initContainers", ())]
    for container, stays in (*staged, *((one, True) for one in spec["containers"] or ())):
        for name, amount in (read if stays else stated)(container, side).items():
            needed = running.get(name, _ZERO) + amount
            peak[name] = max(peak.get(name, needed), needed)
            if stays:
                running[name] = needed
    return peak


def pod_total(spec: Json, side: Side, read: Callable[[Json, Side], Amounts] = stated) -> Amounts:
    """The pod's own resources, where it states them, and otherwise those of its containers."""
    own = {name: amount for name, amount in stated(spec, side).items() if is_pod_level(name)}
    return container_total(spec, side, read) | own


def effective(pod: Json, side: Side) -> Amounts:
    """What a pod takes from a node or a quota, overhead included.

    While a container is being resized, the larger of its old and new amounts counts.
    """
    spec, status = pod["spec"], pod.get("status", {})
    reported = {
        one["name"]: one
        for name in ("initContainerStatuses", "containerStatuses")
        for one in status.get(name, ())
        if "resources" in one
    }
    is_refused = any(
        (one["type"], one.get("reason")) == ("PodResizePending", "Infeasible")
        for one in status.get("conditions", ())
    )

    def read(container: Json, side: Side) -> Amounts:
        if (actual := reported.get(container["name"])) is None:
            return stated(container, side)
        wanted = {} if is_refused else stated(container, side)
        allocated = actual.get("allocatedResources", {}) if side == "requests" else {}
        return _largest([wanted, stated(actual, side), parse_amounts(allocated)])

    total = pod_total(spec, side, read)
    for name, overhead in parse_amounts(spec.get("overhead", {})).items():
        # What has no limit stays unlimited.
        if side == "requests" or total.get(name):
            total[name] = total.get(name, _ZERO) + overhead
    return total


def _largest(candidates: Iterable[Amounts]) -> Amounts:
    largest: Amounts = {}
    for amounts in candidates:
        for name, amount in amounts.items():
            largest[name] = max(largest.get(name, amount), amount)
    return largest
