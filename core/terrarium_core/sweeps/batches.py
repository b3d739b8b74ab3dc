"""Work for another process: a few runs, with their share of the calls and of the budget."""

from __future__ import annotations

import asyncio
import contextlib
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import msgspec

from terrarium_core.config.schema import Budget
from terrarium_core.engine.spending import Amount
from terrarium_core.errors import InputError
from terrarium_core.log.events import Usage
from terrarium_core.log.reader import RunReader
from terrarium_core.log.summary import Summary
from terrarium_core.runs.library import Library
from terrarium_core.runs.scheduler import TICK_SECONDS, Allowance, Playable, Played, Scheduler
from terrarium_core.runs.watchdog import Watchdog
from terrarium_core.sweeps.jobs import Job


@dataclass(frozen=True)
class Share:
    concurrency: int
    width: int
    budget: Budget


@dataclass
class BatchResult:
    """Jobs that were never started have no entry in ``played``."""

    played: list[Played] = field(default_factory=list)
    usage: Usage = field(default_factory=lambda: Usage(cost=0.0))
    share_spent: bool = False
    unaffordable: Amount | None = None


class Lanes(Protocol):
    """Other processes, each of which plays one batch at a time."""

    async def count(self) -> int: ...

    async def play(self, jobs: list[Job], share: Share) -> BatchResult: ...

    async def stop(self) -> None:
        """Ask the batches under way to end soon."""

    async def close(self) -> None: ...


@dataclass
class _Watched(Allowance):
    on_call: Callable[[], None] = lambda: None

    def sending(self) -> None:
        self.on_call()

    def add(self, usage: Usage) -> None:
        super().add(usage)
        asyncio.get_running_loop().call_soon(self.on_call)  # By then the reply is on disk.


async def play_batch(
    jobs: Sequence[Playable],
    share: Share,
    library: Library,
    stopping: Callable[[], bool],
    on_call: Callable[[list[Summary]], None] = lambda runs: None,
) -> BatchResult:
    """``on_call`` is shown the runs under way before each model call, and once it is answered."""
    played: list[Played] = []
    allowance = _Watched(share.budget)
    scheduler = Scheduler(share.concurrency, allowance)
    allowance.on_call = lambda: on_call([each.worker.summary for each in scheduler.running])
    playing = asyncio.create_task(scheduler.play(deque(jobs), library, share.width, played.append))
    with Watchdog(stopping):
        while not (await asyncio.wait([playing], timeout=TICK_SECONDS))[0]:
            if stopping():
                scheduler.stop("stopped with its sweep")
    await scheduler.aclose()
    playing.result()
    spent = allowance.halt is None and allowance.halted() is not None
    return BatchResult(played, allowance.usage, spent, allowance.unaffordable)


async def outliving_lanes(
    attempt: Callable[[list[Job], Share], Awaitable[BatchResult | None]],
    jobs: list[Job],
    share: Share,
    library: Library,
    stopping: Callable[[], bool],
) -> BatchResult:
    """Play a batch. An ``attempt`` gives null if its lane died, and its runs go on in another."""
    before = _recorded_usage(jobs, library)
    if (result := await attempt(jobs, share)) is not None:
        return result
    # A dead lane reports nothing, but what it spent is in its runs' files.
    lost = Allowance(share.budget, usage=_less(_recorded_usage(jobs, library), before))
    if stopping() or (left := lost.left()) is None:
        return BatchResult(usage=lost.usage)
    share = replace(share, budget=share.budget.model_copy(update=dict(left)))
    # The others go back to the queue unplayed, so a run that kills its process fails alone.
    died = Played(jobs[0].run_id, error="its process died twice, perhaps for lack of memory")
    result = await attempt(jobs[:1], share) or BatchResult([died])
    result.usage = _less(_recorded_usage(jobs, library), before)
    return result


def _recorded_usage(jobs: list[Job], library: Library) -> Usage:
    total = Usage(cost=0.0)
    for job in jobs:
        with contextlib.suppress(InputError), RunReader(library.path_of(job.run_id)) as run:
            summary = run.summary_as_played()
            summary.count_lost_calls()  # No lane plays it now, though a sweep may hold its claim.
            total += summary.paid.usage
    return total


def _less(usage: Usage, earlier: Usage) -> Usage:
    return usage + Usage(*(part and -part for part in msgspec.structs.astuple(earlier)))
