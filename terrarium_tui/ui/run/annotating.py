"""Bookmarks, labels and notes on the run screen."""

from __future__ import annotations

from dataclasses import replace

from terrarium_core.errors import InputError
from terrarium_core.log.annotations import BOOKMARK
from terrarium_core.log.findings import Finding, add_findings
from terrarium_tui.text.annotations import annotation_text
from terrarium_tui.text.events import describe
from terrarium_tui.text.lines import plain_text
from terrarium_tui.ui.actions import Action
from terrarium_tui.ui.labelling import ask_for_label, ask_for_note
from terrarium_tui.ui.run.playhead import Playhead
from terrarium_tui.ui.run.playhead_screen import PlayheadScreen

ACTIONS = [
    replace(action, group="Bookmarks and notes")
    for action in (
        Action("run.bookmark", "m", "Bookmark this event, or stop doing so"),
        Action("run.note", "M", "Write a note on this event"),
        Action("run.label", "L", "Label this event"),
        Action("run.next_mark", "right_curly_bracket", "Next bookmark", call="to_mark(1)"),
        Action("run.previous_mark", "left_curly_bracket", "Previous bookmark", call="to_mark(-1)"),
        Action("run.marks", "apostrophe", "List the bookmarks, labels and notes"),
        Action("run.note_run", "", "Write a note on the whole run", call="note(True)"),
        Action("run.label_run", "", "Label the whole run", call="label(True)"),
    )
]


class AnnotatingScreen(PlayheadScreen):
    """The part of the run screen that writes findings. A label or a note is also a bookmark."""

    head: Playhead

    def _place(self, whole: bool = False) -> tuple[str, int | None]:
        """What is being marked. A live run is refused now, before anything has been typed."""
        if self.head.log.summary.live:
            raise InputError("A run takes bookmarks and notes once it has ended or been stopped.")
        self.head.playing = False
        return ("this run", None) if whole else (f"event {self.head.seq:,}", self.head.seq)

    def _keep(self, finding: Finding) -> None:
        add_findings(self.head.log.path, [finding])
        self.head.refresh()
        self._tell(finding.seq)

    def _tell(self, seq: int | None) -> None:
        if said := annotation_text(self.head.log.annotations, seq):
            self.lab.say(said)

    def _go_to_mark(self, seq: int) -> None:
        if seq:
            self.head.playing = False
            self.head.seek(seq)
        self._tell(seq or None)

    def action_bookmark(self) -> None:
        _, seq = self._place()
        self._keep(Finding(BOOKMARK, "", seq not in self.head.log.annotations.bookmarks, seq))

    def action_note(self, whole: bool = False) -> None:
        ask_for_note(self, *self._place(whole), self._keep)

    def action_label(self, whole: bool = False) -> None:
        ask_for_label(self, *self._place(whole), self._keep)

    def action_to_mark(self, direction: int) -> None:
        marked, now = self.head.log.annotations.events[::direction], self.head.seq
        if (seq := next((seq for seq in marked if (seq - now) * direction > 0), None)) is None:
            self.lab.say(f"No {'later' if direction > 0 else 'earlier'} bookmark.")
        else:
            self._go_to_mark(seq)

    def action_marks(self) -> None:
        head, marks = self.head, self.head.log.annotations
        own = annotation_text(marks, None)
        options = [(own, "the whole run", 0)] if own else []
        for seq in (seq for seq in marks.events if 0 < seq <= head.log.last):
            event = head.log.event(seq)
            what = plain_text([describe(event)]) if head.knows(event) else "(hidden)"
            options.append((annotation_text(marks, seq) or what, f"event {seq:,}", seq))
        if options:
            self.choose("Bookmarks, labels and notes", options, self._go_to_mark)
        else:
            self.lab.say("Nothing in this run is marked yet.")
