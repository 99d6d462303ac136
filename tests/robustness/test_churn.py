from tests.robustness.churn import Sample, growing, measure


def test_a_leak_is_told_from_warming_up_and_from_noise():
    samples = [
        Sample(
            memory_mb=min(100 + 5 * n, 160),
            tasks=160 + n % 7 * 3,
            descriptors=40 + n // 4,
            etcd_file_mb=60 + n / 10,
        )
        for n in range(120)
    ]
    assert growing(samples) == ["descriptors", "etcd_file_mb"]


async def test_the_churn_runs(start_server):
    samples, failures = await measure(start_server(), seconds=1, rate=500, count=2)
    assert not failures
    assert all(all(sample) for sample in samples)
