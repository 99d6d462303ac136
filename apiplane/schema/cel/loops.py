"""The closures of the macros that loop."""

from collections.abc import Iterable, Sequence
from typing import Any

from apiplane.schema.cel.budget import Budget
from apiplane.schema.cel.closures import Code, Run
from apiplane.schema.cel.macros import LOOP_COSTS, Fold
from apiplane.schema.cel.values import no_overload


def loop(fold: Fold, over: Run, slots: Sequence[int], condition: Code, step: Code) -> Run:
    """`slots` are one variable's, or those of two that lie side by side."""
    place = slots[0] if len(slots) == 1 else slice(slots[0], slots[0] + 2)
    paired = len(slots) == 2

    def items(budget: Budget) -> Iterable[Any]:
        collection = over(budget)
        if isinstance(collection, list):
            return enumerate(collection) if paired else collection
        if isinstance(collection, dict):
            return collection.items() if paired else collection
        raise no_overload("comprehension", collection)

    each = LOOP_COSTS[fold][1]
    if fold in (Fold.ALL, Fold.ANY):
        return _quantifier(items, place, step.run, each + step.cost, decisive=fold is Fold.ANY)
    if fold is Fold.ONE:
        counted = _selection(items, place, step, Code(lambda budget: None, each), slots[0])
        return lambda budget: len(counted(budget)) == 1
    selected = _selection(items, place, condition, Code(step.run, each + step.cost), slots[0])
    if fold is Fold.LIST:
        return lambda budget: [value for _, value in selected(budget)]
    if fold is Fold.MAP:
        return lambda budget: dict(selected(budget))
    return lambda budget: _union((entries for _, entries in selected(budget)), budget)


def _quantifier(items: Run, place: Any, step: Run, cost: int, *, decisive: bool) -> Run:
    """As a chain of `||` or `&&` would be: a decisive item hides the failures of others."""
    neutral = not decisive

    def run(budget: Budget) -> Any:
        slots, failure = budget.slots, ""
        for slots[place] in items(budget):
            budget.spend(cost)
            try:
                verdict = step(budget)
                if verdict is decisive:
                    return decisive
                if verdict is not neutral:
                    raise no_overload("_||_" if decisive else "_&&_", verdict)
            except ValueError as error:
                failure = failure or str(error)
        if failure:
            raise ValueError(failure)
        return neutral

    return run


def _selection(items: Run, place: Any, condition: Code, step: Code, key_slot: int) -> Run:
    """Pairs of the first variable and the step's value, wherever the condition holds."""
    test, test_cost, make, make_cost = condition.run, condition.cost, step.run, step.cost

    def run(budget: Budget) -> list[tuple[Any, Any]]:
        slots, pairs = budget.slots, []
        for slots[place] in items(budget):
            budget.spend(test_cost)
            verdict = test(budget)
            if verdict is True:
                budget.left -= make_cost
                pairs.append((slots[key_slot], make(budget)))
            elif verdict is not False:
                raise no_overload("_?_:_", verdict)
        return pairs

    return run


def _union(maps: Iterable[Any], budget: Budget) -> dict[Any, Any]:
    union: dict[Any, Any] = {}
    for entries in maps:
        if not isinstance(entries, dict):
            raise no_overload("transformMapEntry", entries)
        budget.spend()
        if not union.keys().isdisjoint(entries):
            raise ValueError("insert failed: a key already exists")
        union |= entries
    return union
