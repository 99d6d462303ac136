"""ValidatingAdmissionPolicies and their bindings, as stored objects."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from apiplane.api import causes, names
from apiplane.api.causes import Cause
from apiplane.api.objects import Json
from apiplane.api.selectors import label_selector, validate_label_selector
from apiplane.rest.resource import Column
from apiplane.rest.tables import AGE, NAME
from apiserver.kinds.cells import UNSET, at, count
from apiserver.kinds.checks import (
    REQUIRED,
    each,
    fields,
    holds,
    named,
    one_of,
    present,
    required,
    run,
    unique,
    using,
    when,
)
from apiserver.kinds.conditions import CONDITIONS
from apiserver.kinds.declared import locate
from apiserver.kinds.policy.epoch import AdmissionConfiguration
from apiserver.kinds.policy.expressions import (
    Variables,
    compile_checked,
    expression,
    object_type,
    request_variables,
)
from apiserver.kinds.policy.matching import (
    FAILURE_POLICY,
    MATCH_DEFAULTS,
    RULE,
    RULE_DEFAULTS,
    SELECTION,
    match_conditions,
)

_MATCH = fields({**SELECTION, "resourceRules": each(RULE), "excludeResourceRules": each(RULE)})
_is_identifier = re.compile("[_a-zA-Z][_a-zA-Z0-9]*").fullmatch


def _match_defaults(path: str) -> dict[str, Mapping[str, Any]]:
    return {
        path: MATCH_DEFAULTS,
        f"{path}.resourceRules": RULE_DEFAULTS,
        f"{path}.excludeResourceRules": RULE_DEFAULTS,
    }


def _api_version(text: str) -> list[str]:
    group, _, version = text.rpartition("/")
    return (names.dns_subdomain(group) if group else []) + names.dns_1035_label(version)


def _does_something(spec: Json, field: str) -> Iterator[Cause]:
    if "validations" not in spec and "auditAnnotations" not in spec:
        for name in ("validations", "auditAnnotations"):
            yield causes.required(f"{field}.{name}", "needs validations or auditAnnotations")


def _too_long(text: str, field: str) -> list[Cause]:
    return [causes.required(field, "must not exceed 5120 bytes")]


def _expressions(spec: Json, field: str) -> Iterator[Cause]:
    """Each of `variables` is known to those after it, and to all but the match conditions."""
    from apiplane.schema.cel import DYN

    outer = {**request_variables(), **({"params": DYN} if "paramKind" in spec else {})}
    yield from run(fields({"matchConditions": match_conditions(lambda: outer)}), spec, field)
    declared: Variables = {}
    inner = {**outer, "variables": object_type("variables", declared)}
    for index, variable in enumerate(spec.get("variables", ())):
        path = f"{field}.variables[{index}].expression"
        result, found = compile_checked(variable["expression"], inner, path)
        if variable["expression"].strip():
            declared[variable["name"]] = result
        yield from found
    silent = {name: kind for name, kind in inner.items() if not name.startswith("authorizer")}
    validation = {
        "expression": expression(lambda: inner, "bool"),
        "messageExpression": expression(lambda: silent, "string", optional=True),
    }
    annotation = {"valueExpression": expression(lambda: inner, "string", "null")}
    table = {"validations": each(fields(validation)), "auditAnnotations": each(fields(annotation))}
    yield from run(fields(table), spec, field)


def _audit_keys(policy: Json, field: str) -> Iterator[Cause]:
    """The audit log has each key behind the policy's name."""
    name = policy["metadata"].get("name", "")
    for path, key in locate(policy, "spec.auditAnnotations.key"):
        yield from names.check(names.qualified_name, f"{name}/{key}", path)


_VALIDATION = fields(
    {
        "message": holds(
            lambda text: text.strip() and "\n" not in text.strip(), "must be one line, not blank"
        ),
        "reason": one_of("Forbidden", "Invalid", "RequestEntityTooLarge"),
    }
)
_AUDIT_ANNOTATION = fields(
    {"valueExpression": when(lambda text: len(text.strip()) > 5120, using(_too_long))}
)
_VARIABLE = fields({"name": required(holds(_is_identifier, "must be a CEL identifier"))})
_POLICY = fields(
    {
        "failurePolicy": FAILURE_POLICY,
        "paramKind": fields(
            {
                "apiVersion": required(named(_api_version)),
                "kind": required(named(lambda kind: names.dns_1035_label(kind.lower()))),
            }
        ),
        "matchConstraints": present(_MATCH, fields({"resourceRules": REQUIRED})),
        "variables": each(_VARIABLE),
        "validations": each(_VALIDATION),
        "auditAnnotations": (
            holds(lambda items: len(items) <= 20, "must have at most 20 items"),
            each(_AUDIT_ANNOTATION),
            unique("key"),
        ),
    },
    using(_does_something),
    using(_expressions),
)
_TYPE_WARNING = fields({"fieldRef": REQUIRED, "warning": REQUIRED})


def _param_kind(policy: Json) -> str:
    kind = policy["spec"].get("paramKind")
    return f"{kind['apiVersion']}/{kind['kind']}" if kind else UNSET


class ValidatingAdmissionPolicy(AdmissionConfiguration):
    status_keeps_metadata = True
    columns = (
        NAME,
        Column("Validations", count("spec.validations"), type="integer"),
        Column("ParamKind", _param_kind),
        AGE,
    )
    defaults: ClassVar = {
        "spec": {"failurePolicy": "Fail"},
        **_match_defaults("spec.matchConstraints"),
    }
    rules = fields({"spec": _POLICY}, using(_audit_keys))
    status_rules = fields(
        {
            "typeChecking": fields({"expressionWarnings": each(_TYPE_WARNING)}),
            "conditions": CONDITIONS,
        }
    )


def _name_or_selector(reference: Json, field: str) -> Iterator[Cause]:
    chosen = [name for name in ("name", "selector") if name in reference]
    if not chosen:
        yield causes.required(field, "one of name or selector must be specified")
    for name in chosen if len(chosen) > 1 else ():
        yield causes.forbidden(f"{field}.{name}", "name and selector exclude each other")


_BINDING = fields(
    {
        "policyName": required(named(names.dns_subdomain)),
        "paramRef": fields(
            {
                "name": named(names.path_segment),
                "selector": using(validate_label_selector),
                "parameterNotFoundAction": required(one_of("Allow", "Deny")),
            },
            using(_name_or_selector),
        ),
        "matchResources": _MATCH,
        "validationActions": required(
            each(one_of("Audit", "Deny", "Warn")),
            unique(),
            holds(lambda actions: not {"Deny", "Warn"} <= set(actions), "Deny excludes Warn"),
        ),
    }
)


def _parameters(binding: Json) -> str:
    if (reference := binding["spec"].get("paramRef")) is None:
        return UNSET
    if "name" in reference:
        return f"{reference.get('namespace', '*')}/{reference['name']}"
    return str(label_selector(reference["selector"]))


class ValidatingAdmissionPolicyBinding(AdmissionConfiguration):
    columns = (
        NAME,
        Column("PolicyName", at("spec.policyName")),
        Column("ParamRef", _parameters),
        AGE,
    )
    defaults = _match_defaults("spec.matchResources")
    rules = fields({"spec": _BINDING})
