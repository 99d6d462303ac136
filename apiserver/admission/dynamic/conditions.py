"""Runs the CEL of webhooks and policies. Import it late: CEL is slow to load."""

from collections.abc import Sequence
from typing import Any

from apiplane.api.objects import Json, encode
from apiplane.api.request import User
from apiplane.schema.cel import (
    DYN,
    Budget,
    CompileError,
    CostError,
    EvaluationError,
    Expression,
    compile_expression,
)
from apiplane.schema.cel.functions.authorization import Asker, Question, ResourceCheck
from apiserver.admission.dynamic.request import AdmissionRequest, Form
from apiserver.auth.authorization import Attributes, Authorizer
from apiserver.kinds.policy.expressions import Variables, request_variables

_MATCH_COST_LIMIT = 2_500_000
_MAX_CAUSE_LENGTH = 500

Values = dict[str, Any]


class Undecided(ValueError):
    """An expression could not be evaluated. The failurePolicy says what follows."""


class Program:
    """One that does not compile fails when it runs, and so takes the way of other failures."""

    def __init__(self, source: str, variables: Variables) -> None:
        self.source = source.strip()
        self.type = DYN
        self._compiled: Expression | str
        try:
            self._compiled = compile_expression(source, variables)
            self.type = self._compiled.type
        except CompileError as error:
            self._compiled = f"compilation error: {error}"

    def run(self, values: Values, budget: Budget) -> Any:
        """Raises Undecided, or CostError once the whole budget is spent."""
        if isinstance(self._compiled, str):
            raise Undecided(self._compiled)
        try:
            return self._compiled.evaluate(values, budget)
        except (EvaluationError, CostError, RecursionError) as error:
            if budget.left < 0:
                raise
            # Variables pass their failures on, and the cause is at the end.
            why = str(error)[-_MAX_CAUSE_LENGTH:]
            raise Undecided(f"expression '{self.source}' resulted in error: {why}") from None


class MatchConditions:
    def __init__(self, conditions: Sequence[Json], more: Variables | None = None) -> None:
        variables = request_variables() | (more or {})
        self._programs = [Program(each["expression"], variables) for each in conditions]

    def hold(self, values: Values) -> bool:
        """One that is false outweighs one that fails. Raises Undecided."""
        budget, failures = Budget(_MATCH_COST_LIMIT), []
        for program in self._programs:
            try:
                if program.run(values, budget) is False:
                    return False
            except Undecided as failure:
                failures.append(failure)
            except CostError as overrun:
                raise Undecided(str(overrun)) from None
        if failures:
            raise failures[0]
        return True


def weight(request: AdmissionRequest, asks_authorizer: bool) -> int:
    """For `weighed`. Roles may be read only on the event loop."""
    return 0 if asks_authorizer else len(encode([request.obj, request.old]))


async def values_for(request: AdmissionRequest, form: Form, authorizer: Authorizer) -> Values:
    """What every admission expression can name."""

    def decide(user: User, question: Question) -> tuple[bool, str]:
        decision = authorizer.authorize(user, Attributes(**question))
        return decision.allowed, decision.reason

    call = request.call
    asker = Asker(call.user, decide)
    requested = {
        "group": call.group,
        "resource": call.resource,
        "subresource": call.subresource,
        "namespace": request.namespace,
        "name": request.name,
    }
    obj, old = await request.objects(form)
    return {
        "object": obj,
        "oldObject": old,
        "request": request.describe(form),
        "authorizer": asker,
        "authorizer.requestResource": ResourceCheck(asker, requested),
    }
