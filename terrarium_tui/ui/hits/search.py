"""Searching many runs for a text, or listing their bookmarks and notes."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from terrarium_core.errors import TerrariumError, counted
from terrarium_core.log.reader import RunReader
from terrarium_tui.text.annotations import annotation_text
from terrarium_tui.text.events import describe
from terrarium_tui.text.lines import (
    Fragment,
    Line,
    bold,
    clip,
    fitted,
    justified,
    muted,
    plain_text,
)
from terrarium_tui.text.listing import Listed
from terrarium_tui.text.names import run_title
from terrarium_tui.ui.actions import Action
from terrarium_tui.ui.background import in_background
from terrarium_tui.ui.hits.evidence import Evidence, excerpt, passages
from terrarium_tui.ui.hits.screen import HitsScreen
from terrarium_tui.ui.scrolling import LineList

MAX_HITS = 5000
BATCH_SECONDS = 0.2


class Found(NamedTuple):
    """A place in a run. Event 0 is the run as a whole."""

    run: Listed
    seq: int
    who: str
    text: str


class _Rows(LineList):
    def __init__(self, of_several_configs: bool) -> None:
        super().__init__()
        self.of_several_configs = of_several_configs
        self.found: list[Found] = []
        self.pattern = self.remark = ""

    def count(self) -> int:
        return len(self.found)

    def empty(self) -> str:
        return self.remark

    def row(self, index: int, width: int) -> Line:
        hit = self.found[index]
        again = index > self.top and self.found[index - 1].run is hit.run
        room = min(48, width * 2 // 5)
        # The end of a title tells a sweep's runs apart, so its start gives way.
        title = run_title(hit.run.run, hit.run.labels, named=self.of_several_configs)
        title = title if len(title) < room else f"…{title[2 - room :]}"
        place = muted(f"{hit.seq or '':>5} {clip(hit.who, 5):<5} ")
        return [
            *fitted([Fragment("" if again else title)], room),
            place,
            *excerpt(hit.text, self.pattern),
        ]


class SearchScreen(HitsScreen):
    """With no ``text``, it lists all that has been marked in the runs."""

    ACTIONS = [
        Action("search.open", "enter", "Open the run at this event", "open"),
        Action("search.next_run", "n", "Next run", "next run", "to_run(1)"),
        Action("search.previous_run", "N", "Previous run", call="to_run(-1)"),
    ]

    def __init__(self, runs: Sequence[Listed], text: str = "") -> None:
        self._rows = _Rows(len({each.run.name for each in runs}) > 1)
        super().__init__(self._rows)
        self._runs, self._text = runs, text
        self._read = self._unreadable = 0
        self._searching = True

    def on_mount(self) -> None:
        self.run_worker(self._search())

    async def _search(self) -> None:
        rows, each_run = self._rows, self._hits_by_run()

        def batch() -> list[Found]:
            found, end = [], time.monotonic() + BATCH_SECONDS
            for hits in each_run:
                found += hits
                if time.monotonic() > end:
                    break
            return found

        while self._read < len(self._runs) and len(rows.found) < MAX_HITS:
            first = not rows.found
            rows.found += (await in_background(batch))[: MAX_HITS - len(rows.found)]
            if first:
                self.show_evidence()
            rows.repaint()
            self._bar.repaint()
        self._searching = False
        rows.remark = "No run holds that text." if self._text else "Nothing is marked yet."
        rows.repaint()
        self._bar.repaint()

    def _hits_by_run(self) -> Iterator[list[Found]]:
        from terrarium_core.scanning.search import Search

        search = Search(self._text)
        self._rows.pattern = search.pattern if self._text else ""
        for each in self._runs:
            try:
                hits = search.hits(each.run) if self._text else []
                found = [Found(each, hit.seq, hit.agent or hit.kind, hit.text) for hit in hits]
                found += _marked(each) if each.run.annotated and not self._text else []
            except TerrariumError:
                found, self._unreadable = [], self._unreadable + 1
            self._read += 1
            yield found

    def headline(self, width: int) -> list[Line]:
        found = self._rows.found
        runs = len({id(hit.run) for hit in found})
        tally = f"{len(found):,} in {runs:,} of {counted(self._read, 'run')} "
        state = [Fragment(f"! {self._unreadable:,} unreadable  " * bool(self._unreadable), "bad")]
        if self._searching:
            state.append(Fragment("searching…  ", "accent"))
        elif len(found) == MAX_HITS:
            state.append(Fragment("stopped at the limit  ", "warn"))
        name = f" Search: {self._text}" if self._text else " Bookmarks and notes"
        return [justified([bold(name)], [*state, muted(tally)], width)]

    def evidence(self) -> Callable[[], Evidence]:
        hit, pattern = self._rows.found[self._rows.cursor], self._rows.pattern
        title = Fragment(hit.run.title, "muted")
        if not hit.seq:
            return lambda: Evidence([title, Fragment(hit.text)])
        return lambda: Evidence([title], passages(hit.run.run.path, [hit.seq], pattern))

    def action_open(self) -> None:
        if self._rows.found:
            hit = self._rows.found[self._rows.cursor]
            self.lab.open_run(Path(hit.run.run.path), at=hit.seq or None)

    def action_to_run(self, direction: int) -> None:
        found, here = self._rows.found, self._rows.cursor
        starts = [n for n, hit in enumerate(found) if not n or found[n - 1].run is not hit.run]
        beyond = (n for n in starts[::direction] if (n - here) * direction > 0)
        self._rows.action_move(next(beyond, here) - here)


def _marked(each: Listed) -> list[Found]:
    with RunReader(Path(each.run.path)) as run:
        marks = run.annotations()
        found = [Found(each, 0, "", annotation_text(marks, None))] * (None in marks.notes)
        for event in map(run.event, marks.events):
            text = annotation_text(marks, event.seq) or plain_text([describe(event)])
            found.append(Found(each, event.seq, event.agent or "", text))
    return found
