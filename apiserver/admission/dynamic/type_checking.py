"""Checks a policy against the schemas of the kinds that it names. Import it late: it needs CEL.

A policy runs on untyped objects, so what is found here is only a warning in its status.
"""

from collections.abc import Iterator
from itertools import islice

from apiplane.api.objects import Json
from apiplane.rest.catalog import Catalog
from apiplane.rest.resource import Resource
from apiplane.schema.cel import DYN, CompileError, Type, compile_expression
from apiplane.schema.cel.shapes import Shape
from apiserver.admission.dynamic.judging import declare
from apiserver.kinds.policy.expressions import Variables

_MAX_KINDS = 10


def expression_warnings(spec: Json, catalog: Catalog) -> list[Json]:
    wanted = spec.get("paramKind", {})
    params = next(
        (
            _type_of(each, "params")
            for each in catalog
            if {"apiVersion": each.api_version, "kind": each.kind} == wanted
        ),
        DYN,
    )
    found: dict[str, list[str]] = {}
    for resource in islice(_named(spec["matchConstraints"]["resourceRules"], catalog), _MAX_KINDS):
        typed = dict.fromkeys(("object", "oldObject"), _type_of(resource, "object"))
        known, _ = declare(spec, typed | {"params": params})
        for field, error in _errors(spec, known):
            where = f"{resource.api_version}, Kind={resource.kind}"
            found.setdefault(field, []).append(f"{where}: {error}")
    return [{"fieldRef": field, "warning": "\n".join(lines)} for field, lines in found.items()]


def _type_of(resource: Resource, label: str) -> Type:
    return Shape(resource.schema.root, label).type


def _named(rules: list[Json], catalog: Catalog) -> Iterator[Resource]:
    """Wildcards and subresources are passed over."""
    for each in catalog:
        if any(
            each.plural in rule["resources"]
            and each.group in rule["apiGroups"]
            and each.version in rule["apiVersions"]
            for rule in rules
        ):
            yield each


def _errors(spec: Json, known: Variables) -> Iterator[tuple[str, CompileError]]:
    for index, validation in enumerate(spec.get("validations", ())):
        for name in ("expression", "messageExpression"):
            try:
                if name in validation:
                    compile_expression(validation[name], known)
            except CompileError as error:
                yield f"spec.validations[{index}].{name}", error
