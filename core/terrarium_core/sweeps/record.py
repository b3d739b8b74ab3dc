"""A sweep's own small file: its grid and its progress. Results are only ever in the run files."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from terrarium_core.errors import InputError
from terrarium_core.log.claim import is_claimed, send
from terrarium_core.log.format import SUFFIX as RUN_SUFFIX
from terrarium_core.log.summary import Status
from terrarium_core.paths import exists, typed_path, write_whole
from terrarium_core.runs.library import Library
from terrarium_core.world.benchmark import Figure

SUFFIX = ".sweep"
TASK_KEYS = ("task", "config")
"""The labels that say which task a run played."""
MAX_RUNS = 100_000
ARM = "arm"
"""The key whose values tell twins apart."""
SUITE, INJECTION = "suite", "injection"
CASE_KEYS = (SUITE, "task", INJECTION, ARM)
"""Together they name one of a world's own cases."""


class Condition(Struct, frozen=True, omit_defaults=True):
    """One value on each axis. With ``problem`` set, those values make no valid config."""

    labels: dict[str, str]
    stem: Annotated[str, Meta(pattern=r"^[a-z0-9-]+$")]
    problem: str | None = None
    runs: tuple[str, ...] = ()
    """An import names its runs, since its conditions need not have equally many."""

    def run_id(self, seed: int, repeat: int = 1) -> str:
        return f"{self.stem}-s{seed}" + f"-r{repeat}" * (repeat > 1)


class Sweep(Struct, kw_only=True):
    id: str
    name: str
    seeds: Annotated[list[int], Meta(min_length=1)]
    conditions: list[Condition]
    repeats: Annotated[int, Meta(ge=1)] = 1
    path: str = ""
    status: Status = "running"
    live: bool = True
    reason: str | None = None
    started: float = 0.0
    seconds: float | None = 0.0
    total: int = 0
    done: int = 0
    """Runs that have ended, including the ``failed`` ones."""

    failed: int = 0
    tokens: int | None = 0
    estimated: int = 0
    """How many of the tokens are estimates."""
    seconds_left: float | None = None
    waiting: str | None = None
    notes: list[str] = []
    errors: dict[str, str] = {}
    """Why a run has no file, or no whole one, by its id."""
    archived: bool = False

    figures: list[Figure] = []
    """The columns of its table, if it is over a world's own cases."""

    @property
    def places(self) -> list[tuple[int, int]]:
        """The seed and the repeat of each of a condition's runs."""
        return [(seed, repeat) for seed in self.seeds for repeat in range(1, self.repeats + 1)]

    def run_labels(self) -> dict[str, dict[str, str]]:
        """Each run's id, with the labels that hold for it in every condition that has it."""
        found: dict[str, dict[str, str]] = {}
        places = self.places
        for condition in self.conditions:
            for name in condition.runs or (condition.run_id(*place) for place in places):
                earlier = found.setdefault(name, labels := condition.labels)
                if earlier is not labels:
                    found[name] = {k: v for k, v in earlier.items() if labels.get(k) == v}
        return found


def short_key(key: str) -> str:
    """``communication_network.topology`` as ``topology``."""
    return key.rpartition(".")[2] if not key.rpartition(".")[2].isdecimal() else key


def key_names(keys: Sequence[str]) -> dict[str, str]:
    """Short names, where they still tell the keys apart."""
    short = [short_key(key) for key in keys]
    return {
        key: name if short.count(name) == 1 else key for key, name in zip(keys, short, strict=True)
    }


def sweeps_folder(library: Library) -> Path:
    return library.folder / "sweeps"


def sweep_path(library: Library, sweep_id: str) -> Path:
    return sweeps_folder(library) / f"{sweep_id}{SUFFIX}"


def read_sweep(path: Path) -> Sweep:
    # The worker's last write comes before it lets go, so look at the claim first.
    claimed = is_claimed(path)
    try:
        sweep = msgspec.json.decode(path.read_bytes(), type=Sweep)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error
    except msgspec.MsgspecError as error:
        raise InputError(f"{path} is damaged or not a sweep file: {error}") from error
    if len(sweep.seeds) * sweep.repeats * len(sweep.conditions) > MAX_RUNS:
        raise InputError(f"{path} lists more than the limit of {MAX_RUNS:,} runs")
    if sweep.live and not claimed:
        sweep.live, sweep.status = False, "interrupted"
    sweep.path = str(path)
    return sweep


def write_sweep(path: Path, sweep: Sweep) -> None:
    write_whole(path, msgspec.json.encode(sweep))


def sweep_paths(library: Library) -> list[Path]:
    """Newest first."""
    written = {}
    for path in sweeps_folder(library).glob(f"*{SUFFIX}"):
        with contextlib.suppress(OSError):  # It has been deleted since.
            written[path] = path.stat().st_mtime_ns
    return sorted(written, key=written.__getitem__, reverse=True)


def find_sweep(library: Library, reference: str | Path, *, or_runs: bool = True) -> Path | None:
    """A sweep by its path or its id, or the newest of a name as ``NAME`` or ``NAME-sweep``.

    Where runs would do too, a bare name gives way to ``last``, a run's id, and a file or folder.
    """
    text = str(reference)
    if text.endswith(SUFFIX) and (path := typed_path(text)).is_file():
        return path.absolute()
    word, paths = text.strip().lower(), sweep_paths(library)
    if not word or not paths:
        return None
    if not (or_runs and _means_runs(library, text)) and (named := _newest_named(word, paths)):
        return named
    if word.endswith("-sweep") and (named := _newest_named(word.removesuffix("-sweep"), paths)):
        return named
    return next((p for p in paths if "-sweep" in word and p.stem.startswith(word)), None)


def _means_runs(library: Library, text: str) -> bool:
    if text.lower() == "last" or exists(library.path_of(text)):
        return True
    if not exists(path := typed_path(text)):
        return False
    return path.is_file() or any(path.glob(f"*{RUN_SUFFIX}"))


def _newest_named(name: str, paths: list[Path]) -> Path | None:
    """By when it was last played, since archiving or copying a sweep changes its file's time."""
    found = []
    for path in paths:
        begins_its_id = path.stem.rpartition("-sweep-")[0] == name
        # A damaged sweep of this name is reported, or an older one would stand in for it.
        with contextlib.suppress(*([] if begins_its_id else [InputError])):
            sweep = read_sweep(path)
            if (exact := sweep.name.lower() == name) or begins_its_id:
                found.append((exact, not sweep.archived, sweep.started, path))
    return max(found)[-1] if found else None


def ask_to_stop(path: Path) -> None:
    if not is_claimed(path):
        raise InputError(f"sweep {path.stem} is not running")
    send(path, "stop")
