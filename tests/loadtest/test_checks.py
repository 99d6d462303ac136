import random

import pytest

from apiserver.loadtest.checks import (
    Ledger,
    Series,
    Step,
    Tally,
    WatchRecord,
    check_counters,
    check_objects,
    check_watchers,
)
from apiserver.loadtest.stats import Histogram

COUNTER, CREATES, DELETES = Series("increment", 0), Series("create", 0), Series("delete", 0)


def ledger_of(series, acknowledged, unsure=()):
    ledger = Ledger()
    for number in acknowledged:
        ledger.acknowledge(Step(series, number))
    ledger.unsure.update(Step(series, number) for number in unsure)
    return ledger


def record_of(series, numbers):
    record = WatchRecord()
    for version, number in enumerate(numbers, 1):
        record.event(Step(series, number), str(version))
    return record


def assert_finds(problems, expected):
    problems = list(problems)
    assert len(problems) == (1 if expected else 0), problems
    assert not expected or expected in problems[0]


@pytest.mark.parametrize(
    ("acknowledged", "unsure", "final", "expected"),
    [
        ([0, 2, 1], [], 2, None),
        ([0, 1], [2], 1, None),
        ([0, 1], [2], 2, None),
        ([0, 2], [1], 2, None),
        ([0, 1, 2], [], 1, "ended at 1"),
        ([0, 1, 1], [2], 2, "another had written"),
        ([0, 1], [], 2, "though refused"),
    ],
)
def test_counters(acknowledged, unsure, final, expected):
    ledger = ledger_of(COUNTER, acknowledged, unsure)
    assert_finds(check_counters(ledger, {COUNTER: final}), expected)


@pytest.mark.parametrize(
    ("listed", "expected"),
    [([3], None), ([1, 2, 3], None), ([1], "disappeared"), ([0, 3], "still exist")],
)
def test_objects(listed, expected):
    ledger = ledger_of(CREATES, [0, 1, 3], unsure=[2])
    ledger.acknowledge(Step(DELETES, 0))
    ledger.unsure.add(Step(DELETES, 1))
    assert_finds(check_objects(ledger, {Step(CREATES, n) for n in listed}), expected)


@pytest.mark.parametrize(
    ("watchers", "expected"),
    [
        ([[0, 1, 2, 3]], None),
        ([[0, 2, 3]], None),
        ([[0, 2, 3, 1]], None),
        ([[0, 2]], "watcher 0 missed 1 events (first: create 3 of writer 0)"),
        ([[0, 1, 2, 3], [0, 2, 3]], "watcher 1 missed"),
        ([[0, 3, 2]], "out of order"),
        ([[0, 2, 2, 3]], "again"),
        ([[0, 2, 3, 4]], "refused"),
    ],
)
def test_watchers_when_one_create_was_unanswered(watchers, expected):
    ledger = ledger_of(CREATES, [0, 2, 3], unsure=[1])
    records = [record_of(CREATES, numbers) for numbers in watchers]
    assert_finds(check_watchers(ledger, {}, records), expected)


@pytest.mark.parametrize(
    ("seen", "expected"), [([0, 1, 2], None), ([0, 1, 1, 2], None), ([0, 1], "missed")]
)
def test_an_unanswered_increment_that_is_in_the_counter_must_be_seen(seen, expected):
    ledger = ledger_of(COUNTER, [0, 1], unsure=[2])
    assert_finds(check_watchers(ledger, {COUNTER: 2}, [record_of(COUNTER, seen)]), expected)


def test_an_event_below_a_bookmark_is_out_of_order():
    record = WatchRecord()
    record.bookmark("10")
    record.event(Step(CREATES, 0), "9")
    assert_finds(check_watchers(ledger_of(CREATES, [0]), {}, [record]), "resourceVersion 9")


@pytest.mark.parametrize("seed", range(50))
def test_any_one_fault_in_a_random_history_is_found(seed):
    rng, ledger, history = random.Random(seed), Ledger(), []
    for version in range(1, 40):
        series = rng.choice([COUNTER, CREATES, DELETES])
        history.append((Step(series, ledger.applied[series].end), str(version)))
        ledger.acknowledge(history[-1][0])

    def judge(events):
        record = WatchRecord()
        for event in events:
            record.event(*event)
        return list(check_watchers(ledger, {}, [record]))

    first, second = sorted(rng.sample(range(len(history)), 2))
    without = history[:first] + history[first + 1 :]
    assert judge(history) == []
    assert_finds(judge(without), "missed 1")
    assert_finds(judge([*history[:second], history[first], *history[second:]]), "again")
    assert_finds(judge([*without[:second], history[first], *without[second:]]), "out of order")


def test_a_tally_is_a_set():
    rng, tally, numbers = random.Random(1), Tally(), set()
    for number in rng.choices(range(60), k=80):
        tally.add(number)
        numbers.add(number)
        assert {n for n in range(70) if n in tally} == numbers
        assert tally.missing_below(40) == sorted(set(range(40)) - numbers)


def test_percentiles_are_within_one_percent():
    rng, histogram = random.Random(1), Histogram()
    durations = sorted(rng.lognormvariate(-5, 1.5) for _ in range(1000))
    for seconds in durations:
        histogram.add(seconds)
    for percent in (50, 90, 99, 100):
        assert histogram.percentile(percent) == pytest.approx(durations[percent * 10 - 1], rel=0.01)
