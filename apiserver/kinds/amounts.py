"""Amounts of resources by name, such as a container's limits or a node's capacity."""

from collections.abc import Iterator
from functools import lru_cache

from apiplane.api import causes, names, quantity
from apiplane.api.causes import Cause
from apiplane.api.objects import Json
from apiserver.kinds.checks import holds, run

COUNTED = frozenset(
    (
        "configmaps",
        "persistentvolumeclaims",
        "pods",
        "replicationcontrollers",
        "resourcequotas",
        "secrets",
        "services",
        "services.loadbalancers",
        "services.nodeports",
    )
)
"""The standard resources that are numbers of objects."""

NON_NEGATIVE_AMOUNT = holds(lambda text: quantity.parse(text).value >= 0, "must not be negative")
POSITIVE_AMOUNT = holds(lambda text: quantity.parse(text).value > 0, "must be greater than zero")


@lru_cache(1024)
def _in_millis(amount: str) -> str:
    return str(quantity.parse(amount).round_up(-3))


def round_amounts(amounts: Json) -> None:
    """Nothing finer than a thousandth is kept."""
    for name, amount in amounts.items():
        amounts[name] = _in_millis(amount)


def round_requirements(resources: Json) -> None:
    for side in ("limits", "requests"):
        if side in resources:
            round_amounts(resources[side])


def is_native(name: str) -> bool:
    return "/" not in name or "kubernetes.io/" in name


def is_extended(name: str) -> bool:
    """A device or the like. Its quota is named with `requests.` before it."""
    return not (
        is_native(name) or name.startswith("requests.") or names.qualified_name(f"requests.{name}")
    )


def check_amount(name: str, text: str, field: str) -> Iterator[Cause]:
    yield from run(NON_NEGATIVE_AMOUNT, text, field)
    if quantity.parse(text).value % 1 and (name in COUNTED or is_extended(name)):
        yield causes.invalid(field, text, "must be an integer")
