"""Times a million samples through a running `apiplane serve --with timeseries`.

KUBECONFIG=.data/admin.kubeconfig python -m benchmarks.timeseries
"""

import asyncio
import statistics
import time
from collections.abc import Awaitable
from datetime import UTC, datetime, timedelta

from apiplane.api.objects import encode
from apiplane.api.tasks import background
from apiplane.client import Client, Collection, find_resource, load_kubeconfig

SAMPLES, BATCH, ROUNDS = 1_000_000, 10_000, 5


async def milliseconds(call: Awaitable[object]) -> float:
    began = time.perf_counter()
    await call
    return 1000 * (time.perf_counter() - began)


async def measure(client: Client, series: Collection, name: str) -> None:
    path, first = series.path(name, "samples"), datetime.now(UTC) - timedelta(seconds=SAMPLES)
    appends = []
    for start in range(0, SAMPLES, BATCH):
        numbers = range(start, start + BATCH)
        batch = [{"time": first + timedelta(seconds=n), "value": n % 97} for n in numbers]
        appends.append(await milliseconds(client.request("POST", path, encode({"samples": batch}))))
    print(f"append {BATCH} samples: {statistics.median(appends):.0f} ms")
    middle = first + timedelta(seconds=SAMPLES // 2)
    queries = {
        "one hour, raw": {
            "start": middle.isoformat(),
            "end": (middle + timedelta(hours=1)).isoformat(),
        },
        "all, by the hour": {"step": "1h"},
        "all, in 8,334 steps": {"step": "2m"},
        "all, one maximum": {"aggregate": "max"},
    }
    gets = []

    async def keep_getting() -> None:
        while True:
            gets.append(await milliseconds(series.get(name)))
            await asyncio.sleep(0.02)

    async with background(keep_getting()):
        for label, query in queries.items():
            times = [
                await milliseconds(client.request("GET", path, query=query)) for _ in range(ROUNDS)
            ]
            print(f"{label}: {statistics.median(times):.0f} ms")
    print(f"a get meanwhile: {statistics.median(gets):.0f} ms, at worst {max(gets):.0f} ms")


async def main() -> None:
    async with Client(load_kubeconfig()) as client:
        resource = await find_resource(client, "series.timeseries.apiplane.dev")
        series = Collection(client, resource, client.namespace)
        head = {"apiVersion": resource.api_version, "kind": resource.kind}
        name = (await series.create(head | {"metadata": {"generateName": "bench-"}}))["metadata"][
            "name"
        ]
        try:
            await measure(client, series, name)
        finally:
            await series.delete(name)


if __name__ == "__main__":
    asyncio.run(main())
