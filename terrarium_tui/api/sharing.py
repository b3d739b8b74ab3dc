"""Reports, figures and tables of runs, for other people and other tools."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeVar, get_args

from terrarium_core.errors import InputError, unknown
from terrarium_core.log.format import SUFFIX
from terrarium_core.log.summary import Summary
from terrarium_core.paths import replacing, require_suffix, typed_path
from terrarium_core.runs.library import Library, UnknownRun
from terrarium_core.sweeps import record
from terrarium_core.sweeps.grouping import gathered_results
from terrarium_core.sweeps.results import Results
from terrarium_tui.api.runs import Folder, RunLike, show
from terrarium_tui.api.sweeps import show_sweep
from terrarium_tui.reports.rows import (
    BY_SUFFIX,
    Format,
    Table,
    default_format,
    table_rows,
    write_csv,
    write_jsonl,
)
from terrarium_tui.reports.typeset import latex, markdown
from terrarium_tui.reports.worded import OF_ESTIMATES, worded_table

if TYPE_CHECKING:
    from terrarium_core.sweeps.charts import Chart

T = TypeVar("T")
Names = str | Sequence[str] | None
Subject = RunLike | Results | Sequence[RunLike | Results]
"""A run, a sweep, a folder of runs, or several of those."""


def rows(
    subject: Subject, table: Table = "runs", *, runs_dir: Folder = None
) -> list[dict[str, Any]]:
    """Rows that ``pandas.DataFrame`` takes as they are."""
    return list(table_rows(_one_of(Table, "table", table), results_of(subject, runs_dir)))


def export(
    subject: Subject,
    output: str | Path,
    table: Table | None = None,
    *,
    format: Format | None = None,
    metric: Names = (),
    runs_dir: Folder = None,
) -> int:
    """Write a table, in the format that the file's name suggests, and return its number of rows.

    The table is by default ``runs``, or ``conditions`` in Markdown and LaTeX.
    """
    path = typed_path(output)
    named, format = format, format or default_format(table, path.suffix)
    results = results_of(subject, runs_dir)
    # Excel reads UTF-8 only after a byte-order mark.
    with writing(path, "utf-8-sig" if format == "csv" else "utf-8") as file:
        if named is None:
            require_suffix(path, tuple(BY_SUFFIX), ", or name the format")
        return write_table(results, file, table, format, metric)


def write_table(
    results: Results,
    file: IO[str],
    table: Table | None,
    format: Format,
    metric: Names,
    clean: Callable[[str], str] = str,
) -> int:
    typeset = _one_of(Format, "format", format) in ("markdown", "latex")
    table = _one_of(Table, "table", table or ("conditions" if typeset else "runs"))
    metrics = [results.metric_named(name) for name in listed(metric)]
    if metrics and table not in OF_ESTIMATES:
        raise InputError(f"--metric is for the tables {', '.join(OF_ESTIMATES)}, and not {table}")
    if typeset:
        worded, notes = worded_table(table, results, metrics)
        file.write((markdown if format == "markdown" else latex)(worded, notes))
        return len(worded.rows)
    found = (row for row in table_rows(table, results) if not metrics or row["metric"] in metrics)
    return write_csv(found, file, clean) if format == "csv" else write_jsonl(found, file)


def plot(
    subject: Subject,
    output: str | Path,
    *,
    metric: Names = (),
    by: str | None = None,
    overlay: str | None = None,
    average: Names = (),
    title: str = "",
    size: tuple[float, float] | None = None,
    caption: bool = True,
    runs_dir: Folder = None,
    on_chart: Callable[[Chart], None] | None = None,
) -> Path:
    """Draw means with their intervals as SVG, PDF or PNG, by the file's name.

    ``by`` is a varied key, or ``round`` for an attack's spread. ``size`` is in inches.
    ``on_chart`` is given the points that were drawn.
    """
    from terrarium_core.sweeps.charts import chart_of

    try:
        from terrarium_tui.reports import figure
    except ModuleNotFoundError:
        raise InputError("plot needs the plots extra: pip install 'terrarium-tui[plots]'") from None

    path = typed_path(output)
    kind = path.suffix.lower().removeprefix(".")
    if kind not in figure.KINDS:
        raise InputError(f"{path}: a figure's name must end in .svg, .pdf or .png")
    results = results_of(subject, runs_dir)
    chart = chart_of(results, listed(metric), by, overlay, listed(average))
    drawn = figure.draw(chart, kind, title=title, size=size, caption=caption)
    with writing(path, None) as file:
        file.write(drawn)
    if on_chart is not None:
        on_chart(chart)
    return path.absolute()


def report(subject: Subject, output: str | Path | None = None, *, runs_dir: Folder = None) -> Path:
    """Write one HTML file: a run's replay, two runs side by side, or the statistics of more."""
    from terrarium_tui.reports.page import report_page

    name, page = report_page(select(subject, runs_dir))
    path = typed_path(output or ".")
    path = path / f"{name}.html" if path.is_dir() else path
    with writing(path, "utf-8") as file:
        require_suffix(path, (".html", ".htm"))
        file.write(page)
    return path.absolute()


def listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) and names else list(names or ())


def _one_of(choices: Any, noun: str, given: T) -> T:
    if given not in get_args(choices):
        raise InputError(unknown(noun, given, get_args(choices)))
    return given


def results_of(subject: Subject, runs_dir: Folder) -> Results:
    chosen = select(subject, runs_dir)
    return chosen if isinstance(chosen, Results) else gathered_results(chosen)


def runs_of(subject: Subject, runs_dir: Folder) -> list[Summary]:
    chosen = select(subject, runs_dir)
    return chosen.summaries if isinstance(chosen, Results) else chosen


def select(subject: Subject, runs_dir: Folder) -> Results | list[Summary]:
    """One sweep keeps its grid. Anything else is a list of runs."""
    items = [subject] if isinstance(subject, str | Path | Summary | Results) else subject
    found = [each for item in items for each in _resolve(item, runs_dir)]
    if len(found) == 1 and isinstance(found[0], Results):
        return found[0]
    runs: list[Summary] = []
    for each in found:
        runs += [each] if isinstance(each, Summary) else each.summaries
    if not runs:
        raise InputError("there are no runs to report on")
    return list({run.path: run for run in runs}.values())


def _resolve(item: RunLike | Results, runs_dir: Folder) -> Sequence[Results | Summary]:
    if isinstance(item, Results):
        return [item]
    if isinstance(item, Summary):
        return [show(item, runs_dir=runs_dir)]
    if path := record.find_sweep(Library(runs_dir), item):
        return [show_sweep(path)]
    # An unset variable in a script gives an empty name, which must not mean this folder.
    is_folder = bool(str(item)) and os.path.isdir(typed_path(item))  # noqa: PTH112
    if is_folder and (found := _in_folder(typed_path(item))):
        return found
    try:  # A folder with no runs may only share its name with a run, as "last" could.
        return [show(item, runs_dir=runs_dir)]
    except UnknownRun:
        if is_folder:
            raise InputError(f"there are no runs in the folder {item}") from None
        raise


def _in_folder(folder: Path) -> Sequence[Results | Summary]:
    """Its one sweep, or its runs if it has none."""
    library = Library(folder)
    if len(sweeps := record.sweep_paths(library)) > 1:
        raise InputError(f"{folder} holds {len(sweeps)} sweeps; name one, such as {sweeps[0]}")
    if sweeps:
        return [show_sweep(sweeps[0])]
    if (listing := library.listing()).problems:
        raise InputError(listing.problems[0])
    return listing.runs


@contextlib.contextmanager
def writing(path: Path, encoding: str | None) -> Iterator[IO[Any]]:
    """A file for text, or with no encoding for bytes. It replaces an earlier one only if whole."""
    if path.suffix.lower() in (SUFFIX, record.SUFFIX):
        raise InputError(f"{path}: that is the name of a run or a sweep; choose another")
    device = path.exists() and not path.is_file()
    try:
        with (
            contextlib.nullcontext(path) if device else replacing(path.resolve()) as draft,
            draft.open("w", encoding=encoding, newline="")
            if encoding
            else draft.open("wb") as file,
        ):
            yield file
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
