"""Judge objects by the `x-kubernetes-validations` of their schema."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from apiplane.api.causes import Cause
from apiplane.api.errors import MAX_CAUSES
from apiplane.schema.cel.budget import Budget, CostError
from apiplane.schema.cel.expression import EvaluationError
from apiplane.schema.cel.rule import Rule
from apiplane.schema.cel.shapes import Shape, is_typed
from apiplane.schema.cel.syntax import CompileError
from apiplane.schema.correlate import old_items, unchanged
from apiplane.schema.node import Node

RULES_KEYWORD = "x-kubernetes-validations"

_NEVER_EXCUSED = ("apiVersion", "kind")
"""An object is converted before it is updated, so these say nothing of its past."""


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
    def runnable(self) -> list[Rule]:
        typed = self.declared and is_typed(self.node)
        return [Rule(each, self.node, self.shape) for each in self.declared] if typed else []

    def validate(self, obj: Any, old: Any, warnings: list[str] | None = None) -> list[Cause]:
        """A failure that `old` had too, in a value left unchanged, is only a warning."""
        judgement = _Judgement()
        with suppress(CostError):
            judgement.visit(self, obj, old, None, "")
        if warnings is not None:
            warnings += map(str, judgement.excused)
        return judgement.causes


def compile_rules(root: Node, *, resource: bool = True) -> Rules | None:
    """None if the tree has no rules. Each is compiled when an object first reaches it."""
    if not (root.properties or root.items or root.additional or RULES_KEYWORD in root.source):
        return None
    rules = Rules(root, resource=resource)
    return rules if rules.declared or rules.properties or rules.inner else None


class _Past(NamedTuple):
    """The nearest enclosing value that has an old counterpart."""

    node: Node
    value: Any
    old: Any


class _Judgement:
    def __init__(self) -> None:
        self.causes: list[Cause] = []
        self.excused: list[Cause] = []
        self._budget = Budget()
        self._unchanged: dict[tuple[int, ...], bool] = {}

    def visit(self, rules: Rules, value: Any, old: Any, past: _Past | None, field: str) -> None:
        if value is None or len(self.causes) >= MAX_CAUSES:
            return
        node, inner = rules.node, rules.inner
        if old is not None:
            past = None if field in _NEVER_EXCUSED else _Past(node, value, old)
        for rule in rules.runnable:
            self._apply(rule, value, old, past, field)
        if type(value) is dict:
            before = old if type(old) is dict else {}
            for name, child in rules.properties.items():
                if name in value:
                    below = f"{field}.{name}" if field else name
                    self.visit(child, value[name], before.get(name), past, below)
            if inner and node.additional:
                for key, entry in value.items():
                    self.visit(inner, entry, before.get(key), past, f"{field}[{key}]")
        elif inner and node.items and type(value) is list:
            olds = old_items(node, value, old)
            for place, item in enumerate(value):
                self.visit(inner, item, olds[place], past, f"{field}[{place}]")

    def _apply(self, rule: Rule, value: Any, old: Any, past: _Past | None, field: str) -> None:
        try:
            transition = "oldSelf" in rule.test.used
            if transition and old is None and not rule.optional_old:
                self._budget.spend()
                return
            values = {"self": value, "oldSelf": rule.wrap_old(old) if rule.optional_old else old}
            if rule.test.evaluate(values, self._budget) is True:
                return
            found = self.causes if transition or not self._is_unchanged(past) else self.excused
            if len(found) < MAX_CAUSES:
                found.append(rule.blame(field, values, self._budget))
        except CompileError as error:
            self.causes.append(rule.failure(field, f"rule compile error: {error}"))
        except EvaluationError as error:
            self.causes.append(rule.failure(field, f"{error} evaluating rule: {rule.title}"))
        except CostError as error:
            self.causes.append(rule.failure(field, f"{error}; the last rule run: {rule.title}"))
            raise

    def _is_unchanged(self, past: _Past | None) -> bool:
        if past is None:
            return False
        key = tuple(map(id, past))
        if key not in self._unchanged:
            self._unchanged[key] = unchanged(*past)
        return self._unchanged[key]
