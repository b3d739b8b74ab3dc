"""Playing many runs in one event loop, under one budget and one limit on calls in flight."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from terrarium_core.config.schema import Budget
from terrarium_core.engine.engine import Drive
from terrarium_core.engine.spending import Amount, Spending
from terrarium_core.errors import Halt, explained
from terrarium_core.log.events import Usage
from terrarium_core.log.summary import Summary
from terrarium_core.models.pool import ModelPool
from terrarium_core.runs.launch import OwnedRun
from terrarium_core.runs.library import Library
from terrarium_core.runs.open_files import allow_many_open_files
from terrarium_core.runs.watchdog import Interrupted
from terrarium_core.runs.worker import Worker

TICK_SECONDS = 1.0
"""Replies are saved as they land, so this only paces commands and the clock."""

FILES_PER_RUN = 8
SPARE_FILES = 64
FIRST_RUNS_UNDER_A_BUDGET = 4
DEAR_RUN = Usage(input=500_000, cost=2.0)
"""What a run is taken to cost until one has finished."""


class Playable(Protocol):
    """A run that can be made, or reopened, when its turn comes."""

    @property
    def run_id(self) -> str: ...

    def open(self, library: Library) -> OwnedRun: ...


JobT = TypeVar("JobT", bound=Playable)


@dataclass(frozen=True)
class Played:
    """A run's last summary, or else the ``error`` that kept it from being played."""

    run_id: str
    summary: Summary | None = None
    error: str | None = None


class Portion(Budget):
    """A part of a budget that other processes spend too, so that no call may go over it."""


@dataclass
class Allowance(Spending):
    """Spending that runs share. Once it halts, each of them stops before its next call."""

    halt: Halt | None = None
    unaffordable: Amount | None = None
    """The largest call for which a ``Portion`` had no room."""

    def check(self) -> None:
        if self.halt is not None:
            raise Halt(str(self.halt), self.halt.status)
        if isinstance(self.budget, Portion) and self.unaffordable is not None:
            raise Halt("its process has spent its share of the sweep's budget")
        super().check()

    def halted(self) -> Halt | None:
        try:
            self.check()
        except Halt as halt:
            return halt
        return None

    def left(self, promised: Sequence[Budget] = ()) -> Budget | None:
        """What is neither spent nor promised, if anything."""
        tokens, cost = self.budget.tokens, self.budget.cost
        if tokens is not None:
            tokens -= self.usage.tokens + sum(each.tokens or 0 for each in promised)
        if cost is not None:
            cost -= (self.usage.cost or 0) + sum(each.cost or 0 for each in promised)
        exhausted = any(left is not None and left <= 0 for left in (tokens, cost))
        return None if exhausted else Budget(tokens=tokens, cost=cost)

    def share(self, parts: int, promised: list[Budget]) -> Budget | None:
        """One of up to ``parts`` equal shares of what is left, each with room for two calls.

        The last of the budget goes to one process, so only one call can go over it.
        """
        if (left := self.left(promised)) is None or not self.limits_calls:
            return left
        wanted = (self.unaffordable or Amount()).times(2)
        for have, need in ((left.tokens, max(1, wanted.tokens)), (left.cost, wanted.cost)):
            if have is not None and need:
                parts = min(parts, int(have / need))
        if parts <= 1 and not promised:
            return left
        if parts < 1:
            return None
        return Portion(
            tokens=left.tokens and left.tokens // parts, cost=left.cost and left.cost / parts
        )

    def take_back(self, usage: Usage, unaffordable: Amount | None) -> None:
        """Count what a share was used for, and what it was too small for."""
        self.usage += usage
        if unaffordable is not None:
            self.unaffordable = unaffordable.at_least(self.unaffordable or Amount())

    def _reserve(self, call: object, bound: Amount) -> None:
        if isinstance(self.budget, Portion) and not self._admits(call, bound):
            self.unaffordable = bound.at_least(self.unaffordable or Amount())
        super()._reserve(call, bound)

    def _admits(self, call: object, bound: Amount) -> bool:
        return self._leaves_room(call, bound if isinstance(self.budget, Portion) else Amount())


@dataclass(frozen=True)
class Running:
    worker: Worker
    task: asyncio.Task[Summary]


class Scheduler:
    """Plays the runs of a sweep, a fork's repeats or a server. Close it when they are over."""

    def __init__(
        self, concurrency: int, allowance: Allowance | None = None, tick: float | None = None
    ) -> None:
        self.allowance = allowance or Allowance(Budget())
        self.admitting = True
        self.running: set[Running] = set()
        self._concurrency = concurrency
        self._pool = ModelPool(concurrency)
        self._tick = tick or TICK_SECONDS
        self._finished = 0
        self._spent_by_finished = Usage(cost=0.0)

    def start(
        self, owned: OwnedRun, drive: Callable[[Worker], Drive | None] | None = None
    ) -> Running:
        """Start one run now. ``drive`` gives the outside client's part, if it has one."""
        worker = owned.worker(pool=self._pool, shared_spendings=[self.allowance], tick=self._tick)
        running = Running(worker, asyncio.create_task(worker.run(drive(worker) if drive else None)))
        self.running.add(running)
        running.task.add_done_callback(lambda _: self.running.discard(running))
        return running

    async def play(
        self, jobs: deque[JobT], library: Library, width: int, on_played: Callable[[Played], None]
    ) -> None:
        """Take jobs from the left, ``width`` at once, until they or the allowance run out."""
        files = allow_many_open_files() - SPARE_FILES - self._concurrency
        width = min(width, max(1, files // FILES_PER_RUN))
        slots, playing = self._pool.slots, set[asyncio.Task[None]]()
        while jobs and self.admitting and self.allowance.halted() is None:
            # Served in turn, all open runs would end together, and slots would stand empty
            # while the next ones opened. Only the last runs of all should end together.
            slots.by_rank = len(playing) + len(jobs) > width
            if len(playing) < min(width, self._affordable() or width):
                playing.add(asyncio.create_task(self._play(jobs.popleft(), library, on_played)))
                await asyncio.sleep(0)
            else:
                _, playing = await asyncio.wait(playing, return_when=asyncio.FIRST_COMPLETED)
        slots.by_rank = False
        await asyncio.gather(*playing)

    def stop(self, reason: str) -> None:
        self.allowance.halt = self.allowance.halt or Halt(reason)
        for running in self.running:
            running.worker.stop(reason)

    def waiting(self) -> str | None:
        """A retry that some run is waiting on."""
        return next(filter(None, (each.worker.summary.waiting for each in self.running)), None)

    async def aclose(self) -> None:
        await self._pool.close()

    def _affordable(self) -> int | None:
        """How many open runs the budget can finish; else it would buy only the starts of many."""
        left, spent = self.allowance.left(), self._spent_by_finished
        if left is None or (left.tokens is None and left.cost is None):
            return None
        finished, least = self._finished, 1
        if not finished:
            spent, finished, least = DEAR_RUN, 1, FIRST_RUNS_UNDER_A_BUDGET
        pairs = ((left.tokens, spent.tokens), (left.cost, spent.cost))
        runs = [have / used * finished for have, used in pairs if have and used]
        return max(least, int(min(runs))) if runs else None

    async def _play(
        self, job: Playable, library: Library, on_played: Callable[[Played], None]
    ) -> None:
        try:
            summary = await self.start(job.open(library)).task
        except Interrupted as interrupted:
            on_played(Played(job.run_id, error=str(interrupted)))
            return
        except Exception as error:  # noqa: BLE001  One failed run never sinks the rest.
            on_played(Played(job.run_id, error=explained(error)))
            return
        if summary.status == "finished":
            self._finished += 1
            self._spent_by_finished += summary.paid.usage
        elif summary.status == "paused":
            self.allowance.halt = self.allowance.halt or Halt(summary.reason or "", "paused")
        on_played(Played(job.run_id, summary))
