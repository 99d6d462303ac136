"""The bound on what expressions may do while they run."""

import math
from time import monotonic, thread_time
from typing import Any

from apiplane.api.tasks import checkpoint

EXPRESSION_COST_LIMIT = 1_000_000
OBJECT_COST_LIMIT = 10_000_000
CPU_SECONDS_LIMIT = 2.0

_SECONDS_BETWEEN_CHECKS = 0.01


class CostError(Exception):
    """Evaluation was stopped. Unlike other failures, `||`, `&&`, all and exists never hide it."""


class Budget:
    """The state of the expressions that judge one object, in one thread.

    Cost is counted in kube-apiserver's units, so that the same objects pass. Those units overlook
    some work, such as comparing nested values, so processor time has a limit as well.
    """

    __slots__ = ("_deadline", "_floor", "_next_check", "converted", "left", "slots")

    def __init__(self, cost: int = OBJECT_COST_LIMIT) -> None:
        self.left = cost
        self.slots: list[Any] = []
        """The variables of the running expression."""
        self.converted: dict[tuple[int, int], tuple[Any, Any]] = {}
        """JSON values and what they became, by the identities of the value and its shape."""
        self._floor = 0
        self._next_check = monotonic() + _SECONDS_BETWEEN_CHECKS
        self._deadline = 0.0

    def enter(self, slots: list[Any]) -> tuple[list[Any], int]:
        """Start an expression, perhaps inside another. `leave` takes the result.

        Each has a limit of its own, which those inside it do not count against.
        """
        outer = self.slots, self.left - self._floor
        floor = self.left - EXPRESSION_COST_LIMIT
        self.slots, self._floor = slots, floor if floor > 0 else 0
        return outer

    def leave(self, outer: tuple[list[Any], int]) -> None:
        floor = self._floor
        self.slots, allowance = outer
        self._floor = self.left - allowance if self.left > allowance else 0
        if self.left < floor:
            raise self._overrun()

    def spend(self, cost: int = 0) -> None:
        """Also checks the limits, so whatever repeats or may be slow calls this, if only with 0."""
        self.left -= cost
        if self.left < self._floor:
            raise self._overrun()
        if monotonic() > self._next_check:
            self._check_time()

    def _check_time(self) -> None:
        checkpoint()
        # The processor's clock is slower to read, but a busy machine does not advance it.
        now = thread_time()
        self._deadline = self._deadline or now + CPU_SECONDS_LIMIT
        if now > self._deadline:
            raise CostError("operation interrupted: evaluation took too long")
        self._next_check = monotonic() + _SECONDS_BETWEEN_CHECKS

    def _overrun(self) -> CostError:
        if self.left < 0:
            return CostError("validation failed due to running out of cost budget")
        return CostError("operation cancelled: actual cost limit exceeded")


def scan_cost(size: int) -> int:
    """The cost of passing once over a text."""
    return math.ceil(size * 0.1)
