"""What a row of the benchmark consists of."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import NamedTuple

from benchmarks import objects
from benchmarks.wrk import Outcome, Request, WrongResult
from tests.support.api import Api


class Target(NamedTuple):
    server: object
    api: Api
    collection: str
    group: str
    manifest: dict
    stored: int
    connections: int
    crowd: int
    stack: ExitStack
    """Owns whatever else a row starts."""


class Work(NamedTuple):
    request: Request | Callable[[range], Outcome]
    """What wrk sends for each number, or a function that does the work for a range of them."""
    check: Callable[[int, float], None] = lambda sent, mean_size: None
    """Takes how many were done, and the mean size of their replies. A function checks its own."""
    before: Callable[[range], None] = lambda numbers: None
    """Untimed."""


class Skipped(Exception):
    """A row lacks something that it needs."""


@dataclass(frozen=True)
class Row:
    name: str
    work: Callable[[Target], Work]
    requests: int
    goal: float
    """The least ratio to kube-apiserver that is aimed at."""
    stored: int = 0
    """Objects that are created beforehand."""
    connections: int = 64
    manifest: Callable[[str], dict] = objects.widget
    definition: Callable[[str], dict] = objects.widget_crd
    crowd: int = 0
    """How many watchers, bindings or CRDs there are besides, for rows that have such."""

    def scaled(self, factor):
        def share(count, least):
            return count and max(least, round(count * factor))

        counts = {"stored": share(self.stored, 10), "crowd": share(self.crowd, 2)}
        return replace(self, requests=share(self.requests, 1), **counts)


def timed(count, work):
    """The outcome of `count` units of work done in one go, which has no percentiles."""
    start = time.monotonic()
    work()
    return Outcome(count, time.monotonic() - start)


def items(target):
    return target.api.get(target.collection).ok()["items"]


def expect(what, found, expected):
    if found != expected:
        raise WrongResult(f"{what}: expected {expected!s:.200}, found {found!s:.200}")


def expect_names(what, objects, numbers):
    names = sorted(each["metadata"]["name"] for each in objects)
    expect(what, names, sorted(f"object-{number}" for number in numbers))


def expect_size(mean_size, checked_reply):
    """The timed replies were not parsed, but they were as long as one that was."""
    if mean_size < 0.98 * len(checked_reply.body):
        raise WrongResult(f"replies had {mean_size:.0f} bytes, and a right one has more")
