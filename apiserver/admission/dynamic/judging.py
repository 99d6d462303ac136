"""Evaluates one policy against one request and one parameter. Import it late, as it needs CEL."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from apiplane.api.objects import Json
from apiplane.schema.cel import DYN, Budget, CostError
from apiplane.schema.cel.values import OnDemand
from apiserver.admission.dynamic.conditions import MatchConditions, Program, Undecided, Values
from apiserver.kinds.policy.expressions import Variables, object_type, request_variables

_MAX_MESSAGE_BYTES = 5 * 1024
_MAX_ANNOTATION_LENGTH = 10 * 1024


class Failure(NamedTuple):
    message: str
    reason: str = "Invalid"
    position: int = 0
    """Of the validation in its policy."""


@dataclass
class Verdict:
    failures: list[Failure] = field(default_factory=list)
    """The binding says what comes of these."""
    refusals: list[Failure] = field(default_factory=list)
    """These deny the request under any binding."""
    annotations: dict[str, str] = field(default_factory=dict)


class _Validation(NamedTuple):
    spec: Json
    test: Program
    message: Program | None


def declare(spec: Json, more: Variables) -> tuple[Variables, dict[str, Program]]:
    """All that a policy's expressions can name, and the programs of its variables."""
    declared: Variables = {}
    known = request_variables() | more | {"variables": object_type("variables", declared)}
    programs = {}
    for each in spec.get("variables", ()):
        program = programs[each["name"]] = Program(each["expression"], known)
        declared[each["name"]] = program.type
    return known, programs


class Judge:
    def __init__(self, spec: Json) -> None:
        self._fails_open = spec["failurePolicy"] == "Ignore"
        self._conditions = MatchConditions(spec.get("matchConditions", ()), {"params": DYN})
        known, self._variables = declare(spec, {"params": DYN})
        program = partial(Program, variables=known)
        self._validations = [
            _Validation(
                each,
                program(each["expression"]),
                program(each["messageExpression"]) if "messageExpression" in each else None,
            )
            for each in spec.get("validations", ())
        ]
        self._annotations = {
            each["key"]: program(each["valueExpression"])
            for each in spec.get("auditAnnotations", ())
        }

    def judge(self, values: Values, namespace: Json | None) -> Verdict:
        verdict = Verdict()
        try:
            if self._conditions.hold(values):
                values = values | {"namespaceObject": namespace}
                verdict.failures += self._validate(*self._start(values))
                if self._annotations:
                    self._annotate(verdict, *self._start(values))
        except (Undecided, CostError) as error:
            return Verdict(self._unless_ignored(error))
        return verdict

    def _start(self, given: Values) -> tuple[Values, Budget]:
        """A variable is worked out at its first use, and paid for once."""
        values, budget = dict(given), Budget()

        def work_out(name: str) -> Any:
            if name not in self._variables:
                raise Undecided(f"no such key: {name}")
            return self._variables[name].run(values, budget)

        values["variables"] = OnDemand(work_out)
        return values, budget

    def _unless_ignored(self, error: Exception, position: int = 0) -> list[Failure]:
        return [] if self._fails_open else [Failure(str(error), position=position)]

    def _validate(self, values: Values, budget: Budget) -> Iterator[Failure]:
        for position, validation in enumerate(self._validations):
            try:
                if validation.test.run(values, budget) is not True:
                    reason = validation.spec.get("reason", "Invalid")
                    yield Failure(_message(validation, values, budget), reason, position)
            except Undecided as error:
                yield from self._unless_ignored(error, position)

    def _annotate(self, verdict: Verdict, values: Values, budget: Budget) -> None:
        for key, program in self._annotations.items():
            try:
                value = program.run(values, budget)
                if not isinstance(value, str | None):
                    raise Undecided(f"expression '{program.source}' gave neither a string nor null")
                if value and value.strip():
                    verdict.annotations[key] = value.strip()[:_MAX_ANNOTATION_LENGTH]
            except Undecided as error:
                verdict.refusals += self._unless_ignored(error)


def _message(validation: _Validation, values: Values, budget: Budget) -> str:
    """A messageExpression that gives no short line of text is passed over."""
    try:
        text = validation.message and validation.message.run(values, budget)
    except Undecided:
        text = None
    text = text.strip() if isinstance(text, str) else ""
    if text and "\n" not in text and len(text.encode()) <= _MAX_MESSAGE_BYTES:
        return text
    fixed: str = validation.spec.get("message", "").strip()
    return fixed or f"failed expression: {validation.test.source}"
