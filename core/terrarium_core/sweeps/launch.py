"""Finding what a sweep still lacks, and playing that in this process or in one of its own."""

from __future__ import annotations

import contextlib
import pickle
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from terrarium_core.engine.prepare import check_scenario
from terrarium_core.errors import InputError
from terrarium_core.log.claim import Claim, is_claimed
from terrarium_core.log.events import Usage
from terrarium_core.runs.launch import spawn_detached
from terrarium_core.runs.library import Library
from terrarium_core.runs.loops import play_blocking, stopping_on_signals
from terrarium_core.sweeps.conductor import Conductor, Work
from terrarium_core.sweeps.plan import Plan
from terrarium_core.sweeps.record import Sweep, read_sweep, sweep_path, write_sweep

POLL_SECONDS = 0.1
OnProgress = Callable[[Sweep], None] | None


def work_left(
    plan: Plan,
    library: Library,
    *,
    concurrency: int | None = None,
    scheduler: str | None = None,
    processes: int | None = None,
) -> Work:
    """Reads only the index of runs. Failed runs are tried again, from their last reply."""
    if any(number is not None and number < 1 for number in (concurrency, processes)):
        raise InputError("concurrency and processes must be at least 1")
    stored = {Path(run.path).stem: run for run in library.listing().runs}
    conditions = {each.stem: each for each in plan.sweep.conditions if each.problem is None}
    pending, spent = [], Usage(cost=0.0)
    for seed in plan.sweep.seeds:
        for stem, condition in conditions.items():
            run = stored.get(run_id := condition.run_id(seed))
            if run is not None and run.model_calls:
                spent += run.usage
            if run is None or run.status != "finished":
                pending.append((stem, seed, run_id))
    if scheduler is None:  # A cluster's workers have keys of their own.
        for stem in dict.fromkeys(stem for stem, _, _ in pending):
            check_scenario(plan.recipes[stem].scenario(plan.recipes[stem].probe_seed))
    total = plan.sweep.total
    sweep = msgspec.structs.replace(
        plan.sweep,
        done=total - len(pending),
        failed=total - len(conditions) * len(plan.sweep.seeds),
        tokens=spent.tokens,
        errors={},
    )
    plan = replace(plan, sweep=sweep, concurrency=concurrency or plan.concurrency)
    return Work(plan, pending, spent, scheduler, processes)


@dataclass(frozen=True)
class OwnedSweep:
    claim: Claim
    work: Work
    library: Library

    def play(self, on_progress: OnProgress = None) -> Sweep:
        return play_blocking(self._play(on_progress))

    async def _play(self, on_progress: OnProgress) -> Sweep:
        conductor = Conductor(self.claim, self.work, self.library, on_progress)
        with stopping_on_signals(conductor.stop):
            return await conductor.run()

    def detach(self) -> Path:
        payload = pickle.dumps((self.work, self.library.folder))
        spawn_detached("terrarium_core.sweeps.detached", self.claim, payload)
        return self.claim.run


def claim_sweep(work: Work, library: Library) -> OwnedSweep:
    sweep = work.plan.sweep
    path = sweep_path(library, sweep.id)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make {path.parent}: {error.strerror}") from error
    with contextlib.ExitStack() as undo:
        claim = Claim.take(path)
        undo.callback(claim.release)
        with contextlib.suppress(InputError):  # There is no earlier file, or it is damaged.
            sweep.seconds = read_sweep(path).seconds
        sweep.started = time.time()
        write_sweep(path, sweep)
        undo.pop_all()
    return OwnedSweep(claim, work, library)


def follow_sweep(path: Path, on_progress: OnProgress = None) -> Sweep:
    """Wait for another process's sweep to end."""
    while is_claimed(path):
        if on_progress is not None and path.exists():
            on_progress(read_sweep(path))
        time.sleep(POLL_SECONDS)
    return read_sweep(path)
