"""Finding the reply or result that made a run go wrong."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING

from terrarium_core.config.loading import Overrides
from terrarium_core.errors import TerrariumError
from terrarium_core.runs.library import Library
from terrarium_core.runs.loops import play_blocking
from terrarium_tui.api.runs import Folder, RunLike, run_path

if TYPE_CHECKING:
    from terrarium_core.blame.result import Blame, Direction
    from terrarium_core.blame.trials import OnProgress


def blame(
    run: RunLike,
    overrides: Overrides = (),
    *,
    metric: str | None = None,
    bad: Direction | None = None,
    max_calls: int | None = None,
    trust: bool = False,
    runs_dir: Folder = None,
    on_progress: OnProgress | None = None,
) -> Blame:
    """Search with forks for the cause of a run's outcome, and confirm it on fresh ones."""
    from terrarium_core.blame.case import Case
    from terrarium_core.blame.investigation import investigate, keep

    path = run_path(run, runs_dir)
    case = Case(path, metric, bad=bad, max_calls=max_calls, overrides=overrides, trust=trust)
    found = play_blocking(investigate(case, Library(runs_dir), on_progress or (lambda *_: None)))
    try:
        keep(path, found)
    except TerrariumError as error:
        warnings.warn(f"the result was not stored in the run: {error}", stacklevel=2)
    return found
