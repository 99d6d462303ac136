"""One expression, ready to run."""

from collections.abc import Mapping
from typing import Any

from apiplane.schema.cel import program
from apiplane.schema.cel.budget import Budget
from apiplane.schema.cel.checker import check
from apiplane.schema.cel.syntax import Expr, parse
from apiplane.schema.cel.types import Type


class EvaluationError(ValueError):
    """An expression met values that it cannot handle, such as a missing field."""


class Expression:
    def __init__(self, checked: Expr, variables: tuple[str, ...]) -> None:
        code, slots, used = program.build(checked, variables)
        self.type = checked.type
        """Of the result; DYN where only the values will tell."""
        self.used = used
        """The variables that the expression names."""
        self._variables = variables
        self._run, self._cost = code.run, code.cost
        self._spare = [None] * (slots - len(variables))

    def evaluate(self, values: Mapping[str, Any], budget: Budget) -> Any:
        """Raises EvaluationError or CostError. A variable that `values` lacks is null.

        Values are JSON, and are not changed. An `OnDemand` may work its fields out
        by evaluating other expressions on the same budget.
        """
        outer = budget.enter([*map(values.get, self._variables), *self._spare])
        try:
            budget.spend(self._cost)
            return self._run(budget)
        except ValueError as error:
            raise EvaluationError(str(error)) from None
        finally:
            budget.leave(outer)


def compile_expression(source: str, variables: Mapping[str, Type]) -> Expression:
    """Raises CompileError. A variable of type DYN may hold any JSON value."""
    return Expression(check(parse(source), variables), tuple(variables))
