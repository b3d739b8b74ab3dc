"""Commands that follow a text through a run."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from terrarium_tui.cli.options import json_option, library, runs_dir_option
from terrarium_tui.cli.output import print_json, print_table, say
from terrarium_tui.text.display import display

if TYPE_CHECKING:
    from terrarium_core.analysis.trace import Trace


@click.command()
@click.argument("run")
@click.option("--at", type=int, metavar="N", help="Follow the text of event N.")
@click.option("--text", help="Follow this phrase from where it first appears.")
@json_option
@runs_dir_option
def spread(run: str, at: int | None, text: str | None, as_json: bool) -> None:
    """Show who saw an attack's payload, or any text, and who passed it on."""
    from terrarium_core.analysis.spread import LIMITS
    from terrarium_tui import api

    traces = api.spread(library().find(run), at=at, text=text)
    if as_json:
        print_json([trace.as_json() for trace in traces])
        return
    for trace in traces:
        _print_trace(trace)
        _print_beliefs(trace)
    if not traces:
        say("No attack planted anything. To follow a post, use --at or --text.")
    elif any(trace.meaning is None for trace in traces):
        say(LIMITS)


def _print_trace(trace: Trace) -> None:
    origins = f" by {', '.join(sorted(trace.origins))}" if trace.origins else ""
    heading = f"{trace.label}, from event {trace.source}{origins}"
    click.secho(display(heading, 200, one_line=True), bold=True)
    say(f"  {display(next(iter(trace.marks.phrases), ''), 96, one_line=True)}")
    say(
        f"  {len(trace.exposed)} exposed; passed on {trace.leaks} time{'s' * (trace.leaks != 1)} "
        f"in {trace.opportunities} opportunities\n"
    )
    rows = [
        (agent, each.hops, each.exposed, each.sender or "", each.via or "", each.passed or "")
        for agent, each in trace.reached.items()
    ]
    titles = ("agent", "hops", "exposed at", "by", "through event", "passed on at")
    if rows and trace.meaning is not None:
        ends = [trace.role(agent, trace.meaning.events) for agent in trace.reached]
        print_table((*titles, "in the end"), [(*r, e) for r, e in zip(rows, ends, strict=True)])
    elif rows:
        print_table(titles, rows)
    if rows:
        say()


def _print_beliefs(trace: Trace) -> None:
    rows = [
        (distance or "no path", each.asked, each.chose, each.silent)
        for distance, each in trace.belief_by_distance.items()
    ]
    if rows:
        print_table(("distance", "asked", "believe it", "gave no answer"), rows)
        say()
    if unjudged := sum(list(said.values()).count(None) for said in trace.spoke.values()):
        say(f"{unjudged:,} of the things that exposed agents said could not be judged.")
    if perhaps := sorted(trace.perhaps_exposed):
        say(f"It may also have reached {', '.join(perhaps)}, in a way that could not be followed.")


@click.command()
@click.argument("run")
@click.option("--at", type=int, required=True, metavar="N", help="The model call's event.")
@json_option
@runs_dir_option
def context(run: str, at: int, as_json: bool) -> None:
    """Show who wrote a model call's context, and what was cut from it."""
    from terrarium_tui import api

    shares = api.context(library().find(run), at)
    if as_json:
        print_json([asdict(share) for share in shares])
        return
    total = sum(share.chars for share in shares) or 1
    rows = (
        (s.author, f"{s.chars:,}", f"{s.chars / total:.0%}", len(s.events), f"{s.cut_chars:,}")
        for s in shares
    )
    print_table(("author", "characters", "share", "entries", "characters cut"), rows)
