"""`make soak`: the robustness suite at length, with etcd's default election timing."""

import random
import shutil
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import click
import uvloop

from tests.robustness import faults
from tests.robustness.cluster import ETCD_DEFAULT_TIMING, Cluster
from tests.robustness.history import OK, REFUSED, UNKNOWN
from tests.robustness.promises import PROMISES, Ledger, judge
from tests.robustness.trial import Trial
from tests.support.extensions import TRANSPORTS

_LONGEST_FAULT = 4
"""Seconds: on both sides of every timeout that the server has for etcd."""


def _schedule(count, seed):
    """Each kind of fault once in every round."""
    shuffled, rounds = random.Random(seed), count // len(faults.ALL) + 1
    return [f for _ in range(rounds) for f in shuffled.sample(faults.ALL, len(faults.ALL))][:count]


async def _soak(cluster, count, operations, seed):
    began = time.monotonic()
    async with cluster.running(), Trial(cluster, seed).running() as trial:
        for number, fault in enumerate(_schedule(count, seed), 1):
            await trial.inflict(fault, _LONGEST_FAULT)
            await trial.work(-(-operations * number // count) - trial.workload.answered)
            elapsed = time.monotonic() - began
            click.echo(f"{elapsed:5.0f} s {trial.workload.answered:8} answered  {number:3} {fault}")
    return trial


def _report(trial):
    history, ledger = trial.history, Ledger(trial.history)
    outcomes = Counter(op.outcome for op in history.operations)
    written = [op for op in history.operations if op.verb not in ("get", "list")]
    uncertain = [op for op in written if op.outcome == UNKNOWN]
    events = Counter(event.type == "BOOKMARK" for each in history.watches for event in each.events)
    figures = {
        "operations answered": trial.workload.answered,
        "  writes acknowledged": sum(op.outcome == OK for op in written),
        "refused with a retry, or not sent": outcomes[REFUSED],
        "writes of unknown outcome": len(uncertain),
        "  of which were applied": sum(bool(op.value and ledger.change_by(op)) for op in uncertain),
        "watches": len(history.watches),
        "  events": events[False],
        "  bookmarks": events[True],
        "  expired": sum(each.expired_at is not None for each in history.watches),
    }
    for name, figure in figures.items():
        click.echo(f"{name:36}{figure:10,}")
    for fault, seconds in sorted(trial.failovers.items()):
        spread = f"median {statistics.median(seconds):.2f} s, worst {max(seconds):.2f} s"
        click.echo(f"{fault}, {len(seconds)} times, until both replicas wrote: {spread}")


@click.command(context_settings={"show_default": True})
@click.option("--faults", "count", type=click.IntRange(1), default=200)
@click.option("--operations", default=1_000_000, help="How many must be answered, at least.")
@click.option("--seed", default=1, help="Chooses the faults and the requests, not their timing.")
@click.option("--transport", type=click.Choice(TRANSPORTS), default="grpc", help="The extension's.")
def main(count, operations, seed, transport):
    """Run two replicas and an extension on three etcd members through faults, and judge them."""
    folder = Path(tempfile.mkdtemp(prefix="apiplane-soak-"))
    click.echo(f"Logs and data are in {folder}, which stays if anything fails.")
    cluster = Cluster(folder, *ETCD_DEFAULT_TIMING, transport=transport)
    trial = uvloop.run(_soak(cluster, count, operations, seed))
    _report(trial)
    breaches = judge(trial.history)
    for promise in PROMISES:
        click.echo(f"{'BROKEN' if promise in breaches else 'kept':7}{promise.__name__}")
        for breach in breaches.get(promise, ()):
            click.echo(f"    {breach}")
    if crashed := cluster.crashed():
        click.echo(f"There are tracebacks in the logs of {', '.join(crashed)}.")
    if breaches or crashed:
        sys.exit(1)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
