"""PodDisruptionBudgets."""

from collections.abc import Callable

from apiplane.api import names
from apiplane.api.objects import Json
from apiplane.api.selectors import validate_label_selector
from apiplane.rest.resource import Column
from apiplane.rest.tables import AGE, NAME
from apiserver.kinds.checks import NON_NEGATIVE, fields, holds, one_of, using
from apiserver.kinds.conditions import CONDITIONS
from apiserver.kinds.declared import Declared
from apiserver.kinds.workloads.replicas import PART_OF_WHOLE, number

_SPEC = fields(
    {
        "minAvailable": PART_OF_WHOLE,
        "maxUnavailable": PART_OF_WHOLE,
        "selector": using(validate_label_selector),
        "unhealthyPodEvictionPolicy": one_of("AlwaysAllow", "IfHealthyBudget"),
    },
    holds(
        lambda spec: "minAvailable" not in spec or "maxUnavailable" not in spec,
        "minAvailable and maxUnavailable cannot be both set",
    ),
)
_COUNTS = ("disruptionsAllowed", "currentHealthy", "desiredHealthy", "expectedPods")


def _bound(name: str) -> Callable[[Json], str]:
    return lambda budget: str(budget["spec"].get(name, "N/A"))


class PodDisruptionBudget(Declared):
    has_generation = True
    unconditional_update = False
    any_finalizer = True
    columns = (
        NAME,
        Column("Min Available", _bound("minAvailable")),
        Column("Max Unavailable", _bound("maxUnavailable")),
        number("Allowed Disruptions", "status.disruptionsAllowed"),
        AGE,
    )
    rules = fields({"spec": _SPEC})
    status_rules = fields({**dict.fromkeys(_COUNTS, NON_NEGATIVE), "conditions": CONDITIONS})

    def check_name(self, name: str) -> list[str]:
        return names.path_segment(name)
