"""Work for another process: a few runs, with their share of the calls and of the budget."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from terrarium_core.config.schema import Budget
from terrarium_core.engine.spending import Amount
from terrarium_core.log.events import Usage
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


async def play_batch(
    jobs: Sequence[Playable], share: Share, library: Library, stopping: Callable[[], bool]
) -> BatchResult:
    played: list[Played] = []
    allowance = Allowance(share.budget)
    scheduler = Scheduler(share.concurrency, allowance)
    playing = asyncio.create_task(scheduler.play(deque(jobs), library, share.width, played.append))
    with Watchdog(stopping):
        while not (await asyncio.wait([playing], timeout=TICK_SECONDS))[0]:
            if stopping():
                scheduler.stop("stopped with its sweep")
    await scheduler.aclose()
    playing.result()
    spent = allowance.halt is None and allowance.halted() is not None
    return BatchResult(played, allowance.usage, spent, allowance.unaffordable)
