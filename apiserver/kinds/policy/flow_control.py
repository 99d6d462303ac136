"""FlowSchemas and PriorityLevelConfigurations. They are stored, and do not steer requests."""

import math
from collections.abc import Iterator, Mapping
from typing import ClassVar

from apiplane.api import causes, names
from apiplane.api.causes import Cause
from apiplane.api.objects import Json
from apiplane.rest.resource import ALL_VERBS, Column
from apiplane.rest.tables import AGE, NAME
from apiserver.kinds.cells import NONE, at
from apiserver.kinds.checks import (
    NON_NEGATIVE,
    POSITIVE,
    REQUIRED,
    Check,
    between,
    distinct,
    each,
    fields,
    forbidden,
    named,
    one_of,
    present,
    required,
    run,
    using,
    when,
)
from apiserver.kinds.declared import Declared, reach
from apiserver.kinds.policy.matching import WILDCARD_ALONE

_VERBS = (*ALL_VERBS, "proxy")


def _tagged(tag: str, members: Mapping[str, tuple[str, Check] | None]) -> Check:
    """An object whose `tag` says which one of its other fields it has."""
    names_of_members = [member[0] for member in members.values() if member]

    def check(obj: Json, field: str) -> Iterator[Cause]:
        if obj[tag] not in members:
            yield causes.not_supported(f"{field}.{tag}", obj[tag], members)
            return
        chosen = members[obj[tag]]
        if chosen:
            yield from run(fields({chosen[0]: present(chosen[1])}), obj, field)
        for name in names_of_members:
            if name in obj and not (chosen and chosen[0] == name):
                yield causes.forbidden(f"{field}.{name}", f"is not for {tag} {obj[tag]}")

    return using(check)


def _or_wildcard(rule: names.NameRule) -> Check:
    return named(lambda text: [] if text == "*" else rule(text))


def _verbs(verbs: list[str], field: str) -> Iterator[Cause]:
    if "*" not in verbs and not set(verbs) <= set(_VERBS):
        yield causes.not_supported(field, verbs, _VERBS)


def _url_path(path: str) -> list[str]:
    plain = path.removesuffix("/*") if path != "/*" else "/"
    if plain.startswith("/") and not any(part in plain for part in (" ", "//", "*")):
        return []
    return ["must start with '/', have no space or '//', and have '*' only as its last segment"]


_NAMED = fields({"name": REQUIRED})
_ACCOUNT = fields(
    {
        "name": required(_or_wildcard(names.dns_subdomain)),
        "namespace": required(named(names.dns_label)),
    }
)
_SUBJECT = _tagged(
    "kind",
    {
        "Group": ("group", _NAMED),
        "ServiceAccount": ("serviceAccount", _ACCOUNT),
        "User": ("user", _NAMED),
    },
)
_VERB_LIST = required(WILDCARD_ALONE, using(_verbs))
_RESOURCE_RULE = fields(
    {
        "verbs": _VERB_LIST,
        "apiGroups": required(WILDCARD_ALONE),
        "resources": required(WILDCARD_ALONE),
        "namespaces": (WILDCARD_ALONE, each(_or_wildcard(names.dns_label))),
    },
    when(lambda rule: not rule.get("clusterScope"), fields({"namespaces": REQUIRED})),
)
_URL_RULE = fields(
    {
        "verbs": _VERB_LIST,
        "nonResourceURLs": required(WILDCARD_ALONE, each(_or_wildcard(_url_path))),
    }
)


def _has_rules(rule: Json, field: str) -> Iterator[Cause]:
    if "resourceRules" not in rule and "nonResourceRules" not in rule:
        yield causes.required(field, "needs resourceRules or nonResourceRules")


def _first_is_exempt(schema: Json, field: str) -> Iterator[Cause]:
    if schema["spec"]["matchingPrecedence"] == 1 and schema["metadata"].get("name") != "exempt":
        yield causes.invalid("spec.matchingPrecedence", 1, "is only for the schema named 'exempt'")


_FLOW = fields(
    {
        "matchingPrecedence": between(1, 10000),
        "distinguisherMethod": fields({"type": one_of("ByNamespace", "ByUser")}),
        "priorityLevelConfiguration": fields({"name": required(named(names.dns_subdomain))}),
        "rules": each(
            fields(
                {
                    "subjects": required(each(_SUBJECT)),
                    "resourceRules": each(_RESOURCE_RULE),
                    "nonResourceRules": each(_URL_RULE),
                },
                using(_has_rules),
            )
        ),
    }
)


def _dangling(schema: Json) -> str:
    conditions = reach(schema, "status.conditions")
    return next((one.get("status", "") for one in conditions if one["type"] == "Dangling"), "?")


class _FlowControl(Declared):
    has_generation = True
    status_keeps_metadata = True
    status_rules = fields(
        {"conditions": (each(fields({"type": REQUIRED})), distinct("type", blame=".type"))}
    )


class FlowSchema(_FlowControl):
    columns = (
        NAME,
        Column("PriorityLevel", at("spec.priorityLevelConfiguration.name")),
        Column("MatchingPrecedence", at("spec.matchingPrecedence")),
        Column("DistinguisherMethod", at("spec.distinguisherMethod.type", NONE)),
        AGE,
        Column("MissingPL", _dangling),
    )
    rules = fields({"spec": _FLOW}, using(_first_is_exempt))

    def default(self, obj: Json) -> None:
        obj["spec"]["matchingPrecedence"] = obj["spec"]["matchingPrecedence"] or 1000


def _hand_fits(queuing: Json, field: str) -> Iterator[Cause]:
    """Dealing a hand of queues may take at most 60 bits of a hash."""
    hand, queues = queuing["handSize"], queuing["queues"]
    if hand > 0 and (hand > queues or math.log2(queues) * hand > 60):
        yield causes.invalid(f"{field}.handSize", hand, f"is too large for {queues} queues")


def _exempt_by_name(level: Json, field: str) -> Iterator[Cause]:
    kind = level["spec"]["type"]
    if (kind == "Exempt") != (level["metadata"].get("name") == "exempt"):
        yield causes.invalid("spec.type", kind, "must be 'Exempt' exactly if the name is 'exempt'")


_QUEUING = fields(
    {"queueLengthLimit": POSITIVE, "queues": between(1, 10**7), "handSize": POSITIVE},
    using(_hand_fits),
)
_SHARES = fields({"nominalConcurrencyShares": NON_NEGATIVE, "lendablePercent": between(0, 100)})
_LIMITED = fields(
    {
        "borrowingLimitPercent": NON_NEGATIVE,
        "limitResponse": _tagged("type", {"Queue": ("queuing", _QUEUING), "Reject": None}),
    },
    _SHARES,
)
_LEVEL = fields(
    {"type": one_of("Exempt", "Limited")},
    when(
        lambda spec: spec["type"] == "Limited",
        fields({"limited": present(_LIMITED), "exempt": forbidden("is not for type Limited")}),
    ),
    when(
        lambda spec: spec["type"] == "Exempt",
        fields({"limited": forbidden("is not for type Exempt"), "exempt": _SHARES}),
    ),
)
_QUEUING_PATH = "spec.limited.limitResponse.queuing"
_QUEUING_DEFAULTS = {"queues": 64, "handSize": 8, "queueLengthLimit": 50}


class PriorityLevelConfiguration(_FlowControl):
    columns = (
        NAME,
        Column("Type", at("spec.type")),
        Column("NominalConcurrencyShares", at("spec.limited.nominalConcurrencyShares", NONE)),
        Column("Queues", at(f"{_QUEUING_PATH}.queues", NONE)),
        Column("HandSize", at(f"{_QUEUING_PATH}.handSize", NONE)),
        Column("QueueLengthLimit", at(f"{_QUEUING_PATH}.queueLengthLimit", NONE)),
        AGE,
    )
    defaults: ClassVar = {
        "spec.exempt": {"nominalConcurrencyShares": 0, "lendablePercent": 0},
        "spec.limited": {"nominalConcurrencyShares": 30, "lendablePercent": 0},
    }
    rules = fields({"spec": _LEVEL}, using(_exempt_by_name))

    def default(self, obj: Json) -> None:
        super().default(obj)
        for queuing in reach(obj, _QUEUING_PATH):
            for name, value in _QUEUING_DEFAULTS.items():
                queuing[name] = queuing[name] or value
