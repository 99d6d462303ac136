"""The arithmetic behind the rules of pods and Jobs, against plainer statements of it."""

from itertools import groupby

from hypothesis import given, settings
from hypothesis import strategies as st

from apiplane.api.pods import container_total
from apiserver.kinds.pods.resources import equivalent
from apiserver.kinds.workloads.indexes import overlap, parse_indexes

seeded = settings(derandomize=True, deadline=None, database=None)
index_sets = st.sets(st.integers(0, 30))


def container(cpu, sidecar=False):
    return {"resources": {"requests": {"cpu": str(cpu)}}} | {"restartPolicy": sidecar and "Always"}


@seeded
@given(
    st.lists(st.tuples(st.integers(0, 9), st.booleans()), max_size=5),
    st.lists(st.integers(0, 9), min_size=1, max_size=3),
)
def test_a_pod_needs_what_its_busiest_moment_does(inits, apps):
    def sidecars_among(started):
        return sum(cpu for cpu, sidecar in started if sidecar)

    moments = [sidecars_among(inits[:index]) + cpu for index, (cpu, _) in enumerate(inits)]
    moments.append(sidecars_among(inits) + sum(apps))
    spec = {
        "initContainers": [container(*init) for init in inits],
        "containers": [container(cpu) for cpu in apps],
    }
    assert container_total(spec, "requests")["cpu"].value == max(moments)


def test_only_amounts_are_compared_by_value():
    assert equivalent([{"limits": {"memory": "1Ki"}}], [{"limits": {"memory": "1024"}}])
    assert not equivalent({"limits": {"memory": "1Ki"}}, {"limits": {"memory": "1k"}})
    assert not equivalent({"labels": {"limits": "1k"}}, {"labels": {"limits": "1000"}})


def written(indexes):
    runs = groupby(enumerate(sorted(indexes)), key=lambda pair: pair[1] - pair[0])
    spans = ([index for _, index in run] for _, run in runs)
    return ",".join(f"{span[0]}-{span[-1]}" if span[1:] else str(span[0]) for span in spans)


@seeded
@given(index_sets, index_sets)
def test_indexes_are_read_as_written(left, right):
    intervals = [parse_indexes(written(indexes), 31) for indexes in (left, right)]
    assert {index for interval in intervals[0] for index in interval} == left
    assert overlap(*intervals) == bool(left & right)
    assert not left or parse_indexes(written(left), max(left)) is None
