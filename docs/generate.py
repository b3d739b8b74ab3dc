"""Rewrite the generated parts of the manual: the tables of keys, and the README's screenshot."""

from __future__ import annotations

import asyncio
import tempfile
from pathlib import Path

import resvg_py

from terrarium_core.runs.library import Library
from terrarium_tui import api
from terrarium_tui.ui.app import LabApp
from terrarium_tui.ui.keymap import keys_page

DOCS = Path(__file__).parent


def write_keys() -> None:
    page = DOCS / "keys.md"
    introduction = page.read_text().partition("## Everywhere")[0]
    page.write_text(introduction + keys_page())


async def take_screenshot(folder: str) -> None:
    """It needs the DejaVu fonts."""
    run = api.run("demo", {"simulation.pace": 0}, runs_dir=folder)
    app = LabApp(Library(folder), Path(run.path), follow=True)
    async with app.run_test(size=(160, 46)) as pilot:
        await pilot.pause(3)
        svg = app.export_screenshot(title="terrarium-tui demo")
    picture = resvg_py.svg_to_bytes(svg_string=svg.replace("Fira Code", "DejaVu Sans Mono"))
    (DOCS / "screenshot.png").write_bytes(bytes(picture))


if __name__ == "__main__":
    write_keys()
    with tempfile.TemporaryDirectory() as runs:
        asyncio.run(take_screenshot(runs))
