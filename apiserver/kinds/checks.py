"""A small vocabulary for stating the rules of a kind's fields as tables.

    PORT = fields({"name": named(dns_label), "port": required(between(1, 65535))})
    SPEC = fields({"ports": (each(PORT), unique("name"))}, some_rule_across_fields)
    causes = run(SPEC, obj["spec"], "spec")

Checks see normalized objects, so types are right. An absent field is skipped, unless its rule
is `required`, `present` or `or_zero`.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from apiplane.api import causes
from apiplane.api.causes import Cause
from apiplane.api.errors import MAX_CAUSES
from apiplane.api.names import NameRule
from apiplane.api.objects import Json

Check = Callable[[Any, str, list[Cause]], None]
"""Given a value and its path, appends what is wrong with it."""


@dataclass(frozen=True, slots=True)
class Demanded:
    """The rule of a field whose absence matters: `check` then gets None."""

    check: Check


Rule = Check | tuple[Check, ...] | Demanded


def run(check: Check, value: Any, field: str = "") -> list[Cause]:
    found: list[Cause] = []
    check(value, field, found)
    return found


def fill(obj: Json, defaults: Mapping[str, Any]) -> None:
    """Give absent fields their defaults, which must be scalars."""
    for name, value in defaults.items():
        if name not in obj:
            obj[name] = value


def unchanged(obj: Json, old: Json, field: str, names: Iterable[str]) -> Iterator[Cause]:
    """The named fields of the object at `field` are immutable."""
    for name in names:
        if obj.get(name) != old.get(name):
            yield causes.immutable(f"{field}.{name}" if field else name, obj.get(name))


# Structure


def all_of(*checks: Check) -> Check:
    if len(checks) == 1:
        return checks[0]

    def check(value: Any, field: str, found: list[Cause]) -> None:
        for one in checks:
            one(value, field, found)

    return check


def fields(table: Mapping[str, Rule], *across: Check) -> Check:
    """An object: a rule for each field, then checks that get the whole of it."""
    demanded = [(name, rule.check) for name, rule in table.items() if isinstance(rule, Demanded)]
    optional = {
        name: all_of(*rule) if isinstance(rule, tuple) else rule
        for name, rule in table.items()
        if not isinstance(rule, Demanded)
    }

    def check(obj: Json, field: str, found: list[Cause]) -> None:
        prefix = field + "." if field else ""
        for name, rule in demanded:
            rule(obj.get(name), prefix + name, found)
        for name, value in obj.items():
            if name in optional and value is not None:
                optional[name](value, prefix + name, found)
        for rule in across:
            rule(obj, field, found)

    return check


def required(*checks: Check, detail: str = "") -> Demanded:
    """Neither absent, nor empty, nor zero."""
    rest = all_of(*checks)

    def check(value: Any, field: str, found: list[Cause]) -> None:
        if value:
            rest(value, field, found)
        else:
            found.append(causes.required(field, detail))

    return Demanded(check)


def present(*checks: Check, detail: str = "") -> Demanded:
    """Not absent. It may be empty or zero."""
    rest = all_of(*checks)

    def check(value: Any, field: str, found: list[Cause]) -> None:
        if value is None:
            found.append(causes.required(field, detail))
        else:
            rest(value, field, found)

    return Demanded(check)


def or_zero(zero: Any, *checks: Check) -> Demanded:
    """When absent, it is checked as `zero`: objects leave out most empty values."""
    rest = all_of(*checks)
    return Demanded(lambda value, field, found: rest(value or zero, field, found))


def when(applies: Callable[[Any], object], *checks: Check) -> Check:
    rest = all_of(*checks)

    def check(value: Any, field: str, found: list[Cause]) -> None:
        if applies(value):
            rest(value, field, found)

    return check


def unless_empty(*checks: Check) -> Check:
    return when(bool, *checks)


def each(*checks: Check, indexed: bool = True) -> Check:
    """Every item of a list, or key of a map. Unless `indexed`, the whole is blamed."""
    rest = all_of(*checks)

    def check(items: Iterable[Any], field: str, found: list[Cause]) -> None:
        for index, item in enumerate(items):
            if len(found) > MAX_CAUSES:
                return
            rest(item, f"{field}[{index}]" if indexed else field, found)

    return check


def each_value(*checks: Check) -> Check:
    """Every value of a map, blamed as `field[key]`."""
    rest = all_of(*checks)

    def check(mapping: Json, field: str, found: list[Cause]) -> None:
        for key, value in mapping.items():
            rest(value, f"{field}[{key}]", found)

    return check


def blaming(name: str, *checks: Check) -> Check:
    """Blame a child of the value, where Kubernetes does."""
    rest = all_of(*checks)
    return lambda value, field, found: rest(value, f"{field}.{name}", found)


def renamed(name: str, *checks: Check) -> Check:
    """Blame a sibling of the field, or with no name its parent, where Kubernetes does."""
    rest = all_of(*checks)

    def check(value: Any, field: str, found: list[Cause]) -> None:
        rest(value, ".".join(filter(None, (field.rpartition(".")[0], name))), found)

    return check


def using(validate: Callable[[Any, str], Iterable[Cause]]) -> Check:
    """The check made of a function that returns or yields its causes."""
    return lambda value, field, found: found.extend(validate(value, field))


# Values


def holds(test: Callable[[Any], object], detail: str) -> Check:
    def check(value: Any, field: str, found: list[Cause]) -> None:
        if not test(value):
            found.append(causes.invalid(field, value, detail))

    return check


def refused(detail: str) -> Check:
    """No value is valid here."""
    return holds(lambda value: False, detail)


def named(rule: NameRule) -> Check:
    """A text in one of the formats of `apiplane.api.names`."""

    def check(text: str, field: str, found: list[Cause]) -> None:
        for problem in rule(text):
            found.append(causes.invalid(field, text, problem))

    return check


def one_of(*supported: Any) -> Check:
    def check(value: Any, field: str, found: list[Cause]) -> None:
        if value not in supported:
            found.append(causes.not_supported(field, value, supported))

    return check


def chosen(*supported: str) -> Check:
    """Like `one_of`, where an empty text counts as a missing one."""
    return required(one_of(*supported)).check


def at_least(low: int) -> Check:
    return holds(lambda number: number >= low, f"must be greater than or equal to {low}")


def between(low: int, high: int) -> Check:
    detail = f"must be between {low} and {high}, inclusive"
    return holds(lambda number: low <= number <= high, detail)


def forbidden(detail: str) -> Check:
    return lambda value, field, found: found.append(causes.forbidden(field, detail))


def max_bytes(limit: int) -> Check:
    def check(text: str, field: str, found: list[Cause]) -> None:
        if len(text.encode()) > limit:
            found.append(causes.too_long(field, limit))

    return check


def max_items(limit: int) -> Check:
    def check(items: list[Any], field: str, found: list[Cause]) -> None:
        if len(items) > limit:
            found.append(causes.too_many(field, len(items), limit))

    return check


def unique(key: str = "", *, blame_key: bool = True) -> Check:
    """No two items of a list are equal, or have the same non-empty `key`."""
    suffix = f".{key}" if key and blame_key else ""

    def check(items: list[Any], field: str, found: list[Cause]) -> None:
        seen = set()
        for index, item in enumerate(items):
            value = item.get(key) if key else item
            if value in seen:
                found.append(causes.duplicate(f"{field}[{index}]{suffix}", value))
            elif value or not key:
                seen.add(value)

    return check


def distinct(*keys: str, blame: str = "") -> Check:
    """No two items of a list agree on all the keys, be they empty. `blame` follows the index."""

    def check(items: list[Json], field: str, found: list[Cause]) -> None:
        seen = set()
        for index, item in enumerate(items):
            if (identity := tuple(map(item.get, keys))) in seen:
                found.append(causes.duplicate(f"{field}[{index}]{blame}", identity))
            seen.add(identity)

    return check


def exactly_one(
    what: str,
    table: Mapping[str, Check],
    *,
    aliases: Mapping[str, str] | None = None,
) -> Check:
    """An object that sets one of these fields. The first is checked, later ones are forbidden.

    `aliases` has Kubernetes' own spelling of a forbidden field, where it has one.
    """
    order = {name: position for position, name in enumerate(table)}

    def check(obj: Json, field: str, found: list[Cause]) -> None:
        chosen = sorted(obj.keys() & order.keys(), key=order.__getitem__)
        if chosen:
            table[chosen[0]](obj[chosen[0]], f"{field}.{chosen[0]}", found)
        else:
            found.append(causes.required(field, f"must specify a {what}"))
        for name in chosen[1:]:
            blamed = f"{field}.{(aliases or {}).get(name, name)}"
            found.append(causes.forbidden(blamed, f"may not specify more than 1 {what}"))

    return check


ANYTHING = all_of()
REQUIRED = required()
NOT_EMPTY = REQUIRED.check
"""For a field that may be left out, or the items of a list."""
NON_NEGATIVE = at_least(0)
POSITIVE = at_least(1)
PORT_NUMBER = between(1, 65535)
