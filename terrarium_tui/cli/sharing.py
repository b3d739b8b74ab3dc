"""Commands that put runs in forms to share."""

from __future__ import annotations

import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from terrarium_core.errors import InputError, counted
from terrarium_tui.cli.options import json_option, library, runs_dir_option
from terrarium_tui.cli.output import print_json, say
from terrarium_tui.text.display import display

if TYPE_CHECKING:
    from terrarium_core.sweeps.charts import Chart
    from terrarium_tui.reports.rows import Format, Table

TABLES = (
    "runs",
    "events",
    "posts",
    "tool_calls",
    "messages",
    "criteria",
    "conditions",
    "differences",
    "interactions",
)

runs_argument = click.argument("runs", nargs=-1, required=True, metavar="RUN...")


@click.command()
@runs_argument
@click.option("-o", "--output", type=click.Path(path_type=Path), help="Default: ID.html, here.")
@json_option
@runs_dir_option
def report(runs: tuple[str, ...], output: Path | None, as_json: bool) -> None:
    """Write one self-contained HTML file for a run, a pair or a sweep."""
    from terrarium_tui import api

    path = api.report(runs, output, runs_dir=library().folder)
    if as_json:
        print_json({"path": str(path)})
    else:
        say(path)


@click.command(context_settings={"token_normalize_func": lambda word: word.replace("_", "-")})
@runs_argument
@click.option(
    "--table",
    type=click.Choice(TABLES, case_sensitive=False),
    help="Default: runs; in Markdown and LaTeX, conditions.",
)
@click.option(
    "--format",
    type=click.Choice(("csv", "jsonl", "markdown", "latex"), case_sensitive=False),
    help="Default: by the file's name, or else csv; for messages, jsonl.",
)
@click.option("--metric", multiple=True, help="Give the estimates of this metric. Repeatable.")
@click.option("-o", "--output", type=click.Path(path_type=Path), help="Default: standard output.")
@json_option
@runs_dir_option
def export(
    runs: tuple[str, ...],
    table: Table | None,
    format: Format | None,
    metric: tuple[str, ...],
    output: Path | None,
    as_json: bool,
) -> None:
    """Write a table of runs or a sweep as CSV, JSON Lines, Markdown or LaTeX."""
    from terrarium_tui.api import sharing
    from terrarium_tui.reports.rows import default_format

    folder = library().folder
    if output is not None and output != Path("-"):
        written = sharing.export(runs, output, table, format=format, metric=metric, runs_dir=folder)
        if as_json:
            print_json({"path": str(output.absolute()), "rows": written})
        else:
            say(f"{output.absolute()}: {counted(written, 'row')}")
        return
    if as_json and format not in (None, "jsonl"):
        raise InputError("--json prints JSON Lines; for another format, leave it out or use -o")
    format = "jsonl" if as_json else format or default_format(table)
    if not sys.stdout.isatty() and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # A table must lose no character to the locale.
    clean = display if sys.stdout.isatty() else str
    sharing.write_table(sharing.results_of(runs, folder), sys.stdout, table, format, metric, clean)


def _inches(_: click.Context, __: click.Parameter, text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    try:
        width, height = map(float, text.lower().replace("×", "x").split("x"))
    except ValueError:
        raise click.BadParameter("should be a width and a height, such as 5.5x3") from None
    return width, height


@click.command()
@runs_argument
@click.option(
    "-o", "--output", type=click.Path(path_type=Path), required=True, help="A .svg, .pdf or .png."
)
@click.option("--metric", multiple=True, help="Draw this metric. Repeatable.")
@click.option("--by", metavar="KEY", help='The varied key on the axis, or "round" for spread.')
@click.option("--overlay", metavar="KEY", help="The key whose values share a chart. Default: arm.")
@click.option("--average", metavar="KEY", multiple=True, help="Average over this key. Repeatable.")
@click.option("--title", default="", help="A title above the figure.")
@click.option("--size", metavar="WxH", callback=_inches, help="In inches, such as 5.5x3.")
@click.option("--caption/--no-caption", default=True, help="Say under it what is drawn.")
@json_option
@runs_dir_option
def plot(runs: tuple[str, ...], output: Path, as_json: bool, **how: Any) -> None:
    """Draw a sweep's means with their intervals, or an attack's spread over rounds."""
    import msgspec

    from terrarium_tui import api
    from terrarium_tui.reports.worded import caption_of

    drawn: list[Chart] = []
    path = api.plot(runs, output, runs_dir=library().folder, on_chart=drawn.append, **how)
    if as_json:
        print_json(
            {"path": str(path), "caption": caption_of(drawn[0]), **msgspec.to_builtins(drawn[0])}
        )
    else:
        say(path)
        say(caption_of(drawn[0]), err=True)
