"""Refuse the rules of a CRD that are malformed, ill typed or too costly."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from apiplane.api import causes
from apiplane.api.causes import Cause
from apiplane.schema.cel.checker import check
from apiplane.schema.cel.estimate import estimate_cost
from apiplane.schema.cel.expression import Expression
from apiplane.schema.cel.field_path import resolve_field_path
from apiplane.schema.cel.rule import REASONS, rule_variables
from apiplane.schema.cel.rules import RULES_KEYWORD, Rules, compile_rules
from apiplane.schema.cel.shapes import MAX_REQUEST_BYTES, Shape, is_typed
from apiplane.schema.cel.syntax import CompileError, parse
from apiplane.schema.cel.types import BOOL, STRING, Type
from apiplane.schema.node import Node

RULE_COST_LIMIT = 10_000_000
SCHEMA_COST_LIMIT = 100_000_000
_COSTLIEST_SHOWN = 4

_Declared = Mapping[str, Any]


class _Place(NamedTuple):
    rules: Rules
    field: str
    repeats: int | None
    """How many values one object can have here, if the schema says."""
    unpaired_in: str
    """The outermost list around this place whose old and new items cannot be paired."""


def check_rules(root: Node, field: str) -> list[Cause]:
    """`root` is a structural schema, and `field` is where the CRD has it."""
    rules = compile_rules(root)
    if rules is None:
        return []
    review = _Review()
    review.visit(_Place(rules, field, 1, ""))
    return [*review.causes, *_total_cost_causes(review.costs, field)]


def malformed_rules(root: Node, field: str) -> Iterator[Cause]:
    """The part of `check_rules` that compiles nothing, and so needs no structural schema."""
    pending = [_Place(rules, field, 1, "")] if (rules := compile_rules(root)) else []
    while pending:
        place = pending.pop()
        pending += _children(place)
        for index, rule in enumerate(place.rules.declared):
            yield from _malformed(rule, place.rules.node, f"{place.field}.{RULES_KEYWORD}[{index}]")


class _Review:
    def __init__(self) -> None:
        self.causes: list[Cause] = []
        self.costs: dict[str, int] = {}

    def visit(self, place: _Place) -> bool:
        """Whether the rules here and below are well formed. If not, these are not compiled."""
        node, field = place.rules.node, f"{place.field}.{RULES_KEYWORD}"
        declared = {f"{field}[{index}]": rule for index, rule in enumerate(place.rules.declared)}
        sound_below = [self.visit(child) for child in _children(place)]
        faults = [fault for at, rule in declared.items() for fault in _malformed(rule, node, at)]
        self.causes += faults
        if faults or not all(sound_below):
            return False
        if declared and not is_typed(node):
            problem = "Internal error: rules need a schema that states a type"
            self.causes.append(Cause("InternalError", field, problem))
        else:
            for at, rule in declared.items():
                self._compile_rule(rule, at, place)
        return True

    def _compile_rule(self, rule: _Declared, field: str, place: _Place) -> None:
        shape, repeats = place.rules.shape, place.repeats
        if repeats is None:
            repeats = MAX_REQUEST_BYTES // (shape.min_bytes + 1)
        test = self._compile(rule, "rule", BOOL, shape, field, repeats)
        if test and rule.get("messageExpression"):
            self._compile(rule, "messageExpression", STRING, shape, field, 1)
        if test and "oldSelf" in test.used:
            if place.unpaired_in:
                problem = f"oldSelf is uncorrelatable within {place.unpaired_in}, not a map list"
                self.causes.append(causes.invalid(f"{field}.rule", rule["rule"], problem))
        elif (optional := rule.get("optionalOldSelf")) is not None:
            problem = "may be set only if the rule uses oldSelf"
            self.causes.append(causes.invalid(f"{field}.optionalOldSelf", optional, problem))

    def _compile(
        self, rule: _Declared, part: str, result: Type, shape: Shape, field: str, repeats: int
    ) -> Expression | None:
        field, variables = f"{field}.{part}", rule_variables(rule, shape)
        try:
            checked = check(parse(rule[part]), variables)
            if checked.type != result:
                raise CompileError(f"must evaluate to a {result}, not to {checked.type}")
            expression = Expression(checked, tuple(variables))
        except CompileError as error:
            self.causes.append(causes.invalid(field, rule[part], f"compilation failed: {error}"))
            return None
        cost = self.costs[field] = estimate_cost(checked, shape) * repeats
        if cost > RULE_COST_LIMIT:
            self.causes.append(_too_costly(field, f"estimated {part} cost", cost, RULE_COST_LIMIT))
        return expression


def _children(place: _Place) -> Iterator[_Place]:
    rules, field, repeats, unpaired_in = place
    for name, child in rules.properties.items():
        yield _Place(child, f"{field}.properties[{name}]", repeats, unpaired_in)
    if rules.inner:
        node = rules.node
        most = node.source.get("maxItems" if node.items else "maxProperties")
        repeats = None if repeats is None or most is None else repeats * max(most, 0)
        if node.items and node.list_type != "map":
            unpaired_in = unpaired_in or field
        below = f"{field}.items" if node.items else f"{field}.additionalProperties"
        yield _Place(rules.inner, below, repeats, unpaired_in)


def _has_line_break(text: str) -> bool:
    return "\n" in text or "\r" in text


def _malformed(rule: _Declared, node: Node, field: str) -> Iterator[Cause]:
    source, message = rule.get("rule", "").strip(), rule.get("message", "")
    if not source:
        yield causes.required(f"{field}.rule")
    elif message and (not message.strip() or _has_line_break(message.strip())):
        yield causes.invalid(f"{field}.message", message, "must be one line, and not blank")
    elif _has_line_break(source) and not message:
        yield causes.required(f"{field}.message", "a rule of several lines needs a message")
    if rule.get("messageExpression", "").isspace():
        yield causes.required(f"{field}.messageExpression", "must not be blank")
    if rule.get("reason") not in (None, *REASONS):
        yield causes.not_supported(f"{field}.reason", rule["reason"], REASONS)
    path = rule.get("fieldPath", "")
    for wrong, problem in (
        (path.isspace(), "must not be blank"),
        (_has_line_break(path), "must be one line"),
        (resolve_field_path(path, node) is None, "must be a valid path, such as .a['b.c']"),
    ):
        if wrong:
            yield causes.invalid(f"{field}.fieldPath", path, problem)


def _too_costly(field: str, what: str, cost: int, limit: int) -> Cause:
    factor = "more than 100x" if cost > 100 * limit else f"{cost / limit:f}x"
    advice = "simplify, or bound values with maxItems, maxProperties and maxLength"
    return causes.forbidden(field, f"{what} exceeds budget by factor of {factor} ({advice})")


def _total_cost_causes(costs: Mapping[str, int], field: str) -> Iterator[Cause]:
    total = sum(costs.values())
    if total <= SCHEMA_COST_LIMIT:
        return
    for costly in sorted(costs, key=costs.__getitem__, reverse=True)[:_COSTLIEST_SHOWN]:
        if costs[costly] >= SCHEMA_COST_LIMIT // 100:
            yield causes.forbidden(costly, "is among the costliest rules of a schema over budget")
    yield _too_costly(field, "estimated cost of all rules", total, SCHEMA_COST_LIMIT)
