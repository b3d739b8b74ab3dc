"""A pane on the screen. It draws its own border, as Textual repaints a whole pane for a title."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache, partial

from textual import events
from textual.message import Message

from terrarium_core.errors import TerrariumError
from terrarium_tui.text.lines import (
    Fragment,
    Line,
    clip,
    cropped,
    fitted,
    justified,
    muted,
    width_of,
)
from terrarium_tui.ui.actions import IN_LISTS, bindings
from terrarium_tui.ui.lines import WHEEL_LINES
from terrarium_tui.ui.run.paint import InkCanvas
from terrarium_tui.ui.run.panes.base import FAR, Pane, notice

MAX_TAB = 16
TABS_AROUND = 40

Spot = tuple[int, int, Callable[[], object]]
"""The first column, the column after the last, and what a click between them does."""


class Box:
    """The edges of a pane. A focused one is heavier as well as brighter."""

    def __init__(self, width: int, focused: bool) -> None:
        self.width = width
        self._glyphs = "┏┓┗┛━┃" if focused else "╭╮╰╯─│"
        self._look = Fragment("", "accent") if focused else Fragment("", effect="border")

    def _ink(self, place: int) -> Fragment:
        return self._look._replace(text=self._glyphs[place])

    def edge(self, left: Line, right: Line, *, bottom: bool = False) -> Line:
        inner = justified(left, right, self.width - 2, self._ink(4))
        return [self._ink(2 * bottom), *inner, self._ink(2 * bottom + 1)]

    def around(self, lines: list[Line], height: int) -> list[Line]:
        side = self._ink(5)
        rows = [*lines[:height], *[[]] * (height - len(lines))]
        return [_between(side, tuple(line), self.width - 2) for line in rows]


@lru_cache(maxsize=1000)
def _between(side: Fragment, line: tuple[Fragment, ...], width: int) -> Line:
    return [side, *fitted(list(line), width), side]


class Frame(InkCanvas, can_focus=True):
    BINDINGS = bindings(IN_LISTS)

    class Moved(Message):
        """Something in the pane was moved or chosen, which other panes may show."""

        def __init__(self, *, chosen: bool = False) -> None:
            super().__init__()
            self.chosen = chosen

    def __init__(
        self, pane: Pane, number: int, reveal: Callable[[int], object], agents: Sequence[str]
    ) -> None:
        super().__init__(agents)
        self.pane, self.number = pane, number
        self.behind: list[tuple[int, str]] = []
        """The panes that share this one's place."""

        self._reveal = reveal
        self._spots: dict[int, list[Spot]] = {}
        self._edges: tuple[object, Line, Line] = None, [], []

    def inked(self, width: int, height: int) -> list[Line]:
        pane, box = self.pane, Box(width, self.has_focus)
        pane.active = self.has_focus
        if width < 6 or height < 3:
            return []
        try:
            body, tabs = pane.lines(width - 2, height - 2), pane.tabs()
        except TerrariumError as error:
            body, tabs, pane.note = notice(str(error), width - 2, height - 2), (), []
        look = width, height, pane, pane.active, pane.tab, pane.note, tabs, self.behind
        if self._edges[0] != look:
            self._edges = look, *self._draw_edges(box, tabs, height)
        return [self._edges[1], *box.around(body, height - 2), self._edges[2]]

    def _draw_edges(self, box: Box, tabs: Sequence[str], height: int) -> tuple[Line, Line]:
        title, self._spots[0] = self._title(tabs, box.width - 3)
        behind, spots = self._behind(box.width - 3)
        self._spots = {0: self._spots[0], height - 1: spots}
        note, room = self.pane.note, box.width - 4 - width_of(behind)
        note = [Fragment(" "), *cropped(note, room), Fragment(" ")] if note and room > 3 else []
        return box.edge(title, []), box.edge(behind, note, bottom=True)

    def _title(self, tabs: Sequence[str], room: int) -> tuple[Line, list[Spot]]:
        title = Fragment(self.pane.title, "accent" if self.has_focus else "plain", effect="bold")
        line = [Fragment(f" {self.number} ", "accent"), title, Fragment(" ")]
        spots: list[Spot] = []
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
            chosen = Fragment(f"[{labels[n]}]", "accent", effect="bold")
            line += [chosen if n == current else muted(labels[n]), muted(" ")]
            spots.append((start, width_of(line), partial(self.pane.open_tab, n)))
            if start > self.size.width:
                break
        return line, spots

    def _behind(self, room: int) -> tuple[Line, list[Spot]]:
        line: Line = []
        spots: list[Spot] = []
        for number, title in self.behind:
            item, start = [Fragment(f" {number}", "accent"), muted(f" {title}")], width_of(line) + 1
            if start + width_of(item) <= room:
                line += item
                spots.append((start, width_of(line) + 1, partial(self._reveal, number)))
        return [*line, Fragment(" " * bool(line))], spots

    def _do(self, change: Callable[[], object], *, choosing: bool = False) -> None:
        try:
            chosen = bool(change()) and choosing
        except TerrariumError as error:
            self.lab.say(error, "error")
        else:
            self.post_message(self.Moved(chosen=chosen))

    def action_move(self, lines: int) -> None:
        self._do(partial(self.pane.move, lines))

    def action_page(self, pages: int) -> None:
        self.action_move(pages * max(self.size.height - 3, 1))

    def action_first(self) -> None:
        self.action_move(-FAR)

    def action_last(self) -> None:
        self.action_move(FAR)

    def on_click(self, event: events.Click) -> None:
        if event.y not in self._spots:
            point = partial(self.pane.point, event.x - 1, event.y - 1)
            self._do(point, choosing=event.chain > 1)
        for start, stop, act in self._spots.get(event.y, ()):
            if start <= event.x < stop:
                self._do(act)

    def on_mouse_scroll_down(self) -> None:
        self.action_move(WHEEL_LINES)

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-WHEEL_LINES)
