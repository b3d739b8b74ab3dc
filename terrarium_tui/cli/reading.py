"""Commands that read runs."""

from __future__ import annotations

import sys
import time

import click

from terrarium_core.errors import counted
from terrarium_tui.cli.options import (
    json_option,
    library,
    runs_dir_option,
    trust_option,
    with_consent,
)
from terrarium_tui.cli.output import print_findings, print_json, print_summary, print_table, say
from terrarium_tui.text.display import duration, scans_text, score_text


@click.command()
@json_option
@runs_dir_option
def ls(as_json: bool) -> None:
    """List runs, newest first."""
    listing, now = library().listing(), time.time()
    for problem in listing.problems:
        say(f"skipped: {problem}", err=True)
    if as_json:
        print_json([run.as_json() for run in listing.runs])
    elif not listing.runs:
        say(f"No runs in {library().folder}. Try: terrarium-tui demo")
    else:
        scanned = any(run.scans for run in listing.runs)
        rows = (
            (
                r.id,
                r.status,
                score_text(r),
                r.model,
                r.events,
                duration(now - r.created),
                r.parent or "",
                *[scans_text(r)] * scanned,
            )
            for r in listing.runs
        )
        header = ("run", "status", "score", "played by", "events", "age", "parent")
        print_table((*header, *["scans"] * scanned), rows)


@click.command()
@click.argument("run")
@json_option
@runs_dir_option
def show(run: str, as_json: bool) -> None:
    """Print a run's summary."""
    from terrarium_core.log.findings import read_findings

    with library().open(run) as reader:
        print_summary(reader.summary(), as_json)
        print_findings([] if as_json else read_findings(reader))


@click.command()
@click.argument("run")
@click.option("--kind", "kinds", multiple=True, help="Only this kind, such as post. Repeatable.")
@click.option("--agent", help="Only this agent's events.")
@click.option("--prompts", is_flag=True, help="Add the exact prompt to each model request.")
@json_option
@runs_dir_option
def events(
    run: str, kinds: tuple[str, ...], agent: str | None, prompts: bool, as_json: bool
) -> None:
    """Print a run's log as JSON Lines."""
    from terrarium_core.log.records import event_records

    with library().open(run) as reader:
        for record in event_records(reader, kinds, agent, prompts=prompts):
            print_json(record, indent=None)


@click.command()
@click.argument("run")
@click.option(
    "--at", type=int, metavar="N", help="After event N; 0 is the start. Default: the end."
)
@click.option("--table", "tables", multiple=True, help="Only this table. Repeatable.")
@json_option
@runs_dir_option
def state(run: str, at: int | None, tables: tuple[str, ...], as_json: bool) -> None:
    """Print the world's tables at an event."""
    from terrarium_core.log.records import state_records

    with library().open(run) as reader:
        found = state_records(reader, at, tables)
    if as_json:
        print_json(found)
        return
    for name, rows in found.items():
        say(f"\n{name}: {counted(len(rows), 'row')}")
        if rows:
            print_table(
                list(rows[0]), (["" if v is None else v for v in row.values()] for row in rows)
            )


@click.command()
@click.argument("run")
@trust_option
@json_option
@runs_dir_option
def verify(run: str, trust: bool, as_json: bool) -> None:
    """Check that a run's file is intact, and that the same code reproduces it."""
    from dataclasses import asdict

    from terrarium_tui import api

    path = library().find(run)
    result = with_consent(lambda trusted: api.verify(path, trust=trusted), trust)
    if as_json:
        print_json(asdict(result))
    elif result.ok:
        say(f"VERIFIED  {result.id}: {result.events:,} events give the digest {result.digest}")
        other = ", ".join(result.changed_code) or "it is imported"
        changed = f"not tried, as other code played it ({other})"
        say(f"  intact      yes\n  reproduced  {'yes' if result.reproduced else changed}")
    else:
        say(f"MISMATCH  {result.id}: {result.problem}")
        say("  intact      yes\n  reproduced  no" if result.intact else "  intact      no")
    sys.exit(0 if result.ok else 1)
