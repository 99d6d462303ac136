"""Both servers accept, warn of and refuse the same objects, and blame the same fields."""

import random

import pytest

from apiplane.api.objects import clone
from apiplane.patch.strategic import apply_strategic_patch
from apiplane.schema.builtin import schema_of
from tests.differential.workloads.samples import OBJECTS, STATUSES, VARIANTS, damage, sample

ROUNDS = 25
WITH_SPEC = [name for name, obj in OBJECTS.items() if "spec" in obj]


def variant(name, changes):
    obj, changes = sample(name), dict(changes)
    patch = {"metadata": changes.pop("metadata", {})}
    patch |= {"spec": changes} if "spec" in obj else changes
    return apply_strategic_patch(obj, patch, schema_of(obj["apiVersion"], obj["kind"]).root)


@pytest.mark.parametrize(
    ("outcome", "name"), [(outcome, name) for outcome in VARIANTS for name in VARIANTS[outcome]]
)
def test_variants(both, outcome, name):
    expected = {"accepted": (201, False), "warned": (201, True), "refused": (422, False)}[outcome]
    for changes in VARIANTS[outcome][name]:
        answers = both.create(variant(name, changes), dryRun="All")
        assert (answers.status, bool(answers.warnings)) == expected, changes


def damaged(obj, part, seed):
    choices = random.Random(f"{seed} {obj['metadata']['name']}")
    for _ in range(ROUNDS):
        copy = clone(obj)
        damage(copy, part, choices)
        yield copy


@pytest.mark.parametrize("name", WITH_SPEC)
def test_damaged_specs(both, name):
    obj = sample(name)
    collection = both.ours.collection(obj)
    for changed in damaged(obj, "spec", "create"):
        both.post(collection, changed, dryRun="All")
    both.create(obj).ok()
    for changed in damaged(obj, "spec", "update"):
        both.patch(f"{collection}/{name}", changed, dryRun="All")


@pytest.mark.parametrize("name", STATUSES)
def test_damaged_statuses(both, name):
    obj = sample(name) | {"status": STATUSES[name]}
    both.create(obj).ok()
    path = both.ours.path(obj, "status")
    for seed in ("first report", "later report"):
        for changed in damaged(obj, "status", seed):
            both.patch(path, {"status": changed["status"]}, dryRun="All")
        both.patch(path, {"status": obj["status"]}).ok()
