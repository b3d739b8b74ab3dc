"""Deleting runs and sweeps, with all that was kept beside them and nothing that is in use."""

from __future__ import annotations

import contextlib
import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from terrarium_core.blame.result import FOLDER as BLAME
from terrarium_core.config.catalog import BUNDLED
from terrarium_core.errors import InputError
from terrarium_core.log.claim import Claim, is_claimed
from terrarium_core.log.format import SUFFIX
from terrarium_core.log.reader import RunReader
from terrarium_core.log.summary import Summary
from terrarium_core.paths import claimed_draft
from terrarium_core.runs.launch import slug
from terrarium_core.runs.library import Library
from terrarium_core.runs.retry import SUPERSEDED
from terrarium_core.scanning.scanner import answers_file
from terrarium_core.sweeps.selection import Selection, folders_of, run_files, sweeps_around

_LEFTOVERS = ("-wal", "-shm", "-journal")
_SUPERSEDED_NAME = re.compile(rf"(.+)-\d+{re.escape(SUFFIX)}")
_BLAME_NAME = re.compile(r"(.+)-[0-9a-f]{8}")


@dataclass
class Deletion:
    """What is to be deleted, or has been. Every entry is a path."""

    runs: list[str] = field(default_factory=list)
    sweeps: list[str] = field(default_factory=list)
    beside: dict[str, list[str]] = field(default_factory=dict)
    """By run: its blame's forks, its superseded files, and the answers that were kept aside."""
    shared: list[str] = field(default_factory=list)
    """The runs of these sweeps that stay, because other sweeps have them too."""
    refused: dict[str, str] = field(default_factory=dict)
    """Why each of the others stays."""
    thinned: list[str] = field(default_factory=list)
    """The sweeps that stay, and lose some of their runs."""


def plan_deletion(paths: Sequence[Path], library: Library) -> Deletion:
    """What deleting these runs and sweeps would take. It changes nothing."""
    sweeps, folders = sweeps_around(paths, library), folders_of(paths, library)
    listed = {Path(run.path): run for run in library.listing().runs}
    chosen = Selection.of(paths, sweeps)
    plan = Deletion(shared=list(map(str, chosen.shared)))
    live = {s.path: s for s in (*sweeps, *chosen.sweeps) if is_claimed(Path(s.path))}
    playing = {path.resolve() for sweep in live.values() for path in run_files(sweep)}
    plan.refused = {sweep.path: "it is running" for sweep in chosen.sweeps if sweep.path in live}
    plan.sweeps = [sweep.path for sweep in chosen.sweeps if sweep.path not in live]
    # A copy of a run has its id, and so its blame.
    holders = Counter(run.id for run in listed.values())
    holders.subtract(listed[path].id for path in chosen.runs if path in listed)
    superseded = _by_owner((folder / SUPERSEDED for folder in folders), _SUPERSEDED_NAME)
    blames = _by_owner((folder / BLAME for folder in folders), _BLAME_NAME)
    for path in chosen.runs:
        beside = [each for each in superseded[path.stem] if each.parents[1] == path.parent]
        if (run := listed.get(path) or _summary(path)) and holders[run.id] <= 0:
            near = (
                b for b in blames[slug(run.id, 48)] if b.parents[1] in (path.parent, folders[0])
            )
            beside += [each for each in near if _is_blame_of(each, run)]
            beside += filter(Path.exists, [answers_file(run)])
        if obstacle := _obstacle(path, beside, path.resolve() in playing):
            plan.refused[str(path)] = obstacle
        else:
            plan.runs.append(str(path))
            plan.beside |= {str(path): list(map(str, beside))} if beside else {}
    going = set(map(Path, plan.runs))
    staying = (sweep for sweep in sweeps if sweep.path not in plan.sweeps)
    plan.thinned = [sweep.path for sweep in staying if not going.isdisjoint(run_files(sweep))]
    return plan


def delete(plan: Deletion, on_progress: Callable[[int, int], None] | None = None) -> Deletion:
    """Carry out a plan, and say what went. Whatever has come into use since then stays."""
    done = Deletion(shared=plan.shared, refused=dict(plan.refused), thinned=plan.thinned)
    with contextlib.ExitStack() as held:
        for sweep in plan.sweeps:  # Held throughout, so that none starts while its runs go.
            held.callback(Claim.take(Path(sweep)).release)
        for number, run in enumerate(plan.runs, 1):
            try:
                _delete_run(Path(run), list(map(Path, plan.beside.get(run, ()))))
            except (InputError, OSError) as error:
                done.refused[run] = getattr(error, "strerror", None) or str(error)
            else:
                done.runs.append(run)
                done.beside |= {run: plan.beside[run]} if run in plan.beside else {}
            if on_progress is not None:
                on_progress(number, len(plan.runs))
        for sweep in plan.sweeps:
            Path(sweep).unlink(missing_ok=True)
            done.sweeps.append(sweep)
    return done


def _delete_run(path: Path, beside: list[Path]) -> None:
    claim = Claim.take(path)
    try:
        if obstacle := _blame_at_work(beside):
            raise InputError(obstacle)
        # The run goes last, so that whatever a failure leaves can still be found by it.
        for each in beside:
            if each.is_dir() and not each.is_symlink():
                shutil.rmtree(each)
            else:
                each.unlink(missing_ok=True)
        leftovers = [Path(f"{path}{ending}") for ending in _LEFTOVERS]
        for each in (claimed_draft(path), *leftovers, path):
            each.unlink(missing_ok=True)
    finally:
        claim.release()


def _obstacle(path: Path, beside: list[Path], in_a_live_sweep: bool) -> str | None:
    if path.suffix != SUFFIX:
        return f"its name does not end in {SUFFIX}"
    if path.parent.resolve().is_relative_to(BUNDLED.resolve()):
        return "it comes with terrarium-tui"
    if in_a_live_sweep:
        return "its sweep is running"
    return "it is running" if is_claimed(path) else _blame_at_work(beside)


def _blame_at_work(beside: list[Path]) -> str | None:
    at_work = any(each.is_dir() and is_claimed(each / "record.json") for each in beside)
    return "a blame of it is running" if at_work else None


def _by_owner(folders: Iterable[Path], name: re.Pattern[str]) -> dict[str, list[Path]]:
    found = defaultdict(list)
    for path in sorted(path for folder in folders for path in folder.glob("*")):
        if match := name.fullmatch(path.name):
            found[match[1]].append(path)
    return found


def _is_blame_of(folder: Path, run: Summary) -> bool:
    """A folder's name holds only the start of a long id, so its forks have the last word."""
    forks = filter(None, map(_summary, folder.glob(f"*{SUFFIX}")))
    return next((fork.parent == run.id for fork in forks), slug(run.id, 49) == slug(run.id, 48))


def _summary(path: Path) -> Summary | None:
    """Null for a damaged file, which can be deleted all the same."""
    with contextlib.suppress(InputError), RunReader(path) as run:
        return run.summary()
    return None
