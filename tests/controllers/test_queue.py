import asyncio
import random
from collections import Counter

from apiplane.api.errors import Conflict
from apiplane.api.tasks import background
from apiplane.controllers.queue import WorkQueue
from tests.support.waiting import eventually_async


async def test_an_item_is_with_one_worker_and_is_handled_after_its_last_add():
    rng, queue = random.Random(1), WorkQueue()
    added, handled, active = Counter(), {}, Counter()
    overlaps = []

    async def handle(item):
        active[item] += 1
        overlaps.append(active[item] > 1)
        handled[item] = added[item]
        for _ in range(rng.randrange(5)):
            await asyncio.sleep(0)
        active[item] -= 1

    async with background(queue.run(handle, workers=4)):
        for _ in range(2000):
            added[item := rng.randrange(6)] += 1
            queue.add(item)
            if rng.random() < 0.3:
                await asyncio.sleep(0)
        await queue.caught_up()
    assert handled == added
    assert not any(overlaps)
    assert len(overlaps) < 2000


async def test_a_failed_item_comes_back_and_an_add_overtakes_a_delay():
    queue, tries = WorkQueue(), Counter()

    async def handle(item):
        tries[item] += 1
        if item == "failing" and tries[item] < 3:
            raise Conflict("not yet")

    async with background(queue.run(handle)):
        for item, delay in [("failing", 0), ("late", 600), ("hurried", 600), ("hurried", 0.01)]:
            queue.add(item, delay)
        await eventually_async(lambda: tries == {"failing": 3, "hurried": 1})
