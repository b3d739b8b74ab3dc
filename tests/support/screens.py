"""Driving the lab in tests, and looking at it."""

import asyncio
import html
import re
from pathlib import Path

from terrarium_core.runs.library import Library
from terrarium_tui.ui.app import LabApp


def lab(run=None, *, follow=False):
    """Use it as ``async with lab().run_test(size=(80, 24)) as pilot``."""
    return LabApp(Library(), run and Path(run), follow=follow)


def screen_text(app):
    strips = app.screen._compositor.render_strips()
    return "\n".join(strip.text.rstrip() for strip in strips)


async def until(pilot, condition, seconds=60):
    """Wait for a text to be on the screen, or for a function to return true."""
    holds = condition if callable(condition) else lambda: condition in screen_text(pilot.app)
    deadline = asyncio.get_running_loop().time() + seconds
    while not holds():
        assert asyncio.get_running_loop().time() < deadline, (
            f"{condition}\n{screen_text(pilot.app)}"
        )
        await asyncio.sleep(0.03)
    await pilot.pause()


def _on_grid(match):
    x, y, length, rest, text = match.groups()
    if not re.search("[\u2800-\u28ff]", text):
        return match[0]
    count = len(html.unescape(text))
    columns = (f"{float(x) + n * float(length) / count:.1f}" for n in range(count))
    return f'x="{" ".join(columns)}"{y}{rest}{text}'


def picture(app, path):
    """Save the screen as a PNG. It needs the DejaVu fonts."""
    import resvg_py

    svg = app.export_screenshot().replace("Fira Code", "DejaVu Sans Mono")
    # Braille comes from a wider font, so among spaces it drifts: give each character its column.
    svg = re.sub(r'x="([\d.]+)"( y="[\d.]+") textLength="([\d.]+)"([^>]*>)([^<]*)', _on_grid, svg)
    Path(path).write_bytes(bytes(resvg_py.svg_to_bytes(svg_string=svg)))
