"""The compute resources that containers and pods request and are limited to."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from apiplane.api import causes, names, quantity
from apiplane.api.causes import Cause
from apiplane.api.objects import Json
from apiplane.api.pods import (
    CPU_AND_MEMORY,
    HUGE_PAGES,
    LIMITS,
    REQUESTS,
    Amounts,
    container_total,
    is_pod_level,
    stated,
)
from apiplane.api.quantity import Quantity
from apiserver.kinds.amounts import is_extended, is_native
from apiserver.kinds.pods.containers import is_windows, lasting_containers

_AMOUNT_FIELDS = {
    "limits": dict,
    "requests": dict,
    "overhead": dict,
    "sizeLimit": str,
    "divisor": str,
}
_OTHER_STANDARD = ("ephemeral-storage", "storage", "pods")
_ZERO = Quantity()

NameCheck = Callable[[str, str], Iterable[Cause]]


def equivalent(left: Any, right: Any, *, are_amounts: bool = False) -> bool:
    """Equality of parts of specs, where `1Gi` is `1073741824`."""
    if left == right:
        return True
    if type(left) is not type(right):
        return False
    if type(left) is dict:
        return left.keys() == right.keys() and all(
            equivalent(
                value,
                right[name],
                are_amounts=are_amounts or _AMOUNT_FIELDS.get(name) is type(value),
            )
            for name, value in left.items()
        )
    if type(left) is list:
        return len(left) == len(right) and all(map(equivalent, left, right))
    return are_amounts and _amount_or_text(left) == _amount_or_text(right)


def _amount_or_text(text: str) -> Quantity | str:
    try:
        return quantity.parse(text)
    except ValueError:  # A label may be called "divisor" too.
        return text


def has_pod_level(spec: Json) -> bool:
    resources = spec.get("resources", {})
    return any(map(is_pod_level, (*resources.get("limits", ()), *resources.get("requests", ()))))


def default_pod_level(spec: Json) -> None:
    """Complete a pod's own limits and requests from those of its containers."""
    resources = spec.get("resources", {})
    limits, requests = resources.get("limits", {}), resources.get("requests", {})
    if not limits and not requests:
        return
    for name, total in container_total(spec, "limits").items():
        if name.startswith(HUGE_PAGES) and name not in requests:
            limits.setdefault(name, str(total))
    if not limits:
        return
    for name, total in container_total(spec, "requests").items():
        if name in CPU_AND_MEMORY:
            requests.setdefault(name, str(total))
    requests = {name: limits[name] for name in filter(is_pod_level, limits)} | requests
    resources["limits"] = limits
    if requests:
        resources["requests"] = requests


def qos_class(spec: Json) -> str:
    requests: Amounts = {}
    limits: Amounts = {}
    all_limited = True
    for holder in [spec] if "resources" in spec else lasting_containers(spec):
        for side, totals in ((REQUESTS, requests), (LIMITS, limits)):
            amounts = stated(holder, side)
            for name in CPU_AND_MEMORY:
                if amounts.get(name, _ZERO) > _ZERO:
                    totals[name] = totals.get(name, _ZERO) + amounts[name]
                elif totals is limits:
                    all_limited = False
    if not requests and not limits:
        return "BestEffort"
    return "Guaranteed" if all_limited and requests == limits else "Burstable"


def check_container_resource(name: str, field: str) -> Iterator[Cause]:
    yield from names.check(names.qualified_name, name, field)
    if "/" not in name and name != "ephemeral-storage" and not is_pod_level(name):
        yield causes.invalid(field, name, "must be a standard resource for containers")
    elif not is_native(name) and not is_extended(name):
        yield causes.invalid(field, name, "is not a valid name for an extended resource")


def _pod_resource(name: str, field: str) -> Iterator[Cause]:
    if names.qualified_name(name):
        yield from names.check(names.qualified_name, name, field)
    elif "/" not in name and not is_pod_level(name) and name not in _OTHER_STANDARD:
        yield causes.invalid(field, name, "must be a standard resource, or have a domain prefix")
    elif not is_pod_level(name):
        yield causes.not_supported(field, name, (*CPU_AND_MEMORY, HUGE_PAGES))


def _is_whole_pages(name: str, amount: Quantity) -> bool:
    try:
        size = quantity.parse(name.removeprefix(HUGE_PAGES)).value
    except ValueError:
        return False
    return size > 0 and size % 1 == 0 and amount.round_up(0).value % size == 0


def _check_amounts(amounts: Json, field: str, check_name: NameCheck) -> Iterator[Cause]:
    for name, text in amounts.items():
        path = f"{field}[{name}]"
        if text[0] == "-":
            yield causes.invalid(path, text, "must be greater than or equal to 0")
        if name in CPU_AND_MEMORY:
            continue
        yield from check_name(name, path)
        amount = quantity.parse(text)
        if is_extended(name) and amount.value % 1:
            yield causes.invalid(path, text, "must be an integer")
        if name.startswith(HUGE_PAGES) and not _is_whole_pages(name, amount):
            yield causes.invalid(path, text, "must be a whole number of pages")


def check_requirements(
    resources: Json, field: str, check_name: NameCheck = check_container_resource
) -> Iterator[Cause]:
    limits, requests = resources.get("limits", {}), resources.get("requests", {})
    yield from _check_amounts(limits, f"{field}.limits", check_name)
    yield from _check_amounts(requests, f"{field}.requests", check_name)
    for name, request in requests.items():
        limit = limits.get(name)
        if limit == request:
            continue
        exact = not is_native(name) or name.startswith(HUGE_PAGES)
        if limit is None:
            if exact:
                yield causes.required(f"{field}.limits", f"{name} cannot be requested without one")
        elif exact and quantity.parse(request) != quantity.parse(limit):
            detail = f"must be equal to {name} limit of {limit}"
            yield causes.invalid(f"{field}.requests", request, detail)
        elif quantity.parse(request) > quantity.parse(limit):
            detail = f"must be less than or equal to {name} limit of {limit}"
            yield causes.invalid(f"{field}.requests", request, detail)
    listed = limits.keys() | requests.keys()
    if listed.isdisjoint(CPU_AND_MEMORY) and any(name.startswith(HUGE_PAGES) for name in listed):
        yield causes.forbidden(field, "huge pages need cpu or memory beside them")


def check_overhead(overhead: Json, field: str) -> Iterator[Cause]:
    return check_requirements({"limits": overhead}, field)


def check_pod_level(spec: Json, field: str) -> Iterator[Cause]:
    """A pod's own resources must cover those of its containers."""
    field += ".resources"
    if is_windows(spec):
        yield causes.forbidden(field, "may not be set for a windows pod")
        return
    if "claims" in spec["resources"]:
        yield causes.forbidden(f"{field}.claims", "only containers can use claims")
    yield from check_requirements(spec["resources"], field, _pod_resource)
    limits, requests = stated(spec, "limits"), stated(spec, "requests")
    huge_limits = {name: limits[name] for name in limits if name.startswith(HUGE_PAGES)}
    for side, own in ((REQUESTS, requests), (LIMITS, huge_limits)):
        for name, total in container_total(spec, side).items():
            if name in own and total > own[name]:
                detail = f"must be at least the {total} that the containers add up to"
                yield causes.invalid(f"{field}.{side}[{name}]", str(own[name]), detail)
    for index, container in enumerate(spec["containers"] or ()):
        for name, limit in stated(container, "limits").items():
            if name in limits and limit > limits[name]:
                path = f"{field}.containers[{index}][{name}].limits"
                yield causes.invalid(path, str(limit), f"exceeds the pod's {limits[name]}")
