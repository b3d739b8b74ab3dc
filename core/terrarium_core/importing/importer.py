"""Importing files: everything is read and checked before anything is stored."""

from __future__ import annotations

import contextlib
import secrets
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from terrarium_core.errors import InputError, RunError
from terrarium_core.importing import inspect_logs
from terrarium_core.importing.files import documents, read_bytes
from terrarium_core.importing.grid import file_name, plan_import
from terrarium_core.importing.run_files import Entry, write_run
from terrarium_core.importing.transcripts import Transcript, read_transcript, records
from terrarium_core.log.claim import Claim, is_claimed
from terrarium_core.log.reader import RunReader
from terrarium_core.models.json_values import storable
from terrarium_core.runs.library import Library
from terrarium_core.sweeps.record import MAX_RUNS, Sweep, sweep_path, write_sweep

MAX_TOTAL_BYTES = 2**30
Progress = Callable[[int, int], None]
"""Is told how many new runs are written, and how many there are to write."""


def import_files(
    paths: Sequence[Path],
    library: Library,
    *,
    name: str | None = None,
    model: str | None = None,
    score: str | None = None,
    on_progress: Progress | None = None,
) -> Path:
    """Store the transcripts that the library lacks, and return the path of their sweep."""
    if not paths:
        raise InputError("there is no file to import")
    paths = list({path.resolve(): path for path in paths}.values())
    notes: list[str] = []
    transcripts = _read(paths, model, score, notes)
    sweep, entries = plan_import(transcripts, storable(name) or file_name(paths[0]), notes)
    library.make_folder()
    try:
        return _store(sweep, entries, library, on_progress)
    except OSError as error:
        raise RunError(f"cannot write in {library.folder}: {error.strerror}") from error


def _read(
    paths: Sequence[Path], model: str | None, score: str | None, notes: list[str]
) -> list[Transcript]:
    transcripts: list[Transcript] = []
    first_with: dict[tuple[str, ...], Path] = {}
    size = 0
    for path in paths:
        data = read_bytes(path)
        if (size := size + len(data)) > MAX_TOTAL_BYTES:
            raise InputError(f"{path}: with it, the files are past the limit of 1 GiB in all")
        is_log = data.startswith(inspect_logs.ZIP_MARK)
        values = []
        for value in () if is_log else documents(path, data):
            values.append(value)
            _check_count(path, len(values))
        if is_log or (len(values) == 1 and inspect_logs.is_json_log(values[0][1])):
            found = inspect_logs.read_log(path, data, score, notes)
        else:
            listed = []
            for record in records(path, values):
                listed.append(record)
                _check_count(path, len(transcripts) + len(listed))
            found = [read_transcript(path, *each, score, model) for each in listed]
        if not any(each.messages for each in found):
            raise InputError(f"{path}: it holds no messages")
        twin = first_with.setdefault(tuple(each.content for each in found), path)
        if twin != path and len(found) > 1:
            notes.append(f"{path.name} holds the same as {twin.name}, which is imported once.")
            continue
        transcripts += found
        _check_count(path, len(transcripts))
    if all(each.score is None for each in transcripts):
        if score is not None:
            raise InputError(f"{paths[0]}: no transcript has a score named {score!r}")
        # Further scores are stored with the main one, so they would be lost.
        if further := dict.fromkeys(name for each in transcripts for name in each.further_scores):
            raise InputError(
                f"{paths[0]}: its scores are {', '.join(further)[:200]}; "
                "say which is the main one with --score NAME"
            )
    return transcripts


def _check_count(path: Path, count: int) -> None:
    if count > MAX_RUNS:
        raise InputError(f"{path}: an import takes at most {MAX_RUNS:,} transcripts")


def _store(
    sweep: Sweep, entries: list[Entry], library: Library, on_progress: Progress | None
) -> Path:
    """Runs are written aside and moved in together. One that is there stays, with its findings."""
    stored = set(library.ids())
    for entry in entries:
        if entry.id in stored:
            with RunReader(library.path_of(entry.id)) as run:
                run.summary()  # A damaged file is named, or its run would be missing in silence.
    new = [entry for entry in entries if entry.id not in stored]
    path = sweep_path(library, sweep.id)
    with _folder_aside(library) as aside, contextlib.ExitStack() as undo:
        summaries = []
        for entry in new:
            summaries.append(write_run(Path(aside, entry.id), entry))
            if on_progress is not None:
                on_progress(len(summaries), len(new))
        for summary in summaries:
            if not (target := library.path_of(summary.id)).exists():
                undo.callback(target.unlink, missing_ok=True)
                Path(aside, summary.id).replace(target)
                library.remember(summary)
        path.parent.mkdir(exist_ok=True)
        write_sweep(path, sweep)
        undo.pop_all()
    return path


@contextlib.contextmanager
def _folder_aside(library: Library) -> Iterator[Path]:
    """It is claimed while in use, so the next import can clear away one that a kill left."""
    for left in library.folder.glob(".import-*"):
        if left.is_dir() and not is_claimed(left):
            shutil.rmtree(left, ignore_errors=True)
            left.with_suffix(".worker").unlink(missing_ok=True)
    claim = Claim.take(folder := library.folder / f".import-{secrets.token_hex(8)}")
    try:
        folder.mkdir()
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        claim.release()
