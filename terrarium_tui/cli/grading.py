"""The ``grade`` command."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from terrarium_tui.cli.options import (
    json_option,
    library,
    runs_dir_option,
    set_option,
    trust_option,
    with_consent,
)
from terrarium_tui.cli.output import counting_bar, print_json, print_summary, print_table, say

if TYPE_CHECKING:
    from terrarium_core.log.summary import Summary


@click.command()
@click.argument("subject", nargs=-1, required=True)
@click.option("--config", metavar="CONFIG", help="Take the criteria and the judge from this.")
@set_option
@trust_option
@json_option
@runs_dir_option
def grade(
    subject: tuple[str, ...],
    config: str | None,
    overrides: tuple[str, ...],
    trust: bool,
    as_json: bool,
) -> None:
    """Measure runs or a sweep again, by today's criteria and judge."""
    from terrarium_tui import api
    from terrarium_tui.api.sharing import runs_of

    before = runs_of(subject, library().folder)
    with counting_bar("runs graded") as show:
        after = with_consent(
            lambda trusted: api.grade(
                before, overrides, config=config, trust=trusted, on_progress=show
            ),
            trust,
        )
    if as_json:
        print_json([run.as_json() for run in after])
    elif len(after) == 1:
        print_summary(after[0], as_json=False)
    else:
        _print_changes(before, after)


def _print_changes(before: list[Summary], after: list[Summary]) -> None:
    from terrarium_core.analysis.metrics import attack_outcome
    from terrarium_core.errors import counted
    from terrarium_tui.text.names import run_title

    def outcome(run: Summary) -> str:
        return ", ".join(filter(None, [run.verdict, attack_outcome(run)]))

    pairs = [(old, new) for old, new in zip(before, after, strict=True) if old.grade != new.grade]
    rows = [
        (new.id, run_title(new, named=False), outcome(old), outcome(new))
        for old, new in pairs
        if outcome(old) != outcome(new)
    ]
    if rows:
        print_table(("run", "condition", "was", "is now"), rows)
    left = len(after) - len(pairs)
    say(
        f"Graded {counted(len(pairs), 'run')}, and the outcome of {len(rows):,} changed."
        + f" {left:,} had not been played to an end." * bool(left)
    )
