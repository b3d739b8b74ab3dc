"""Driving the lab in tests."""

import asyncio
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
    """Wait for a text to be on the screen, or for a function to return true.

    Any keys that were pressed have acted by then.
    """
    holds = condition if callable(condition) else lambda: condition in screen_text(pilot.app)
    deadline = asyncio.get_running_loop().time() + seconds
    while pilot.app._ahead is not None or not holds():
        assert asyncio.get_running_loop().time() < deadline, (
            f"{condition}\n{screen_text(pilot.app)}"
        )
        await asyncio.sleep(0.03)
    await pilot.pause()
