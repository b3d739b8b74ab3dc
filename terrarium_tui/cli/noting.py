"""The ``note`` command."""

from __future__ import annotations

from typing import Any

import click

from terrarium_core.errors import InputError
from terrarium_tui.cli.options import json_option, library, runs_dir_option
from terrarium_tui.cli.output import print_findings, print_json, say


@click.command()
@click.argument("run")
@click.argument("text", required=False)
@click.option("--at", type=int, metavar="N", help="It is about event N.")
@click.option("--label", "labels", multiple=True, metavar="NAME=VALUE", help="VALUE is YAML.")
@click.option("--bookmark/--no-bookmark", default=None, help="Bookmark event N, or stop doing so.")
@json_option
@runs_dir_option
def note(
    run: str,
    text: str | None,
    at: int | None,
    labels: tuple[str, ...],
    bookmark: bool | None,
    as_json: bool,
) -> None:
    """Add a note, labels or a bookmark to a run, and list what it has."""
    import msgspec

    from terrarium_tui import api

    path = library().find(run)
    if text is not None or labels or at is not None or bookmark is not None:
        api.note(path, text, labels=dict(map(_label, labels)), at=at, bookmark=bookmark)
    found = api.findings(path)
    if as_json:
        print_json(msgspec.to_builtins(found))
    elif found:
        print_findings(found)
    else:
        say("This run has no notes or labels.")


def _label(typed: str) -> tuple[str, Any]:
    from terrarium_core.config.documents import parse_value

    name, equals, value = typed.partition("=")
    if not equals:
        raise InputError(f"--label {name}: write it as NAME=VALUE")
    return name, parse_value(value, f"--label {name}")
