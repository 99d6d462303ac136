"""The short run of the suite. `make soak` is the long one."""

from tests.robustness import faults
from tests.robustness.cluster import Cluster
from tests.robustness.history import KINDS, OK
from tests.robustness.promises import judge
from tests.robustness.trial import Trial


async def test_every_promise_is_kept_through_faults(tmp_path):
    cluster = Cluster(tmp_path, transport="http")
    async with cluster.running(), Trial(cluster, seed=7).running() as trial:
        for fault in faults.SHORT:
            await trial.work(300)
            await trial.inflict(fault, longest=1)
        await trial.work(300)
    history = trial.history
    assert not judge(history)
    assert not cluster.crashed()
    assert {op.kind for op in history.operations if op.value and op.outcome == OK} == set(KINDS)
    assert {watch.kind for watch in history.watches if watch.events} == set(KINDS)
