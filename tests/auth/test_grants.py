"""The index of bindings, over stores in memory."""

import random
import sys
from collections import defaultdict

import pytest

from apiplane.api.request import User
from apiplane.storage.memory import MemoryStorage
from apiplane.storage.record import Key, Record, encode_document
from apiserver.auth.attributes import Attributes
from apiserver.auth.rbac.grants import Grants
from tests.support.rbac import ALICE, binding, cluster_role, role, rule, selecting

alice = User("alice", ("developers",))
GET_PODS = Attributes("get", resource="pods", namespace="home")


class Stores:
    def __init__(self):
        self._stores = defaultdict(MemoryStorage)

    def __call__(self, group, plural):
        return self._stores[plural]

    def put(self, manifest, namespace="home", make=Record.of):
        namespace = "" if manifest["kind"].startswith("Cluster") else namespace
        key = Key(namespace, manifest["metadata"]["name"])
        record = make(key, 1, encode_document(manifest))
        self._stores[f"{manifest['kind'].lower()}s"].publish(key, 1, record)

    def remove(self, manifest):
        self.put(manifest, make=lambda *_: None)


@pytest.fixture
def stores():
    return Stores()


@pytest.fixture
def grants(stores):
    return Grants(stores)


def calls_made(function):
    calls = []
    sys.setprofile(lambda *event: calls.append(event))
    try:
        function()
    finally:
        sys.setprofile(None)
    return len(calls)


def test_unrelated_bindings_add_no_work(stores, grants):
    def check():
        assert grants.find(alice, GET_PODS)
        assert grants.find(alice, Attributes("get", resource="secrets", namespace="home")) is None

    stores.put(cluster_role("reader", rule("get", "pods")))
    stores.put(binding("hers", "reader"))
    check()
    alone = calls_made(check)
    for n in range(300):
        other = {"kind": "User", "name": f"user-{n}"}
        stores.put(binding(f"b{n}", "reader", other))
        stores.put(binding(f"b{n}", "reader", other, kind="ClusterRoleBinding"))
        stores.put(binding("hers", "reader"), namespace=f"elsewhere-{n}")
    assert calls_made(check) == alone


def test_the_index_follows_any_sequence_of_changes(stores, grants):
    rng = random.Random(3)
    subjects = [
        ALICE,
        ALICE,
        {"kind": "Group", "name": "developers"},
        {"kind": "Group", "name": "x"},
    ]
    outcomes = set()
    for _ in range(1500):
        name, make = rng.choice("ab"), rng.choice([role, cluster_role])
        manifest = make(name, rule(rng.choice(["get", "list"]), "pods"))
        if rng.random() < 0.6:
            manifest = binding(rng.choice("abc"), manifest, *rng.sample(subjects, 2))
        rng.choice([stores.put, stores.remove])(manifest)
        afresh = Stores()
        for plural, store in stores._stores.items():
            for record in store.peek_all():
                afresh("", plural).publish(record.key, 1, record)
        allowed = bool(Grants(afresh).find(alice, GET_PODS))
        assert bool(grants.find(alice, GET_PODS)) == allowed
        outcomes.add(allowed)
    assert outcomes == {True, False}


def test_an_aggregated_role_follows_its_parts_with_no_controller(stores, grants):
    part = cluster_role("part", rule("get", "pods"), labels={"inner": "true"})
    written = [rule("get", "pods")]
    both_ways = {"inner": "true", "outer": "true"}
    stores.put(
        cluster_role("outer", *written, aggregationRule=selecting("outer"), labels=both_ways)
    )
    stores.put(
        cluster_role("inner", *written, aggregationRule=selecting("inner"), labels=both_ways)
    )
    stores.put(binding("hers", "outer"))
    assert not grants.find(alice, GET_PODS)
    stores.put(part)
    assert grants.find(alice, GET_PODS)
    stores.remove(part)
    assert not grants.find(alice, GET_PODS)


@pytest.mark.parametrize("damaged", [role("reader"), binding("hers", role("reader"))])
def test_what_cannot_be_read_grants_nothing(stores, grants, damaged):
    stores.put(role("reader", rule("get", "pods")))
    stores.put(binding("hers", role("reader")))
    assert grants.find(alice, GET_PODS)
    stores.put(damaged, make=lambda key, version, _: Record.unreadable(key, version))
    assert not grants.find(alice, GET_PODS)
