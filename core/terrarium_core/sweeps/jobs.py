"""One cell of a sweep's grid, as work for a scheduler."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from terrarium_core.errors import InputError
from terrarium_core.log.claim import Claim
from terrarium_core.log.reader import RunReader
from terrarium_core.runs.launch import OwnedRun, create_run
from terrarium_core.runs.library import Library
from terrarium_core.sweeps.plan import Recipe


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
