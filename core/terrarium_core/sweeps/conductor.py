"""Seeing a claimed sweep through: here, on more cores or on a cluster."""

from __future__ import annotations

import asyncio
import contextlib
import os
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from terrarium_core.errors import Halt, InputError, TerrariumError
from terrarium_core.log.claim import Claim
from terrarium_core.log.events import Usage
from terrarium_core.runs.library import Library
from terrarium_core.runs.retry import was_broken
from terrarium_core.runs.scheduler import Allowance, Played, Scheduler
from terrarium_core.sweeps.batches import BatchResult, Lanes, Share
from terrarium_core.sweeps.jobs import Job
from terrarium_core.sweeps.plan import Plan
from terrarium_core.sweeps.record import Sweep, write_sweep
from terrarium_core.sweeps.results import identical_conditions, ignoring_note

TICK_SECONDS = 0.25
RULE_BASED_RUNS_AT_ONCE = 2
"""They never wait, but one can play while another's solver works."""

RUNS_PER_SLOT = 2
"""One run holds the slot, and another is ready to take it."""

MAX_BATCH = 16
BUSY_CPU_SHARE = 0.9
SECONDS_TO_JUDGE = 1.0
SECONDS_WORTH_MORE_CORES = 4.0


def usable_cores() -> int:
    """Under Slurm or taskset, fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Work:
    """What is left of a sweep, and where to do it. ``processes`` is automatic when null."""

    plan: Plan
    pending: list[Job]
    spent: Usage
    scheduler: str | None = None
    processes: int | None = None
    superseded: Sequence[str] = ()
    """The ids of stored runs that must make way for new ones."""


class Conductor:
    def __init__(
        self,
        claim: Claim,
        work: Work,
        library: Library,
        on_progress: Callable[[Sweep], None] | None = None,
    ) -> None:
        plan = work.plan
        self.sweep = sweep = plan.sweep
        self._claim = claim
        self._work = work
        self._library = library
        self._on_progress = on_progress
        self._jobs = deque(work.pending)
        self._broken: set[str] | None = set()
        """The runs that get one more try at the end; null during that."""
        self._ignored: str | None = None
        self._remote = any(job.recipe.remote for job in self._jobs)
        self._allowance = Allowance(plan.budget, usage=work.spent, seconds=sweep.seconds or 0.0)
        width = RUNS_PER_SLOT * plan.concurrency if self._remote else RULE_BASED_RUNS_AT_ONCE
        self._width = plan.max_runs_at_once or width
        self._scheduler = Scheduler(plan.concurrency, self._allowance)
        self._lanes: Lanes | None = None
        self._lanes_told = False
        self._lane_count: int | None = None
        self._ended = 0
        self._cut_short = 0

    def stop(self, reason: str = "stopped on request") -> None:
        self._scheduler.stop(reason)

    async def run(self) -> Sweep:
        sweep = self.sweep
        with contextlib.ExitStack() as claimed:
            claimed.callback(self._claim.release)
            try:
                await self._supervise(asyncio.create_task(self._play_all()))
            except TerrariumError as error:
                self._end(Halt(str(error)), failed=True)
                if isinstance(error, InputError):
                    raise
            else:
                self._end(self._allowance.halted() if self._jobs or self._cut_short else None)
        return sweep

    def _end(self, halt: Halt | None, *, failed: bool = False) -> None:
        sweep = self.sweep
        sweep.status = "failed" if failed else halt.status if halt else "finished"
        sweep.live, sweep.reason = False, str(halt) if halt else None
        sweep.seconds_left = sweep.waiting = None
        self._publish()

    async def _supervise(self, playing: asyncio.Task[None]) -> None:
        sweep, earlier = self.sweep, self.sweep.seconds or 0.0
        started, cpu_at_start = time.monotonic(), time.process_time()
        try:
            while not (await asyncio.wait([playing], timeout=TICK_SECONDS))[0]:
                elapsed = time.monotonic() - started
                self._allowance.seconds = earlier + elapsed
                if self._ended:
                    sweep.seconds_left = (sweep.total - sweep.done) * elapsed / self._ended
                idle = self._lane_count == 0
                sweep.waiting = "waiting for Dask workers" if idle else self._scheduler.waiting()
                self._publish()
                self._consider_more_cores(elapsed, time.process_time() - cpu_at_start)
                await self._obey()
        finally:
            if not playing.done():
                self.stop("the sweep could not go on")
            await playing
            self._allowance.seconds = earlier + time.monotonic() - started

    def _publish(self) -> None:
        self.sweep.tokens = self._allowance.usage.tokens
        self.sweep.estimated = self._allowance.usage.estimated
        self.sweep.seconds = round(self._allowance.seconds, 1)
        write_sweep(self._claim.run, self.sweep)
        if self._on_progress is not None:
            self._on_progress(self.sweep)

    async def _obey(self) -> None:
        if "stop" in self._claim.commands():
            self.stop()
        try:
            self._allowance.check_time()
        except Halt as halt:
            self.stop(str(halt))
        if self._lanes is not None and self._allowance.halt is not None and not self._lanes_told:
            self._lanes_told = True
            await self._lanes.stop()

    def _spare_cores(self) -> int:
        # A model server that can keep a core busy is likely to need one itself.
        return usable_cores() - self._remote

    def _consider_more_cores(self, elapsed: float, cpu: float) -> None:
        busy = not self._remote or cpu > BUSY_CPU_SHARE * elapsed
        long = (
            elapsed > SECONDS_TO_JUDGE and (self.sweep.seconds_left or 0) > SECONDS_WORTH_MORE_CORES
        )
        if busy and long and self._work.processes is None and self._spare_cores() > 1:
            self._scheduler.admitting = False

    async def _play_all(self) -> None:
        async with contextlib.aclosing(self._scheduler):
            await self._play_jobs()
            broken, self._broken = self._broken, None
            if broken and not self._allowance.halted():
                self._jobs += (job for job in self._work.pending if job.run_id in broken)
                self.sweep.done -= len(broken)
                await self._play_jobs()
        if self._ignored is not None:
            raise InputError(self._ignored)

    async def _play_jobs(self) -> None:
        work = self._work
        if work.scheduler is None and (work.processes or 1) == 1:
            await self._scheduler.play(self._jobs, self._library, self._width, self._note)
        if not self._jobs or self._allowance.halted():
            return
        if work.scheduler is None:
            from terrarium_core.sweeps.cores import Cores

            lanes: Lanes = Cores(self._library, work.processes or self._spare_cores())
        else:
            from terrarium_core.sweeps.cluster import Cluster

            lanes = await Cluster.connect(work.scheduler, self._library)
        self._lanes = lanes
        try:
            await self._spread(lanes)
        finally:
            self._lanes = None
            await lanes.close()

    async def _spread(self, lanes: Lanes) -> None:
        """Keep every lane busy. The shares that are out never add up to more than the whole."""
        out: dict[asyncio.Task[BatchResult], tuple[list[Job], Share]] = {}
        try:
            while out or (self._jobs and not self._allowance.halted()):
                self._lane_count = await lanes.count()
                while batch := self._next_batch(self._lane_count, [s for _, s in out.values()]):
                    out[asyncio.create_task(lanes.play(*batch))] = batch
                if not out:
                    await asyncio.sleep(TICK_SECONDS)
                    continue
                done, _ = await asyncio.wait(out, timeout=1, return_when=asyncio.FIRST_COMPLETED)
                for task in done:
                    self._take_back(out.pop(task)[0], task.result())
        finally:
            for task in out:
                task.cancel()
            await asyncio.gather(*out, return_exceptions=True)

    def _next_batch(self, lanes: int, out: list[Share]) -> tuple[list[Job], Share] | None:
        plan = self._work.plan
        runs_at_once = plan.max_runs_at_once or max(
            lanes * MAX_BATCH, RUNS_PER_SLOT * plan.concurrency
        )
        lanes = min(lanes, plan.concurrency, runs_at_once)
        free = min(lanes - len(out), len(self._jobs))
        calls = plan.concurrency - sum(share.concurrency for share in out)
        runs = runs_at_once - sum(share.width for share in out)
        if min(free, calls, runs) < 1 or self._allowance.halted():
            return None
        if (budget := self._allowance.share(free, [share.budget for share in out])) is None:
            return None
        calls = max(1, calls // free)
        width = min(max(1, runs // free), calls if self._remote else RULE_BASED_RUNS_AT_ONCE)
        # Batches shrink towards the end, so that lanes finish together.
        size = width if self._remote else min(MAX_BATCH, len(self._jobs) // (4 * lanes) + 1)
        size = min(size, -(-len(self._jobs) // free))
        batch = [self._jobs.popleft() for _ in range(size)]
        # Twins in two processes would each pay for what they ask at the same moment.
        while self._jobs and self._jobs[0].run_id in batch[-1].twins:
            batch.append(self._jobs.popleft())
        return batch, Share(calls, width, budget)

    def _take_back(self, jobs: list[Job], result: BatchResult) -> None:
        self._allowance.take_back(result.usage, result.unaffordable)
        again = {job.run_id: job for job in jobs}
        for played in result.played:
            status = played.summary.status if played.summary else "failed"
            if played.summary is not None and status == "paused":
                halt = Halt(played.summary.reason or "", "paused")
                self._allowance.halt = self._allowance.halt or halt
            if not (status == "stopped" and result.share_spent):
                del again[played.run_id]
                self._note(played)
        self._jobs.extendleft(reversed(again.values()))

    def _note(self, played: Played) -> None:
        status = played.summary.status if played.summary else "failed"
        if played.summary is not None and status == "finished":
            self._library.remember(played.summary)
            if self._broken is not None and was_broken(played.summary):
                self._broken.add(played.run_id)
        run = played.summary
        keys = (run.labels or {}) if run and run.notes else {}
        if run and (ignored := next(filter(None, (ignoring_note(k, run) for k in keys)), None)):
            self._ignored = identical_conditions(*ignored)
            self.stop(self._ignored)
        if status in ("stopped", "paused") and self._allowance.halted():
            self._cut_short += 1
            return
        self._ended += 1
        self.sweep.done += 1
        self.sweep.failed += status == "failed"
        if played.error is not None:
            self.sweep.errors[played.run_id] = played.error
