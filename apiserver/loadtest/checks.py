"""Records what writers were told and what watchers saw, and judges it afterwards. No I/O.

Every write is a numbered step of a series: one writer's creates, its deletes, or the values of one
counter. A series runs 0, 1, 2..., so a record needs room only for its gaps, however long the run.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

Verb = Literal["create", "delete", "increment"]


class Series(NamedTuple):
    verb: Verb
    owner: int
    """A counter for increments, else a writer."""


class Step(NamedTuple):
    series: Series
    number: int

    def __str__(self) -> str:
        verb, owner = self.series
        return f"{verb} {self.number} of {'counter' if verb == 'increment' else 'writer'} {owner}"


class Tally:
    """A set of numbers that is expected to fill up from 0."""

    def __init__(self) -> None:
        self.end = 0
        self._gaps: set[int] = set()

    def __contains__(self, number: int) -> bool:
        return number < self.end and number not in self._gaps

    def add(self, number: int) -> None:
        self._gaps.update(range(self.end, number))
        self._gaps.discard(number)
        self.end = max(self.end, number + 1)

    def missing_below(self, end: int) -> list[int]:
        return [*sorted(gap for gap in self._gaps if gap < end), *range(self.end, end)]


class Ledger:
    """What the writers were told."""

    def __init__(self) -> None:
        self.applied: defaultdict[Series, Tally] = defaultdict(Tally)
        self.unsure: set[Step] = set()
        """Steps that were sent and got no clear answer. They may land at any later time."""
        self.applied_twice: list[Step] = []
        self.vanished: list[Step] = []
        """Acknowledged creates whose object was gone when its writer came to delete it."""

    def acknowledge(self, step: Step) -> None:
        if self.was_applied(step):
            self.applied_twice.append(step)
        self.applied[step.series].add(step.number)

    def was_applied(self, step: Step) -> bool:
        return step.number in self.applied[step.series]


class WatchRecord:
    """What one watcher saw, over all of its connections."""

    def __init__(self) -> None:
        self.events = 0
        self.seen: defaultdict[Series, Tally] = defaultdict(Tally)
        self.repeated: list[Step] = []
        self.late: list[Step] = []
        """Steps that came after a later one of their series."""
        self.backwards: list[str] = []
        """resourceVersions that were no higher than an earlier one."""
        self.failure = ""
        """Why it could not follow to the end."""
        self._highest = 0
        self._last_version: dict[Series, str] = {}

    def bookmark(self, version: str) -> None:
        # Versions that are not decimal have no order.
        if version.isdecimal():
            self._highest = max(self._highest, int(version))

    def event(self, step: Step | None, version: str) -> None:
        """`step` is None for a change that no writer made, such as a controller's."""
        self.events += 1
        repeated = step is not None and not self._add(step, version)
        if not repeated and version.isdecimal() and int(version) <= self._highest:
            self.backwards.append(version)
        self.bookmark(version)

    def _add(self, step: Step, version: str) -> bool:
        series, number = step
        tally = self.seen[series]
        is_new_version = version != self._last_version.get(series)
        self._last_version[series] = version
        if number in tally:
            # A controller that touches a counter sends its value again, at a new version.
            if series.verb == "increment" and number == tally.end - 1 and is_new_version:
                return True
            self.repeated.append(step)
            return False
        if number < tally.end:
            self.late.append(step)
        tally.add(number)
        return True


def check_counters(ledger: Ledger, finals: Mapping[Series, int]) -> Iterator[str]:
    """Every acknowledged increment is in the counters, and nothing else but unsure ones."""
    yield from _finding(
        "lost update: {} increments wrote a value that another had written", ledger.applied_twice
    )
    for series, final in finals.items():
        applied = ledger.applied[series]
        if final < applied.end - 1:
            yield (
                f"lost update: counter {series.owner} ended at {final}, "
                f"though an increment to {applied.end - 1} was acknowledged"
            )
        yield from _finding(
            "{} increments were applied though refused or never sent",
            _unexplained(ledger, series, final + 1),
        )


def check_objects(ledger: Ledger, listed: Collection[Step]) -> Iterator[str]:
    """The objects at the end, given as their creates, are those created and not deleted."""

    def deletion(create: Step) -> Step:
        return Step(Series("delete", create.series.owner), create.number)

    lost = list(ledger.vanished)
    for series, creates in list(ledger.applied.items()):
        if series.verb == "create":
            for number in ledger.applied[Series("delete", series.owner)].missing_below(creates.end):
                step = Step(series, number)
                if number in creates and step not in listed and deletion(step) not in ledger.unsure:
                    lost.append(step)
    yield from _finding("lost write: {} created objects disappeared", sorted(set(lost)))
    undead = [deletion(step) for step in listed if ledger.was_applied(deletion(step))]
    yield from _finding("lost write: {} deleted objects still exist", undead)


def check_watchers(
    ledger: Ledger, finals: Mapping[Series, int], records: Sequence[WatchRecord]
) -> Iterator[str]:
    """Each watcher saw every change once and in order, and no other."""
    happened = _unsure_but_applied(ledger, finals, records)
    for index, record in enumerate(records):
        name = f"watcher {index}"
        yield from _finding(name + " got {} events again", record.repeated)
        late = [s for s in record.late if s.series.verb == "increment" or s not in ledger.unsure]
        yield from _finding(
            name + " got {} events out of order",
            late or [f"resourceVersion {version}" for version in record.backwards],
        )
        phantoms = [
            step
            for series, seen in record.seen.items()
            for step in _unexplained(ledger, series, seen.end)
            if step.number in seen
        ]
        yield from _finding(name + " got {} events for writes that were refused", phantoms)
        if record.failure:
            yield f"{name} {record.failure}"
            continue
        missed = {step for step in happened if step.number not in record.seen[step.series]} | {
            Step(series, number)
            for series, applied in ledger.applied.items()
            for number in record.seen[series].missing_below(applied.end)
            if number in applied
        }
        yield from _finding(name + " missed {} events", sorted(missed))


def _unsure_but_applied(
    ledger: Ledger, finals: Mapping[Series, int], records: Sequence[WatchRecord]
) -> list[Step]:
    return [
        step
        for step in ledger.unsure
        if step.number <= finals.get(step.series, -1)
        or any(step.number in record.seen[step.series] for record in records)
    ]


def _unexplained(ledger: Ledger, series: Series, end: int) -> list[Step]:
    steps = (Step(series, number) for number in ledger.applied[series].missing_below(end))
    return [step for step in steps if step not in ledger.unsure]


def _finding(message: str, cases: Sequence[object]) -> Iterator[str]:
    if cases:
        yield f"{message.format(len(cases))} (first: {cases[0]})"
