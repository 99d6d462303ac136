"""The closures that programs are made of."""

from collections.abc import Callable, Container, Sequence
from typing import Any, NamedTuple

from apiplane.schema.cel.budget import Budget, scan_cost
from apiplane.schema.cel.functions.overload import Overload
from apiplane.schema.cel.values import (
    MISSING,
    Maybe,
    OnDemand,
    checked_key,
    contains,
    equal,
    look_up,
    no_overload,
    size_of,
    type_name,
)

Run = Callable[[Budget], Any]


class Code(NamedTuple):
    run: Run
    cost: int
    """What every run costs. The caller pays it, and `run` pays only what depends on values."""
    constant: bool = False
    slot: int | None = None
    """Set if the code only reads that variable."""


def constant(value: Any) -> Code:
    return Code(lambda budget: value, 0, constant=True)


def variable(slot: int) -> Code:
    return Code(lambda budget: budget.slots[slot], 1, slot=slot)


def bind(slot: int, value: Run, body: Run) -> Run:
    def run(budget: Budget) -> Any:
        budget.slots[slot] = value(budget)
        return body(budget)

    return run


def converted(json: Run, convert: Callable[[Any], Any]) -> Run:
    def run(budget: Budget) -> Any:
        value = json(budget)
        key = id(value), id(convert)
        if key not in budget.converted:
            budget.spend()
            budget.converted[key] = value, convert(value)
        return budget.converted[key][1]

    return run


def field(operand: Code, name: str) -> Run:
    owner, slot = operand.run, operand.slot

    def run(budget: Budget) -> Any:
        obj = owner(budget) if slot is None else budget.slots[slot]
        if type(obj) is dict and (value := obj.get(name)) is not None:
            return value
        if type(obj) is OnDemand:
            return obj[name]
        raise ValueError(f"no such key: {name}")

    return run


def has_field(operand: Code, name: str) -> Run:
    owner, slot = operand.run, operand.slot

    def run(budget: Budget) -> bool:
        obj = owner(budget) if slot is None else budget.slots[slot]
        return obj.get(name) is not None if type(obj) is dict else type(obj) is OnDemand

    return run


def has_key(operand: Code, name: str, *, of_object: bool) -> Run:
    find = index(operand.run, constant(name).run, of_object=of_object, optional=True)
    return lambda budget: find(budget).value is not MISSING


def index(operand: Run, key: Run, *, of_object: bool = False, optional: bool = False) -> Run:
    """Once a chain of selections is optional, so is the rest of it."""

    def run(budget: Budget) -> Any:
        container = operand(budget)
        wrapped = type(container) is Maybe
        if wrapped and container.value is MISSING:
            return container
        wanted = key(budget)
        found = look_up(container.value if wrapped else container, wanted)
        if optional or wrapped:
            return Maybe(MISSING if of_object and found is None else found)
        if found is MISSING:
            problem = "index out of bounds" if isinstance(container, list) else "no such key"
            raise ValueError(f"{problem}: {str(wanted)[:200]}")
        return found

    return run


def logical(left: Code, right: Code, *, decisive: bool) -> Run:
    """`||` or `&&`. A decisive value on either side hides a failure of the other."""
    first, second, cost, neutral = left.run, right.run, right.cost, not decisive

    def run(budget: Budget) -> Any:
        try:
            before = first(budget)
        except ValueError:
            budget.left -= cost
            if second(budget) is decisive:
                return decisive
            raise
        if before is decisive:
            return decisive
        budget.left -= cost
        after = second(budget)
        if after is decisive or (after is neutral and before is neutral):
            return after
        raise no_overload("_||_" if decisive else "_&&_", before, after)

    return run


def conditional(test: Code, left: Code, right: Code) -> Run:
    decide, if_true, if_false = test.run, left.run, right.run
    true_cost, false_cost = left.cost, right.cost

    def run(budget: Budget) -> Any:
        verdict = decide(budget)
        if verdict is True:
            budget.left -= true_cost
            return if_true(budget)
        if verdict is False:
            budget.left -= false_cost
            return if_false(budget)
        raise no_overload("_?_:_", verdict)

    return run


def otherwise(left: Code, right: Code, *, unwrap: bool) -> Run:
    def run(budget: Budget) -> Any:
        first = _maybe(left.run(budget))
        if first.value is not MISSING:
            return first.value if unwrap else first
        budget.left -= right.cost
        return right.run(budget)

    return run


def _maybe(value: Any) -> Maybe:
    if type(value) is not Maybe:
        raise ValueError(f"no such overload: expected an optional, got {type_name(value)}")
    return value


def equality(left: Code, right: Code, *, wanted: bool) -> Code:
    first, second, cost = left.run, right.run, left.cost + right.cost
    if right.constant and type(text := second(Budget())) is str and len(text) <= 10:
        # The commonest test of all, and one of fixed cost.
        return Code(lambda budget: (first(budget) == text) is wanted, cost + bool(text))

    def run(budget: Budget) -> bool:
        ours, theirs = first(budget), second(budget)
        if type(ours) is type(theirs) is int:
            budget.left -= 1
            return (ours == theirs) is wanted
        budget.spend(scan_cost(min(size_of(ours), size_of(theirs))))
        return equal(ours, theirs, budget) is wanted

    return Code(run, cost)


def among(item: Run, constants: list[Any]) -> Run:
    """`in` a list that is written out, which costs nothing."""
    texts = {each for each in constants if type(each) is str}

    def run(budget: Budget) -> bool:
        value = item(budget)
        return value in texts if type(value) is str else contains(constants, value, budget)

    return run


def make_list(items: Sequence[Run], optional: Container[int]) -> Run:
    def run(budget: Budget) -> list[Any]:
        return [each for each in _items(items, optional, budget) if each is not MISSING]

    return run


def make_map(parts: Sequence[Run], optional: Container[int]) -> Run:
    def run(budget: Budget) -> dict[Any, Any]:
        values = _items(parts, optional, budget)
        entries = zip(map(checked_key, values[::2]), values[1::2], strict=True)
        return {key: value for key, value in entries if value is not MISSING}

    return run


def _items(runs: Sequence[Run], optional: Container[int], budget: Budget) -> list[Any]:
    return [
        _maybe(run(budget)).value if place in optional else run(budget)
        for place, run in enumerate(runs)
    ]


def call(overloads: Sequence[Overload], args: Sequence[Run]) -> Run:
    """The values choose the overload even where types are known, since null may stand for any."""
    chosen: dict[Any, Overload] = {}

    def choose(classes: Any, *values: Any) -> Overload:
        for overload in overloads:
            if overload.takes(values):
                chosen[classes] = overload
                return overload
        raise no_overload(overloads[0].name.lstrip("."), *values)

    def run(budget: Budget) -> Any:
        values = [each(budget) for each in args]
        classes = tuple(map(type, values))
        return (chosen.get(classes) or choose(classes, *values)).apply(budget, *values)

    # Most calls have one or two arguments and unit cost, and are twice as quick spelled out.
    def run_unary(budget: Budget) -> Any:
        value = first(budget)
        overload = chosen.get(type(value)) or choose(type(value), value)
        if overload.plain:
            budget.left -= 1
            return overload.run(value)
        return overload.apply(budget, value)

    def run_binary(budget: Budget) -> Any:
        left, right = first(budget), second(budget)
        classes = type(left), type(right)
        overload = chosen.get(classes) or choose(classes, left, right)
        if overload.plain:
            budget.left -= 1
            return overload.run(left, right)
        return overload.apply(budget, left, right)

    if len(args) not in (1, 2):
        return run
    first, second = args[0], args[-1]
    return run_unary if len(args) == 1 else run_binary
