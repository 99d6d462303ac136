"""How a function is declared."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from apiplane.schema.cel.budget import Budget, scan_cost
from apiplane.schema.cel.types import OPEN, PLACEHOLDERS, Type
from apiplane.schema.cel.values import size_of, type_name

if TYPE_CHECKING:
    from apiplane.schema.cel.syntax import Expr

BySizes = Callable[..., int]
"""A function of the sizes of a call's arguments."""

_OF_ANY_LENGTH = {"string", "url", "semver"}
_TOKEN = re.compile(r"\w+|[()]")


class Overload:
    """One signature, such as `.split(string, int) list(string)`.

    A leading dot makes a method of the first argument. `run` raises ValueError to fail.

    cost: paid before the call; one unit if not given.
    metered: `run` takes the budget first, and pays for itself unless `cost` is given.
    estimate: the cost that a CRD is judged by, where that is not `cost`.
    size: the most that the result can hold, for estimates.
    vet: raises ValueError for arguments that are seen to be wrong before the call runs.
    """

    def __init__(
        self,
        signature: str,
        run: Callable[..., Any],
        cost: BySizes | None = None,
        *,
        metered: bool = False,
        estimate: BySizes | None = None,
        size: BySizes | None = None,
        vet: Callable[[Sequence["Expr"]], object] | None = None,
    ) -> None:
        self.name, _, rest = signature.partition("(")
        tokens = _TOKEN.findall(rest)[::-1]
        self.params = tuple(_read_types(tokens))
        (self.result,) = _read_types(tokens)
        self.run, self.cost, self.estimate, self.size, self.vet = run, cost, estimate, size, vet
        self._metered = metered
        quick = run is len or _OF_ANY_LENGTH.isdisjoint(of.name for of in self.params)
        self.plain = quick and cost is None and not metered
        """Whether a caller may skip `apply`, and simply count one unit."""

    def takes(self, values: Sequence[Any]) -> bool:
        pairs = zip(self.params, values, strict=True)
        return all(of.name in PLACEHOLDERS or of.name == type_name(value) for of, value in pairs)

    def apply(self, budget: Budget, *values: Any) -> Any:
        budget.spend(self.cost(*map(size_of, values)) if self.cost else not self._metered)
        return self.run(budget, *values) if self._metered else self.run(*values)


def _read_types(tokens: list[str]) -> Iterator[Type]:
    """Consume tokens, which lie last to first, up to an unmatched bracket."""
    while tokens and (name := tokens.pop()) != ")":
        opens = tokens[-1:] == ["("] and tokens.pop()
        yield OPEN if name == OPEN.name else Type(name, tuple(_read_types(tokens)) if opens else ())


def scan_first(size: int, *others: int) -> int:
    return scan_cost(size)


def unit_cost(*sizes: int) -> int:
    return 1


def first_size(size: int, *others: int) -> int:
    return size


def succeeds(parse: Callable[..., Any]) -> Callable[..., bool]:
    def attempt(*values: Any) -> bool:
        try:
            parse(*values)
        except ValueError:
            return False
        return True

    return attempt


def comparisons(of: str) -> Iterator[Overload]:
    """The methods that order quantities and versions."""
    yield Overload(f".isGreaterThan({of}, {of}) bool", lambda left, right: left > right)
    yield Overload(f".isLessThan({of}, {of}) bool", lambda left, right: left < right)
    yield Overload(f".compareTo({of}, {of}) int", lambda a, b: (a > b) - (a < b))
