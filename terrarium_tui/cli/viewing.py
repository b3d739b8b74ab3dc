"""Commands that open the terminal lab."""

from __future__ import annotations

import os
from pathlib import Path

import click

from terrarium_core.errors import InputError
from terrarium_tui.cli.options import has_terminal, library, runs_dir_option


def open_lab(run: Path | None = None, *, follow: bool = False, at: int | None = None) -> None:
    if not has_terminal():
        raise InputError("the lab needs a terminal (over SSH, use ssh -t); see --help for the rest")
    # Textual reads this on import. It rests for up to two frames after a paint, which at its usual
    # 60 a second delays a held key. Frames are drawn only when something has changed.
    os.environ.setdefault("TEXTUAL_FPS", "240")
    from terrarium_tui.ui.app import open_app

    open_app(library(), run, follow=follow, at=at)


@click.command()
@click.argument("run")
@runs_dir_option
def attach(run: str) -> None:
    """Open a run at its end, and follow it."""
    open_lab(library().find(run), follow=True)


@click.command()
@click.argument("run")
@click.option("--at", type=int, metavar="N", help="Open it at event N.")
@runs_dir_option
def replay(run: str, at: int | None) -> None:
    """Open a run at its start, or at an event."""
    open_lab(library().find(run), at=at)
