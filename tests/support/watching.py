"""Driving the screens that show runs."""

import contextlib
import os
import re
from pathlib import Path

from support import tally_config
from support.screens import lab, screen_text, until
from terrarium_core.log.reader import Match, RunReader
from terrarium_tui import api

SNAPSHOTS = Path(__file__).parents[1] / "ui" / "snapshots"


def tally_run(overrides=(), plan=None, **options):
    return Path(api.run(tally_config(**options), overrides, plan=plan).path)


def events_of(path, *kinds):
    with RunReader(path) as run:
        return list(run.events(Match(kinds=kinds)))


class Viewer:
    def __init__(self, pilot, toasts):
        self.pilot, self.app, self.toasts = pilot, pilot.app, toasts

    @property
    def head(self):
        return self.app.screen.head

    @property
    def text(self):
        return screen_text(self.app)

    def pane(self, number):
        frame = self.app.screen.area.frames[number]
        assert frame.display
        return "\n".join(frame.render_line(y).text for y in range(frame.size.height))

    async def settle(self):
        """Wait until background work has been painted, and has asked for no more."""

        def at_rest():
            heads = getattr(self.app.screen, "heads", ())
            if heads and not any(head.jobs.busy for head in heads):
                self.app.screen.repaint()
            return not any(head.jobs.busy for head in heads)

        await until(self.pilot, at_rest)

    async def press(self, *keys):
        await self.pilot.press(*keys)
        await self.settle()

    async def answer(self, key, text):
        """Open a prompt or a list of choices, and fill it in."""
        await self.press(key)
        self.app.screen.query_one("Input").value = str(text)
        await self.pilot.pause()
        await self.press("enter")

    async def go(self, seq):
        self.app.screen.go(seq)
        await self.settle()

    async def sees(self, condition):
        await until(self.pilot, condition)

    def matches_snapshot(self, name):
        """Set UPDATE_SNAPSHOTS=1 to accept a change. The footer belongs to the shell's tests."""
        text = re.sub(r"-[0-9a-f]{8}\b", "-00000000", self.text.rpartition("\n")[0]) + "\n"
        text = re.sub(r"\d+s in all +", lambda m: "0s in all".ljust(len(m[0])), text)
        text = re.sub(r"\b\d\d:\d\d(?= +│)", "00:00", text)
        path = SNAPSHOTS / f"{name}.txt"
        if os.environ.get("UPDATE_SNAPSHOTS"):
            path.write_text(text, encoding="utf-8")
        assert text == path.read_text(encoding="utf-8")


@contextlib.asynccontextmanager
async def watching(path, size=(80, 24), *, follow=False):
    app, toasts = lab(path, follow=follow), []
    # Toasts expire, so they are noted as they pass.
    app.notify = lambda message, **options: toasts.append(message)
    async with app.run_test(size=size) as pilot:
        await pilot.pause()
        viewer = Viewer(pilot, toasts)
        await viewer.settle()
        yield viewer
