"""The panes that show what differs word by word: in one pair of events, and in settings."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from terrarium_core.analysis.comparison import Pair, prompt_change
from terrarium_core.analysis.settings import setting_differences
from terrarium_core.log.reader import RunReader
from terrarium_tui.text import comparison as wording
from terrarium_tui.text.lines import Fragment, Line, muted
from terrarium_tui.ui.run.details import details, title_line
from terrarium_tui.ui.run.panes.base import Blank, Page
from terrarium_tui.ui.run.panes.comparing import Aligned
from terrarium_tui.ui.run.playhead import Playhead

MAX_LINES = 5_000


class Changes(Page):
    title = "Changes"

    def __init__(self, aligned: Aligned) -> None:
        super().__init__(aligned.head)
        self._aligned = aligned
        self._pair: object = None
        self.job = self.head.jobs.new(self.log, aligned.other.log)

    def rows(self, width: int, height: int) -> list[Line]:
        aligned = self._aligned
        if (pair := aligned.selected) is None:
            raise Blank("…")
        if pair != self._pair:
            self._pair = pair
            self.rewind()
        head = aligned.head if pair.a else aligned.other
        if (event := head.now.event) is None:
            raise Blank("…")
        # Equal requests can differ in the posts that they refer to.
        if pair.a and pair.b and (not pair.same or event.kind == "model_request"):
            self.note = wording.EDITS_LEGEND
            return self.fetch((pair, width), lambda a, b: _changes(a, b, pair.a, pair.b, width))
        alone = Fragment(f"only in {'A' if pair.a else 'B'}", "warn")
        self.note = [muted("the same in both") if pair.same else alone]
        return self.memo((pair, width), lambda: details(head, event, width))


def _changes(a: RunReader, b: RunReader, ours: int, theirs: int, width: int) -> list[Line]:
    pair = Pair(event := a.event(ours), b.event(theirs))
    prompt = prompt_change(a, b, pair)
    edits = wording.event_edits(pair) if prompt is None else prompt.parts
    lines = list(islice(wording.edited_parts(edits, width), MAX_LINES))
    return [title_line(event, event.agent), *(lines or [[muted("The prompts are the same.")]])]


class Settings(Page):
    title = "Settings"

    def __init__(self, head: Playhead, other: Playhead) -> None:
        super().__init__(head)
        self.differences = setting_differences(head.log.setup, other.log.setup)

    def rows(self, width: int, height: int) -> list[Line]:
        if not self.differences:
            raise Blank("Both runs have the same settings.")
        self.note = wording.EDITS_LEGEND
        return self.fetch(width, lambda run: list(islice(self._lines(width), MAX_LINES)))

    def _lines(self, width: int) -> Iterator[Line]:
        for each in self.differences:
            yield from wording.setting_lines(each, width)
