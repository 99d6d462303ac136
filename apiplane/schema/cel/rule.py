"""One entry of `x-kubernetes-validations`: its test, and the cause when that fails."""

from collections.abc import Callable, Hashable, Mapping
from functools import cached_property
from typing import Any
from weakref import WeakValueDictionary

from apiplane.api import causes
from apiplane.api.causes import Cause
from apiplane.schema.cel.budget import Budget
from apiplane.schema.cel.expression import EvaluationError, Expression, compile_expression
from apiplane.schema.cel.field_path import resolve_field_path
from apiplane.schema.cel.shapes import Shape
from apiplane.schema.cel.syntax import CompileError
from apiplane.schema.cel.types import Type, optional_of
from apiplane.schema.cel.values import MISSING, Maybe
from apiplane.schema.node import Node
from apiplane.schema.structural.faults import NO_FIELD

MAX_MESSAGE_BYTES = 5 * 1024

REASONS: dict[str, Callable[[str, Any, str], Cause]] = {
    "FieldValueDuplicate": lambda field, value, message: causes.duplicate(field, value),
    "FieldValueForbidden": lambda field, value, message: causes.forbidden(field, message),
    "FieldValueInvalid": causes.invalid,
    "FieldValueRequired": lambda field, value, message: causes.required(field, message),
}

_SHARED: WeakValueDictionary[Hashable, Expression] = WeakValueDictionary()
"""Schemas repeat themselves, within a version and across versions."""


def rule_variables(rule: Mapping[str, Any], shape: Shape) -> dict[str, Type]:
    optional = rule.get("optionalOldSelf")
    return {"self": shape.type, "oldSelf": optional_of(shape.type) if optional else shape.type}


class Rule:
    def __init__(self, declared: Mapping[str, Any], node: Node, shape: Shape) -> None:
        self._declared, self._node, self._shape = declared, node, shape
        self.optional_old = bool(declared.get("optionalOldSelf"))
        self.title: str = (declared.get("message") or declared["rule"]).strip()

    @cached_property
    def test(self) -> Expression:
        return self._compile(self._declared["rule"])

    @cached_property
    def _message(self) -> Expression:
        return self._compile(self._declared["messageExpression"])

    def _compile(self, source: str) -> Expression:
        key = source, self.optional_old, self._shape.outline
        expression = _SHARED.get(key)
        if expression is None:
            variables = rule_variables(self._declared, self._shape)
            expression = _SHARED[key] = compile_expression(source, variables)
        return expression

    def wrap_old(self, old: Any) -> Maybe:
        convert = self._shape.convert
        return Maybe(MISSING if old is None else convert(old) if convert else old)

    def blame(self, field: str, values: Mapping[str, Any], budget: Budget) -> Cause:
        declared = self._declared
        below = resolve_field_path(declared.get("fieldPath", ""), self._node)
        fallback = self.title if declared.get("message") else f"failed rule: {self.title}"
        make = REASONS[declared.get("reason") or "FieldValueInvalid"]
        field = ".".join(filter(None, (field, below)))
        return make(field or NO_FIELD, self._node.type, self._composed(values, budget) or fallback)

    def failure(self, field: str, problem: str) -> Cause:
        """The cause when the rule itself could not be run."""
        return causes.invalid(field or NO_FIELD, self._node.type, problem)

    def _composed(self, values: Mapping[str, Any], budget: Budget) -> str:
        """The value of messageExpression, or nothing if that will not do as a message."""
        if not self._declared.get("messageExpression"):
            return ""
        try:
            text = self._message.evaluate(values, budget)
        except (CompileError, EvaluationError):
            return ""
        text = text.strip() if type(text) is str else ""
        return "" if "\n" in text or len(text.encode()) > MAX_MESSAGE_BYTES else text
