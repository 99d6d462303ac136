"""Quantities, times and bytes as kube-apiserver reads and writes them."""

import random

import pytest

from apiplane.api.errors import BadRequest
from apiplane.api.objects import clone, dig
from tests.schema.populated import normalized


def agree(reference, obj, *field):
    """Whether the object was accepted."""
    theirs = reference.api.create(obj, dryRun="All")
    try:
        ours = normalized(clone(obj))
    except BadRequest:
        assert theirs.status == 400, dig(obj, *field)
        return False
    assert theirs.status == 201, dig(obj, *field)
    assert dig(ours, *field) == dig(theirs.json, *field), dig(obj, *field)
    return True


def manifest(api_version, kind, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": "values"}, **fields}


def quantities():
    yield from [0, 5, 1500, 0.25, 1e-7, 1e21, 10**20, " 1 ", "", "1_0", "٣", True, "8Ei", "1e1000"]
    pick = random.Random(0)
    wholes = ["", "0", "1", "007", "8", "1000", "1024", "123456789012", "9" * 19]
    fractions = ["", "", ".", ".0", ".5", ".500", ".000", ".001", ".0000000001", ".1.1"]
    suffixes = ["", "n", "u", "m", "k", "K", "Ki", "Mi", "Ti", "Ei", "e", "e0", "E3", "e-4", "e+20"]
    for _ in range(400):
        yield "".join(map(pick.choice, [["", "", "+"], wholes, fractions, suffixes]))


def test_quantities(reference):
    kind = manifest("storage.k8s.io/v1", "CSIStorageCapacity", storageClassName="a")
    accepted = [agree(reference, kind | {"capacity": each}, "capacity") for each in quantities()]
    assert 0 < sum(accepted) < len(accepted)


@pytest.mark.parametrize("fraction", ["", ".5", ".123456", ",123456", ".1234567", "."])
def test_times(reference, fraction):
    for text in [
        "2030-01-02T03:04:05{}Z",
        "2030-01-02T3:04:05{}-07:30",
        "2030-01-02T03:04:05{}+24:00",
        "2030-01-02T03:04:05{}+25:00",
        "2030-01-02T24:00:00{}Z",
        "2030-02-29T03:04:05{}Z",
        "2030-01-02T03:04:60{}Z",
        "2030-01-02t03:04:05{}z",
        "2030-01-02 03:04:05{}Z",
        "2030-01-02T03:04:05{}",
        "0999-01-02T03:04:05{}Z",
    ]:
        time = text.format(fraction)
        lease = manifest("coordination.k8s.io/v1", "Lease", spec={"renewTime": time})
        agree(reference, lease, "spec")
        event = manifest("v1", "Event", involvedObject={}, firstTimestamp=time)
        agree(reference, event, "firstTimestamp")


@pytest.mark.parametrize(
    "value",
    [
        "",
        "YQ==",
        "YR==",
        "YQ",
        "YQ=",
        "Y\r\nQ==\n",
        "YQ==YQ==",
        "YWJj=",
        "Y Q==",
        "-_-_",
        "é",
        None,
        1,
        [],
        [97],
        [256],
        ["a"],
    ],
)
def test_bytes(reference, value):
    agree(reference, manifest("v1", "Secret", data={"key": value}), "data")
