"""Printing results, for people and as JSON."""

from __future__ import annotations

import contextlib
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click

from terrarium_core.errors import EXIT_UNFINISHED
from terrarium_tui.text.display import display
from terrarium_tui.text.summary import summary_facts

if TYPE_CHECKING:
    from terrarium_core.log.findings import Finding
    from terrarium_core.log.summary import Summary


def print_json(value: Any, indent: int | None = 2) -> None:
    """Everything beyond ASCII is escaped, so the output is safe on a terminal too."""
    text = json.dumps(value, indent=indent if sys.stdout.isatty() else None, default=repr)
    sys.stdout.write(text.replace("\x7f", "\\u007f") + "\n")


def say(text: object = "", *, err: bool = False) -> None:
    click.echo(display(text), err=err)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], limit: int = 60) -> None:
    """Plain aligned columns. Rich's tables would take seconds over thousands of rows."""
    from rich.cells import cell_len

    cells = [[display(cell, limit, one_line=True) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    lines = [
        "  ".join(c + " " * (w - cell_len(c)) for c, w in zip(row, widths, strict=True)).rstrip()
        for row in cells
    ]
    click.echo("\n".join([click.style(lines[0], bold=True), *lines[1:]]))


@contextlib.contextmanager
def progress_bar() -> Iterator[Callable[[int, int, str], None] | None]:
    """Yields what shows ``(done, total, text)``, or nothing where there is no terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

    words = TextColumn("{task.description}", markup=False)
    progress = Progress(
        BarColumn(20), MofNCompleteColumn(), words, console=Console(stderr=True), transient=True
    )
    task = progress.add_task("")

    def show(done: int, total: int, text: str) -> None:
        description = display(text, 200, one_line=True)
        progress.update(task, completed=done, total=total, description=description)
        # Not before now, or a line that is printed ahead of the work would land on the bar.
        with contextlib.suppress(OSError):
            progress.start()

    try:
        yield show
    finally:
        with contextlib.suppress(OSError):  # The terminal may be gone by now.
            progress.stop()


@contextlib.contextmanager
def counting_bar(text: str = "") -> Iterator[Callable[[int, int], None]]:
    """Yields what shows ``(done, total)`` beside a text that stays the same."""
    with progress_bar() as show:
        yield lambda done, total: show(done, total, text) if show else None


def print_summary(summary: Summary, as_json: bool) -> None:
    from terrarium_tui.text.names import run_title

    if as_json:
        print_json(summary.as_json())
        return
    click.secho(f"{display(summary.id, one_line=True)}  {summary.status}", bold=True)
    condition = [("condition", run_title(summary))] if summary.labels else []
    _print_facts([*condition, *summary_facts(summary)])


def print_findings(findings: list[Finding]) -> None:
    """Tags are left out, since the summary has those that still stand."""
    if findings := [each for each in findings if each.kind != "tag"]:
        from terrarium_tui.text.events import finding_text

        _print_facts((each.kind, finding_text(each)) for each in findings)


def _print_facts(facts: Iterable[tuple[str, str]]) -> None:
    for label, text in facts:
        name = click.style(f"{display(label, 10, one_line=True):<10}", dim=True)
        click.echo(f"  {name} {display(text, 2000, one_line=True)}")


def exit_status(summary: Summary) -> int:
    """0 and 1 are for runs that finished, and say how. No result is ever taken for either."""
    if summary.status in ("failed", "interrupted"):
        return 3
    if summary.status != "finished" or summary.verdict == "UNDETERMINED":
        return EXIT_UNFINISHED
    return 1 if summary.verdict == "FAIL" else 0
