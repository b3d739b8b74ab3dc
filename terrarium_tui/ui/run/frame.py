"""A pane on the screen. It draws its own border, as Textual repaints a whole pane for a title."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

from textual import events
from textual.message import Message

from terrarium_core.errors import TerrariumError
from terrarium_tui.text.lines import (
    Fragment,
    Line,
    bold,
    clip,
    cropped,
    fitted,
    justified,
    muted,
    width_of,
)
from terrarium_tui.ui.run.panes.base import Pane, notice
from terrarium_tui.ui.scrolling import Scrolling

MAX_TAB = 16
TABS_AROUND = 40

Button = tuple[int, int, Callable[[], Message]]
"""The first column, the column after the last, and what a click between them posts."""


class Box:
    """The edges of a pane. A focused one is heavier as well as brighter."""

    def __init__(self, width: int, focused: bool) -> None:
        self.width = width
        self._glyphs = "┏┓┗┛━┃" if focused else "╭╮╰╯─│"
        self._look = Fragment("", "accent") if focused else Fragment("", effect="border")

    def _piece(self, place: int) -> Fragment:
        return self._look._replace(text=self._glyphs[place])

    @property
    def rule(self) -> Fragment:
        return self._piece(4)

    def edge(self, left: Line, right: Line, *, bottom: bool = False) -> Line:
        inner = justified(left, right, self.width - 2, self.rule)
        return [self._piece(2 * bottom), *inner, self._piece(2 * bottom + 1)]

    def around(self, lines: list[Line], height: int) -> list[Line]:
        side = self._piece(5)
        rows = [*lines[:height], *[[]] * (height - len(lines))]
        return [_between(side, tuple(line), self.width - 2) for line in rows]


@lru_cache(maxsize=1000)
def _between(side: Fragment, line: tuple[Fragment, ...], width: int) -> Line:
    return [side, *fitted(list(line), width), side]


class Frame(Scrolling):
    """The widget around a pane. What the user does to it goes to the screen as a message."""

    overlap = 3

    @dataclass
    class Used(Message):
        """A key or a click, for the screen to act on: other panes may show what ``change`` does."""

        change: Callable[[], object]
        twice: bool = False
        """Whether it is a double click, which inspects if ``change`` gives true."""

    @dataclass
    class Wanted(Message):
        """The name of a pane behind this one was clicked."""

        number: int

    def __init__(self, pane: Pane, number: int, agents: Sequence[str]) -> None:
        super().__init__(agents)
        self.pane, self.number = pane, number
        self.behind: list[tuple[int, str]] = []
        """The panes that share this one's place."""
        self.beside: Frame | None = None
        """The frame that scrolls with this one."""

        self._buttons: dict[int, list[Button]] = {}
        self._edges: tuple[object, Line, Line] = None, [], []

    def lines(self, width: int, height: int) -> list[Line]:
        pane, box = self.pane, Box(width, self.has_focus)
        pane.active = self.has_focus
        if width < 6 or height < 3:
            return []
        try:
            body, tabs = pane.draw(width - 2, height - 2), pane.tabs()
        except TerrariumError as error:
            body, tabs, pane.note = notice(str(error), width - 2, height - 2), (), []
        look = width, height, pane, pane.active, pane.tab, pane.note, tabs, self.behind
        if self._edges[0] != look:
            self._edges = look, *self._draw_edges(box, tabs, height)
        return [self._edges[1], *box.around(body, height - 2), self._edges[2]]

    def _draw_edges(self, box: Box, tabs: Sequence[str], height: int) -> tuple[Line, Line]:
        title, above = self._title(tabs, box.width - 3)
        note = self.pane.note
        # The note says what the pane does not, so the names of other panes give way to it.
        behind, below = self._behind(box.width - 3 - (width_of(note) + 2 if note else 0))
        self._buttons = {0: above, height - 1: below}
        room = box.width - 4 - width_of(behind)
        note = [Fragment(" "), *cropped(note, room), Fragment(" ")] if note and room > 3 else []
        return box.edge(title, []), box.edge(behind, note, bottom=True)

    def _title(self, tabs: Sequence[str], room: int) -> tuple[Line, list[Button]]:
        title = Fragment(self.pane.title, "accent" if self.has_focus else "plain", effect="bold")
        line = [Fragment(f" {self.number} ", "accent"), title, Fragment(" ")]
        buttons: list[Button] = []
        if len(tabs) < 2:
            return line, []
        current = min(self.pane.tab, len(tabs) - 1)
        near = range(max(current - TABS_AROUND, 0), min(current + TABS_AROUND, len(tabs)))
        labels = {n: clip(tabs[n], MAX_TAB) for n in near}
        first, room = current, room - width_of(line) - len(labels[current]) - 5
        room -= len(labels.get(current + 1, ""))
        while first - 1 in labels and (room := room - len(labels[first - 1]) - 1) >= 0:
            first -= 1
        line += [muted("‹ ")] * (first > 0)
        for n in range(first, near.stop):
            start = width_of(line) + 1
            chosen = bold(f"[{labels[n]}]", "accent")
            line += [chosen if n == current else muted(labels[n]), muted(" ")]
            buttons.append(
                (start, width_of(line), partial(self.Used, partial(self.pane.open_tab, n)))
            )
            if start > self.size.width:
                break
        return line, buttons

    def _behind(self, room: int) -> tuple[Line, list[Button]]:
        line: Line = []
        buttons: list[Button] = []
        named = sum(len(f" {number} {title}") for number, title in self.behind) <= room
        for number, title in self.behind:
            item = [Fragment(f" {number}", "accent"), muted(f" {title}" * named)]
            if (start := width_of(line) + 1) + width_of(item) <= room + 1:
                line += item
                buttons.append((start, width_of(line) + 1, partial(self.Wanted, number)))
        return [*line, Fragment(" " * bool(line))], buttons

    def action_move(self, lines: int) -> None:
        def move() -> None:
            for frame in filter(None, [self, self.beside]):
                frame.pane.showing.move(lines)

        self.post_message(self.Used(move))

    def on_click(self, event: events.Click) -> None:
        if event.y not in self._buttons:
            point = partial(self.pane.showing.point, event.x - 1, event.y - 1)
            self.post_message(self.Used(point, twice=event.chain > 1))
        for start, stop, message in self._buttons.get(event.y, ()):
            if start <= event.x < stop:
                self.post_message(message())
