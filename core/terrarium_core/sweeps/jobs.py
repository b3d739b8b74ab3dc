"""One cell of a sweep's grid, as work for a scheduler."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from terrarium_core.errors import InputError
from terrarium_core.log.claim import Claim
from terrarium_core.log.reader import RunReader
from terrarium_core.runs.launch import OwnedRun, create_run
from terrarium_core.runs.library import Library
from terrarium_core.runs.retry import rewind
from terrarium_core.sweeps.plan import Recipe


@dataclass(frozen=True)
class Job:
    """One cell of the grid."""

    run_id: str
    recipe: Recipe
    seed: int
    repeat: int
    labels: dict[str, object]
    twins: tuple[str, ...] = ()
    """The ids of the runs that share replies with it, its own among them."""

    def open(self, library: Library) -> OwnedRun:
        scenario, path = self.recipe.scenario(self.seed, self.repeat), library.path_of(self.run_id)
        if not path.exists():
            facts: dict[str, Any] = {"labels": self.labels, "made_with": self.recipe.made_with}
            facts["shares_with"] = list(map(library.path_of, self.twins))
            return create_run(scenario, library, run_id=self.run_id, ready=False, **facts)
        _require_readable(path)
        with contextlib.ExitStack() as undo:
            undo.callback((claim := Claim.take(path)).release)
            rewind(path, scenario)
            undo.pop_all()
        # Its id says that it was made from this config, which alone still has the keys.
        return OwnedRun(claim, scenario)


def _require_readable(path: Path) -> None:
    try:
        RunReader(path).close()
    except InputError as error:
        raise InputError(f"{error}; delete the file to play this run again") from None
