import asyncio

from apiplane.rest.turns import Rounds


async def test_waiters_go_together_and_cancelled_ones_hold_nobody_up():
    rounds = Rounds()
    await rounds.acquire()
    early, late, *staying = (asyncio.create_task(rounds.acquire()) for _ in range(4))
    await asyncio.sleep(0)
    early.cancel()
    rounds.release()
    late.cancel()
    await asyncio.wait([early, late, *staying])

    following = asyncio.create_task(rounds.acquire())
    for _ in staying:
        await asyncio.sleep(0)
        assert not following.done()
        rounds.release()
    await following
