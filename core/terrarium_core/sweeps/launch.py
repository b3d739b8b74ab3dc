"""Finding what a sweep still lacks, and playing that in this process or in one of its own."""

from __future__ import annotations

import contextlib
import pickle
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

import msgspec

from terrarium_core.engine.prepare import check_scenario
from terrarium_core.errors import InputError, unknown
from terrarium_core.log.claim import Claim, is_claimed
from terrarium_core.log.events import Usage
from terrarium_core.log.writer import fold_journal
from terrarium_core.runs.launch import spawn_detached
from terrarium_core.runs.library import Library
from terrarium_core.runs.loops import play_blocking, stopping_on_signals
from terrarium_core.runs.retry import superseded_path
from terrarium_core.sweeps.conductor import Conductor, Work
from terrarium_core.sweeps.jobs import Job
from terrarium_core.sweeps.plan import Plan
from terrarium_core.sweeps.record import Sweep, read_sweep, sweep_path, write_sweep
from terrarium_core.sweeps.results import identical_conditions, sweep_results
from terrarium_core.sweeps.reuse import IfChanged, review

POLL_SECONDS = 0.1
OnProgress = Callable[[Sweep], None] | None


def work_left(
    plan: Plan,
    library: Library,
    *,
    concurrency: int | None = None,
    scheduler: str | None = None,
    processes: int | None = None,
    if_changed: IfChanged = "ask",
    ready: bool = True,
) -> Work:
    """What is missing, unfinished, broken by the service or out of date. It changes nothing.

    Without ``ready``, keys are not looked for.
    """
    if any(number is not None and number < 1 for number in (concurrency, processes)):
        raise InputError("concurrency and processes must be at least 1")
    if if_changed not in get_args(IfChanged):
        raise InputError(f"if_changed: {unknown('value', if_changed, get_args(IfChanged))}")
    stored = {Path(run.path).stem: run for run in library.listing().runs}
    reuse = review(plan, stored, if_changed)
    plan, superseded = reuse.plan, set(reuse.superseded)
    results = sweep_results(plan.sweep, (r for name, r in stored.items() if name not in superseded))
    for key, note in results.void_keys.items():
        raise InputError(identical_conditions(key, note))
    conditions = {each.stem: each for each in plan.sweep.conditions if each.problem is None}
    cells = {cell.run_id: cell for cell in results.cells}
    # Seeds go in order, so that a part of a sweep is paired too.
    twins = plan.twins()
    together = dict.fromkeys(t.stem for s, c in conditions.items() for t in twins.get(s, [c]))
    pending = [
        Job(
            run_id,
            plan.recipes[stem],
            seed,
            repeat,
            _labels(plan, stem, repeat),
            tuple(t.run_id(seed, repeat) for t in twins.get(stem, ()) if plan.recipes[stem].remote),
        )
        for seed, repeat in plan.sweep.places
        for stem in together
        if cells[run_id := conditions[stem].run_id(seed, repeat)].is_owed
    ]
    if ready and scheduler is None:  # A cluster's workers have keys of their own.
        for recipe in {id(job.recipe): job.recipe for job in pending}.values():
            check_scenario(recipe.scenario(recipe.probe_seed))
    spent = sum((r.paid.usage for r in results.summaries if r.paid.usage.tokens), Usage(cost=0.0))
    sweep = msgspec.structs.replace(
        plan.sweep,
        done=plan.sweep.total - len(pending),
        failed=plan.sweep.total - len(conditions) * len(plan.sweep.places),
        tokens=spent.tokens,
        estimated=spent.estimated,
        errors={},
        notes=reuse.notes,
    )
    plan = replace(plan, sweep=sweep, concurrency=concurrency or plan.concurrency)
    return Work(plan, pending, spent, scheduler, processes, reuse.superseded)


def _labels(plan: Plan, stem: str, repeat: int) -> dict[str, object]:
    repeated = {"repeat": repeat} if plan.sweep.repeats > 1 else {}
    return {"sweep": plan.sweep.name, **plan.recipes[stem].labels, **repeated}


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
        for run_id in work.superseded:
            _set_aside(library.path_of(run_id))
        sweep.started = time.time()
        write_sweep(path, sweep)
        undo.pop_all()
    return OwnedSweep(claim, work, library)


def _set_aside(path: Path) -> None:
    claim = Claim.take(path)
    try:
        fold_journal(path)
        path.rename(superseded_path(path))
    except OSError as error:
        raise InputError(f"cannot move {path}: {error.strerror}") from error
    finally:
        claim.release()


def follow_sweep(path: Path, on_progress: OnProgress = None) -> Sweep:
    """Wait for another process's sweep to end."""
    while is_claimed(path):
        if on_progress is not None and path.exists():
            on_progress(read_sweep(path))
        time.sleep(POLL_SECONDS)
    return read_sweep(path)
