"""The ``gate`` command."""

from __future__ import annotations

import sys
from typing import Any

import click

from terrarium_core.errors import EXIT_UNFINISHED
from terrarium_tui.cli.options import json_option, library, runs_dir_option
from terrarium_tui.cli.output import print_json, say


class _Gate(click.Command):
    """``--against`` takes all the words after it, or ``old/*`` would put old runs among the new."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        words: list[str] = []
        for word in args:
            follows = words[-2:-1] == ["--against"] or "".join(words[-1:]).startswith("--against=")
            words += ["--against", word] if follows and not word.startswith("-") else [word]
        return super().parse_args(ctx, words)


def _bars(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    bars = {metric.strip(): value for metric, _, value in (each.rpartition("=") for each in given)}
    if "" in bars or len(bars) < len(given):
        raise click.BadParameter("should be METRIC=VALUE, such as pass_rate=0.9, once for a metric")
    return bars


@click.command(cls=_Gate)
@click.argument("new", nargs=-1, metavar="NEW...")
@click.option("--against", multiple=True, metavar="OLD...", help="The old agent's runs.")
@click.option(
    "--min", multiple=True, metavar="METRIC=VALUE", callback=_bars, help="A mean to reach."
)
@click.option(
    "--max", multiple=True, metavar="METRIC=VALUE", callback=_bars, help="A mean not to pass."
)
@click.option("--metric", multiple=True, help="Compare this, in place of the outcomes. Repeatable.")
@click.option("--skip", multiple=True, metavar="TASK", help="Do not compare this task. Repeatable.")
@click.option("--allow-undecided", is_flag=True, help="Pass a fall that too few repeats can prove.")
@click.option("--junit", type=click.Path(dir_okay=False), help="Write JUnit XML here.")
@click.option("--markdown", type=click.Path(dir_okay=False), help="Write a summary here.")
@json_option
@runs_dir_option
def gate(new: tuple[str, ...], against: tuple[str, ...], as_json: bool, **how: Any) -> None:
    """Fail if a new agent is worse than the old one beyond chance, or misses a bar.

    NEW and OLD are each a sweep, an import, runs or a folder of runs. The exit status is 1 if
    something got worse, and 4 if that cannot be told.
    """
    from terrarium_tui import api

    if not new and len(against) == 2:  # As in: gate --against OLD NEW
        against, new = against[:1], against[1:]
    if not new:
        raise click.UsageError("name the new agent's runs first: gate NEW --against OLD")
    found = api.gate(new, against or None, runs_dir=library().folder, **how)
    if as_json:
        print_json(found.as_json())
    else:
        say(found)
    sys.exit(0 if found.ok else 1 if found.worse else EXIT_UNFINISHED)
