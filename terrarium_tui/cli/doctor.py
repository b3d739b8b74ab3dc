"""The ``doctor`` command."""

from __future__ import annotations

import shutil
import textwrap
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from terrarium_tui.cli.options import json_option, library, model_options, runs_dir_option
from terrarium_tui.cli.output import print_json
from terrarium_tui.text.display import display

if TYPE_CHECKING:
    from terrarium_core.models.checkup import Check

_MARKS = {"ok": ("✓", "green"), "note": ("·", "yellow"), "failed": ("✗", "red")}
_NAME_WIDTH = 20


@click.command()
@click.argument("config", required=False)
@model_options
@json_option
@runs_dir_option
@click.pass_context
def doctor(
    context: click.Context,
    config: str | None,
    overrides: tuple[str, ...],
    provider: str | None,
    model: str | None,
    as_json: bool,
) -> None:
    """Check keys, endpoints, tool calling and the terminal.

    With CONFIG, or --provider and --model, it asks each model for one tool call. With neither, it
    tries each key that is set, at no cost.
    """
    from terrarium_tui.api.doctor import doctor as examine

    checks = examine(
        config,
        overrides,
        provider=provider,
        model=model,
        runs_dir=library().folder,
        on_check=(lambda check: None) if as_json else _print_check,
    )
    healthy = all(check.status != "failed" for check in checks)
    if as_json:
        print_json({"ok": healthy, "checks": [asdict(check) for check in checks]})
    context.exit(0 if healthy else 1)


def _print_check(check: Check) -> None:
    mark, colour = _MARKS[check.status]
    indent = "\n" + " " * (_NAME_WIDTH + 3)
    text = "\n".join(filter(None, [check.detail, check.fix and f"→ {check.fix}"]))
    width = max(30, shutil.get_terminal_size((1000, 24)).columns - len(indent))
    paragraphs = display(text).splitlines()
    lines = [
        line for each in paragraphs for line in textwrap.wrap(each, width, break_on_hyphens=False)
    ]
    name = display(check.name, one_line=True).ljust(_NAME_WIDTH)
    click.echo(f"{click.style(mark, fg=colour)} {name} {indent.join(lines)}")
