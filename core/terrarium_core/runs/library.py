"""The folder of runs: finding and listing them."""

from __future__ import annotations

import contextlib
import os
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

import msgspec

from terrarium_core.config.catalog import bundled_recordings
from terrarium_core.errors import InputError, unknown
from terrarium_core.log.format import SUFFIX
from terrarium_core.log.reader import RunReader
from terrarium_core.log.sqlite import require_sqlite
from terrarium_core.log.summary import Summary
from terrarium_core.paths import (
    data_folder,
    exists,
    replacing,
    typed_path,
)

CLOCK_SLACK_SECONDS = 0.02
"""A file's time comes from a coarser clock than a run's."""

_Index = dict[str, tuple[int, int, Summary]]
"""The modification time, size and summary of each run that has no worker, by file name."""


@dataclass(frozen=True)
class Listing:
    runs: list[Summary]
    """Newest first."""

    problems: list[str]
    """One message for each file that cannot be read."""


class UnknownRun(InputError):
    """No run has this name."""


class Library:
    def __init__(self, folder: Path | str | None = None) -> None:
        chosen = folder or os.environ.get("TERRARIUM_RUNS_DIR") or data_folder() / "runs"
        self.folder = typed_path(chosen).absolute()
        self._index_path = self.folder / ".index.json"
        self._index: _Index | None = None
        self._remembered: _Index = {}
        self._opened = time.time()
        self._unreadable: list[tuple[float, str]] = []
        """The latest time at which each unreadable file can have been made, and its problem."""

    def make_folder(self) -> None:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot make {self.folder}: {error.strerror}") from error

    def path_of(self, run_id: str) -> Path:
        return self.folder / f"{run_id}{SUFFIX}"

    def ids(self) -> list[str]:
        return [entry.name.removesuffix(SUFFIX) for entry in self._entries()]

    def find(self, reference: str | Path) -> Path:
        """A run by id, unique prefix, ``last``, path, or the name of a bundled recording."""
        text = str(reference)
        if text.lower() == "last":
            return self._newest()
        ids = self.ids()
        if text in ids:
            return self.path_of(text)
        if exists(path := typed_path(text)) and path.is_file():
            return path.absolute()
        matches = sorted(each for each in ids if text and each.lower().startswith(text.lower()))
        if len(matches) > 1:
            raise InputError(f"{text!r} begins {len(matches)} runs: {', '.join(matches[:6])}")
        if matches:
            return self.path_of(matches[0])
        recordings = bundled_recordings()
        if text.lower() not in recordings:
            raise UnknownRun(
                f"{unknown('run', text, [*ids[:200], *recordings])} (in {self.folder})"
            )
        return self.recording(recordings[text.lower()])

    def recording(self, bundled: Path) -> Path:
        """The user's own copy of it, since grades, scans and notes are written to a run's file."""
        if not (copy := self.folder / "recordings" / bundled.name).exists():
            try:
                copy.parent.mkdir(parents=True, exist_ok=True)
                with replacing(copy) as draft:
                    shutil.copyfile(bundled, draft)
            except OSError as error:
                raise InputError(f"cannot write {copy}: {error.strerror}") from error
        return copy

    def _newest(self) -> Path:
        runs = self.listing().runs
        created, problem = max(self._unreadable, default=(0.0, ""))
        if problem and (not runs or created >= runs[0].created):
            raise InputError(f"{problem}. It may be the last run; delete it, or name a run by id")
        if not runs:
            raise InputError(f"there are no runs in {self.folder}; try: terrarium-tui demo")
        return Path(runs[0].path)

    def open(self, reference: str | Path) -> RunReader:
        return RunReader(self.find(reference))

    def stamp(self) -> int:
        """Changes whenever a run or a worker comes or goes."""
        try:
            return self.folder.stat().st_mtime_ns
        except OSError:
            return 0

    def remember(self, summary: Summary) -> None:
        """Spare the next listing from opening a run that has just ended with this summary."""
        if summary.created < self._opened:
            return  # It was resumed, and may have tags and labels that its worker never read.
        with contextlib.suppress(OSError):
            stat = (path := self.path_of(summary.id)).stat()
            self._remembered[path.name] = (stat.st_mtime_ns, stat.st_size, summary)

    def listing(self) -> Listing:
        """Reads no transcripts, and opens only the files that changed since the last listing."""
        require_sqlite()
        known = self._read_index() if self._index is None else self._index
        index: _Index = {}
        runs, self._unreadable = [], []
        for entry in self._entries():
            try:
                stat = entry.stat()
                stamp = (stat.st_mtime_ns, stat.st_size)
                if (
                    (cached := self._remembered.pop(entry.name, None) or known.get(entry.name))
                    and cached[:2] == stamp
                    and not self._busy(entry)
                ):
                    summary = cached[2]
                else:
                    with RunReader(Path(entry.path)) as run:
                        summary = run.summary()
            except (InputError, OSError) as error:
                if (earlier := known.get(entry.name)) is not None:
                    index[entry.name] = earlier  # Its stamp is stale, but its date still holds.
                with contextlib.suppress(OSError):  # It has been deleted since.
                    touched = Path(entry.path).lstat().st_mtime + CLOCK_SLACK_SECONDS
                    self._unreadable.append(
                        (earlier[2].created if earlier else touched, str(error))
                    )
                continue
            summary.path = entry.path
            runs.append(summary)
            if not summary.live and not self._busy(entry):
                index[entry.name] = (*stamp, summary)
        if index != known:
            self._write_index(index)
        self._index = index
        problems = [problem for _, problem in self._unreadable]
        return Listing(sorted(runs, key=lambda run: run.created, reverse=True), problems)

    def _busy(self, entry: os.DirEntry[str]) -> bool:
        """Whether a worker has, or died with, this run, whose own file may then lag behind."""
        return f"{entry.name.removesuffix(SUFFIX)}.worker" in self._names

    def _entries(self) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(self.folder) as found:
                entries = list(found)
        except FileNotFoundError:
            entries = []
        except OSError as error:
            raise InputError(f"{self.folder}: cannot be listed: {error.strerror}") from error
        self._names = {entry.name for entry in entries}
        return [entry for entry in entries if entry.name.endswith(SUFFIX)]

    def _read_index(self) -> _Index:
        try:
            return msgspec.json.decode(self._index_path.read_bytes(), type=_Index)
        except (OSError, msgspec.MsgspecError):
            return {}

    def _write_index(self, index: _Index) -> None:
        # The index is only a cache, and the folder may be read-only.
        with contextlib.suppress(OSError), replacing(self._index_path) as draft:
            draft.write_bytes(msgspec.json.encode(index))
