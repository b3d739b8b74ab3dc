"""A run's search for the cause: starting it, and the marks that it leaves on the timeline."""

from __future__ import annotations

import asyncio
import bisect
import contextlib
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import msgspec

from terrarium_core.errors import InputError
from terrarium_core.log.claim import is_claimed, send
from terrarium_core.log.reader import RunReader
from terrarium_tui.text.display import number
from terrarium_tui.text.figures import estimate_text
from terrarium_tui.text.lines import Fragment, Line, bold, muted
from terrarium_tui.ui.actions import key_for
from terrarium_tui.ui.run.jobs import Job
from terrarium_tui.ui.run.log import Log

if TYPE_CHECKING:
    from terrarium_core.blame.result import Blame, Point, Suspect
    from terrarium_tui.ui.screen import Lab, LabScreen

LEVELS = "▁▂▃▄▅▆▇█"
HINT_FROM = 54
"""A narrower timeline has room for an effect with its interval, but not for a hint too."""


class Blamer:
    """Keeps the run's stored result current. The search has a process that outlives the lab."""

    _searches: ClassVar[dict[Path, subprocess.Popen[bytes]]] = {}

    def __init__(self, log: Log, job: Job[Blame | None]) -> None:
        self._log, self._job = log, job
        self.found: Blame | None = None
        self._curve: list[Point] = []

    @property
    def at_work(self) -> bool:
        return self._log.path in self._searches

    def update(self, *, hidden: bool = False) -> None:
        found = None if self._log.summary.live else self._job.ask(self._log.version, _stored)
        self.found = None if hidden else found
        points = self.found.curve if self.found else ()
        self._curve = [point for point in points if point.expected.value is not None]

    def suspect_at(self, seq: int) -> Suspect | None:
        suspects = self.found.suspects if self.found else ()
        return next((each for each in suspects if seq == each.seq or seq in each.posts), None)

    def gauge(self, seq: int) -> Line:
        """The expected outcome once this event has happened, by the nearest forks before that."""
        if (found := self.found) is None:
            return []
        mark = bold("◆", "bad") if self.suspect_at(seq) else Fragment(" ")
        if (point := self._point(seq)) is None:
            return [Fragment(" "), mark]
        values = [found.value, *(each.expected.value or 0 for each in self._curve)]
        values += [each.mean_without for each in found.suspects if each.mean_without is not None]
        low, span = min(values), max(values) - min(values)
        share = ((point.expected.value or 0) - low) / span if span else float(found.bad == "high")
        is_bad = (share > 0.5) == (found.bad == "high")
        return [Fragment(LEVELS[round(share * 7)], "bad" if is_bad else "good"), mark]

    def note(self, seq: int, width: int) -> Line:
        if self.at_work:
            return [Fragment("looking for the cause…", "accent")]
        if (suspect := self.suspect_at(seq)) and suspect.effect is not None:
            effect = bold(f"◆ {estimate_text(suspect.estimate, signed=True)}", "bad")
            return [effect, *[muted(f" {key_for('inspect')} compares")] * (width >= HINT_FROM)]
        if (point := self._point(seq)) is None:
            return []
        return [muted(f"expected {number(point.expected.value or 0)}, n={point.expected.n}")]

    def _point(self, seq: int) -> Point | None:
        place = bisect.bisect_right(self._curve, seq + 1, key=lambda point: point.seq)
        return self._curve[place - 1] if place else None

    async def offer(self, screen: LabScreen, on_change: Callable[[], None]) -> None:
        """Show the cost, and start the search if the user agrees; or offer to stop it."""
        from terrarium_core.blame.case import Case
        from terrarium_core.blame.investigation import record_path
        from terrarium_tui.text.blame import forecast_text
        from terrarium_tui.ui.consent import with_consent
        from terrarium_tui.ui.dialogs import Confirm

        path, app = self._log.path, screen.app
        case = await with_consent(app, "Blame", lambda trust: Case(path, trust=trust))
        if case is None:
            return
        record = record_path(case, screen.lab.library)
        if self.at_work or is_claimed(record):  # An earlier lab may have started it.
            question = Confirm("Stop looking for the cause?", "It can go on from here later.")
            if await app.push_screen_wait(question):
                try:
                    send(record, "stop")
                except InputError:  # It has not begun, or has just ended.
                    if search := self._searches.get(path):
                        search.terminate()
            return
        if not await app.push_screen_wait(Confirm("Look for the cause?", forecast_text(case))):
            return
        words = ["blame", str(path), "--json", "--trust", f"--runs-dir={screen.lab.library.folder}"]
        self._searches[path] = subprocess.Popen(
            [sys.executable, "-P", "-m", "terrarium_tui", *words],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        # The app's worker, so that the result is told even if this screen has been left.
        app.run_worker(self._tell(screen.lab, path, on_change))
        on_change()

    async def _tell(self, lab: Lab, path: Path, on_change: Callable[[], None]) -> None:
        from terrarium_core.blame.result import Blame

        search = self._searches[path]
        loop = asyncio.get_running_loop()
        ended = asyncio.Queue[tuple[bytes, bytes]]()

        def wait() -> None:
            output = search.communicate()
            del self._searches[path]
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(ended.put_nowait, output)

        # A daemon, so that quitting never waits for the search.
        threading.Thread(target=wait, daemon=True).start()
        out, err = await ended.get()
        on_change()
        try:
            found = msgspec.json.decode(out, type=Blame)
        except msgspec.MsgspecError:
            last_words = err.decode(errors="replace").strip().rpartition("\n")[2]
            was_killed = search.returncode < 0
            lab.say("The search for the cause was stopped." if was_killed else last_words, "error")
        else:
            lab.say(
                found.conclusion + " The timeline marks it ◆." * bool(found.suspects), "warning"
            )


def _stored(run: RunReader) -> Blame | None:
    if run.format == 1 or not run.query("SELECT 1 FROM findings WHERE kind = 'blame' LIMIT 1"):
        return None
    from terrarium_core.blame.result import stored_blame

    return stored_blame(run)
