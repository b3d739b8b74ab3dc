"""Running a grid of runs, and reading what it adds up to."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from terrarium_core.config.loading import Overrides
from terrarium_core.errors import InputError, unknown
from terrarium_core.log.claim import is_claimed
from terrarium_core.runs.library import Library
from terrarium_core.sweeps.record import (
    Sweep,
    ask_to_stop,
    find_sweep,
    read_sweep,
    sweep_path,
    sweep_paths,
)
from terrarium_core.sweeps.results import Results, sweep_results
from terrarium_tui.api.runs import ConfigLike, Folder, read_config

if TYPE_CHECKING:
    from terrarium_core.sweeps.conductor import Work
    from terrarium_core.sweeps.reuse import IfChanged

SweepLike = str | Path | Results
"""An id, a name for the newest sweep that has it, a path, or what another call returned."""


def sweep(
    config: ConfigLike,
    overrides: Overrides = (),
    *,
    provider: str | None = None,
    model: str | None = None,
    concurrency: int | None = None,
    scheduler: str | None = None,
    processes: int | None = None,
    if_changed: IfChanged = "ask",
    detach: bool = False,
    runs_dir: Folder = None,
    on_start: Callable[[Work], None] | None = None,
    on_progress: Callable[[Sweep], None] | None = None,
) -> Results:
    """Play the runs that the config's experiment still lacks. If it is running, wait for it."""
    from terrarium_core.sweeps.launch import claim_sweep, follow_sweep, work_left
    from terrarium_core.sweeps.plan import plan_sweep

    library = Library(runs_dir)
    plan = plan_sweep(read_config(config).override(overrides), provider=provider, model=model)
    work = work_left(
        plan,
        library,
        concurrency=concurrency,
        scheduler=scheduler,
        processes=processes,
        if_changed=if_changed,
    )
    path = sweep_path(library, work.plan.sweep.id)
    if on_start is not None:
        on_start(work)
    if is_claimed(path):
        if not detach:
            follow_sweep(path, on_progress)
    elif detach and work.pending:
        claim_sweep(work, library).detach()
    else:
        claim_sweep(work, library).play(on_progress)
    return sweep_results(read_sweep(path), library.listing().runs)


def list_sweeps(*, runs_dir: Folder = None) -> list[Sweep]:
    """Every sweep's grid and progress, newest first."""
    return [read_sweep(path) for path in sweep_paths(Library(runs_dir))]


def show_sweep(sweep: SweepLike, *, runs_dir: Folder = None) -> Results:
    path = _path(sweep, runs_dir)
    return sweep_results(read_sweep(path), Library(path.parents[1]).listing().runs)


def stop_sweep(sweep: SweepLike, *, runs_dir: Folder = None) -> Results:
    """Stop a running sweep, and wait until it has. Sweeping again carries it on."""
    from terrarium_core.sweeps.launch import follow_sweep

    path = _path(sweep, runs_dir)
    ask_to_stop(path)
    follow_sweep(path)
    return show_sweep(path)


def _path(sweep: SweepLike, runs_dir: Folder) -> Path:
    library = Library(runs_dir)
    if isinstance(sweep, Results):
        sweep = sweep.sweep.path if sweep.sweep else sweep.name
    if (path := find_sweep(library, sweep, or_runs=False)) is None:
        raise InputError(unknown("sweep", sweep, (each.stem for each in sweep_paths(library))))
    return path
