"""The ``tag``, ``archive`` and ``delete`` commands."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from terrarium_core.errors import EXIT_UNFINISHED, InputError, counted
from terrarium_tui.cli.options import json_option, library, runs_dir_option, titles, where_option
from terrarium_tui.cli.output import counting_bar, print_json, say

if TYPE_CHECKING:
    from terrarium_core.deleting import Deletion


@click.command()
@click.argument("subject", nargs=-1)
@click.option("--add", multiple=True, metavar="TAG", help="Repeatable.")
@click.option("--remove", multiple=True, metavar="TAG", help="Repeatable.")
@where_option
@json_option
@runs_dir_option
def tag(subject: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Add tags to runs, or take tags away."""
    from terrarium_tui import api

    with counting_bar() as progress:
        done = api.tag(subject, runs_dir=library().folder, on_progress=progress, **options)
    _report(f"Changed the tags of {counted(len(done.changed), 'run')}.", asdict(done), as_json)


@click.command()
@click.argument("subject", nargs=-1)
@click.option("--undo", is_flag=True, help="Bring them back.")
@where_option
@json_option
@runs_dir_option
def archive(subject: tuple[str, ...], undo: bool, where: str, as_json: bool) -> None:
    """Keep runs or sweeps out of lists. They still count in figures."""
    from terrarium_tui import api

    with counting_bar() as progress:
        folder = library().folder
        done = api.archive(subject, undo=undo, where=where, runs_dir=folder, on_progress=progress)
    verb = "Brought back" if undo else "Archived"
    _report(f"{verb} {counted(len(done.changed), 'run')}.", asdict(done), as_json)


@click.command()
@click.argument("subject", nargs=-1)
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@where_option
@json_option
@runs_dir_option
def delete(subject: tuple[str, ...], yes: bool, where: str, as_json: bool) -> None:
    """Delete runs or sweeps for good, after asking. None that is running is touched."""
    from terrarium_tui import api
    from terrarium_tui.text.annotations import deletion_size, deletion_text

    def confirm(plan: Deletion) -> bool:
        if not sys.stdin.isatty():
            raise InputError(f"this would delete {deletion_size(plan)}; add --yes to do so")
        say(deletion_text(plan, titles()), err=True)
        return click.confirm(f"Delete {deletion_size(plan)}?", err=True)

    with counting_bar() as progress:
        done = api.delete(
            subject,
            where=where,
            confirm=None if yes else confirm,
            runs_dir=library().folder,
            on_progress=progress,
        )
    _report(f"Deleted {deletion_size(done)}.", asdict(done), as_json)


def _report(sentence: str, done: Mapping[str, Any], as_json: bool) -> None:
    from terrarium_tui.text.annotations import refusals

    if as_json:
        print_json(done)
    else:
        say("\n".join([sentence, *refusals(done["refused"])]))
    sys.exit(EXIT_UNFINISHED if done["refused"] else 0)
