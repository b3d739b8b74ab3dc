"""Playing many runs in one event loop, under one budget and one limit on calls in flight."""

from __future__ import annotations

import asyncio
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from terrarium_core.config.schema import Budget
from terrarium_core.engine.spending import Spending
from terrarium_core.errors import Halt, InputError, explained
from terrarium_core.log.claim import Claim
from terrarium_core.log.events import Usage
from terrarium_core.log.reader import RunReader
from terrarium_core.log.summary import Summary
from terrarium_core.models.pool import ModelPool
from terrarium_core.models.slots import Slots
from terrarium_core.runs.launch import OwnedRun, create_run
from terrarium_core.runs.library import Library
from terrarium_core.runs.open_files import allow_many_open_files
from terrarium_core.runs.worker import Worker
from terrarium_core.sweeps.plan import Recipe

TICK_SECONDS = 1.0
"""Replies are saved as they land, so this only paces commands and the clock."""

FILES_PER_RUN = 8
SPARE_FILES = 64
FIRST_RUNS_UNDER_A_BUDGET = 4
MAX_PASSES_AWAITING_A_LULL = 50
IDLE_PASS_SECONDS = 0.0001
"""A pass of the event loop that is quicker than this had nothing else to do."""


class Playable(Protocol):
    @property
    def run_id(self) -> str: ...

    def open(self, library: Library) -> OwnedRun: ...


@dataclass(frozen=True)
class Job:
    """One cell of the grid."""

    run_id: str
    recipe: Recipe
    seed: int
    sweep: str

    def open(self, library: Library) -> OwnedRun:
        scenario, path = self.recipe.scenario(self.seed), library.path_of(self.run_id)
        if path.exists():
            _require_readable(path)
            # Its id says that it was made from this config, which alone still has the keys.
            return OwnedRun(Claim.take(path), scenario)
        labels = {"sweep": self.sweep, **self.recipe.labels}
        return create_run(scenario, library, run_id=self.run_id, labels=labels, ready=False)


def _require_readable(path: Path) -> None:
    try:
        RunReader(path).close()
    except InputError as error:
        raise InputError(f"{error}; delete the file to play this run again") from None


@dataclass(frozen=True)
class Played:
    """A run's last summary, or else the ``error`` that kept it from being played."""

    run_id: str
    summary: Summary | None = None
    error: str | None = None


@dataclass
class Allowance(Spending):
    """Spending that runs share. Once it halts, each of them stops before its next call."""

    halt: Halt | None = None

    def check(self) -> None:
        if self.halt is not None:
            raise Halt(str(self.halt), self.halt.status)
        super().check()

    def halted(self) -> Halt | None:
        try:
            self.check()
        except Halt as halt:
            return halt
        return None

    def share(self, parts: int, promised: list[Budget]) -> Budget | None:
        """One of ``parts`` equal shares of what is neither spent nor promised, if any is left."""
        tokens, cost = self.budget.tokens, self.budget.cost
        if tokens is not None:
            tokens -= self.usage.tokens + sum(each.tokens or 0 for each in promised)
            tokens = -(-tokens // parts)
        if cost is not None:
            cost -= (self.usage.cost or 0) + sum(each.cost or 0 for each in promised)
            cost /= parts
        exhausted = any(left is not None and left <= 0 for left in (tokens, cost))
        return None if exhausted else Budget(tokens=tokens, cost=cost)


async def _lull(slots: Slots) -> None:
    """Opening a run holds up the loop. While calls queue for the slots, that can wait for a gap."""
    for _ in range(MAX_PASSES_AWAITING_A_LULL):
        started = time.perf_counter()
        await asyncio.sleep(0)
        if not slots.has_queue or time.perf_counter() - started < IDLE_PASS_SECONDS:
            return


@dataclass
class Player:
    library: Library
    concurrency: int
    width: int
    """The most runs that are open at once."""

    allowance: Allowance
    on_played: Callable[[Played], None]
    admitting: bool = True
    _workers: set[Worker] = field(default_factory=set)
    _finished: int = 0
    _spent_by_finished: Usage = field(default_factory=lambda: Usage(cost=0.0))

    async def play(self, jobs: deque[Job] | deque[Playable]) -> None:
        """Take jobs from the left until they run out, or the allowance does."""
        files = allow_many_open_files() - SPARE_FILES - self.concurrency
        width = min(self.width, max(1, files // FILES_PER_RUN))
        pool, playing = ModelPool(self.concurrency), set[asyncio.Task[None]]()
        try:
            while jobs and self.admitting and self.allowance.halted() is None:
                # Served in turn, all open runs would end together, and slots would stand empty
                # while the next ones opened. Only the last runs of all should end together.
                pool.slots.by_rank = len(playing) + len(jobs) > width
                if len(playing) < min(width, self._affordable()):
                    playing.add(asyncio.create_task(self._play(jobs.popleft(), pool)))
                else:
                    _, playing = await asyncio.wait(playing, return_when=asyncio.FIRST_COMPLETED)
                await _lull(pool.slots)
            pool.slots.by_rank = False
            await asyncio.gather(*playing)
        finally:
            await pool.close()

    def stop(self, reason: str) -> None:
        self.allowance.halt = self.allowance.halt or Halt(reason)
        for worker in self._workers:
            worker.stop(reason)

    def waiting(self) -> str | None:
        """A retry that some run is waiting on."""
        return next(filter(None, (worker.summary.waiting for worker in self._workers)), None)

    def _affordable(self) -> int:
        """How many open runs the budget can finish; else it would buy only the starts of many."""
        left, spent = self.allowance.share(1, []), self._spent_by_finished
        if left is None or (left.tokens is None and left.cost is None):
            return self.width
        if not self._finished:
            return FIRST_RUNS_UNDER_A_BUDGET
        pairs = ((left.tokens, spent.tokens), (left.cost, spent.cost))
        runs = (have / used * self._finished for have, used in pairs if have and used)
        return max(1, int(min(runs, default=self.width)))

    async def _play(self, job: Playable, pool: ModelPool) -> None:
        try:
            summary = await self._work(job.open(self.library), pool)
        except Exception as error:  # noqa: BLE001  One failed cell never sinks the rest.
            self.on_played(Played(job.run_id, error=explained(error)))
            return
        if summary.status == "finished":
            self._finished += 1
            self._spent_by_finished += summary.usage
        elif summary.status == "paused":
            self.allowance.halt = self.allowance.halt or Halt(summary.reason or "", "paused")
        self.on_played(Played(job.run_id, summary))

    async def _work(self, owned: OwnedRun, pool: ModelPool) -> Summary:
        worker = Worker(owned, pool=pool, shared_spendings=[self.allowance], tick=TICK_SECONDS)
        self._workers.add(worker)
        try:
            return await worker.run()
        finally:
            self._workers.discard(worker)
