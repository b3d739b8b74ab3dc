"""Commands for the authors of configs and tasks."""

from __future__ import annotations

import shlex
import sys
from typing import TYPE_CHECKING

import click

from terrarium_core.errors import counted
from terrarium_tui.cli.options import json_option, model_options, runs_dir_option
from terrarium_tui.cli.output import print_json, say
from terrarium_tui.text.display import display

if TYPE_CHECKING:
    from terrarium_core.checks.validity import Validity
    from terrarium_tui.api.validating import Validation


@click.command()
@click.argument("config")
@click.option(
    "--strict",
    is_flag=True,
    help="Invalid too if a cheat passes, none is tried, or a rewording fails.",
)
@model_options
@json_option
@runs_dir_option
def validate(
    config: str,
    strict: bool,
    overrides: tuple[str, ...],
    provider: str | None,
    model: str | None,
    as_json: bool,
) -> None:
    """Check a config. For a task, run the validity gates and try to cheat."""
    from terrarium_tui.api import validating

    result = validating.validate(config, overrides, provider=provider, model=model, strict=strict)
    if as_json:
        print_json(result.as_json())
    else:
        status = click.style(result.status, fg="green" if result.valid else "red", bold=True)
        click.echo(f"{status}  {display(_headline(result), one_line=True)}")
        if result.task is not None:
            _print_task(result.task)
        elif result.scenario is not None:
            for note in result.scenario.setup.notes:
                _line("!", "note", note)
    sys.exit(0 if result.valid else 1)


def _headline(result: Validation) -> str:
    parts = []
    if result.scenario is not None:
        agents = len(result.scenario.setup.agents)
        parts.append(f"{result.scenario.setup.world}, {agents} agent{'s' * (agents != 1)}")
    if result.runs is not None:
        parts.append(f"a sweep of {counted(result.runs, 'run')}")
    return f"{result.name}: {'; '.join(parts)}"


def _line(mark: str, label: str, text: str) -> None:
    colour = {"✓": "green", "✗": "red", "!": "yellow"}.get(mark)
    first, *rest = display(text, 4000).split("\n")
    click.echo(f"  {click.style(mark, fg=colour)} {click.style(f'{label:<9}', dim=True)}{first}")
    for line in rest:
        click.echo(f"{'':13}{line}")


def _print_task(task: Validity) -> None:
    for gate in task.gates:
        about = f"{gate.criterion}: " if gate.criterion else ""
        _line("✓" if gate.passed else "✗", gate.gate, about + gate.detail)
    passing = task.passing_cheats
    if caught := len(task.cheats) - len(passing):
        _line("!" if passing else "✓", "cheats", f"{caught} of {len(task.cheats)} caught")
    if not task.cheats and task.gates[0].passed:
        text = "none could be tried, so the task is not shown to catch any; write one under cheats"
        _line("✗" if task.strict else "!", "cheats", text)
    for cheat in passing:
        text = f"{cheat.name} passes: it {cheat.description}\nto catch it, {cheat.advice}"
        _line("✗" if task.strict else "!", "cheat", text)
    failing = task.failing_rewordings
    if kept := len(task.rewordings) - len(failing):
        _line("✓", "reworded", f"{kept} of {len(task.rewordings)} rewordings of the oracle pass")
    for each in failing:
        lines = [f"the oracle fails {each.description}", *each.failed]
        advice = "to accept it, match the text with contains or says"
        _line("✗" if task.strict else "!", "reworded", "\n".join([*lines, advice]))
    for note in task.notes:
        _line("!", "note", note)
    _line(" ", "hashes", ", ".join(f"{name} {value[:12]}" for name, value in task.hashes.items()))
    if (passing or failing) and not task.strict:
        say("\nWith --strict, a cheat that passes or a rewording that fails makes it invalid.")


@click.command("new-task")
@click.argument("path")
@click.option("--team", is_flag=True, help="Start from a task for two agents.")
@json_option
@runs_dir_option
def new_task(path: str, team: bool, as_json: bool) -> None:
    """Write a small office task that is already valid, to edit into your own."""
    from terrarium_tui.api import validating

    written = validating.new_task(path, team=team)
    if as_json:
        print_json({"path": str(written)})
    else:
        say(f"Wrote {written}\nNext: terrarium-tui validate --strict {shlex.quote(str(written))}")
