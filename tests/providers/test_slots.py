"""Which call goes next, and how many may."""

import asyncio
import random

import pytest

from terrarium_core.models.base import Transient
from terrarium_core.models.slots import Slots


async def refuse(slots, throttle):
    with pytest.raises(Transient):
        async with slots.hold(throttle, 0):
            raise Transient("busy", rate_limited=True)


async def test_a_service_wins_its_slots_back():
    slots = Slots(64)
    throttle = slots.throttles["busy"]
    await refuse(slots, throttle)
    assert throttle.limit == 1
    for _ in range(80):
        async with slots.hold(throttle, 0):
            pass
    assert throttle.limit == 11


@pytest.mark.parametrize(("by_rank", "expected"), [(False, [3, 1, 2]), (True, [1, 2, 3])])
async def test_the_queue_is_served_in_turn_or_by_rank(by_rank, expected):
    slots, served = Slots(1), []
    slots.by_rank = by_rank

    async def call(rank):
        async with slots.hold(slots.throttles[rank % 2], rank):
            served.append(rank)

    async with slots.hold(slots.throttles[0], 0):
        calls = asyncio.gather(*map(call, [3, 1, 2]))
        await asyncio.sleep(0)
    await calls
    assert served == expected


async def test_a_busy_service_holds_up_no_other():
    slots = Slots(2)
    busy, calm = slots.throttles["busy"], slots.throttles["calm"]
    await refuse(slots, busy)

    async def call(throttle):
        async with slots.hold(throttle, 0):
            return True

    async with slots.hold(busy, 0):
        behind = asyncio.create_task(call(busy))
        assert await asyncio.create_task(call(calm)) and not behind.done()
    assert await behind


@pytest.mark.parametrize("seed", range(20))
async def test_no_cancellation_loses_or_adds_a_slot(seed):
    rng, slots = random.Random(seed), Slots(3)
    throttle, release = slots.throttles["only"], asyncio.Event()

    async def call(wait):
        async with slots.hold(throttle, rng.randrange(5)):
            await wait()

    calls = [asyncio.create_task(call(lambda: asyncio.sleep(0))) for _ in range(40)]
    for doomed in rng.sample(calls, 25):
        if rng.random() < 0.7:
            await asyncio.sleep(0)
        doomed.cancel()
    await asyncio.gather(*calls, return_exceptions=True)
    later = asyncio.gather(*(call(release.wait) for _ in range(5)))
    await asyncio.sleep(0)
    assert throttle.in_flight == throttle.peak == 3
    release.set()
    await later
