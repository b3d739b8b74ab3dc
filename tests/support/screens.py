"""Driving the lab in tests."""

import asyncio
from pathlib import Path

from textual.events import Key
from textual.keys import _character_to_key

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
    while pilot.app.keys_ahead is not None or not holds():
        assert asyncio.get_running_loop().time() < deadline, (
            f"{condition}\n{screen_text(pilot.app)}"
        )
        await asyncio.sleep(0.03)
    await pilot.pause()


def on(pilot, screen):
    """Wait for a screen, by the name of its class."""
    return until(pilot, lambda: type(pilot.app.screen).__name__ == screen)


async def typed(pilot, *parts):
    """Send keys all at once, as a paste or a slow link does. A text's line breaks are enter."""
    for key in (key for part in parts for key in part):
        name = {"\n": "enter"}.get(key) or (_character_to_key(key) if len(key) == 1 else key)
        pilot.app.post_message(Key(name, key if len(key) == 1 and key != "\n" else None))
    await asyncio.sleep(0.01)
    await until(pilot, lambda: True)
