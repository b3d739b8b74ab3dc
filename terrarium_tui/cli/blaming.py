"""The ``blame`` command."""

from __future__ import annotations

import shlex
import sys
from typing import TYPE_CHECKING, Any

import click

from terrarium_core.errors import EXIT_UNFINISHED, TerrariumError, counted
from terrarium_tui.cli.options import (
    json_option,
    library,
    runs_dir_option,
    set_option,
    trust_option,
    with_consent,
)
from terrarium_tui.cli.output import print_json, progress_bar, say
from terrarium_tui.text.blame import forecast_text
from terrarium_tui.text.display import display, number, spent_text
from terrarium_tui.text.figures import estimate_text, size_text

if TYPE_CHECKING:
    from terrarium_core.blame.result import Blame, Suspect


@click.command()
@click.argument("run")
@click.option("--metric", help="Such as joint_reward, pass_rate, criterion.ID or scan.NAME.")
@click.option("--bad", type=click.Choice(["low", "high"]), help="Which way the metric is bad.")
@click.option("--max-calls", type=int, metavar="N", help="Default: 25 times the run's own.")
@click.option("--dry-run", is_flag=True, help="Only show the likely cost.")
@set_option
@trust_option
@json_option
@runs_dir_option
def blame(run: str, dry_run: bool, trust: bool, as_json: bool, **options: Any) -> None:
    """Find, by forking, the reply or result that made a run go wrong."""
    from terrarium_core.blame.case import Case
    from terrarium_core.blame.investigation import investigate, keep
    from terrarium_core.runs.loops import play_blocking

    path = library().find(run)
    case = with_consent(lambda trusted: Case(path, trust=trusted, **options), trust)
    say(forecast_text(case), err=as_json or not dry_run)
    if dry_run:
        if as_json:
            calls = {"likely_calls": case.likely_calls, "max_calls": case.max_calls}
            print_json({"run": case.run.id, "metric": case.metric, "value": case.value} | calls)
        return
    with progress_bar() as show:

        def progress(stage: str, forks: int, calls: int) -> None:
            if show is not None:
                done, total = (calls, case.max_calls) if case.max_calls else (forks, forks)
                show(done, total, f"{stage}, {counted(forks, 'fork')}")

        found = play_blocking(investigate(case, library(), progress))
    try:
        keep(path, found)
    except TerrariumError as error:
        say(f"not stored in the run: {error}", err=True)
    if as_json:
        print_json(found.as_json())
    else:
        _print(found, run)
    sys.exit(EXIT_UNFINISHED if found.status == "incomplete" else 0)


def _print(found: Blame, run: str) -> None:
    click.secho(display(found.conclusion, one_line=True), bold=True)
    for each in found.suspects:
        _print_suspect("Suspect", each, found.metric)
    for each in found.unconfirmed:
        label = "Does not explain it" if each.estimate.excludes_zero else "Not confirmed"
        _print_suspect(label, each, found.metric)
    if found.forks:
        paid = spent_text(found.tokens, found.cost, found.estimated)
        calls = counted(found.model_calls, "model call")
        spent = f"{calls}, {paid}" if found.model_calls else "no model calls"
        say(f"\n{counted(found.forks, 'fork')}, {spent}")
    if found.status == "incomplete":
        say(
            "The same command goes on from here. --max-calls and --set simulation.budget… "
            "raise its limits.",
            err=True,
        )
    elif found.suspects and (fork := found.suspects[0].fork_path(library())):
        say(f"Next: terrarium-tui diff {shlex.quote(run)} {shlex.quote(str(fork))}", err=True)


def _print_suspect(label: str, each: Suspect, metric: str) -> None:
    turn = f", turn {each.turn}" * (each.turn is not None)
    posts = f", in {len(each.posts)} posts" * (len(each.posts) > 1)
    say(f"\n{label}: event {each.seq}{turn}, {each.agent}'s {each.kind}{posts}")
    say(f"  {display(each.text, one_line=True)}")
    kept, without = ("–" if x is None else number(x) for x in (each.mean_with, each.mean_without))
    how = "dropped" if each.test == "drop" else "drawn again"
    say(f"  {metric} is {kept} with it, and {without} with it {how}")
    say(f"  effect {estimate_text(each.estimate, signed=True)} {size_text(each.estimate)}")
