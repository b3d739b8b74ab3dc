"""What all panes have in common."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar, cast

from terrarium_core.log.events import Evidence
from terrarium_tui.text.lines import (
    Fragment,
    Line,
    muted,
    plain_text,
    scrolled,
    selection,
    wrapped,
)
from terrarium_tui.ui.run.jobs import Job
from terrarium_tui.ui.run.playhead import Playhead

COPY_WIDTH = 100


T = TypeVar("T")


class Blank(Exception):
    """Raised in place of a pane's lines, with a sentence that says why there are none."""


class Pane:
    """What a frame shows of a run at the cursor, and what the keys and the mouse do to it."""

    title: str

    def __init__(self, head: Playhead) -> None:
        self.head, self.log = head, head.log
        self.tab = 0
        self.active = False
        self.note: Line = []
        """A few words for the bottom edge, which ``lines`` sets."""

        self.job: Job[Any] = head.job()
        self._memo: tuple[object, Any] = None, None

    @property
    def showing(self) -> Pane:
        """The pane that keys act on: this one, or one within it."""
        return self

    def memo(self, key: object, make: Callable[[], T]) -> T:
        """What ``make`` gives, made again only when the key changes."""
        if key != self._memo[0]:
            self._memo = key, make()
        return cast(T, self._memo[1])

    def fetch(self, key: Hashable, work: Callable[..., T]) -> T:
        """Like ``memo``, but made in the background. Meanwhile the last result stands in."""
        if (result := self.job.ask(key, work)) is None:
            raise Blank(self.job.error or "…")
        return cast(T, result)

    def hide(self, what: str) -> None:
        """Show nothing while the run is seen as an agent."""
        if self.head.viewer is not None:
            raise Blank(f"{self.head.viewer} cannot see {what}.")

    def draw(self, width: int, height: int) -> list[Line]:
        self.note = []
        try:
            return self.lines(width, height)
        except Blank as why:
            return notice(str(why), width, height)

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

    def keep_up_with(self, leader: Pane) -> None:
        """Scroll to where the same pane of another run has, if equal moves may not lead there."""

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
        return plain_text(self.draw(COPY_WIDTH, 30))


def notice(text: str, width: int, height: int) -> list[Line]:
    """An empty state, in the middle of its pane."""
    lines = [line[0].text for line in wrapped(text, min(width, 52))]
    above: list[Line] = [[] for _ in range((height - len(lines)) // 2)]
    return above + [[muted(line.center(width))] for line in lines]


class Link(Line):
    """A line that leads to an event or a row."""

    def __init__(self, line: Line, target: Evidence | None) -> None:
        super().__init__(line)
        self.target = target


class Page(Pane):
    """A pane of rows that scroll. Where some are links, one row is selected."""

    _rows: Sequence[Line] = ()
    _top = _row = 0
    _linked = False

    def rows(self, width: int, height: int) -> list[Line]:
        raise NotImplementedError

    def rewind(self) -> None:
        self._top = self._row = 0

    def open_tab(self, tab: int) -> None:
        super().open_tab(tab)
        self.rewind()

    def lines(self, width: int, height: int) -> list[Line]:
        self._rows, self._linked = (), False  # As they stay if the pane is blank.
        rows = self._rows = self.rows(width, height)
        self._linked = any(isinstance(row, Link) and row.target for row in rows)
        self._row = max(min(self._row, len(rows) - 1), 0)
        self._top = scrolled(self._top, self._row if self._linked else self._top, height, len(rows))
        lines = rows[self._top : self._top + height]
        if self._linked and self.active:
            lines[self._row - self._top] = selection(rows[self._row], width)
        if (below := len(rows) - self._top - height) > 0:
            self.note = [*self.note, Fragment(" " * bool(self.note)), muted(f"↓ {below:,} more")]
        return lines

    def move(self, rows: int) -> None:
        if self._linked:
            self._row = max(self._row + rows, 0)
        else:
            self._top = max(self._top + rows, 0)

    def keep_up_with(self, leader: Pane) -> None:
        if isinstance(leader, Page):
            self._top, self._row = leader._top, leader._row

    def point(self, x: int, y: int) -> bool:
        again, self._row = self._row == self._top + y, self._top + y
        return again and self._linked

    def target(self) -> Evidence | None:
        return getattr(self._rows[self._row], "target", None) if self._linked else super().target()

    def text(self) -> str:
        return plain_text(self._rows)
