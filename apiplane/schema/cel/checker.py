"""Give every part of an expression its type, or refuse it as kube-apiserver does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from apiplane.schema.cel import functions
from apiplane.schema.cel.macros import MACROS, Fold, Loop, Macro
from apiplane.schema.cel.syntax import CompileError, Expr, Kind
from apiplane.schema.cel.types import (
    BOOL,
    DYN,
    INT,
    OPEN,
    TYPE,
    Type,
    fill,
    fits,
    join,
    list_of,
    map_of,
    optional_of,
)
from apiplane.schema.cel.values import PUBLIC_TYPE_NAMES, TypeValue, type_name

# A type can double at each step of a chain, as in `[1].map(x, {x: x}).map(x, {x: x})`.
MAX_TYPE_WEIGHT = 1_000

_TYPES_BY_NAME = {public: name for name, public in PUBLIC_TYPE_NAMES.items()}
_ALWAYS = Expr(Kind.LITERAL, True, type=BOOL)


def check(parsed: Expr, variables: Mapping[str, Type]) -> Expr:
    """The same tree with types and overloads, and with macros as HAS and LOOP."""
    return _Scope(variables).check(parsed)


@dataclass(frozen=True, slots=True)
class _Scope:
    variables: Mapping[str, Type]
    mixed_literals: bool = False
    """The items of a literal must be of one type, except within a call of `format`."""

    def check(self, expr: Expr) -> Expr:
        match expr.kind:
            case Kind.LITERAL:
                return Expr(Kind.LITERAL, expr.value, (), Type(type_name(expr.value)))
            case Kind.NAME | Kind.SELECT:
                checked = self._reference(expr)
            case Kind.CALL:
                checked = self._call(expr)
            case Kind.BIND:
                value = self.check(expr.args[0])
                body = self._declaring({expr.value: value.type}).check(expr.args[1])
                checked = Expr(Kind.BIND, expr.value, (value, body), body.type)
            case _:
                checked = self._collection(expr)
        if checked.type.params and checked.type.weight > MAX_TYPE_WEIGHT:
            raise CompileError("the type of the expression is too complex")
        return checked

    def _declaring(self, variables: Mapping[str, Type]) -> "_Scope":
        return _Scope({**self.variables, **variables}, self.mixed_literals)

    def _reference(self, expr: Expr) -> Expr:
        name = _dotted_name(expr)
        if name in self.variables:
            return Expr(Kind.NAME, name, (), self.variables[name])
        if name in _TYPES_BY_NAME:
            return Expr(Kind.LITERAL, TypeValue(_TYPES_BY_NAME[name]), (), TYPE)
        if expr.kind is Kind.NAME:
            raise CompileError(f"undeclared reference to '{name}'")
        operand = self.check(expr.args[0])
        return Expr(Kind.SELECT, expr.value, (operand,), _field_type(operand.type, expr.value))

    def _collection(self, expr: Expr) -> Expr:
        args = tuple(map(self.check, expr.args))
        types = [each.type for each in args]
        for place in expr.value:
            types[place] = _unwrapped(_expect(args[place], optional_of(OPEN)).type)
        if expr.kind is Kind.LIST:
            return Expr(Kind.LIST, expr.value, args, list_of(self._common(types)))
        key, value = self._common(types[::2]), self._common(types[1::2])
        return Expr(Kind.MAP, expr.value, args, map_of(key, value))

    def _common(self, types: Sequence[Type]) -> Type:
        common = OPEN
        for each in types:
            joined = join(common, each, exact=not self.mixed_literals)
            if joined is None and not self.mixed_literals:
                raise _mismatch(common, each)
            common = joined or DYN
        return common

    def _call(self, expr: Expr) -> Expr:
        name, args = expr.value, expr.args
        if macro := MACROS.get((name, len(args) - 1)):
            return self._loop(macro, args)
        if name == "has" and len(args) == 1:
            selected = self.check(args[0])
            if selected.kind is not Kind.SELECT:
                raise CompileError("invalid argument to has() macro")
            return Expr(Kind.HAS, selected.value, selected.args, BOOL)
        if name == "_?._":
            operand, field = map(self.check, args)
            found = _field_type(operand.type, field.value, optional=True)
            return Expr(Kind.CALL, name, (operand, field), found)
        if name[0] == "." and (prefix := _dotted_name(args[0])) and functions.named(prefix + name):
            name, args = prefix + name, args[1:]
        scope = replace(self, mixed_literals=True) if name == ".format" else self
        call = _resolve(name, tuple(map(scope.check, args)))
        for overload in call.overloads:
            if overload.vet:
                try:
                    overload.vet(call.args)
                except ValueError as error:
                    raise CompileError(f"invalid {name.lstrip('.')} argument: {error}") from None
        return call

    def _loop(self, macro: Macro, args: Sequence[Expr]) -> Expr:
        over = self.check(args[0])
        variables, rest = args[1 : 1 + macro.variables], args[1 + macro.variables :]
        names = tuple(each.value for each in variables if each.kind is Kind.NAME)
        if len(set(names)) != macro.variables or "__result__" in names:
            raise CompileError("the variables of a macro must be distinct, simple names")
        types = _loop_types(over.type, macro.variables)
        inner = self._declaring(dict(zip(names, types, strict=True)))
        condition = _ALWAYS
        if macro.conditional:
            condition, rest = _expect(inner.check(rest[0]), BOOL), rest[1:] or variables
        step = inner.check(rest[0])
        match macro.fold:
            case Fold.LIST:
                result = list_of(step.type)
            case Fold.MAP:
                result = map_of(types[0], step.type)
            case Fold.ENTRIES:
                _expect(step, map_of(OPEN, OPEN))
                result = map_of(DYN, DYN) if step.type.is_dynamic else step.type
            case _:
                _expect(step, BOOL)
                result = BOOL
        return Expr(Kind.LOOP, Loop(macro.fold, names), (over, condition, step), result)


def _dotted_name(expr: Expr, longest: int = 3) -> str:
    """`a.b` for that selection, and nothing for what cannot name a type or a function."""
    if expr.kind is Kind.SELECT and longest > 1:
        prefix = _dotted_name(expr.args[0], longest - 1)
        return prefix and f"{prefix}.{expr.value}"
    return expr.value if expr.kind is Kind.NAME else ""


def _mismatch(wanted: Type, found: Type) -> CompileError:
    return CompileError(f"expected type '{wanted}' but found '{found}'")


def _expect(expr: Expr, wanted: Type) -> Expr:
    if join(expr.type, wanted) is None:
        raise _mismatch(wanted, expr.type)
    return expr


def _unwrapped(wrapped: Type) -> Type:
    return wrapped.params[0] if wrapped.name == "optional" else wrapped


def _field_type(operand: Type, name: str, *, optional: bool = False) -> Type:
    owner = _unwrapped(operand)
    if owner.is_object and owner.layout:
        field = owner.layout.select(name)
        if field is None:
            raise CompileError(f"undefined field '{name}'")
        found = field[1]
    elif owner.name == "map":
        found = owner.params[1]
    elif owner.is_dynamic:
        found = DYN
    else:
        raise CompileError(f"type '{owner}' does not support field selection")
    return optional_of(found) if optional or owner is not operand else found


def _loop_types(over: Type, count: int) -> Sequence[Type]:
    if over.name == "list":
        return (INT, over.params[0])[-count:]
    if over.name == "map":
        return over.params[:count]
    if over.is_dynamic:
        return (DYN,) * count
    raise CompileError(f"expression of type '{over}' cannot be the range of a comprehension")


def _resolve(name: str, args: tuple[Expr, ...]) -> Expr:
    declared = functions.named(name)
    if not declared:
        raise CompileError(f"undeclared reference to '{name.lstrip('.')}'")
    types = [each.type for each in args]
    unbound = DYN if DYN in types else OPEN
    matches, results = [], []
    for overload in declared:
        bound: dict[str, Type] = {}
        if len(overload.params) == len(types) and all(
            fits(actual, wanted, bound)
            for actual, wanted in zip(types, overload.params, strict=True)
        ):
            matches.append(overload)
            results.append(fill(overload.result, bound, unbound))
    if not matches:
        shown = ", ".join(map(str, types))
        raise CompileError(
            f"found no matching overload for '{name.lstrip('.')}' applied to '({shown})'"
        )
    result = results[0] if all(each == results[0] for each in results) else DYN
    return Expr(Kind.CALL, name, args, result, tuple(matches))
