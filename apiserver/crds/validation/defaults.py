"""A default must be a value that a client could have sent, and that would have been kept whole."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from apiplane.api import causes
from apiplane.api.causes import Cause
from apiplane.api.errors import BadRequest, TooLarge
from apiplane.api.objects import clone
from apiplane.schema.cel import compile_rules
from apiplane.schema.node import Node
from apiplane.schema.structural.checker import Checker
from apiplane.schema.structural.embedded import RESOURCE_FIELDS, check_embedded, coerce_resource
from apiplane.schema.structural.faults import NO_FIELD, Concern, explain, first_causes
from apiplane.schema.structural.keywords import OpenApi
from apiplane.schema.structural.normalizer import Pass, RootNormalizer, normalizer_for
from apiserver.crds.validation.keywords import INT_OR_STRING

_SOME_RESOURCE = {"apiVersion": "example/v1", "kind": "Example"}

_Steps = tuple[str | None, ...]
"""The way from a resource into its apiVersion, kind or metadata. None enters a list."""


class _DefaultChecker(Checker):
    """kube-apiserver overlooks int-or-string when it checks a default."""

    def __init__(self, schema: OpenApi) -> None:
        super().__init__({**schema, INT_OR_STRING: False})


def validate_defaults(root: Node, field: str, *, by_rules: bool) -> Iterator[Cause]:
    """Like kube-apiserver, this does not look below additionalProperties."""
    walk = Pass()
    for declared, place, steps in _with_defaults(root, field, (), is_resource=True):
        node, is_root = replace(declared, default=clone(declared.default)), declared is root
        if steps:
            found = _validate_in_metadata(node.default, steps, place)
        elif not (found := list(_coerce(node, node.default, place, is_root))[:1]):
            try:
                yield from _validate_pruned(node, place, is_root, walk)
            except (BadRequest, TooLarge) as error:
                yield causes.invalid(place, node.default, f"cannot be defaulted: {error.message}")
                return
        found = found or _validate_value(node, place, is_root)
        yield from found or (_validate_by_rules(node, place, is_root) if by_rules else ())


def _with_defaults(
    node: Node, field: str, steps: _Steps, *, is_resource: bool = False
) -> Iterator[tuple[Node, str, _Steps]]:
    if is_resource := is_resource or node.embedded_resource:
        steps = ()
    if node.default is not None:
        yield node, f"{field}.default", steps
    if node.items:
        yield from _with_defaults(node.items, f"{field}.items", steps and (*steps, None))
    for name, child in node.properties.items():
        inner = (*steps, name) if steps or (is_resource and name in RESOURCE_FIELDS) else ()
        yield from _with_defaults(child, f"{field}.properties[{name}]", inner)


def _validate_pruned(node: Node, field: str, is_root: bool, walk: Pass) -> Iterator[Cause]:
    normalizer = RootNormalizer(node) if is_root else normalizer_for(node)
    if unknown := normalizer.normalized(clone(node.default), walk)[1]:
        yield causes.invalid(field, node.default, f"has unknown fields: {', '.join(unknown)}")


def _validate_value(node: Node, field: str, is_root: bool) -> list[Cause]:
    faults = _DefaultChecker(node.source).faults(node.default)
    if is_root and type(node.default) is dict and not node.embedded_resource:
        faults = [*faults, *check_embedded(node.default)]
    embedded, values = (explain(faults, each, field) for each in (Concern.EMBEDDED, Concern.VALUE))
    return first_causes(embedded) or first_causes(values)


def _validate_by_rules(node: Node, field: str, is_root: bool) -> list[Cause]:
    """The default must pass when an update keeps it, and when an object is created with it."""
    value, rules = node.default, compile_rules(node, resource=is_root)
    found = (rules.validate(value, value) or rules.validate(value, None)) if rules else []
    return [cause._replace(field=_below(field, cause.field)) for cause in found]


def _below(field: str, path: str) -> str:
    return field if path == NO_FIELD else field + ("" if path.startswith("[") else ".") + path


def _coerce(node: Node, value: Any, field: str, is_root: bool = False) -> Iterator[Cause]:
    """Give the resources within a value their types, and yield what cannot have one."""
    if type(value) is list and node.items:
        for index, item in enumerate(value):
            yield from _coerce(node.items, item, f"{field}[{index}]")
    if type(value) is not dict:
        return
    for name, child in value.items():
        if name in RESOURCE_FIELDS and (is_root or node.embedded_resource):
            try:
                coerce_resource({name: child}, "")
            except BadRequest as error:
                yield causes.invalid(f"{field}.{name}", child, error.message)
        elif name in node.properties:
            yield from _coerce(node.properties[name], child, f"{field}.{name}")
        elif node.additional:
            yield from _coerce(node.additional, child, f"{field}[{name}]")


def _validate_in_metadata(default: Any, steps: _Steps, field: str) -> list[Cause]:
    value = clone(default)
    for step in reversed(steps):
        value = [value] if step is None else {step: value}
    resource = _SOME_RESOURCE | value
    try:
        coerce_resource(resource, "")
        problems = ", ".join(map(str, explain(check_embedded(resource), Concern.EMBEDDED, "it")))
    except BadRequest as error:
        problems = error.message
    return (
        [causes.invalid(field, default, f"must give valid metadata: {problems}")]
        if problems
        else []
    )
