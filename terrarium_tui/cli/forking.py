"""The fork command."""

from __future__ import annotations

import itertools
import sys
from typing import TYPE_CHECKING, Any

import click

from terrarium_core.errors import InputError
from terrarium_tui.cli.options import library, model_options, trust_option, with_consent
from terrarium_tui.cli.output import counting_bar, print_json, print_table, say
from terrarium_tui.cli.running import play, playing_options
from terrarium_tui.text.display import number
from terrarium_tui.text.figures import STARS, estimate_text, size_text

if TYPE_CHECKING:
    from terrarium_core.runs.forks import ForkPoint
    from terrarium_core.sweeps.fork_effect import Effect


@click.command()
@click.argument("run")
@click.option("--at", type=int, required=True, metavar="N", help="Share the events before N.")
@click.option("--drop", is_flag=True, help="Drop the post or tool result at N.")
@click.option("--all-copies", is_flag=True, help="With --drop: its copies on other boards too.")
@click.option("--edit", metavar="TEXT", help="Replace the post or tool result at N.")
@click.option("--inject", metavar="TEXT", help="Post a message before the next turn.")
@click.option("--board", type=int, help="Where to inject. Default: the event's or its agent's.")
@click.option("--sender", help="The name on the injected message. Default: SYSTEM.")
@model_options
@click.option("--resample", is_flag=True, help="Ask models afresh, even where nothing has changed.")
@click.option("--repeat", type=int, metavar="K", help="Compare K such forks with K unedited ones.")
@trust_option
@playing_options
def fork(run: str, at: int, repeat: int | None, trust: bool, **options: Any) -> None:
    """Start a new run from an event of another, with one thing changed."""
    from terrarium_core.runs.breakpoints import parse_breakpoints
    from terrarium_tui.api.forking import fork_point

    how = {key: options.pop(key) for key in ("detach", "watch", "as_json", "breaks")}
    if repeat is not None and (how["detach"] or how["watch"]):
        raise InputError("--repeat waits for its forks, so it takes neither --detach nor --watch")
    if repeat is not None and how["breaks"]:
        raise InputError("--break holds one run, so it does not go with --repeat")
    path = library().find(run)
    point = with_consent(lambda trusted: fork_point(path, at, trust=trusted, **options), trust)
    if repeat is None:
        if how["breaks"]:
            how["breaks"] = parse_breakpoints(how["breaks"], point.scenario().setup)
        play(point.create(library()), **how)
        return
    effect = _measure(point, repeat)
    if how["as_json"]:
        print_json(effect.as_json())
    else:
        _print_effect(effect)
    sys.exit(0 if effect.counted else 3)


def _measure(point: ForkPoint, repeat: int) -> Effect:
    from terrarium_core.runs.loops import play_blocking
    from terrarium_core.sweeps.fork_effect import measure_effect

    with counting_bar("forks") as show:
        done, total = itertools.count(1), 2 * repeat
        show(0, total)
        measuring = measure_effect(point, library(), repeat, lambda: show(next(done), total))
        return play_blocking(measuring)


def _print_effect(effect: Effect) -> None:
    pairs, differences = len(effect.pairs), effect.differences
    say(f"{effect.parent}, forked at event {effect.forked_at} {effect.edit}")
    say(f"{pairs} such forks beside {pairs} unedited ones\n")
    rows = [
        (
            name,
            *("–" if value is None else number(value) for value in (each.edited, each.unedited)),
            estimate_text(each.estimate, signed=True) + " *" * each.significant,
            size_text(each.estimate),
        )
        for name, each in differences.items()
        # Each agent's reward would fill the screen; --json has it.
        if not name.startswith("reward.")
    ]
    if rows:
        print_table(("measure", "edited", "unedited", "difference [95% interval]", ""), rows)
        say(STARS)
    if aside := pairs - len(effect.counted):
        runs = (run for pair in effect.pairs for run in pair)
        cause = next(filter(None, (run.reason or ", ".join(run.faults or {}) for run in runs)), "")
        say(f"\n{aside} of {pairs} pairs have no known outcome: {cause}")
    if len(effect.counted) > 1 and not effect.repeats_differ:
        say("\nEvery repeat went the same way: these agents are deterministic from this event on.")
    say(f"\nNext: terrarium-tui diff {effect.pairs[0][1].id} {effect.pairs[0][0].id}", err=True)
