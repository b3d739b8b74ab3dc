"""Runs and sweeps that are to be archived or deleted together."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from terrarium_core.errors import InputError
from terrarium_core.log.format import SUFFIX as RUN_SUFFIX
from terrarium_core.runs.library import Library
from terrarium_core.sweeps.record import SUFFIX, Sweep, read_sweep, sweep_paths


def sweeps_in(library: Library) -> list[Sweep]:
    """Every sweep that can be read, newest first."""
    found = []
    for path in sweep_paths(library):
        with contextlib.suppress(InputError):
            found.append(read_sweep(path))
    return found


def folders_of(paths: Iterable[Path], library: Library) -> list[Path]:
    """The library's folder, and those of runs and sweeps that were named by a path elsewhere."""
    own = (path.parent.parent if path.suffix == SUFFIX else path.parent for path in paths)
    return list(dict.fromkeys([library.folder, *own]))


def sweeps_around(paths: Iterable[Path], library: Library) -> list[Sweep]:
    """Every sweep that may have one of these runs, or share runs with one of these sweeps."""
    return [each for folder in folders_of(paths, library) for each in sweeps_in(Library(folder))]


def run_files(sweep: Sweep) -> list[Path]:
    """Where a sweep's runs are or would be, in the order of its grid."""
    folder = Path(sweep.path).parent.parent
    # A sweep's file may come from anyone, and must name nothing outside its folder.
    names = (name for name in sweep.run_labels() if "/" not in name and "\0" not in name)
    return [folder / f"{name}{RUN_SUFFIX}" for name in names]


@dataclass(frozen=True)
class Selection:
    runs: list[Path]
    sweeps: list[Sweep]
    shared: list[Path]
    """Runs of those sweeps that are left alone, because another sweep has them too."""

    @classmethod
    def of(cls, paths: Iterable[Path], others: Collection[Sweep]) -> Selection:
        """The files of runs and of sweeps. A sweep brings the runs that no ``others`` need."""
        paths = list(dict.fromkeys(paths))
        sweeps = [read_sweep(path) for path in paths if path.suffix == SUFFIX]
        runs = dict.fromkeys(path for path in paths if path.suffix != SUFFIX)
        chosen = {Path(sweep.path).resolve() for sweep in sweeps}
        rest = (each for each in others if sweeps and Path(each.path).resolve() not in chosen)
        needed = {path.name for each in rest for path in run_files(each)}
        theirs = dict.fromkeys(p for each in sweeps for p in run_files(each) if p.exists())
        shared = [path for path in theirs if path.name in needed and path not in runs]
        runs |= dict.fromkeys(path for path in theirs if path.name not in needed)
        return cls(list(runs), sweeps, shared)
