"""The table of what is measured, and how each result is checked."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from benchmarks import objects
from benchmarks.wrk import KEY, NUMBER, Request, WrongResult
from tests.support.api import APPLY_PATCH, MERGE_PATCH, Api


class Target(NamedTuple):
    api: Api
    collection: str
    group: str
    manifest: dict
    stored: int


class Work(NamedTuple):
    """A request, and a check of what `sent` of them left behind and of their replies' mean size."""

    request: Request
    check: Callable[[int, float], None]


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

    def scaled(self, factor):
        stored = self.stored and max(10, round(self.stored * factor))
        return replace(self, requests=max(1, round(self.requests * factor)), stored=stored)


def create(target):
    def check(sent, _):
        _expect("the objects created", _names(_items(target)), _numbered(range(sent)))

    return Work(Request("POST", target.collection, target.manifest), check)


def get(target):
    def check(_, mean_size):
        reply = target.api.get(f"{target.collection}/object-0")
        _expect("the object read", reply.ok()["spec"]["revision"], "0")
        _expect_size(mean_size, reply)

    return Work(Request("GET", f"{target.collection}/object-{KEY}"), check)


def list_all(target):
    return _list(target, "", range(target.stored))


def list_by_label(target):
    return _list(target, "?labelSelector=shard%3Ds3", range(3, target.stored, 10))


def merge_patch(target):
    return _patch(target, "", {"spec": {"revision": f"r{NUMBER}"}}, MERGE_PATCH)


def apply(target):
    manifest = objects.widget(target.group, KEY)
    manifest["spec"]["revision"] = f"r{NUMBER}"
    return _patch(target, "?fieldManager=benchmark&force=true", manifest, APPLY_PATCH)


def delete(target):
    def check(sent, _):
        _expect("the objects left", _names(_items(target)), _numbered(range(sent, target.stored)))

    return Work(Request("DELETE", f"{target.collection}/object-{NUMBER}"), check)


ROWS = (
    Row("create", create, 10_000, goal=3),
    Row("create-one-writer", create, 2_000, goal=2, connections=1),
    Row("create-configmap", create, 10_000, goal=2, manifest=objects.config_map),
    Row("create-deployment", create, 5_000, goal=2, manifest=objects.deployment),
    Row("merge-patch", merge_patch, 6_000, goal=3, stored=1_000),
    Row("apply", apply, 5_000, goal=3, stored=1_000),
    Row("delete", delete, 5_000, goal=3, stored=6_000),
    Row("get", get, 25_000, goal=4, stored=1_000),
    Row("list", list_all, 128, goal=10, stored=5_000),
    Row("list-by-label", list_by_label, 640, goal=10, stored=5_000),
)


def _list(target, query, numbers):
    def check(_, mean_size):
        reply = target.api.get(target.collection + query)
        _expect("the objects listed", _names(reply.ok()["items"]), _numbered(numbers))
        _expect_size(mean_size, reply)

    return Work(Request("GET", target.collection + query), check)


def _patch(target, query, body, content_type):
    def check(sent, _):
        # Every patch changes the spec, and so counts once in its object's generation.
        changes = sum(item["metadata"]["generation"] - 1 for item in _items(target))
        _expect("the number of changes", changes, sent)

    path = f"{target.collection}/object-{KEY}{query}"
    return Work(Request("PATCH", path, body, content_type), check)


def _items(target):
    return target.api.get(target.collection).ok()["items"]


def _names(items):
    return sorted(item["metadata"]["name"] for item in items)


def _numbered(numbers):
    return sorted(f"object-{number}" for number in numbers)


def _expect(what, found, expected):
    if found != expected:
        raise WrongResult(f"{what}: expected {expected!s:.200}, found {found!s:.200}")


def _expect_size(mean_size, checked_reply):
    """The timed replies were not parsed, but they were as long as one that was."""
    if mean_size < len(checked_reply.body):
        raise WrongResult(f"replies had {mean_size:.0f} bytes, and a right one has more")
