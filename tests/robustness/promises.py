"""One checker for each promise. Each yields a sentence for every breach that it finds."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from itertools import islice, pairwise
from operator import attrgetter

from tests.robustness.history import OK, REFUSED, STORE_OF, UNKNOWN, Event, State

_NOTHING = State(0, None)
_WRITES = ("create", "update", "patch", "delete")
_VERSION = attrgetter("version")
_SHOWN = 5


class Ledger:
    """The stores' own account, indexed."""

    def __init__(self, history):
        self.states = defaultdict(lambda: [_NOTHING])
        self.events = defaultdict(list)
        """By kind and name, and with an empty name for the whole kind."""
        self.names = defaultdict(set)
        self.made_by = {}
        """A change, by the value that it stored or the version that it deleted."""
        for kind, name, state in history.changes:
            before = self.states[kind, name][-1]
            self.states[kind, name].append(state)
            self.names[kind].add(name)
            self.made_by[kind, name, state.value or before.version] = before, state
            if state.value is None:
                event = Event("DELETED", name, State(state.version, before.value))
            else:
                event = Event("MODIFIED" if before.value else "ADDED", name, state)
            self.events[kind, name].append(event)
            self.events[kind, ""].append(event)

    def change_by(self, write):
        """The states before and after a write, if the store has what it asked for."""
        return self.made_by.get(_signature(write))

    def states_from(self, kind, name, version):
        """The object at that version, and then each later state."""
        states = self.states[kind, name]
        return (
            states[n] for n in range(bisect_right(states, version, key=_VERSION) - 1, len(states))
        )

    def content(self, kind, version):
        states = {name: next(self.states_from(kind, name, version)) for name in self.names[kind]}
        return {name: state for name, state in states.items() if state.value}

    def due(self, watch, until):
        """The events that the watch owes up to a version."""
        events = self.events[watch.kind, watch.name]
        first, end = (
            bisect_right(events, version, key=lambda event: event.state.version)
            for version in (watch.since, until)
        )
        return events[first:end]


def _signature(write):
    return write.kind, write.name, write.value or write.expected


def _writes(history, *outcomes):
    return [op for op in history.operations if op.verb in _WRITES and op.outcome in outcomes]


def acknowledged_writes_are_kept(history, ledger):
    for write in _writes(history, OK):
        change = ledger.change_by(write)
        if change is None or (write.value and change[1].version != write.version):
            yield f"{write} was acknowledged, and the store has {change}"
    for kind, stored in history.stored.items():
        if stored != ledger.content(kind, math.inf):
            yield f"the store's {kind} are not what its changes add up to"


def only_requested_writes_are_applied(history, ledger):
    """Once each, and not if they were refused."""
    possible = {_signature(write) for write in _writes(history, OK, UNKNOWN)}
    for signature in ledger.made_by.keys() - possible:
        yield f"{signature} was applied, though it was refused or never asked for"
    values = Counter(change.state.value for change in history.changes if change.state.value)
    acknowledged = Counter(map(_signature, _writes(history, OK)))
    yield from (f"{each} was done twice" for each, n in (values + acknowledged).items() if n > 1)


def objects_are_linearizable(history, ledger):
    """And so is each store as a whole: its versions are the order that must explain every reply.

    Each operation is placed as early as it can be after all that had ended when it began.
    """
    moments = []
    for number, op in enumerate(operations := _with_effect(history, ledger)):
        moments.append((op.began, False, number))
        if op.outcome != UNKNOWN:
            moments.append((op.ended, True, number))
    reached, placed = defaultdict(int), {}
    for _, is_end, number in sorted(moments):
        op = operations[number]
        store = STORE_OF[op.kind]
        if is_end:
            reached[store] = max(reached[store], placed.pop(number) or 0)
            continue
        placed[number] = _place(op, reached[store], ledger)
        if placed[number] is None:
            yield f"{op} began after version {reached[store]}, and nothing since explains it"


def _with_effect(history, ledger):
    """Those that were answered, and those that timed out but made a change that no other did."""
    claimed = set(map(_signature, _writes(history, OK)))
    operations = [op for op in history.operations if op.outcome in (OK, 404, 409)]
    for write in sorted(_writes(history, UNKNOWN), key=attrgetter("began")):
        if ledger.change_by(write) and _signature(write) not in claimed:
            claimed.add(_signature(write))
            operations.append(write)
    return operations


def _place(op, earliest, ledger):
    """The first version, from `earliest` on, at which the operation could have taken effect."""
    if op.verb == "list":
        fits = op.version >= earliest and op.items == ledger.content(op.kind, op.version)
        return op.version if fits else None
    if op.verb in _WRITES and op.outcome in (OK, UNKNOWN):
        before, after = ledger.change_by(op) or (_NOTHING, _NOTHING)
        return after.version if after.version > earliest and _allows(before, op) else None
    for state in ledger.states_from(op.kind, op.name, earliest):
        if _explains(state, op):
            return max(state.version, earliest)
    return None


def _allows(state, write):
    if write.verb == "create":
        return state.value is None
    return state.value is not None and write.expected in (0, state.version)


def _explains(state, op):
    if op.outcome == OK:
        return state == (op.version, op.value)
    return state.value is None if op.outcome == 404 else not _allows(state, op)


def failures_are_retryable(history, ledger):
    for op in history.operations:
        if op.outcome not in (OK, REFUSED, UNKNOWN, 404, 409):
            yield f"{op} failed in a way that tells a client to give up"


def _changes_in(events):
    return [event for event in events if event.type != "BOOKMARK"]


def watches_are_ordered_and_unique(history, ledger):
    for watch in history.watches:
        versions = [watch.since, *(event.state.version for event in _changes_in(watch.events))]
        for earlier, later in pairwise(versions):
            if later <= earlier:
                yield f"a watch of {watch.kind} gave version {later} after {earlier}"


def watches_are_complete(history, ledger):
    for watch in history.watches:
        if seen := _changes_in(watch.events):
            due = ledger.due(watch, max(event.state.version for event in seen))
            for event in set(due) ^ set(seen):
                fault = "made up" if event in seen else "missed"
                yield f"a watch of {watch.kind} from {watch.since} {fault} {event}"


def watches_can_be_resumed(history, ledger):
    """Each resumes on the other replica, and is refused only for what a reload made it forget."""
    for watch in history.watches:
        if watch.expired_at is not None and not any(
            store == STORE_OF[watch.kind] and began < watch.expired_at and watch.since < version
            for store, began, version in history.reloads
        ):
            yield f"a watch of {watch.kind} from {watch.since} expired for no reason"


def bookmarks_are_honest(history, ledger):
    """A bookmark is behind no event that came before it, and ahead of none that is still due."""
    for watch in history.watches:
        last = watch.since
        for type_, _, (version, _) in watch.events:
            if type_ != "BOOKMARK":
                last = version
            elif version < last or ledger.due(watch, version)[-1:] != ledger.due(watch, last)[-1:]:
                yield f"a watch of {watch.kind} that had reached {last} claimed {version}"


def caches_equal_the_store(history, ledger):
    for kind, cached in history.cached:
        if cached != history.stored[kind]:
            yield f"{kind} differ: {set(cached.items()) ^ set(history.stored[kind].items())}"


PROMISES = (
    acknowledged_writes_are_kept,
    only_requested_writes_are_applied,
    objects_are_linearizable,
    failures_are_retryable,
    watches_are_ordered_and_unique,
    watches_are_complete,
    watches_can_be_resumed,
    bookmarks_are_honest,
    caches_equal_the_store,
)


def judge(history):
    """The first few breaches of each promise that was broken, by its checker."""
    ledger = Ledger(history)
    breaches = {promise: list(islice(promise(history, ledger), _SHOWN)) for promise in PROMISES}
    return {promise: found for promise, found in breaches.items() if found}
