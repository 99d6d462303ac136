"""Whether some rules allow all that another does. No I/O.

A rule stands for every combination of its groups, resources, verbs and names, which can be
billions. Values that the same held rules mention are alike, so only one of each sort is followed.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from apiserver.auth.rbac.rules import ANY, Rule, spellings, url_prefix

_Rules = frozenset[int]
"""Positions among the held rules."""
_NONE: _Rules = frozenset()
_EVERY_NAME = None
_Value = str | None
_STEPS = 50_000
_RULES_PER_STEP = 32


class TooIntricate(Exception):
    """The comparison would take longer than the size of the rules justifies."""


class _Field(NamedTuple):
    """One of a rule's lists, across the held rules."""

    mentions: dict[_Value, _Rules]
    covering: Callable[[str], Sequence[_Value]]
    """The entries that cover a value."""


def _mentions(lists: Iterable[Iterable[_Value]]) -> dict[_Value, _Rules]:
    positions: dict[_Value, list[int]] = {}
    for position, values in enumerate(lists):
        for value in values:
            positions.setdefault(value, []).append(position)
    return {value: frozenset(found) for value, found in positions.items()}


def _url_entry(url: str) -> str:
    prefix = url_prefix(url)
    return url if prefix is None else prefix + ANY


class Coverage:
    def __init__(self, held: Sequence[Rule], size: int) -> None:
        """`size` is the bytes that the held rules and those to be asked about take."""
        self._all = frozenset(range(len(held)))
        self._steps_left = _STEPS + size
        urls = [list(map(_url_entry, rule.urls)) for rule in held]
        lengths = sorted({len(url) - 1 for listed in urls for url in listed if url.endswith(ANY)})
        self._urls = _Field(
            _mentions(urls), lambda url: [url, *(url[:length] + ANY for length in lengths)]
        )
        self._verbs = _Field(_mentions(rule.verbs for rule in held), lambda verb: (verb, ANY))
        self._groups = _Field(_mentions(rule.api_groups for rule in held), lambda one: (one, ANY))
        self._resources = _Field(_mentions(rule.resources for rule in held), spellings)
        self._names = _Field(
            _mentions(rule.resource_names or [_EVERY_NAME] for rule in held),
            lambda name: (name, _EVERY_NAME),
        )

    def lacks(self, rule: Rule) -> str:
        """One thing that the rule allows and the held rules do not, in words. Else nothing."""
        on_resources: list[tuple[_Field, Sequence[_Value]]] = [
            (self._groups, sorted(rule.api_groups)),
            (self._resources, sorted(rule.resources)),
            (self._verbs, sorted(rule.verbs)),
            (self._names, sorted(rule.resource_names) or [_EVERY_NAME]),
        ]
        if gap := self._gap(on_resources):
            group, resource, verb, name = gap
            named = "" if name is _EVERY_NAME else f' named "{name}"'
            return f'{verb} on resource "{resource}"{named} in API group "{group}"'
        if gap := self._gap([(self._urls, sorted(rule.urls)), (self._verbs, sorted(rule.verbs))]):
            return f'{gap[1]} on path "{gap[0]}"'
        return ""

    def _gap(self, wanted: Sequence[tuple[_Field, Sequence[_Value]]]) -> Sequence[_Value]:
        """A combination of the wanted values that no held rule covers."""
        if not all(values for _, values in wanted):
            return ()
        # For each set of held rules that covers some first few values, one such beginning.
        beginnings: dict[_Rules, tuple[_Value, ...]] = {self._all: ()}
        for depth, (field, values) in enumerate(wanted, 1):
            sorts = self._sorts(field, values)
            longer: dict[_Rules, tuple[_Value, ...]] = {}
            for rules, beginning in beginnings.items():
                for mentioning, value in sorts.items():
                    self._spend(sum(min(len(rules), len(one)) for one in mentioning))
                    left = _NONE.union(*(rules & one for one in mentioning))
                    if not left:
                        return (*beginning, value, *(rest[0] for _, rest in wanted[depth:]))
                    longer.setdefault(left, (*beginning, value))
            beginnings = longer
        return ()

    def _sorts(self, field: _Field, values: Sequence[_Value]) -> dict[tuple[_Rules, ...], _Value]:
        """For each way in which the held rules mention the values, one value."""
        sorts: dict[tuple[_Rules, ...], _Value] = {}
        for value in values:
            entries = [_EVERY_NAME] if value is _EVERY_NAME else field.covering(value)
            self._spend(len(entries) * 8)
            sorts.setdefault(tuple(filter(None, map(field.mentions.get, entries))), value)
        return sorts

    def _spend(self, rules: int) -> None:
        self._steps_left -= 1 + rules // _RULES_PER_STEP
        if self._steps_left < 0:
            raise TooIntricate
