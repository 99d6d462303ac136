"""The most that a rule can cost, worked out from the schema's limits.

The figures are kube-apiserver's own, to the unit, because they decide which CRDs are accepted.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from apiplane.schema.cel.budget import scan_cost
from apiplane.schema.cel.functions.overload import Overload
from apiplane.schema.cel.macros import LIST_COST, LOOP_COSTS, MAP_COST, Fold
from apiplane.schema.cel.shapes import Shape
from apiplane.schema.cel.syntax import Expr, Kind
from apiplane.schema.cel.types import Type
from apiplane.schema.cel.values import TypeValue, size_of

_UNBOUNDED = 2**64 - 1
_FIXED_SIZE = {"bool", "int", "uint", "double", "duration", "timestamp"}
_KEYS, _ITEMS, _INDICES = "@keys", "@items", "@indices"
_TRAVERSALS = {".isSorted", ".sum", ".min", ".max", ".indexOf", ".lastIndexOf"}
_EQUALITY_COSTS = {"ip": 1, "cidr": 1, "quantity": 1, "semver": 1, "format": 7}


class _Bound(NamedTuple):
    cost: int
    size: int = _UNBOUNDED
    path: tuple[str, ...] = ()
    """The steps that led to the value. Whatever the first is, it is taken for `self`."""
    entries: tuple[int, int] | None = None
    """The largest key and value of a collection that the expression built."""


def estimate_cost(checked: Expr, self_shape: Shape) -> int:
    return _Estimator(self_shape, {}).bound(checked).cost


@dataclass(frozen=True, slots=True)
class _Estimator:
    root: Shape
    variables: Mapping[str, _Bound]

    def bound(self, expr: Expr) -> _Bound:
        if expr.kind is Kind.LOOP:
            return self._loop(expr)
        if expr.kind is Kind.BIND:
            value = self.bound(expr.args[0])
            body = self._declaring({expr.value: value}).bound(expr.args[1])
            # Where our parser names the target of optMap, kube-apiserver's repeats it.
            own = 2 * (value.cost - 1) if expr.value == "@target" else LIST_COST + value.cost
            return body._replace(cost=own + body.cost, path=())
        args = [self.bound(each) for each in expr.args]
        cost = sum(each.cost for each in args)
        match expr.kind:
            case Kind.LITERAL if type(expr.value) is TypeValue:
                return self._at(1, (expr.value.name,), expr.type)
            case Kind.LITERAL:
                return _Bound(0, size_of(expr.value))
            case Kind.NAME if expr.value in self.variables:
                return self.variables[expr.value]._replace(cost=1)
            case Kind.NAME:
                return self._at(1, (expr.value,), expr.type)
            case Kind.SELECT:
                owner = expr.args[0].type
                cost += owner.is_object or owner.name == "map"
                return self._at(cost, (*args[0].path, expr.value), expr.type)
            case Kind.HAS:
                return _Bound(cost, 1)
            case Kind.LIST:
                return _Bound(cost + LIST_COST, len(args), (), (1, _largest(args)))
            case Kind.MAP:
                entries = _largest(args[::2]), _largest(args[1::2])
                return _Bound(cost + MAP_COST, len(args) // 2, (), entries)
        return self._call(expr, args, cost)

    def _declaring(self, variables: Mapping[str, _Bound]) -> "_Estimator":
        return _Estimator(self.root, {**self.variables, **variables})

    def _at(
        self, cost: int, path: tuple[str, ...], of: Type, otherwise: int | None = None
    ) -> _Bound:
        size = self._schema_size(path)
        if size is None:
            plain = of.params[0] if of.name == "optional" else of
            size = 1 if plain.name in _FIXED_SIZE else otherwise
        return _Bound(cost, _UNBOUNDED if size is None else size, path)

    def _schema_size(self, path: tuple[str, ...]) -> int | None:
        shape = self.root
        for step in path[1:]:
            if step == _KEYS:
                return 0 if shape.type.name == "map" and step == path[-1] else None
            if step == _ITEMS and shape.inner:
                shape = shape.inner
            elif step in shape.fields:
                shape = shape.fields[step][1]
            else:
                return None
        return shape.max_size if path else None

    def _loop(self, expr: Expr) -> _Bound:
        fold, names = expr.value
        over, of = self.bound(expr.args[0]), expr.args[0].type
        key_size, value_size = over.entries or (None, None)
        key_type, value_type = (of.params or (of,))[0], (of.params or (of,))[-1]
        key = self._at(1, (*over.path, _KEYS), key_type, key_size)
        value = self._at(1, (*over.path, _ITEMS), value_type, value_size)
        if of.name == "list":
            index = self._at(1, (*over.path, _INDICES), Type("int"))
            declared = (index, value)[-len(names) :]
        else:
            declared = (key, value)[: len(names)]
        inner = self._declaring(dict(zip(names, declared, strict=True)))
        condition, step = map(inner.bound, expr.args[1:])
        once, each = LOOP_COSTS[fold]
        cost = over.cost + once + over.size * (each + condition.cost + step.cost)
        if fold is Fold.LIST:
            return _Bound(cost + LIST_COST, over.size, (), (1, step.size))
        return _Bound(cost + MAP_COST, over.size) if expr.type.name == "map" else _Bound(cost, 1)

    def _call(self, expr: Expr, args: list[_Bound], cost: int) -> _Bound:
        match expr.value:
            case "_&&_" | "_||_":
                return _Bound(cost, 1)
            case "_?_:_":
                test, left, right = args
                cost = test.cost + max(left.cost, right.cost)
                return _Bound(cost, _largest(args[1:]), (), _both_entries(left, right))
            case "dyn":
                return args[0]._replace(cost=cost + 1, path=())
            case "_[_]" if expr.args[0].type.name != "optional":
                item = self._at(cost + 1, (*args[0].path, _ITEMS), expr.type)
                return item._replace(size=args[0].entries[1]) if args[0].entries else item
        calls = [self._overload(each, expr, args) for each in expr.overloads] or [(1, None)]
        cost += max(own for own, _ in calls)
        sizes = [size for _, size in calls if size is not None]
        size = max(sizes) if sizes else self._at(0, (), expr.type).size
        entries = _both_entries(*args) if expr.value == "_+_" else None
        return _Bound(cost, min(size, _UNBOUNDED), (), entries)

    def _overload(self, called: Overload, expr: Expr, args: list[_Bound]) -> tuple[int, int | None]:
        """The cost of the call itself, and the size of its result if that is known."""
        sizes = [each.size for each in args]
        target = expr.args[0].type if args else expr.type
        if called.name in _TRAVERSALS:
            if not target.params:
                return scan_cost(sizes[0]), None
            text = target.params[0].name in ("string", "bytes")
            return sizes[0] * (1 + (scan_cost(self._item_size(args[0])) if text else 0)), None
        match called.name:
            case ".join":
                size = sizes[0] * self._item_size(args[0]) if target.params else 0
                size += sum(sizes[1:]) * max(sizes[0] - 1, 0)
                return scan_cost(size), size
            case ".split":
                limit = expr.args[-1]
                limited = len(args) == 3 and limit.kind is Kind.LITERAL
                return scan_cost(2 * sizes[0]), limit.value % 2**64 if limited else sizes[0]
            case ".replace":
                return scan_cost(2 * sizes[0]), _replaced_size(sizes, _least_size(expr.args[1]))
            case "_==_" if target.name == expr.args[1].type.name == "url":
                return 1 if sizes[1] == _UNBOUNDED else scan_cost(sizes[1]), None
            case "_==_" if target == expr.args[1].type and target.name in _EQUALITY_COSTS:
                return _EQUALITY_COSTS[target.name], None
        cost = called.estimate or called.cost
        return cost(*sizes) if cost else 1, called.size(*sizes) if called.size else None

    def _item_size(self, items: _Bound) -> int:
        size = self._schema_size((*items.path, _ITEMS)) if items.path else None
        return _UNBOUNDED if size is None else size


def _largest(bounds: Sequence[_Bound]) -> int:
    return max((each.size for each in bounds), default=0)


def _both_entries(left: _Bound, right: _Bound) -> tuple[int, int] | None:
    if left.entries is None or right.entries is None:
        return None
    return max(left.entries[0], right.entries[0]), max(left.entries[1], right.entries[1])


def _least_size(text: Expr) -> int:
    if text.kind is Kind.CALL and text.value == "_+_":
        return sum(map(_least_size, text.args))
    if text.kind is Kind.CALL and text.value == "_?_:_":
        return min(map(_least_size, text.args[1:]))
    return size_of(text.value) if text.kind is Kind.LITERAL else 0


def _replaced_size(sizes: Sequence[int], least_removed: int) -> int:
    text, _, inserted, *_ = sizes
    if least_removed == 0:
        return text + (text + 1) * inserted
    return text if inserted <= least_removed else -(-text // least_removed) * inserted
