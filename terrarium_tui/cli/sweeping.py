"""The ``sweep`` command."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import click

from terrarium_core.errors import InputError
from terrarium_tui.cli.options import json_option, library, model_options, runs_dir_option
from terrarium_tui.cli.output import print_json, print_table, progress_bar, say
from terrarium_tui.display import display, duration
from terrarium_tui.figures import (
    counted,
    estimate_text,
    metric_name,
    progress_text,
    tries_text,
    work_text,
)

if TYPE_CHECKING:
    from terrarium_core.sweeps.plan import Plan
    from terrarium_core.sweeps.record import Sweep
    from terrarium_core.sweeps.results import Results, Row

SECONDS_BETWEEN_LOG_LINES = 10
REASONS_SHOWN = 5


@click.command()
@click.argument("config", required=False)
@model_options
@click.option("--concurrency", type=click.IntRange(1, 4096), help="Model calls in flight, in all.")
@click.option("--scheduler", metavar="ADDRESS", help="Send the runs to this Dask scheduler.")
@click.option("--processes", type=click.IntRange(1, 1024), help="Default: more when CPU-bound.")
@click.option("--metric", "metrics", multiple=True, help="Show this metric. Repeatable.")
@click.option("--dry-run", is_flag=True, help="Check it and count its runs, but start none.")
@click.option("--detach", is_flag=True, help="Leave it running, and return at once.")
@click.option("--stop", is_flag=True, help="Stop it. Sweeping again carries it on.")
@json_option
@runs_dir_option
def sweep(
    config: str | None,
    overrides: tuple[str, ...],
    metrics: tuple[str, ...],
    dry_run: bool,
    stop: bool,
    as_json: bool,
    **how: Any,
) -> None:
    """Run the grid in a config's experiment section, or what it still lacks.

    Given a sweep's id in place of CONFIG, show that sweep. Given nothing, list sweeps.
    """
    from terrarium_core.sweeps.record import find_sweep
    from terrarium_tui import api

    folder = library().folder
    if config is None:
        _print_sweeps(api.list_sweeps(runs_dir=folder), as_json)
        return
    stored = None if _is_config(config) else find_sweep(library(), config)
    if stored is not None:
        if overrides or dry_run or any(how.values()):
            raise InputError(
                f"{config} is a stored sweep; to change or carry it on, give its config"
            )
        results = api.stop_sweep(stored) if stop else api.show_sweep(stored)
    elif dry_run or stop:
        from terrarium_core.sweeps.plan import plan_sweep
        from terrarium_tui.api.runs import read_config

        source = read_config(config).override(overrides)
        plan = plan_sweep(source, provider=how["provider"], model=how["model"])
        if dry_run:
            _print_plan(plan, how["scheduler"], as_json)
            return
        results = api.stop_sweep(plan.sweep.id, runs_dir=folder)
    else:
        with _progress_display() as on_progress:
            results = api.sweep(
                config,
                overrides,
                runs_dir=folder,
                on_start=lambda work: say(f"{work.plan.sweep.id}: {work_text(work)}", err=True),
                on_progress=on_progress,
                **how,
            )
    _print_results(results, metrics, as_json)
    assert results.sweep is not None
    failed = results.counts.failed or results.sweep.status in ("failed", "interrupted")
    sys.exit(3 if failed and not results.sweep.live else 0)


def _is_config(reference: str) -> bool:
    from terrarium_core.config.catalog import find_config

    try:
        return find_config(reference).suffix != ".sweep"
    except InputError:
        return False


def _print_plan(plan: Plan, scheduler: str | None, as_json: bool) -> None:
    from terrarium_core.sweeps.launch import work_left

    work = work_left(plan, library(), scheduler=scheduler)
    if as_json:
        conditions = [{"labels": c.labels, "problem": c.problem} for c in plan.sweep.conditions]
        counts = {"runs": plan.sweep.total, "to_run": len(work.pending)}
        print_json({"id": plan.sweep.id, **counts, "conditions": conditions})
        return
    say(f"{plan.sweep.id}: {work_text(work)}")
    for condition in plan.sweep.conditions:
        words = [*condition.labels.values(), *filter(None, [condition.problem])]
        say(f"  {display(' · '.join(words) or 'the config as it is', one_line=True)}")


def _print_sweeps(sweeps: list[Sweep], as_json: bool) -> None:
    names = ("id", "status", "done", "failed", "total", "path")
    if as_json:
        print_json([{name: getattr(each, name) for name in names} for each in sweeps])
    elif not sweeps:
        say("No sweeps yet. Try: terrarium-tui sweep topologies")
    else:
        now = time.time()
        rows = (
            (s.id, s.status, f"{s.done:,}/{s.total:,}", duration(now - s.started), progress_text(s))
            for s in sweeps
        )
        print_table(("sweep", "status", "runs", "age", ""), rows)


@contextlib.contextmanager
def _progress_display() -> Iterator[Callable[[Sweep], None]]:
    """A bar on a terminal, and otherwise a line now and then, as a batch job's log wants."""
    last_line = time.monotonic()
    with progress_bar() as show:

        def update(sweep: Sweep) -> None:
            nonlocal last_line
            text = " · ".join(filter(None, ["runs", progress_text(sweep)]))
            if show is not None:
                show(sweep.done, sweep.total, text)
            elif time.monotonic() - last_line > SECONDS_BETWEEN_LOG_LINES:
                last_line = time.monotonic()
                with contextlib.suppress(OSError):  # Losing the log is no reason to lose the sweep.
                    say(f"{sweep.done:,}/{sweep.total:,} {text}", err=True)

        yield update


def _print_results(results: Results, metrics: tuple[str, ...], as_json: bool) -> None:
    from terrarium_core.errors import unknown
    from terrarium_core.sweeps.tables import results_json

    if as_json:
        print_json(results_json(results))
        return
    sweep, counts = results.sweep, results.counts
    assert sweep is not None
    tally = ", ".join(filter(None, [f"{counts.finished:,} finished", counts.apart()]))
    click.secho(f"{display(sweep.id, one_line=True)}  {sweep.status}", bold=True)
    say("  " + " · ".join(filter(None, [f"{counted(counts.runs, 'run')}: {tally}", sweep.reason])))
    for metric in metrics:
        if results.metrics and metric not in results.metrics:
            raise InputError(unknown("metric", metric, results.metrics))
    if results.metrics:
        _print_conditions(results, list(metrics) or results.headlines)
        for metric in (
            metrics or [m for m in results.headlines if m != "joint_reward"] or results.headlines
        ):
            _print_differences(results, metric)
    if reasons := results.reasons():
        say()
        for reason, times in reasons[:REASONS_SHOWN]:
            say(f"{counted(times, 'run')}: {display(reason, 400, one_line=True)}")
    if others := [m for m in results.metrics if m not in (metrics or results.headlines)]:
        say(f"\nAlso, with --metric: {', '.join(others)}", err=True)
    if sweep.live:
        say(f"\nNext: terrarium-tui sweep {sweep.id}  (add --stop to stop it)", err=True)
    elif counts.finished + counts.undetermined < counts.runs:
        say("\nSweep its config again to do what is missing.", err=True)
    else:
        say(f"\nNext: terrarium-tui report {sweep.id}", err=True)


def _print_conditions(results: Results, metrics: list[str]) -> None:
    from terrarium_core.sweeps.comparisons import key_names
    from terrarium_core.sweeps.results import BREACH_RATE, PASS_RATE, repeated_tries

    def figures(row: Row, metric: str) -> str:
        estimate = row.estimate(metric)
        return f"{estimate_text(estimate)} n={estimate.n}"

    def remarks(row: Row) -> str:
        outcomes = [f"{times} {outcome}" for outcome, times in row.attack_outcomes().items()]
        return ", ".join(filter(None, [row.counts.apart(), *outcomes]))

    signs = {m: sign for m, sign in ((PASS_RATE, "^"), (BREACH_RATE, "@")) if m in metrics}

    def most_tries(row: Row, metric: str) -> str:
        return tries_text(dict(list(repeated_tries([row], metric).items())[-1:]), signs[metric])

    say("\nMeans, with 95% intervals")
    print_table(
        [*key_names(results.keys).values(), *map(metric_name, metrics), *[""] * len(signs), ""],
        (
            [
                *(row.labels.get(key, "") for key in results.keys),
                *(figures(row, metric) for metric in metrics),
                *(most_tries(row, metric) for metric in signs),
                remarks(row),
            ]
            for row in results.rows
        ),
        limit=100,
    )
    for metric, sign in signs.items():
        say(f"Over all conditions: {tries_text(repeated_tries(results.rows, metric), sign)}")


def _print_differences(results: Results, metric: str) -> None:
    from terrarium_core.sweeps.comparisons import main_comparisons

    rows = [
        (
            f"{each.treated} − {each.control}",
            estimate_text(each.estimate, signed=True) + " *" * each.estimate.excludes_zero,
            each.estimate.n,
            comparison.title,
        )
        for key in results.keys
        for comparison in main_comparisons(results, key, metric)
        for each in comparison.differences
    ]
    if rows:
        say(f"\nDifferences in {metric_name(metric)}, paired by seed (* the interval excludes 0)")
        print_table(("compared", "difference", "n", ""), rows, limit=100)
