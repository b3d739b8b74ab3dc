"""The ``demo`` command."""

import click

from terrarium_tui.cli.options import has_terminal, json_option, library, runs_dir_option
from terrarium_tui.cli.running import play


@click.command()
@json_option
@runs_dir_option
def demo(as_json: bool) -> None:
    """Watch a live run that needs no key."""
    from terrarium_core.runs.launch import create_run
    from terrarium_tui import api

    watch = has_terminal() and not as_json
    scenario = api.load("demo", {} if watch else {"simulation.pace": 0})
    play(create_run(scenario, library()), detach=False, watch=watch, as_json=as_json)
