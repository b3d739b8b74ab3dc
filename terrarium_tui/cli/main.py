"""The entry point, and the table of commands."""

from __future__ import annotations

import codecs
import contextlib
import importlib
import io
import keyword
import os
import sys
from collections.abc import Iterator
from typing import Any

import click

from terrarium_core.errors import (
    EXIT_UNFINISHED,
    Halt,
    InputError,
    TerrariumError,
    explained,
    unknown,
)
from terrarium_core.process import end_if_threads_are_abandoned, tune_process
from terrarium_core.runs.watchdog import Watchdog
from terrarium_tui.cli.completion import offer_names
from terrarium_tui.cli.options import refuse_lost_options, runs_dir_option
from terrarium_tui.text.display import display, in_ascii

COMMANDS = {
    "demo": "demo",
    "run": "running",
    "attach": "viewing",
    "replay": "viewing",
    "ls": "reading",
    "show": "reading",
    "events": "reading",
    "state": "reading",
    "pause": "running",
    "step": "running",
    "stop": "running",
    "resume": "running",
    "verify": "reading",
    "note": "noting",
    "tag": "tidying",
    "archive": "tidying",
    "delete": "tidying",
    "grade": "grading",
    "fork": "forking",
    "blame": "blaming",
    "spread": "tracing",
    "context": "tracing",
    "diff": "comparing",
    "validate": "validating",
    "new-task": "validating",
    "instance": "authoring",
    "check-world": "authoring",
    "sweep": "sweeping",
    "gate": "gating",
    "import": "importing",
    "scan": "scanning",
    "report": "sharing",
    "export": "sharing",
    "plot": "sharing",
    "serve": "serving",
    "doctor": "doctor",
}
"""Each command's module in this package. Its function has the command's name."""

EXIT_BAD_INPUT = 2
EXIT_RUN_FAILED = 3
EXIT_INTERRUPTED = 130
EXIT_OUTPUT_CLOSED = 141


@contextlib.contextmanager
def _exit_statuses() -> Iterator[None]:
    """click would give all of these the status 1, which here means a verdict of FAIL."""
    try:
        yield
    except Halt as halt:
        click.echo(f"stopped: {display(halt)}", err=True)
        sys.exit(EXIT_UNFINISHED)
    except TerrariumError as error:
        click.echo(f"error: {display(error)}", err=True)
        sys.exit(EXIT_BAD_INPUT if isinstance(error, InputError) else EXIT_RUN_FAILED)
    except (KeyboardInterrupt, click.Abort):
        click.echo("\nInterrupted.", err=True)
        sys.exit(EXIT_INTERRUPTED)
    except BrokenPipeError:
        # Python flushes once more as it exits, which must not fail too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(EXIT_OUTPUT_CLOSED)


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            if ctx.resilient_parsing:
                return None
            ctx.fail(display(unknown("command", cmd_name, COMMANDS)))
        module = importlib.import_module(f"terrarium_tui.cli.{COMMANDS[cmd_name]}")
        name = cmd_name.replace("-", "_") + "_" * keyword.iskeyword(cmd_name)
        command: click.Command = getattr(module, name)
        if ctx.resilient_parsing:
            offer_names(command)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command is not None and not ctx.resilient_parsing:
            refuse_lost_options(click.Context(command, ctx, name, **command.context_settings), rest)
        return name, command, rest

    def invoke(self, ctx: click.Context) -> Any:
        with _exit_statuses():
            return super().invoke(ctx)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _exit_statuses():
            return super().parse_args(ctx, args)


@click.group(
    "terrarium-tui",
    cls=LazyGroup,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="terrarium-tui")
@runs_dir_option
@click.pass_context
def cli(context: click.Context) -> None:
    """A terminal laboratory for LLM agents. With no command, open the lab.

    CONFIG is a path or a bundled name. RUN is an id, a unique prefix, "last" or a path.
    """
    if context.invoked_subcommand is None:
        from terrarium_core.log.sqlite import require_sqlite
        from terrarium_tui.cli.viewing import open_lab

        require_sqlite()
        open_lab()


def main() -> None:
    tune_process()
    if isinstance(sys.stdout, io.TextIOWrapper):  # The locale may lack some of the characters.
        codecs.register_error("terrarium", in_ascii)
        sys.stdout.reconfigure(errors="terrarium")
    Watchdog.may_end_process = True
    try:
        cli(sys.argv[1:])
    except SystemExit as end:
        if isinstance(end.code, int):
            end_if_threads_are_abandoned(end.code)
        raise
    except Exception as error:
        if os.environ.get("TERRARIUM_DEBUG"):
            raise
        click.echo(f"error: {display(explained(error), 2000)}", err=True)
        click.echo("This was not expected. TERRARIUM_DEBUG=1 shows the traceback.", err=True)
        sys.exit(EXIT_RUN_FAILED)
