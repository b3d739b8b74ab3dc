"""Printing what a sweep found."""

from __future__ import annotations

from collections.abc import Sequence

import click

from terrarium_core.errors import counted, unknown
from terrarium_core.sweeps.comparisons import Comparisons
from terrarium_core.sweeps.record import Sweep, key_names
from terrarium_core.sweeps.results import Results, identical_conditions
from terrarium_core.sweeps.tables import results_json
from terrarium_tui.cli.output import print_json, print_table, say
from terrarium_tui.reports.worded import (
    CASE_MEANS,
    MEANS,
    cases_table,
    differences_table,
    interactions_table,
    means_table,
    usual_metrics,
)
from terrarium_tui.text.display import display
from terrarium_tui.text.figures import (
    STARS,
    metric_name,
    overall,
    players_text,
    tally_text,
    tries,
)

REASONS_SHOWN = 5
INTERACTIONS_SHOWN = 12
METRICS_NAMED = 24


def print_results(
    results: Results, wanted: Sequence[str], as_json: bool, *, each_task: bool = True
) -> None:
    if as_json:
        print_json(results_json(results))
        return
    sweep, counts = results.sweep, results.counts
    assert sweep is not None
    click.secho(f"{display(sweep.id, one_line=True)}  {sweep.status}", bold=True)
    for line in filter(
        None, [tally_text(counts), players_text(results), sweep.reason, *sweep.notes]
    ):
        say(f"  {display(line, 400, one_line=True)}")
    metrics = [metric for metric in wanted if metric in results.metrics] or usual_metrics(results)
    if sweep.figures and not wanted:
        say(f"\n{CASE_MEANS}")
        print_table(*cases_table(results), limit=120)
    elif metrics and each_task:
        _print_conditions(results, metrics)
    if metrics and results.suites:
        _print_overall(results, metrics if wanted else [])
    compared = Comparisons(results)
    differing = metrics if wanted else compared.main_metrics
    keys = key_names(results.keys)
    shown = [_print_differences(keys, compared, metric) for metric in differing]
    shown += [_print_interactions(compared, metric) for metric in differing]
    if any(shown):
        say(f"\n{STARS}")
    for key, note in results.void_keys.items():
        say(f"\n{identical_conditions(key, note)}")
    for place, (reason, times) in enumerate(results.reasons()[:REASONS_SHOWN]):
        say("\n" * (not place) + f"{counted(times, 'run')}: {display(reason, 400, one_line=True)}")
    say(err=True)
    for metric in wanted:
        if results.metrics and metric not in results.metrics:
            say(unknown("metric", metric, results.metrics), err=True)
    if each_task and (others := [metric for metric in results.metrics if metric not in metrics]):
        named = [*others[:METRICS_NAMED], *["…"] * (len(others) > METRICS_NAMED)]
        say(f"More with --metric: {', '.join(named)}", err=True)
    say(f"Next: {_next_step(sweep, results)}", err=True)


def _next_step(sweep: Sweep, results: Results) -> str:
    if sweep.live:
        return f"terrarium-tui sweep {sweep.id}  (add --stop to stop it)"
    if results.imported:
        return f"terrarium-tui sweep {sweep.id} --watch, or report {sweep.id}"
    if any(cell.is_owed for cell in results.cells):
        return "sweep its config again, which does only what is missing"
    return f"terrarium-tui report {sweep.id}"


def _print_conditions(results: Results, metrics: list[str]) -> None:
    say(f"\n{MEANS}")
    print_table(*means_table(results, metrics), limit=120)
    if not results.suites and (chances := tries(results)):
        say(f"Averaged over conditions: {', '.join(map(' '.join, chances))}")


def _print_overall(results: Results, metrics: list[str]) -> None:
    tasks = len({row.labels["task"] for row in results.rows if "task" in row.labels})
    over = f"Over {counted(tasks, 'task')}" if tasks else "Over all transcripts"
    say(f"\n{over}, with 95% intervals" + " clustered by task" * (tasks > 1))
    figures = [*overall(results, metrics), *tries(results)]
    width = max((len(name) for name, _ in figures), default=0)
    for name, figure in figures:
        say(f"  {display(name, one_line=True):<{width}}  {figure}")


def _print_differences(keys: dict[str, str], compared: Comparisons, metric: str) -> bool:
    header, rows = differences_table(keys, compared, metric)
    if rows:
        say(f"\nDifferences in {metric_name(metric)}")
        print_table(header, rows, limit=120)
    return bool(rows)


def _print_interactions(compared: Comparisons, metric: str) -> bool:
    header, rows = interactions_table(compared, metric)
    if len(rows) > INTERACTIONS_SHOWN:
        say(f"\n{len(rows):,} differences of differences are in: export --table interactions")
    elif rows:
        say(f"\nDifferences of differences in {metric_name(metric)}")
        print_table(header, rows, limit=120)
    return bool(rows)
