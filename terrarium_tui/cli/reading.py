"""Commands that read runs."""

from __future__ import annotations

import sys

import click

from terrarium_core.errors import counted
from terrarium_tui.cli.options import (
    json_option,
    library,
    runs_dir_option,
    trust_option,
    where_option,
    with_consent,
)
from terrarium_tui.cli.output import print_findings, print_json, print_summary, print_table, say


@click.command()
@where_option
@click.option("--sort", metavar="FIELD", help="Such as score, or -score for the highest first.")
@click.option("--all", "archived", is_flag=True, help="Archived runs too.")
@json_option
@runs_dir_option
def ls(where: str, sort: str | None, archived: bool, as_json: bool) -> None:
    """List runs, newest first."""
    from terrarium_tui.text.listing import listed_runs
    from terrarium_tui.text.names import run_title

    listing = library().listing()
    for problem in listing.problems:
        say(f"skipped: {problem}", err=True)
    runs = listed_runs(listing.runs, where, sort, archived=archived)
    if as_json:
        print_json([each.run.as_json() for each in runs])
    elif not listing.runs:
        say(f"No runs in {library().folder}. Try: terrarium-tui demo")
    elif not runs:
        say("No run fits." + " --all lists the archived ones too." * (not archived))
    else:
        columns = {"status": "status", "score": "score", "played by": "model", "events": "events"}
        columns |= {"age": "age", "parent": "parent"}
        held = {"tags": "tag", "labels": "labels", "scans": "scans"}
        columns |= {k: name for k, name in held.items() if any(e[name].text for e in runs)}
        rows = (
            (e.run.id, run_title(e.run, named=False), *(e[name].text for name in columns.values()))
            for e in runs
        )
        print_table(("run", "condition", *columns), rows, limit=100)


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
