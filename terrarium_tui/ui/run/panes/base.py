"""What all panes have in common."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from terrarium_core.log.events import Evidence
from terrarium_tui.text.lines import Fragment, Line, fitted, muted, plain_text, with_effect, wrapped
from terrarium_tui.ui.run.chores import Chore
from terrarium_tui.ui.run.playhead import Playhead

FAR = 10**9
"""A move of this many rows goes to the first or the last."""

COPY_WIDTH = 100


class Pane:
    title: str

    def __init__(self, head: Playhead) -> None:
        self.head, self.log = head, head.log
        self.tab = 0
        self.active = False
        self.note: Line = []
        """A few words for the bottom edge, which ``lines`` sets."""

    def tabs(self) -> Sequence[str]:
        return ()

    def open_tab(self, tab: int) -> None:
        self.tab = tab % max(len(self.tabs()), 1)

    def lines(self, width: int, height: int) -> list[Line]:
        raise NotImplementedError

    def move(self, rows: int) -> None:
        """Move the selection down, or up."""

    def shift(self, columns: int) -> None:
        """Move the selection right, or left."""

    def point(self, x: int, y: int) -> bool:
        """Select what is under the mouse, and say whether it was selected already."""
        return False

    def deselect(self) -> bool:
        """Let go of the selection, and say whether there was one."""
        return False

    def target(self) -> Evidence | None:
        """Where the selection leads."""
        return Evidence(self.head.seq) if self.head.seq else None

    def text(self) -> str:
        """What is copied or saved."""
        return plain_text(self.lines(COPY_WIDTH, 30))

    def hidden(self, what: str, width: int, height: int) -> list[Line]:
        return notice(f"{self.head.viewer} cannot see {what}.", width, height)


def notice(text: str, width: int, height: int) -> list[Line]:
    """An empty state, in the middle of its pane."""
    lines = [line[0].text for line in wrapped(text, min(width, 52))]
    above: list[Line] = [[] for _ in range((height - len(lines)) // 2)]
    return above + [[muted(line.center(width))] for line in lines]


def pending(chore: Chore[Any], width: int, height: int) -> list[Line]:
    return notice(chore.error or "…", width, height)


def selection(line: Line, width: int) -> Line:
    return with_effect(fitted(line, width), "selected")


def scrolled(top: int, row: int, height: int) -> int:
    """The first row to show. It moves by half a page, since a scroll repaints the whole pane."""
    return top if top <= row < top + height else max(row - height // 2, 0)


class Row(NamedTuple):
    line: Line
    link: Evidence | None = None


def unlinked(lines: Iterable[Line]) -> list[Row]:
    return [Row(line) for line in lines]


class Page(Pane):
    """A pane of rows that scroll. Where some rows lead somewhere, one row is selected."""

    def __init__(self, head: Playhead) -> None:
        super().__init__(head)
        self._rows: list[Row] = []
        self._top = self._row = 0
        self._height = 1
        self._linked = False

    def rows(self, width: int, height: int) -> list[Row]:
        raise NotImplementedError

    def rewind(self) -> None:
        self._top = self._row = 0

    def open_tab(self, tab: int) -> None:
        super().open_tab(tab)
        self.rewind()

    def lines(self, width: int, height: int) -> list[Line]:
        self.note = []
        rows = self.rows(width, height)
        if rows is not self._rows:
            self._rows, self._linked = rows, any(row.link for row in rows)
        self._height = height
        self._row = max(min(self._row, len(rows) - 1), 0)
        if self._linked:
            self._top = scrolled(self._top, self._row, height)
        self._top = max(min(self._top, len(rows) - height), 0)
        lines = [row.line for row in rows[self._top : self._top + height]]
        if self._linked and self.active:
            lines[self._row - self._top] = selection(rows[self._row].line, width)
        if (below := len(rows) - self._top - height) > 0:
            self.note = [*self.note, Fragment(" " * bool(self.note)), muted(f"↓ {below:,} more")]
        return lines

    def move(self, rows: int) -> None:
        if self._linked:
            self._row = max(self._row + rows, 0)
        else:
            self._top = max(self._top + rows, 0)

    def point(self, x: int, y: int) -> bool:
        again, self._row = self._row == self._top + y, self._top + y
        return again and self._linked

    def target(self) -> Evidence | None:
        return self._rows[self._row].link if self._linked else super().target()

    def text(self) -> str:
        return plain_text(row.line for row in self._rows)
