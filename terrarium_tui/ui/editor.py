"""Handing the terminal to the user's editor."""

from __future__ import annotations

import os
import shlex
import subprocess
from pathlib import Path
from typing import Any

from textual.app import App, SuspendNotSupported

from terrarium_core.errors import InputError


def edit_file(app: App[Any], path: Path) -> None:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    failure: Exception | None = None
    try:
        with app.suspend():
            # An exception that left this block would leave the app suspended.
            try:
                subprocess.run([*shlex.split(editor), path.absolute()], check=False)
            except (OSError, ValueError) as error:
                failure = error
    except SuspendNotSupported as error:
        failure = error
    if failure is not None:
        raise InputError(f"cannot start the editor {editor!r}: {failure}. Set $EDITOR.")
