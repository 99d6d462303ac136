"""A default must be a value that a client could have sent, and that would have been kept whole."""

from collections.abc import Iterator
from typing import Any

from apiplane.api import causes
from apiplane.api.causes import Cause
from apiplane.api.errors import BadRequest
from apiplane.api.objects import clone
from apiplane.schema.node import Node
from apiplane.schema.structural.checker import Checker
from apiplane.schema.structural.embedded import RESOURCE_FIELDS, check_embedded, coerce_resource
from apiplane.schema.structural.faults import Concern, explain
from apiplane.schema.structural.normalizer import RootNormalizer, normalizer_for

_SOME_RESOURCE = {"apiVersion": "example/v1", "kind": "Example"}

_Steps = tuple[str | None, ...]
"""The way from a resource into its apiVersion, kind or metadata. None enters a list."""


def validate_defaults(root: Node, field: str) -> Iterator[Cause]:
    """Like kube-apiserver, this does not look below additionalProperties."""
    for node, place, steps in _with_defaults(root, field, (), is_resource=True):
        if steps:
            found = _validate_in_metadata(node.default, steps, place)
            yield from found or _validate_value(node, node.default, place)
        else:
            yield from _validate_default(node, place, is_root=node is root)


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


def _validate_default(node: Node, field: str, *, is_root: bool) -> Iterator[Cause]:
    value = clone(node.default)
    if malformed := next(_coerce(node, value, field, is_root), None):
        yield malformed
        return
    normalizer = RootNormalizer(node) if is_root else normalizer_for(node)
    if unknown := normalizer.normalized(clone(value))[1]:
        yield causes.invalid(field, node.default, f"has unknown fields: {', '.join(unknown)}")
    yield from _validate_value(node, value, field, is_root=is_root)


def _validate_value(node: Node, value: Any, field: str, *, is_root: bool = False) -> list[Cause]:
    faults = Checker(node.source).faults(value)
    if is_root and type(value) is dict and not node.embedded_resource:
        faults = [*faults, *check_embedded(value)]
    for concern in (Concern.EMBEDDED, Concern.VALUE):
        if found := list(explain(faults, concern, field)):
            return found
    return []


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
