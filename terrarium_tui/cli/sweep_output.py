"""Printing what a sweep found."""

from __future__ import annotations

from collections.abc import Sequence

import click

from terrarium_core.errors import counted, unknown
from terrarium_core.sweeps.comparisons import key_names, main_comparisons
from terrarium_core.sweeps.record import Sweep
from terrarium_core.sweeps.results import Results, Row
from terrarium_core.sweeps.tables import results_json
from terrarium_tui.cli.output import print_json, print_table, say
from terrarium_tui.text.display import display
from terrarium_tui.text.figures import (
    difference_lines,
    estimate_text,
    metric_name,
    players_text,
    remarks_text,
    tally_text,
    tries,
)

REASONS_SHOWN = 5


def print_results(results: Results, wanted: Sequence[str], as_json: bool) -> None:
    if as_json:
        print_json(results_json(results))
        return
    sweep, counts = results.sweep, results.counts
    assert sweep is not None
    click.secho(f"{display(sweep.id, one_line=True)}  {sweep.status}", bold=True)
    for line in filter(None, [tally_text(counts), players_text(results), sweep.reason]):
        say(f"  {display(line, 400, one_line=True)}")
    metrics = [metric for metric in wanted if metric in results.metrics] or results.headlines
    if metrics:
        _print_conditions(results, metrics)
    for metric in metrics:
        # The normalised score says the same, on a scale that suits every instance.
        if wanted or metric != "joint_reward" or "normalized_score" not in metrics:
            _print_differences(results, metric)
    for place, (reason, times) in enumerate(results.reasons()[:REASONS_SHOWN]):
        say("\n" * (not place) + f"{counted(times, 'run')}: {display(reason, 400, one_line=True)}")
    say(err=True)
    for metric in wanted:
        if results.metrics and metric not in results.metrics:
            say(unknown("metric", metric, results.metrics), err=True)
    if others := [metric for metric in results.metrics if metric not in metrics]:
        say(f"More with --metric: {', '.join(others)}", err=True)
    say(f"Next: {_next_step(sweep, results)}", err=True)


def _next_step(sweep: Sweep, results: Results) -> str:
    if sweep.live:
        return f"terrarium-tui sweep {sweep.id}  (add --stop to stop it)"
    if results.counts.finished + results.counts.undetermined < results.counts.runs:
        return "sweep its config again, which does only what is missing"
    return f"terrarium-tui report {sweep.id}"


def _print_conditions(results: Results, metrics: list[str]) -> None:
    def cells(row: Row) -> list[str]:
        figures = (f"{estimate_text(e)} n={e.n}" for e in map(row.estimate, metrics))
        return [*(row.labels.get(key, "") for key in results.keys), *figures, remarks_text(row)]

    say("\nMeans, with 95% intervals")
    header = [*key_names(results.keys).values(), *map(metric_name, metrics), ""]
    print_table(header, map(cells, results.rows), limit=120)
    if chances := tries(results.rows):
        say(f"Averaged over conditions: {', '.join(map(' '.join, chances))}")


def _print_differences(results: Results, metric: str) -> None:
    rows = [
        (
            name,
            label,
            estimate_text(gap, signed=True) + " *" * gap.excludes_zero,
            gap.n,
            comparison.title,
        )
        for key, name in key_names(results.keys).items()
        for comparison in main_comparisons(results, key, metric)
        for label, gap in difference_lines(comparison)
    ]
    if rows:
        say(f"\nDifferences in {metric_name(metric)}, paired by seed (* the interval excludes 0)")
        print_table(("key", "compared", "difference", "n", ""), rows, limit=120)
