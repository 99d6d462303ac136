"""A checked tree to a tree of closures, which count their cost as they run."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from apiplane.schema.cel import closures, loops
from apiplane.schema.cel.budget import Budget
from apiplane.schema.cel.closures import Code, Run
from apiplane.schema.cel.macros import LIST_COST, LOOP_COSTS, MAP_COST
from apiplane.schema.cel.syntax import CompileError, Expr, Kind
from apiplane.schema.cel.types import Type

_CONVERSIONS = {"bool", "bytes", "double", "duration", "dyn", "int", "string", "timestamp", "uint"}


class Program(NamedTuple):
    code: Code
    slots: int
    """The variables come first, in the order given."""
    used: frozenset[str]
    """Those of the variables that the expression names."""


def build(checked: Expr, variables: Sequence[str]) -> Program:
    builder = _Builder(len(variables))
    code = builder.value(checked, {name: slot for slot, name in enumerate(variables)})
    used = frozenset(name for slot, name in enumerate(variables) if slot in builder.read)
    return Program(code, builder.slots, used)


class _Builder:
    def __init__(self, variables: int) -> None:
        self._variables = self.slots = variables
        self.read: set[int] = set()

    def value(self, expr: Expr, scope: dict[str, int]) -> Code:
        code = self._unconverted(expr, scope)
        layout = expr.type.layout
        if layout and self._is_json(expr, scope) and layout.convert:
            return Code(closures.converted(code.run, layout.convert), code.cost)
        return code

    def _is_json(self, expr: Expr, scope: dict[str, int]) -> bool:
        """A variable and its fields stay JSON, so that only what is used gets converted."""
        if expr.kind is Kind.SELECT:
            return expr.args[0].type.is_object and self._is_json(expr.args[0], scope)
        return expr.kind is Kind.NAME and scope[expr.value] < self._variables

    def _unconverted(self, expr: Expr, scope: dict[str, int]) -> Code:
        match expr.kind:
            case Kind.LITERAL:
                return closures.constant(expr.value)
            case Kind.NAME:
                self.read.add(scope[expr.value])
                return closures.variable(scope[expr.value])
            case Kind.SELECT | Kind.HAS:
                return self._select(expr, scope)
            case Kind.LOOP:
                return self._loop(expr, scope)
            case Kind.BIND:
                value, slot = self.value(expr.args[0], scope), self._new_slot()
                body = self.value(expr.args[1], scope | {expr.value: slot})
                return Code(closures.bind(slot, value.run, body.run), value.cost + body.cost)
        args = [self.value(each, scope) for each in expr.args]
        runs, cost = [each.run for each in args], sum(each.cost for each in args)
        if expr.kind is Kind.LIST:
            code = Code(closures.make_list(runs, expr.value), cost + LIST_COST)
        elif expr.kind is Kind.MAP:
            code = Code(closures.make_map(runs, expr.value), cost + MAP_COST)
        else:
            code = _call(expr, args, cost)
        foldable = expr.kind is not Kind.CALL or expr.value in _CONVERSIONS
        return _folded(code.run) if foldable and all(each.constant for each in args) else code

    def _new_slot(self) -> int:
        self.slots += 1
        return self.slots - 1

    def _select(self, expr: Expr, scope: dict[str, int]) -> Code:
        owner = expr.args[0].type
        operand = (self._unconverted if owner.is_object else self.value)(expr.args[0], scope)
        name, of_object = _json_name(owner, expr.value)
        if expr.kind is Kind.HAS and owner.is_object:
            return Code(closures.has_field(operand, name), operand.cost)
        if expr.kind is Kind.HAS:
            return Code(closures.has_key(operand, name, of_object=of_object), operand.cost)
        if owner.is_object:
            return Code(closures.field(operand, name), operand.cost + 1)
        key = closures.constant(name).run
        return Code(closures.index(operand.run, key, of_object=of_object), operand.cost + 1)

    def _loop(self, expr: Expr, scope: dict[str, int]) -> Code:
        fold, names = expr.value
        over = self.value(expr.args[0], scope)
        slots = [self._new_slot() for _ in names]
        inner = scope | dict(zip(names, slots, strict=True))
        condition, step = (self.value(each, inner) for each in expr.args[1:])
        run = loops.loop(fold, over.run, slots, condition, step)
        return Code(run, over.cost + LOOP_COSTS[fold][0])


def _json_name(owner: Type, name: str) -> tuple[str, bool]:
    """Also whether it names an object's field, which counts as absent when it is null."""
    owner = owner.params[0] if owner.name == "optional" else owner
    found = owner.layout.select(name) if owner.is_object and owner.layout else None
    return (found[0], True) if found else (name, False)


def _folded(run: Run) -> Code:
    try:
        return closures.constant(run(Budget()))
    except ValueError as error:
        raise CompileError(str(error)) from None


_BRANCHES: dict[str, Callable[..., Run]] = {
    "_&&_": lambda left, right: closures.logical(left, right, decisive=False),
    "_||_": lambda left, right: closures.logical(left, right, decisive=True),
    "_?_:_": closures.conditional,
    ".or": lambda left, right: closures.otherwise(left, right, unwrap=False),
    ".orValue": lambda left, right: closures.otherwise(left, right, unwrap=True),
}
"""These run their first argument, and pay for another only if they come to it."""


def _call(expr: Expr, args: list[Code], cost: int) -> Code:
    name = expr.value
    if name == "_?_:_":
        # kube-apiserver reads a variable free of charge in a branch.
        for place in (1, 2):
            if expr.args[place].kind in (Kind.NAME, Kind.SELECT):
                args[place] = args[place]._replace(cost=max(args[place].cost - 1, 0))
    if name in _BRANCHES:
        return Code(_BRANCHES[name](*args), args[0].cost)
    runs = [each.run for each in args]
    match name:
        case "_==_" | "_!=_":
            return closures.equality(args[0], args[1], wanted=name == "_==_")
        case "@in" if args[1].constant and expr.args[1].kind is Kind.LIST:
            return Code(closures.among(runs[0], runs[1](Budget())), cost)
        case "_?._":
            field, of_object = _json_name(expr.args[0].type, expr.args[1].value)
            key = closures.constant(field).run
            return Code(closures.index(runs[0], key, of_object=of_object, optional=True), cost + 1)
        case "_[_]" | "_[?_]":
            return Code(closures.index(runs[0], runs[1], optional=name == "_[?_]"), cost + 1)
    return Code(closures.call(expr.overloads, runs), cost)
