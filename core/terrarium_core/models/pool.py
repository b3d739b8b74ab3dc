"""Models, retries and the limits on calls in flight, shared by every run in an event loop."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from itertools import count

from terrarium_core.config.llm import Llm
from terrarium_core.log.events import Usage
from terrarium_core.models import faults
from terrarium_core.models.backoff import back_off
from terrarium_core.models.base import FREE_SLOT, Model, Progress, TooLarge, Transient, make_model
from terrarium_core.models.checking import checked, wasted
from terrarium_core.models.messages import Reply, Request
from terrarium_core.models.slots import Slots
from terrarium_core.world.base import World

CHECK_SECONDS = 0.25
MOST_REPLIES_DISCARDED = 2


class ModelPool:
    def __init__(self, concurrency: int) -> None:
        self.slots = Slots(concurrency)
        self.ranks = count()
        """Each run takes the next, so older runs have lower ones."""

        self._models: dict[str, Model] = {}

    def model(self, llm: Llm) -> Model:
        key = llm.model_dump_json()
        if key not in self._models:
            self._models[key] = make_model(llm)
        return self._models[key]

    async def complete(
        self,
        model: Model,
        request: Request,
        world: World,
        progress: Progress,
        before_call: Callable[[], None],
        rank: int,
        charge: Callable[[Usage], None],
        sending: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> Reply:
        """``before_call`` runs just before money is spent, and raises to prevent that.

        ``charge`` is told what each attempt cost that gave no reply to keep. Each attempt is
        sent inside ``sending``, which ends just before it is charged or its reply is returned.
        """
        throttle = self.slots.throttles[model.llm.provider, model.label]
        retries = model.retries
        notes: list[str] = []
        attempt, discarded, successes = 0, 0, throttle.successes
        while True:
            try:
                async with self.slots.hold(throttle, rank):
                    before_call()
                    reply = await _attempt(model, request, world, progress, charge, sending)
                may_retry = attempt < retries.max_retries and discarded < MOST_REPLIES_DISCARDED
                if may_retry and reply.fault is not None and reply.fault[0] in faults.ASKED_AGAIN:
                    discarded += 1
                    if reply.usage is not None:
                        charge(reply.usage)
                    raise Transient(reply.fault[1])
            except Transient as fault:
                # A rate limit that lets other calls through is a queue, and no reason to give up.
                queued = fault.rate_limited and throttle.successes > successes
                attempt, successes = max(1, attempt + (not queued)), throttle.successes
                seconds = back_off(fault, attempt, retries, model.label)
                notes.append(f"retry {attempt} of {retries.max_retries}: {fault}")
                progress.waiting_on(notes[-1], seconds)
                await _sleep(seconds, before_call)
                progress.waiting_on(FREE_SLOT)
            else:
                reply.notes = notes + [faults.REDRAWN] * bool(discarded) + reply.notes
                return reply

    async def close(self) -> None:
        for model in self._models.values():
            await model.close()


async def _sleep(seconds: float, check: Callable[[], None]) -> None:
    """A run that ends meanwhile does not sit out the wait."""
    due = time.monotonic() + seconds
    while (left := due - time.monotonic()) > 0:
        check()
        await asyncio.sleep(min(left, CHECK_SECONDS))


async def _attempt(
    model: Model,
    request: Request,
    world: World,
    progress: Progress,
    charge: Callable[[Usage], None],
    sending: Callable[[], AbstractContextManager[None]],
) -> Reply:
    """One attempt, and its checked reply. What it cost is in that reply, or else is charged."""
    await model.connect(progress)
    progress.waiting_on(model.label)
    progress.billed, progress.received = False, 0
    try:
        with sending():
            started = time.perf_counter()
            answer = await model.complete(request, world, progress)
    except TooLarge:
        answer = Reply(fault=faults.TOO_LARGE, usage=Usage())
    except BaseException:
        if progress.billed:
            charge(wasted(request, model, progress))
        raise
    reply = checked(answer, request, model, world, progress)
    if progress.billed and reply.fault and reply.usage is not None and not reply.usage.tokens:
        charge(wasted(request, model, progress))
    reply.latency = round(time.perf_counter() - started, 4)
    return reply
