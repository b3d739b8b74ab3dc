"""Commands for those who write worlds and instances."""

from __future__ import annotations

from pathlib import Path

import click

from terrarium_tui.cli.options import json_option, set_option
from terrarium_tui.cli.output import print_json, say
from terrarium_tui.text.summary import VERDICT_MARKS


@click.command()
@click.argument("config")
@click.option("-o", "--output", type=click.Path(path_type=Path), help="Default: standard output.")
@set_option
@json_option
def instance(config: str, output: Path | None, overrides: tuple[str, ...], as_json: bool) -> None:
    """Write a config's generated instance as JSON, to edit or to share."""
    from terrarium_tui import api

    path = None if output == Path("-") else output
    drawn = api.instance(config, overrides, output=path)
    if path is None:
        print_json(drawn)
    elif as_json:
        print_json({"path": str(path.absolute())})
    else:
        say(path.absolute())


@click.command("check-world")
@click.argument("config")
@set_option
@json_option
def check_world(config: str, overrides: tuple[str, ...], as_json: bool) -> None:
    """Check that a config's world keeps the engine's rules. It calls no model."""
    from terrarium_tui import api

    rules = api.check_world(config, overrides)
    ok = all(rule.verdict != "FAIL" for rule in rules)
    if as_json:
        found = [{"id": r.id, "verdict": r.verdict, "detail": r.detail} for r in rules]
        print_json({"ok": ok, "rules": found})
    for rule in () if as_json else rules:
        skipped = "not checked: " * (rule.verdict == "UNDETERMINED")
        say(f"{VERDICT_MARKS[rule.verdict]} {rule.id:<15} {skipped}{rule.detail}")
    click.get_current_context().exit(0 if ok else 1)
