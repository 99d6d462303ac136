"""Each checker catches what it is there for: in a real history that is altered, and in servers."""

import asyncio
import copy
from dataclasses import replace

import pytest
from msgspec import structs

from tests.robustness import buggy_server, promises
from tests.robustness.cluster import MEMBERS, REPLICAS, Cluster
from tests.robustness.faults import Fault, partition
from tests.robustness.history import CONFIGMAPS, OK, REFUSED, UNKNOWN, Change, Event, Reload, State
from tests.robustness.promises import judge
from tests.robustness.trial import Trial

_TRIES = 20


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    async def run():
        cluster = Cluster(tmp_path_factory.mktemp("planted"), members=MEMBERS[:1])
        async with cluster.running(), Trial(cluster, seed=3).running() as trial:
            for _ in range(3):
                await trial.work(500)
        return trial.history

    return asyncio.run(run())


@pytest.fixture
def history(recorded):
    return replace(
        recorded,
        operations=[structs.replace(op) for op in recorded.operations],
        watches=[replace(watch, events=list(watch.events)) for watch in recorded.watches],
        reloads=[],
        changes=list(recorded.changes),
        cached=copy.deepcopy(recorded.cached),
    )


def done(history, verb):
    return [op for op in history.operations if (op.verb, op.outcome) == (verb, OK)]


def afterwards(history, op, **fields):
    """Repeat an operation once all others have ended."""
    end = max(each.ended for each in history.operations)
    history.operations.append(structs.replace(op, began=end + 1, ended=end + 2, **fields))


def overwritten(history):
    """A patch whose object changed again later."""
    newest = {(kind, name): state.version for kind, name, state in history.changes}
    return next(op for op in done(history, "patch") if op.version < newest[op.kind, op.name])


def busy_watch(history):
    """With its bookmarks taken out."""
    watch = max(history.watches, key=lambda watch: len(watch.events))
    watch.events = [event for event in watch.events if event.type != "BOOKMARK"]
    return watch


def bookmark(version):
    return Event("BOOKMARK", "", State(version, None))


def a_lost_write(history):
    value = done(history, "patch")[0].value
    history.changes = [change for change in history.changes if change.state.value != value]


def a_lost_deletion(history):
    afterwards(history, done(history, "get")[0], verb="delete", value=None, expected=5)


def a_write_under_another_version(history):
    done(history, "patch")[0].version += 1


def a_refused_write_that_was_applied(history):
    done(history, "patch")[0].outcome = REFUSED


def a_write_applied_twice(history):
    kind, name, state = next(change for change in history.changes if change.state.value)
    newest = history.changes[-1].state.version
    history.changes.append(Change(kind, name, State(newest + 1, state.value)))


def a_stale_read(history):
    afterwards(history, overwritten(history), verb="get")


def a_read_from_the_future(history):
    write = done(history, "patch")[-1]
    read = structs.replace(write, verb="get", began=write.began - 2, ended=write.began - 1)
    history.operations.append(read)


def a_stale_list(history):
    afterwards(history, done(history, "list")[0])


def a_list_that_lacks_an_object(history):
    listing = next(op for op in done(history, "list") if op.items)
    listing.items = dict(list(listing.items.items())[1:])


def a_false_not_found(history):
    name = next(iter(history.stored[CONFIGMAPS]))
    afterwards(history, done(history, "get")[0], kind=CONFIGMAPS, name=name, outcome=404)


def a_false_conflict(history):
    name, state = next(iter(history.stored[CONFIGMAPS].items()))
    fields = {"kind": CONFIGMAPS, "name": name, "expected": state.version, "value": "new"}
    afterwards(history, done(history, "patch")[0], verb="update", outcome=409, **fields)


def an_ignored_precondition(history):
    done(history, "update")[0].expected -= 1


def a_timed_out_write_applied_before_it_was_sent(history):
    history.operations.remove(write := done(history, "patch")[0])
    afterwards(history, write, outcome=UNKNOWN)


def an_internal_error(history):
    done(history, "get")[0].outcome = 500


def a_repeated_event(history):
    events = busy_watch(history).events
    events.insert(1, events[1])


def swapped_events(history):
    events = busy_watch(history).events
    events[:2] = events[1::-1]


def a_dropped_event(history):
    del busy_watch(history).events[1]


def a_gap_on_resuming(history):
    del busy_watch(history).events[0]


def an_event_of_the_wrong_type(history):
    events = busy_watch(history).events
    events[0] = events[0]._replace(type="DELETED" if events[0].type == "ADDED" else "ADDED")


def a_needless_expiry(history):
    watch = busy_watch(history)
    watch.expired_at = 2
    history.reloads += [Reload("etcd", 1, watch.since), Reload("etcd", 3, watch.since + 1)]


def a_bookmark_ahead_of_an_event(history):
    events = busy_watch(history).events
    events.insert(0, bookmark(events[0].state.version))


def a_bookmark_behind_an_event(history):
    watch = busy_watch(history)
    watch.events.append(bookmark(watch.since))


def a_cache_that_missed_a_deletion(history):
    history.cached[-1][1]["ghost"] = State(1, "v")


PLANTED = {
    promises.acknowledged_writes_are_kept: [
        a_lost_write,
        a_lost_deletion,
        a_write_under_another_version,
    ],
    promises.only_requested_writes_are_applied: [
        a_refused_write_that_was_applied,
        a_write_applied_twice,
    ],
    promises.objects_are_linearizable: [
        a_stale_read,
        a_read_from_the_future,
        a_stale_list,
        a_list_that_lacks_an_object,
        a_false_not_found,
        a_false_conflict,
        an_ignored_precondition,
        a_timed_out_write_applied_before_it_was_sent,
    ],
    promises.failures_are_retryable: [an_internal_error],
    promises.watches_are_ordered_and_unique: [a_repeated_event, swapped_events],
    promises.watches_are_complete: [a_dropped_event, a_gap_on_resuming, an_event_of_the_wrong_type],
    promises.watches_can_be_resumed: [a_needless_expiry],
    promises.bookmarks_are_honest: [a_bookmark_ahead_of_an_event, a_bookmark_behind_an_event],
    promises.caches_equal_the_store: [a_cache_that_missed_a_deletion],
}


@pytest.mark.parametrize(
    ("promise", "plant"), [(each, plant) for each in promises.PROMISES for plant in PLANTED[each]]
)
def test_a_bug_in_a_history_is_caught(history, promise, plant):
    plant(history)
    assert promise in judge(history)


def test_a_write_that_timed_out_may_have_been_applied_or_not(history):
    for write in done(history, "patch") + done(history, "delete"):
        write.outcome, write.ended = UNKNOWN, write.began
    afterwards(history, write, verb="patch", value="never stored", expected=0)
    assert not judge(history)


async def test_bugs_in_a_server_are_caught(tmp_path):
    bugs = {
        buggy_server.reads_without_a_fence: promises.objects_are_linearizable,
        buggy_server.acknowledges_what_it_drops: promises.acknowledged_writes_are_kept,
        buggy_server.skips_events: promises.watches_are_complete,
    }

    async def is_caught(promise):
        for seed in range(1, _TRIES):
            async with Trial(cluster, seed).running() as trial:
                await trial.work(300)
                await trial.inflict(Fault(partition, "replica"), longest=0.5)
            if promise in judge(trial.history):
                return True
        return False

    async with Cluster(tmp_path, members=MEMBERS[:1]).running() as cluster:
        replica = cluster.nodes[REPLICAS[0]]
        python, _, _, *arguments = replica.command
        for bug, promise in bugs.items():
            replica.kill()
            replica.command = [python, "-m", buggy_server.__name__, bug.__name__, *arguments]
            await cluster.start(REPLICAS[0])
            assert await is_caught(promise), bug.__name__
