"""Every event on a line of its own. The selected line is the cursor."""

from __future__ import annotations

import msgspec

from terrarium_core.log.events import Event, as_record
from terrarium_core.log.reader import Match
from terrarium_tui.text.events import describe
from terrarium_tui.text.lines import (
    Fragment,
    Line,
    faded,
    muted,
    name_column,
    plain_text,
    selection,
)
from terrarium_tui.ui.actions import FAR
from terrarium_tui.ui.run.panes.base import Blank, Pane
from terrarium_tui.ui.run.playhead import Playhead


class Timeline(Pane):
    title = "Timeline"

    def __init__(self, head: Playhead) -> None:
        super().__init__(head)
        self._shown: list[int] = []
        self._for: tuple[list[Match], int, int] | None = None
        self._worded: dict[int, Line] = {}
        self._longest_name = max(map(len, self.log.setup.agents), default=0)

    def lines(self, width: int, height: int) -> list[Line]:
        head = self.head
        self.note = [Fragment(f"only {head.filter}", "warn")] if str(head.filter) else []
        self.note = self.note or head.blamer.note(head.seq, width)
        self._scroll(head.shown(), height)
        if not self._shown:
            raise Blank("Nothing fits the filter." if self.note else "Waiting for the first event…")
        self._worded = {
            seq: self._worded.get(seq) or describe(self.log.event(seq)) for seq in self._shown
        }
        current = max((seq for seq in self._shown if seq <= head.seq), default=0)
        return [self._line(self.log.event(seq), current, width) for seq in self._shown]

    def _scroll(self, matches: list[Match], height: int) -> None:
        """Keep the window while the cursor is in it, so that a step repaints two lines."""
        log, seq, shown = self.log, self.head.seq, self._shown
        inside = bool(shown) and shown[0] <= seq <= shown[-1]
        if inside and self._for == (matches, height, log.last):
            return
        self._for = matches, height, log.last
        start = shown[0] - 1 if inside else seq
        below = log.after(matches, start, height)
        if inside and below and (below[-1] >= seq or len(below) < height):
            wanted = height - len(below)
        else:
            start, below = seq, log.after(matches, seq, height)
            wanted = max(height // 2 + 1, height - len(below))
        self._shown = [*reversed(log.before(matches, start, wanted)), *below][:height]

    def _line(self, event: Event, current: int, width: int) -> Line:
        head = self.head
        who = head.author(event)
        line = [
            Fragment("▶" if event.seq == current else " ", "accent"),
            muted(f"{event.seq:>{len(str(self.log.last))}}"),
            Fragment("✎" if self.log.annotations.marks(event.seq) else " ", "accent"),
            *head.blamer.gauge(event.seq),
            name_column(who, min(self._longest_name, 6 if width < 60 else 12)),
            head.tracer.event_mark(event.seq),
            *(self._worded[event.seq] if head.knows(event) else [muted("(hidden)")]),
        ]
        if event.seq == current:
            return selection(line, width)
        return faded(line) if event.seq > head.seq else line

    def move(self, rows: int) -> None:
        if abs(rows) < FAR:
            self.head.step(rows)
        else:
            self.head.seek(self.head.seq + rows)

    def point(self, x: int, y: int) -> bool:
        if y >= len(self._shown):
            return False
        again = self._shown[y] == self.head.seq
        self.head.seek(self._shown[y])
        return again

    def text(self) -> str:
        head, event = self.head, self.head.now.event
        if event is None or head.viewer is not None:
            return plain_text([describe(event)]) if event and head.knows(event) else ""
        return event_json(self.log.run.event(event.seq))


def event_json(event: Event) -> str:
    return msgspec.json.format(msgspec.json.encode(as_record(event))).decode()
