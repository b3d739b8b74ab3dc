"""Commands that start a run or control its worker."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from terrarium_core.errors import InputError
from terrarium_tui.cli.options import (
    Decorated,
    has_terminal,
    json_option,
    library,
    model_options,
    runs_dir_option,
    set_option,
    trust_option,
    with_consent,
)
from terrarium_tui.cli.output import exit_status, print_summary, progress_bar, say
from terrarium_tui.text.display import score_text, tokens_text
from terrarium_tui.text.summary import waiting_text

if TYPE_CHECKING:
    from terrarium_core.log.claim import Command
    from terrarium_core.log.summary import Summary
    from terrarium_core.runs.breakpoints import Breakpoint
    from terrarium_core.runs.launch import OwnedRun


def check_watch(context: click.Context, _: click.Parameter, watch: bool) -> bool:
    if watch and not has_terminal():
        raise InputError("--watch needs a terminal")
    return watch


def playing_options(command: Decorated) -> Decorated:
    detach = click.option("--detach", is_flag=True, help="Leave it running, and return at once.")
    watch = click.option("--watch", is_flag=True, callback=check_watch, help="Open it in the lab.")
    hold = click.option(
        "--break",
        "breaks",
        metavar="WHEN",
        multiple=True,
        help="Hold the run at some words, at criterion:any, or at a stage such as attack:seen.",
    )
    return detach(watch(hold(json_option(runs_dir_option(command)))))


def play(
    owned: OwnedRun, *, detach: bool, watch: bool, as_json: bool, breaks: Sequence[Breakpoint] = ()
) -> None:
    """Play a claimed run as ``playing_options`` ask, print its summary, and exit."""
    from terrarium_core.runs.breakpoints import set_breakpoints
    from terrarium_core.runs.remote import is_at_breakpoint, wait_for

    if breaks:
        set_breakpoints(owned.path, breaks)
    if watch:
        from terrarium_tui.cli.viewing import open_lab

        open_lab(owned.detach(), follow=True)
        return
    if detach:
        with library().open(owned.detach()) as started:
            summary = started.summary()
    elif breaks:  # The worker must outlive this command, to be stepped or let go.
        summary = wait_for(owned.detach(), is_at_breakpoint)
    else:
        with _progress_display() as on_progress:
            summary = owned.play(on_progress)
    print_summary(summary, as_json)
    if not as_json and summary.status != "finished":
        verb = "attach" if summary.live else "resume"
        say(f"\nNext: terrarium-tui {verb} {summary.id}", err=True)
    sys.exit(0 if detach or summary.live else exit_status(summary))


@contextlib.contextmanager
def _progress_display() -> Iterator[Callable[[Summary], None]]:
    """With no terminal only waits are shown, which would otherwise look like a hang."""
    said_until = 0.0

    def update(summary: Summary) -> None:
        nonlocal said_until
        if show is not None:
            tokens = tokens_text(summary.tokens, summary.usage.estimated)
            parts = ["turns", summary.status, score_text(summary), tokens]
            text = waiting_text(summary) or " · ".join(filter(None, parts))
            show(summary.turns, summary.max_turns, text)
        elif summary.waiting_until and time.time() > said_until:
            said_until = max(summary.waiting_until, time.time() + 1)
            with contextlib.suppress(OSError):  # A closed pipe must not fail the run.
                say(waiting_text(summary), err=True)

    with progress_bar() as show:
        yield update


@click.command()
@click.argument("config")
@model_options
@click.option("--plan", type=click.Path(path_type=Path), help="Make these calls, with no model.")
@playing_options
def run(
    config: str,
    overrides: tuple[str, ...],
    provider: str | None,
    model: str | None,
    plan: Path | None,
    **how: Any,
) -> None:
    """Run a config or a task."""
    from terrarium_core.config.loading import load_config
    from terrarium_core.config.studies import refuse_sweep_only
    from terrarium_core.engine.prepare import prepare
    from terrarium_core.runs.breakpoints import parse_breakpoints
    from terrarium_core.runs.launch import create_run

    source = load_config(config).override(overrides, provider=provider, model=model)
    scenario = prepare(source, plan)
    refuse_sweep_only(source)
    how["breaks"] = parse_breakpoints(how["breaks"], scenario.setup)
    play(create_run(scenario, library()), **how)


@click.command()
@click.argument("run")
@set_option
@trust_option
@playing_options
def resume(run: str, overrides: tuple[str, ...], trust: bool, **how: Any) -> None:
    """Carry on a paused, stopped or interrupted run."""
    from terrarium_core.log.claim import is_claimed
    from terrarium_core.runs.breakpoints import parse_breakpoints, set_breakpoints
    from terrarium_core.runs.launch import reopen_run
    from terrarium_core.runs.remote import carry_on

    path = library().find(run)
    with library().open(path) as stored:
        how["breaks"] = parse_breakpoints(how["breaks"], stored.setup)
    if how["breaks"] and is_claimed(path):
        set_breakpoints(path, how["breaks"])
    summary = carry_on(path, overrides, wait=not how["detach"] and not how["watch"])
    if summary is None:
        play(with_consent(lambda trusted: reopen_run(path, overrides, trust=trusted), trust), **how)
    elif how["watch"]:
        from terrarium_tui.cli.viewing import open_lab

        open_lab(path, follow=True)
    else:
        print_summary(summary, how["as_json"])
        sys.exit(0 if summary.live else exit_status(summary))


def _control(command: Command, help_text: str) -> click.Command:
    @click.command(command, help=help_text)
    @click.argument("run")
    @json_option
    @runs_dir_option
    def control(run: str, as_json: bool) -> None:
        from terrarium_core.runs.remote import tell

        print_summary(tell(library().find(run), command), as_json)

    return control


pause = _control("pause", "Hold a run after the turns that are under way.")
step = _control("step", "Let a run take one more turn, then hold it.")
stop = _control("stop", "End a run's worker. The run can be resumed.")
