"""Reports and tables of runs, for other people and other tools."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO, get_args

from terrarium_core.errors import InputError, unknown
from terrarium_core.log.format import SUFFIX
from terrarium_core.log.summary import Summary
from terrarium_core.paths import require_suffix, typed_path
from terrarium_core.runs.library import Library
from terrarium_core.sweeps import record
from terrarium_core.sweeps.grouping import gathered_results
from terrarium_core.sweeps.results import Results
from terrarium_tui.api.runs import Folder, RunLike, show
from terrarium_tui.api.sweeps import show_sweep
from terrarium_tui.reports.rows import (
    Format,
    Table,
    default_format,
    table_rows,
    write_csv,
    write_jsonl,
)

Subject = RunLike | Results | Sequence[RunLike | Results]
"""A run, a sweep, or several of either."""


def rows(
    subject: Subject, table: Table = "runs", *, runs_dir: Folder = None
) -> list[dict[str, Any]]:
    """Rows that ``pandas.DataFrame`` takes as they are."""
    return list(stream_rows(subject, table, runs_dir))


def export(
    subject: Subject,
    output: str | Path,
    table: Table = "runs",
    *,
    format: Format | None = None,
    runs_dir: Folder = None,
) -> int:
    """Write a table, in the format that the file's name suggests, and return its number of rows."""
    path = typed_path(output)
    named, format = format, format or default_format(table, path.suffix)
    if format not in get_args(Format):
        raise InputError(unknown("format", format, get_args(Format)))
    found = stream_rows(subject, table, runs_dir)
    # Excel reads UTF-8 only after a byte-order mark.
    with _writing(path, "utf-8-sig" if format == "csv" else "utf-8") as file:
        if named is None:
            require_suffix(path, (".csv", ".jsonl", ".ndjson", ".json"), ", or name the format")
        return write_csv(found, file) if format == "csv" else write_jsonl(found, file)


def report(subject: Subject, output: str | Path | None = None, *, runs_dir: Folder = None) -> Path:
    """Write one HTML file: a run's replay, two runs side by side, or the statistics of more."""
    from terrarium_tui.reports.page import report_page

    name, page = report_page(select(subject, runs_dir))
    path = typed_path(output or ".")
    path = path / f"{name}.html" if path.is_dir() else path
    with _writing(path, "utf-8") as file:
        require_suffix(path, (".html", ".htm"))
        file.write(page)
    return path.absolute()


def stream_rows(subject: Subject, table: Table, runs_dir: Folder) -> Iterator[dict[str, Any]]:
    if table not in get_args(Table):
        raise InputError(unknown("table", table, get_args(Table)))
    chosen = select(subject, runs_dir)
    return table_rows(table, chosen if isinstance(chosen, Results) else gathered_results(chosen))


def runs_of(subject: Subject, runs_dir: Folder) -> list[Summary]:
    chosen = select(subject, runs_dir)
    return chosen.summaries if isinstance(chosen, Results) else chosen


def select(subject: Subject, runs_dir: Folder) -> Results | list[Summary]:
    """One sweep keeps its grid. Anything else is a list of runs."""
    items = [subject] if isinstance(subject, str | Path | Summary | Results) else subject
    found = [_resolve(item, runs_dir) for item in items]
    if len(found) == 1 and isinstance(found[0], Results):
        return found[0]
    runs: list[Summary] = []
    for each in found:
        runs += [each] if isinstance(each, Summary) else each.summaries
    if not runs:
        raise InputError("there are no runs to report on")
    return list({run.path: run for run in runs}.values())


def _resolve(item: RunLike | Results, runs_dir: Folder) -> Results | Summary:
    if isinstance(item, Results):
        return item
    path = None if isinstance(item, Summary) else record.find_sweep(Library(runs_dir), item)
    return show_sweep(path) if path else show(item, runs_dir=runs_dir)


@contextlib.contextmanager
def _writing(path: Path, encoding: str) -> Iterator[TextIO]:
    """An earlier file is replaced only by a whole new one."""
    if path.suffix.lower() in (SUFFIX, record.SUFFIX):
        raise InputError(f"{path}: that is the name of a run or a sweep; choose another")
    device = path.exists() and not path.is_file()
    draft = path if device else path.resolve().with_name(f".{path.name[:100]}.{os.getpid()}")
    try:
        with draft.open("w", encoding=encoding, newline="") as file:
            yield file
        if not device:
            draft.replace(path.resolve())
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
    finally:
        if not device:
            with contextlib.suppress(OSError):
                draft.unlink()
