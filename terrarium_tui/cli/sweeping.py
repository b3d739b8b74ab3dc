"""The ``sweep`` command."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from terrarium_core.errors import EXIT_UNFINISHED, InputError
from terrarium_tui.cli.options import json_option, library, model_options, runs_dir_option
from terrarium_tui.cli.output import print_json, print_table, progress_bar, say
from terrarium_tui.cli.running import check_watch
from terrarium_tui.cli.viewing import open_lab
from terrarium_tui.text.display import display, duration
from terrarium_tui.text.figures import (
    forecast_text,
    progress_text,
    work_text,
)

if TYPE_CHECKING:
    from terrarium_core.sweeps.plan import Plan
    from terrarium_core.sweeps.record import Sweep
    from terrarium_core.sweeps.results import Results
    from terrarium_core.sweeps.reuse import IfChanged

SECONDS_BETWEEN_LOG_LINES = 10


@click.command()
@click.argument("config", required=False)
@model_options
@click.option("--concurrency", type=click.IntRange(1, 4096), help="Model calls in flight, in all.")
@click.option("--scheduler", metavar="ADDRESS", help="Send the runs to this Dask scheduler.")
@click.option("--processes", type=click.IntRange(1, 1024), help="Default: more when CPU-bound.")
@click.option("--metric", "metrics", multiple=True, help="Show this metric. Repeatable.")
@click.option("--dry-run", is_flag=True, help="Check it and estimate its cost, but start nothing.")
@click.option(
    "--if-changed",
    type=click.Choice(("keep", "replay"), case_sensitive=False),
    help="What to do with paid runs from before a change to the code, a file or a server.",
)
@click.option("--detach", is_flag=True, help="Leave it running, and return at once.")
@click.option("--watch", is_flag=True, callback=check_watch, help="Open it in the lab.")
@click.option("--stop", is_flag=True, help="Stop it. Sweeping again carries it on.")
@json_option
@runs_dir_option
def sweep(
    config: str | None,
    overrides: tuple[str, ...],
    metrics: tuple[str, ...],
    dry_run: bool,
    stop: bool,
    watch: bool,
    as_json: bool,
    **how: Any,
) -> None:
    """Run the grid in a config's experiment section, or what it still lacks.

    Given a sweep's name or id in place of CONFIG, show that sweep. Given nothing, list sweeps.
    """
    from terrarium_core.sweeps.record import find_sweep
    from terrarium_tui import api
    from terrarium_tui.cli.sweep_output import print_results

    if config is None:
        if overrides or metrics or dry_run or stop or watch or any(how.values()):
            raise InputError("name a config or a sweep; with neither, sweep only lists sweeps")
        _print_sweeps(api.list_sweeps(runs_dir=library().folder), as_json)
        return
    how = {name: value for name, value in how.items() if name != "if_changed" or value}
    if not _is_config(config) and (stored := find_sweep(library(), config, or_runs=False)):
        if overrides or dry_run or any(how.values()):
            raise InputError(f"{config} is a stored sweep; to run it, give its config")
        results = api.stop_sweep(stored) if stop else api.show_sweep(stored)
    elif dry_run or stop:
        plan = _plan(config, overrides, how["provider"], how["model"])
        if dry_run:
            _print_plan(plan, how["scheduler"], how.get("if_changed", "ask"), as_json)
            return
        results = api.stop_sweep(plan.sweep.id, runs_dir=library().folder)
    else:
        results = _play(config, overrides, how | {"detach": how["detach"] or watch})
    if watch and results.sweep is not None:
        open_lab(Path(results.sweep.path))
        results = api.show_sweep(results)
    assert results.sweep is not None
    print_results(results, metrics, as_json)
    broken = any(cell.is_owed and cell.state == "undetermined" for cell in results.cells)
    failed = results.counts.failed or broken or results.sweep.status in ("failed", "interrupted")
    if not results.sweep.live:
        sys.exit(3 if failed else 0 if results.sweep.status == "finished" else EXIT_UNFINISHED)


def _play(config: str, overrides: tuple[str, ...], how: dict[str, Any]) -> Results:
    from terrarium_tui import api

    with _progress_display() as on_progress:
        return api.sweep(
            config,
            overrides,
            runs_dir=library().folder,
            on_start=lambda work: say(f"{work.plan.sweep.id}: {work_text(work)}", err=True),
            on_progress=on_progress,
            **how,
        )


def _plan(config: str, overrides: tuple[str, ...], provider: str | None, model: str | None) -> Plan:
    from terrarium_core.config.loading import load_config
    from terrarium_core.sweeps.plan import plan_sweep

    return plan_sweep(load_config(config).override(overrides), provider=provider, model=model)


def _is_config(reference: str) -> bool:
    from terrarium_core.config.catalog import find_config

    try:
        return find_config(reference).suffix != ".sweep"
    except InputError:
        return False


def _print_plan(plan: Plan, scheduler: str | None, if_changed: IfChanged, as_json: bool) -> None:
    import msgspec

    from terrarium_core.sweeps.forecast import forecast
    from terrarium_core.sweeps.launch import work_left

    work = work_left(plan, library(), scheduler=scheduler, if_changed=if_changed)
    plan, likely = work.plan, forecast(work, library().listing().runs)
    if as_json:
        conditions = [{"labels": c.labels, "problem": c.problem} for c in plan.sweep.conditions]
        counts = {"runs": plan.sweep.total, "to_run": len(work.pending)}
        more = {"estimate": msgspec.to_builtins(likely), "notes": plan.sweep.notes}
        print_json({"id": plan.sweep.id, **counts, **more, "conditions": conditions})
        return
    say(f"{plan.sweep.id}: {work_text(work)}")
    for line in (*plan.sweep.notes, forecast_text(likely)):
        say(line)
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
