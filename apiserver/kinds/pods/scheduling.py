"""Where a pod may run: affinity, tolerations and topology spread."""

from collections import Counter
from collections.abc import Iterator

from apiplane.api import causes, names
from apiplane.api.causes import Cause
from apiplane.api.objects import Json
from apiplane.api.selectors import validate_label_selector
from apiserver.kinds.checks import (
    POSITIVE,
    REQUIRED,
    between,
    each,
    fields,
    named,
    one_of,
    renamed,
    using,
)
from apiserver.kinds.pods.node_selectors import NODE_SELECTOR, PREFERRED_TERM

HARD = "requiredDuringSchedulingIgnoredDuringExecution"
SOFT = "preferredDuringSchedulingIgnoredDuringExecution"

_KEY_OPERATORS = {"matchLabelKeys": "In", "mismatchLabelKeys": "NotIn"}
_MAX_LABEL_LENGTH = 63
_LABEL_KEY = named(names.qualified_name)
_SELECTOR = using(validate_label_selector)
_WEIGHT = between(1, 100)


def pod_affinity_terms(spec: Json, field: str) -> Iterator[tuple[Json, str]]:
    """The terms of pod affinity and anti-affinity, with their paths."""
    for name in ("podAffinity", "podAntiAffinity"):
        affinity, path = spec.get("affinity", {}).get(name, {}), f"{field}.affinity.{name}"
        for index, term in enumerate(affinity.get(HARD, ())):
            yield term, f"{path}.{HARD}[{index}]"
        for index, weighted in enumerate(affinity.get(SOFT, ())):
            yield weighted["podAffinityTerm"], f"{path}.{SOFT}[{index}].podAffinityTerm"


def resolve_label_keys(pod: Json) -> None:
    """Narrow a new pod's selectors by its own values for the labels that they name."""
    spec, given = pod["spec"], pod["metadata"].get("labels", {})
    # The pod is not validated yet, and a huge value would be copied for each key.
    labels = {key: value for key, value in given.items() if len(value) <= _MAX_LABEL_LENGTH}
    terms = [term for term, _ in pod_affinity_terms(spec, "spec")]
    for term in (*terms, *spec.get("topologySpreadConstraints", ())):
        for name, operator in _KEY_OPERATORS.items():
            for key in term.get(name, ()):
                if key in labels and "labelSelector" in term:
                    requirement = {"key": key, "operator": operator, "values": [labels[key]]}
                    term["labelSelector"].setdefault("matchExpressions", []).append(requirement)


def _label_keys(term: Json, field: str) -> Iterator[Cause]:
    selector = term.get("labelSelector")
    for name in _KEY_OPERATORS.keys() & term.keys():
        if selector is None:
            yield causes.forbidden(f"{field}.{name}", "needs a labelSelector")
            continue
        for index, key in enumerate(term[name]):
            yield from names.check(names.qualified_name, key, f"{field}.{name}[{index}]")
    # One use of a key is allowed: the one that `resolve_label_keys` adds.
    uses = Counter(one["key"] for one in (selector or {}).get("matchExpressions", ()))
    uses.update((selector or {}).get("matchLabels", {}).keys())
    mismatched = set(term.get("mismatchLabelKeys", ()))
    matched = term.get("matchLabelKeys", ())
    for key, index in {key: index for index, key in enumerate(matched)}.items():
        if uses[key] > 1:
            yield causes.invalid(f"{field}[{index}]", key, "is also in labelSelector")
    for index, key in enumerate(matched):
        if key in mismatched:
            blamed = f"{field}.matchLabelKeys[{index}]"
            yield causes.invalid(blamed, key, "is also in mismatchLabelKeys")


_POD_TERM = fields(
    {
        "labelSelector": _SELECTOR,
        "namespaceSelector": _SELECTOR,
        "namespaces": renamed("namespace", each(named(names.dns_label), indexed=False)),
        "topologyKey": REQUIRED,
    },
    fields({"topologyKey": _LABEL_KEY}),
    using(_label_keys),
)
_POD_AFFINITY = fields(
    {HARD: each(_POD_TERM), SOFT: each(fields({"weight": _WEIGHT, "podAffinityTerm": _POD_TERM}))}
)
_PREFERENCE = fields({"weight": _WEIGHT, "preference": PREFERRED_TERM})
AFFINITY = fields(
    {
        "nodeAffinity": fields({HARD: NODE_SELECTOR, SOFT: each(_PREFERENCE)}),
        "podAffinity": _POD_AFFINITY,
        "podAntiAffinity": _POD_AFFINITY,
    }
)


def _toleration(toleration: Json, field: str) -> Iterator[Cause]:
    operator, value = toleration.get("operator", "Equal"), toleration.get("value", "")
    blamed = f"{field}.operator"
    if "key" not in toleration and operator != "Exists":
        yield causes.invalid(blamed, operator, "must be Exists when there is no key")
    if operator == "Equal":
        yield from names.check(names.label_value, value, blamed)
    elif operator == "Exists" and value:
        yield causes.invalid(blamed, value, "Exists takes no value")
    if "tolerationSeconds" in toleration and toleration.get("effect") != "NoExecute":
        effect = toleration.get("effect", "")
        yield causes.invalid(f"{field}.effect", effect, "must be NoExecute for tolerationSeconds")


TOLERATIONS = each(
    fields(
        {
            "key": _LABEL_KEY,
            "operator": one_of("Equal", "Exists"),
            "effect": one_of("NoSchedule", "PreferNoSchedule", "NoExecute"),
        },
        using(_toleration),
    )
)


def _spread_together(constraints: list[Json], field: str) -> Iterator[Cause]:
    pairs = [(one["topologyKey"], one["whenUnsatisfiable"]) for one in constraints]
    last = {pair: index for index, pair in enumerate(pairs)}
    for index, (constraint, pair) in enumerate(zip(constraints, pairs, strict=True)):
        if last[pair] != index:
            yield causes.duplicate(f"{field}[{index}].{{topologyKey, whenUnsatisfiable}}", pair)
        if "minDomains" in constraint and constraint["whenUnsatisfiable"] != "DoNotSchedule":
            blamed = f"{field}[{index}].minDomains"
            yield causes.invalid(blamed, constraint["minDomains"], "is only for DoNotSchedule")


_NODE_POLICY = one_of("Honor", "Ignore")
TOPOLOGY_SPREAD = (
    each(
        fields(
            {
                "maxSkew": POSITIVE,
                "topologyKey": REQUIRED,
                "whenUnsatisfiable": one_of("DoNotSchedule", "ScheduleAnyway"),
                "minDomains": POSITIVE,
                "nodeAffinityPolicy": _NODE_POLICY,
                "nodeTaintsPolicy": _NODE_POLICY,
                "labelSelector": _SELECTOR,
            },
            using(_label_keys),
        )
    ),
    using(_spread_together),
)
