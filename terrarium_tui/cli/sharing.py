"""Commands that put runs in forms to share."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from terrarium_core.errors import InputError, counted
from terrarium_tui.cli.options import json_option, library, runs_dir_option
from terrarium_tui.cli.output import print_json, say
from terrarium_tui.text.display import display

if TYPE_CHECKING:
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
@click.option("--table", type=click.Choice(TABLES, case_sensitive=False), default="runs")
@click.option(
    "--format",
    type=click.Choice(("csv", "jsonl"), case_sensitive=False),
    help="Default: by the file's name, or else csv; for messages, jsonl.",
)
@click.option("-o", "--output", type=click.Path(path_type=Path), help="Default: standard output.")
@json_option
@runs_dir_option
def export(
    runs: tuple[str, ...], table: Table, format: Format | None, output: Path | None, as_json: bool
) -> None:
    """Write runs, events, posts, calls or messages as CSV or JSON Lines. RUN may be a sweep."""
    from terrarium_tui.api import sharing
    from terrarium_tui.reports.rows import default_format, write_csv, write_jsonl

    folder = library().folder
    if output is not None and output != Path("-"):
        written = sharing.export(runs, output, table, format=format, runs_dir=folder)
        if as_json:
            print_json({"path": str(output.absolute()), "rows": written})
        else:
            say(f"{output.absolute()}: {counted(written, 'row')}")
    elif as_json and format == "csv":
        raise InputError("--json prints JSON Lines; for CSV, leave it out or name a file with -o")
    elif as_json or (format or default_format(table)) == "jsonl":
        write_jsonl(sharing.stream_rows(runs, table, folder), sys.stdout)
    else:
        clean = display if sys.stdout.isatty() else str
        write_csv(sharing.stream_rows(runs, table, folder), sys.stdout, clean)
