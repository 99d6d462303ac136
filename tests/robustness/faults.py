"""What is done to a cluster. A fault is a context manager, which undoes it on leaving."""

import asyncio
import contextlib
import signal
from typing import NamedTuple

from tests.robustness.cluster import EXTENSION, MEMBERS, REPLICAS


@contextlib.asynccontextmanager
async def kill(cluster, names):
    for name in names:
        await asyncio.to_thread(cluster.nodes[name].kill)
    yield
    await cluster.start(*names)


@contextlib.asynccontextmanager
async def pause(cluster, names):
    for name in names:
        cluster.nodes[name].process.send_signal(signal.SIGSTOP)
    yield
    for name in names:
        cluster.nodes[name].process.send_signal(signal.SIGCONT)


@contextlib.asynccontextmanager
async def partition(cluster, names):
    """From all others. Clients still reach a replica."""
    with cluster.network.partition(names, [*MEMBERS, *REPLICAS, "replicas"]):
        yield


@contextlib.asynccontextmanager
async def split(cluster, names):
    """From the other members only: replicas can still be misled by it."""
    with cluster.network.partition(names, MEMBERS):
        yield


class Fault(NamedTuple):
    harm: object
    target: str
    compacts: bool = False
    """etcd is compacted to its latest revision while the fault lasts."""

    def __str__(self):
        harm = f"{self.harm.__name__} {self.target}" if self.harm else ""
        return " and ".join(filter(None, [harm, "compact" * self.compacts]))

    def victims(self, leader, random):
        followers = [name for name in MEMBERS if name != leader]
        return {
            "leader": [leader],
            "follower": [random.choice(followers)],
            "majority": random.sample(MEMBERS, 2),
            "members": list(MEMBERS),
            "replica": [random.choice(REPLICAS)],
            "extension": [EXTENSION],
            "": [],
        }[self.target]

    def applied(self, cluster, victims):
        return self.harm(cluster, victims) if self.harm else contextlib.nullcontext()

    @property
    def loses_history(self):
        """The store, if any, whose watches may be told to list again."""
        if self.harm is kill and self.target == "extension":
            return "extension"
        return "etcd" if self.compacts or (self.harm, self.target) == (kill, "replica") else None


SHORT = (
    Fault(kill, "leader"),
    Fault(pause, "follower"),
    Fault(split, "leader"),
    Fault(partition, "majority"),
    Fault(kill, "replica"),
    Fault(pause, "replica"),
    Fault(partition, "replica", compacts=True),
    Fault(kill, "extension"),
    Fault(partition, "extension"),
)
ALL = (
    *(
        Fault(harm, target)
        for harm in (kill, pause, partition)
        for target in ("leader", "follower", "majority", "replica", "extension")
    ),
    Fault(split, "leader"),
    Fault(split, "follower"),
    Fault(kill, "members"),
    Fault(None, "", compacts=True),
    Fault(pause, "replica", compacts=True),
    Fault(partition, "replica", compacts=True),
)
