"""Judge objects by the `x-kubernetes-validations` of their schema."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

from apiplane.api import causes
from apiplane.api.causes import Cause
from apiplane.schema.cel.budget import Budget, CostError
from apiplane.schema.cel.expression import EvaluationError, Expression, compile_expression
from apiplane.schema.cel.field_path import resolve_field_path
from apiplane.schema.cel.shapes import Shape, is_typed
from apiplane.schema.cel.syntax import CompileError
from apiplane.schema.cel.types import Type, optional_of
from apiplane.schema.cel.values import MISSING, Maybe
from apiplane.schema.correlate import old_items, unchanged
from apiplane.schema.node import Node

RULES_KEYWORD = "x-kubernetes-validations"
MAX_MESSAGE_BYTES = 5 * 1024

REASONS: dict[str, Callable[[str, Any, str], Cause]] = {
    "FieldValueDuplicate": lambda field, value, message: causes.duplicate(field, value),
    "FieldValueForbidden": lambda field, value, message: causes.forbidden(field, message),
    "FieldValueInvalid": causes.invalid,
    "FieldValueRequired": lambda field, value, message: causes.required(field, message),
}


def rule_variables(rule: Mapping[str, Any], shape: Shape) -> dict[str, Type]:
    optional = rule.get("optionalOldSelf")
    return {"self": shape.type, "oldSelf": optional_of(shape.type) if optional else shape.type}


class Rules:
    """The rules at one place of a schema and below it."""

    def __init__(self, node: Node, *, resource: bool) -> None:
        self.node = node
        self.declared: list[Mapping[str, Any]] = node.source.get(RULES_KEYWORD) or []
        self.properties = {
            name: rules
            for name, child in node.properties.items()
            if (rules := compile_rules(child, resource=False))
        }
        inner = node.items or node.additional
        self.inner = inner and compile_rules(inner, resource=False)
        """The rules for the items of a list, or the values of a map."""
        self._resource = resource

    @cached_property
    def shape(self) -> Shape:
        return Shape(self.node, resource=self._resource)

    @cached_property
    def _compiled(self) -> list["_Rule"]:
        typed = self.declared and is_typed(self.node)
        return [_Rule(each, self.node, self.shape) for each in self.declared] if typed else []

    def validate(self, obj: Any, old: Any, warnings: list[str] | None = None) -> list[Cause]:
        """A failure that `old` had too, in a value left unchanged, is only a warning."""
        judgement = _Judgement()
        judgement.run(self, obj, old, None if old is None else (self.node, obj, old))
        if warnings is not None:
            warnings += map(str, judgement.excused)
        return judgement.causes


def compile_rules(root: Node, *, resource: bool = True) -> Rules | None:
    """None if the tree has no rules. Each is compiled when an object first reaches it."""
    if not (root.properties or root.items or root.additional or RULES_KEYWORD in root.source):
        return None
    rules = Rules(root, resource=resource)
    return rules if rules.declared or rules.properties or rules.inner else None


class _Rule:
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
        return compile_expression(source, rule_variables(self._declared, self._shape))

    def wrap_old(self, old: Any) -> Maybe:
        convert = self._shape.convert
        return Maybe(MISSING if old is None else convert(old) if convert else old)

    def blame(self, field: str, values: Mapping[str, Any], budget: Budget) -> Cause:
        declared = self._declared
        below = resolve_field_path(declared.get("fieldPath", ""), self._node)
        fallback = self.title if declared.get("message") else f"failed rule: {self.title}"
        make = REASONS[declared.get("reason") or "FieldValueInvalid"]
        field = ".".join(filter(None, (field, below)))
        return make(field or _ROOT, self._node.type, self._composed(values, budget) or fallback)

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


_ROOT = "<nil>"
"""The field that kube-apiserver blames for a rule on the whole object."""

_Pair = tuple[Node, Any, Any] | None
"""The nearest enclosing value that has a past: its schema, itself, and what it was."""


class _Judgement:
    def __init__(self) -> None:
        self.causes: list[Cause] = []
        self.excused: list[Cause] = []
        self._budget = Budget()
        self._unchanged: dict[int, bool] = {}

    def run(self, rules: Rules, value: Any, old: Any, pair: _Pair, field: str = "") -> None:
        try:
            self._visit(rules, value, old, pair, field)
        except CostError:
            return

    def _visit(self, rules: Rules, value: Any, old: Any, pair: _Pair, field: str) -> None:
        if value is None:
            return
        if pair and old is not None:
            pair = rules.node, value, old
        for rule in rules._compiled:
            self._apply(rule, rules.node, value, old, pair, field)
        inner = rules.inner
        if type(value) is dict:
            before = old if type(old) is dict else {}
            for name, child in rules.properties.items():
                if name in value:
                    below = f"{field}.{name}" if field else name
                    self._visit(child, value[name], before.get(name), pair, below)
            if inner and rules.node.additional:
                for key, entry in value.items():
                    self._visit(inner, entry, before.get(key), pair, f"{field}[{key}]")
        elif inner and rules.node.items and type(value) is list:
            olds = old_items(rules.node, value, old)
            for place, item in enumerate(value):
                self._visit(inner, item, olds[place], pair, f"{field}[{place}]")

    def _apply(
        self, rule: _Rule, node: Node, value: Any, old: Any, pair: _Pair, field: str
    ) -> None:
        try:
            transition = "oldSelf" in rule.test.used
            if transition and old is None and not rule.optional_old:
                return
            values = {"self": value, "oldSelf": rule.wrap_old(old) if rule.optional_old else old}
            if rule.test.evaluate(values, self._budget) is not True:
                excused = not transition and self._is_unchanged(pair)
                cause = rule.blame(field, values, self._budget)
                (self.excused if excused else self.causes).append(cause)
        except CompileError as error:
            self._report(field, node, f"rule compile error: {error}")
        except EvaluationError as error:
            self._report(field, node, f"{error} evaluating rule: {rule.title}")
        except CostError as error:
            self._report(field, node, f"{error}, so no rules were run after: {rule.title}")
            raise

    def _report(self, field: str, node: Node, problem: str) -> None:
        self.causes.append(causes.invalid(field or _ROOT, node.type, problem))

    def _is_unchanged(self, pair: _Pair) -> bool:
        if pair is None:
            return False
        if id(pair[1]) not in self._unchanged or not isinstance(pair[1], (dict, list)):
            self._unchanged[id(pair[1])] = unchanged(*pair)
        return self._unchanged[id(pair[1])]
