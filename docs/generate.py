"""Rewrite the generated parts of the manual: the tables of keys, and the README's screenshot."""

from __future__ import annotations

import asyncio
import html
import os
import re
import tempfile
from pathlib import Path

import resvg_py

from terrarium_core.log.reader import Match, RunReader
from terrarium_core.runs.library import Library
from terrarium_tui import api
from terrarium_tui.ui.app import LabApp
from terrarium_tui.ui.keymap import keys_page
from terrarium_tui.ui.run.screen import RunScreen

DOCS = Path(__file__).parent


def write_keys() -> None:
    page = DOCS / "keys.md"
    introduction = page.read_text().partition("## Everywhere")[0]
    page.write_text(introduction + keys_page())


def _on_grid(match: re.Match[str]) -> str:
    x, y, length, rest, text = match.groups()
    if not re.search("[\u2800-\u28ff]", text):
        return match[0]
    count = len(html.unescape(text))
    columns = (f"{float(x) + n * float(length) / count:.1f}" for n in range(count))
    return f'x="{" ".join(columns)}"{y}{rest}{text}'


def picture(app: LabApp, path: str | Path, title: str | None = None) -> None:
    """Save the screen as a PNG. It needs the DejaVu fonts."""
    svg = app.export_screenshot(title=title).replace("Fira Code", "DejaVu Sans Mono")
    # Braille comes from a wider font, so among spaces it drifts: give each character its column.
    svg = re.sub(r'x="([\d.]+)"( y="[\d.]+") textLength="([\d.]+)"([^>]*>)([^<]*)', _on_grid, svg)
    Path(path).write_bytes(bytes(resvg_py.svg_to_bytes(svg_string=svg)))


async def take_screenshot(folder: str) -> None:
    """The demo late in its execution phase, on its last call."""
    path = Path(api.run("demo", {"simulation.pace": 0}, runs_dir=folder).path)
    with RunReader(path) as run:
        calls = run.seqs(Match(kinds=("tool_call",)))
    app = LabApp(Library(folder))
    async with app.run_test(size=(160, 50)) as pilot:
        await app.push_screen(RunScreen(path, at=calls[-1]))
        await pilot.pause(3)
        picture(app, DOCS / "screenshot.png", "terrarium-tui demo")


if __name__ == "__main__":
    write_keys()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_CONFIG_HOME"] = scratch  # The usual theme and keys, whoever runs this.
        asyncio.run(take_screenshot(scratch))
