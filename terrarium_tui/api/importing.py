"""Reading other tools' transcripts as runs."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path

from terrarium_core.paths import typed_path
from terrarium_core.runs.library import Library
from terrarium_core.sweeps.record import read_sweep
from terrarium_core.sweeps.results import Results, sweep_results
from terrarium_tui.api.runs import Folder


def import_runs(
    files: str | Path | Iterable[str | Path],
    *,
    name: str | None = None,
    model: str | None = None,
    score: str | None = None,
    runs_dir: Folder = None,
    on_progress: Callable[[int, int], None] | None = None,
) -> Results:
    """Store each transcript as a run, and all of them as a sweep. Nothing is stored twice.

    ``model`` is for transcripts that name none, and ``score`` is the field or scorer that counts.
    """
    from terrarium_core.importing.importer import import_files

    library = Library(runs_dir)
    paths = list(map(typed_path, [files] if isinstance(files, str | Path) else files))
    path = import_files(
        paths, library, name=name, model=model, score=score, on_progress=on_progress
    )
    return sweep_results(read_sweep(path), library.listing().runs)
