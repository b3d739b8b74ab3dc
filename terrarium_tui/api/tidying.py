"""Tagging, archiving and deleting many runs at once."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from terrarium_core.errors import InputError
from terrarium_core.log.annotations import ARCHIVED, TAG
from terrarium_core.log.claim import Claim
from terrarium_core.log.findings import Finding, add_findings
from terrarium_core.log.reader import RunReader
from terrarium_core.log.summary import Summary
from terrarium_core.runs.library import Library
from terrarium_core.sweeps.record import find_sweep, write_sweep
from terrarium_core.sweeps.results import Results
from terrarium_core.sweeps.selection import Selection, sweeps_around
from terrarium_tui.api.runs import Folder
from terrarium_tui.api.sharing import Subject
from terrarium_tui.text.listing import Listed, chosen_runs

if TYPE_CHECKING:
    from terrarium_core.deleting import Deletion

OnProgress = Callable[[int, int], None] | None
_TAG = re.compile(r"\w[\w./+-]{0,63}")


@dataclass
class Tagging:
    """What became of each run, by its path."""

    changed: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)
    """Why each of the others could not be changed."""


def tag(
    subject: Subject = (),
    add: str | Sequence[str] = (),
    *,
    remove: str | Sequence[str] = (),
    where: str = "",
    runs_dir: Folder = None,
    on_progress: OnProgress = None,
) -> Tagging:
    """Add tags to runs, or take tags away. ``where`` keeps to the runs that fit a filter."""
    wanted = dict.fromkeys(_tags(add), True) | dict.fromkeys(_listed(remove), False)
    if not wanted:
        raise InputError("name a tag to add or to remove")
    library = Library(runs_dir)
    return _set_tags(Selection.of(_files(subject, where, library), ()).runs, wanted, on_progress)


def archive(
    subject: Subject = (),
    *,
    undo: bool = False,
    where: str = "",
    runs_dir: Folder = None,
    on_progress: OnProgress = None,
) -> Tagging:
    """Keep runs and sweeps out of lists, or with ``undo`` bring them back. No figure changes."""
    library = Library(runs_dir)
    files = _files(subject, where, library, archived=undo)
    in_sight = [] if undo else [s for s in sweeps_around(files, library) if not s.archived]
    chosen = Selection.of(files, in_sight)
    for sweep in chosen.sweeps:
        if sweep.live:
            raise InputError(f"sweep {sweep.id} is running; stop it first")
    for sweep in chosen.sweeps:
        claim = Claim.take(path := Path(sweep.path))
        try:
            sweep.archived = not undo
            write_sweep(path, sweep)
        finally:
            claim.release()
    return _set_tags(chosen.runs, {ARCHIVED: not undo}, on_progress)


def delete(
    subject: Subject = (),
    *,
    where: str = "",
    confirm: Callable[[Deletion], bool] | None = None,
    runs_dir: Folder = None,
    on_progress: OnProgress = None,
) -> Deletion:
    """Delete runs and sweeps for good, but none that is running.

    ``confirm`` is first shown what would go, and nothing goes unless it gives true.
    """
    from terrarium_core import deleting

    library = Library(runs_dir)
    plan = deleting.plan_deletion(_files(subject, where, library), library)
    if confirm is not None and (plan.runs or plan.sweeps) and not confirm(plan):
        return deleting.Deletion()
    return deleting.delete(plan, on_progress)


def _listed(names: str | Sequence[str]) -> list[str]:
    return [name.strip() for name in ([names] if isinstance(names, str) else names)]


def _tags(names: str | Sequence[str]) -> list[str]:
    for name in (tags := _listed(names)):
        if not _TAG.fullmatch(name):
            raise InputError(f"the tag {name[:80]!r} should be up to 64 letters, digits and _-./+")
    return tags


def _files(subject: Subject, where: str, library: Library, *, archived: bool = False) -> list[Path]:
    """The files of runs and sweeps. Under a filter, a sweep stands only for its runs that fit."""
    items = [subject] if isinstance(subject, str | Path | Summary | Results) else subject
    files = [path for item in items for path in _named(item, library)]
    if not where.strip():
        if not files:
            raise InputError("name some runs or a sweep, or choose them with --where")
        return files
    if not files:
        listed = list(map(Listed, library.listing().runs))
        return [Path(each.run.path) for each in chosen_runs(listed, where, archived=archived)]
    chosen = Selection.of(files, ())
    labels = {name: own for sweep in chosen.sweeps for name, own in sweep.run_labels().items()}
    listed = [Listed(_summary(path), labels.get(path.stem)) for path in chosen.runs]
    return [Path(each.run.path) for each in chosen_runs(listed, where, archived=True)]


def _named(item: str | Path | Summary | Results, library: Library) -> list[Path]:
    if isinstance(item, Summary):
        return [Path(item.path)]
    if isinstance(item, Results):
        return [Path(each.path) for each in ([item.sweep] if item.sweep else item.summaries)]
    if isinstance(item, Path) and item.is_file():  # The lab gives thousands, and needs no search.
        return [item.absolute()]
    return [find_sweep(library, item) or library.find(item)]


def _summary(path: Path) -> Summary:
    with RunReader(path) as run:
        return run.summary()


def _set_tags(runs: Sequence[Path], wanted: Mapping[str, bool], on_progress: OnProgress) -> Tagging:
    done = Tagging()
    for number, path in enumerate(runs, 1):
        try:
            held = _summary(path).tags or ()
            new = [Finding(TAG, name, on) for name, on in wanted.items() if (name in held) != on]
            if new:
                add_findings(path, new)
            (done.changed if new else done.unchanged).append(str(path))
        except InputError as error:
            done.refused[str(path)] = str(error).replace(f"run {path.stem}", "it")
        if on_progress is not None:
            on_progress(number, len(runs))
    return done
