"""Canvases that the list keys and the wheel move through."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Generic, TypeVar

from textual import events
from textual.message import Message

from terrarium_tui.text.lines import Fragment, Line, muted, scrolled, selection, wrapped
from terrarium_tui.ui.actions import IN_LISTS, bindings
from terrarium_tui.ui.canvas import Canvas

T = TypeVar("T")

WHEEL_LINES = 3


class Scrolling(Canvas, can_focus=True):
    """A canvas for which every list key, and the wheel, is a call of ``action_move``."""

    BINDINGS = bindings(IN_LISTS)

    overlap = 2
    """By how many lines a page is shorter than the widget."""

    def action_move(self, lines: int) -> None:
        raise NotImplementedError

    def action_page(self, pages: int) -> None:
        self.action_move(pages * max(1, self.size.height - self.overlap))

    def on_mouse_scroll_down(self) -> None:
        self.action_move(WHEEL_LINES)

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-WHEEL_LINES)


class LineList(Scrolling):
    """Any number of one-line rows, of which only the visible are built.

    Implement ``count`` and ``row``. It scrolls by half pages, since a scroll repaints every line.
    """

    @dataclass
    class Moved(Message):
        """The user moved the cursor."""

        source: LineList

        @property
        def control(self) -> LineList:
            return self.source

    class Chosen(Message):
        """The user clicked twice on a row."""

    cursor = top = _header_lines = 0

    def count(self) -> int:
        raise NotImplementedError

    def row(self, index: int, width: int) -> Line:
        raise NotImplementedError

    def header(self, width: int) -> list[Line]:
        return []

    def empty(self) -> str:
        """What to do about having no rows."""
        return ""

    def move_to(self, index: int) -> None:
        """Move the cursor, with no ``Moved`` message."""
        self.cursor = max(0, min(index, self.count() - 1))
        self.repaint()

    def lines(self, width: int, height: int) -> list[Line]:
        if not (count := self.count()):
            return [[], *wrapped(self.empty(), width - 1, "muted", lead=[Fragment(" ")])]
        header = self.header(width)
        self._header_lines, room = len(header), max(1, height - len(header))
        self.cursor, self.overlap = min(self.cursor, count - 1), len(header) + 1
        self.top = scrolled(self.top, self.cursor, room, count)
        shown = range(self.top, min(count, self.top + room))
        return [*header, *(self._marked(index, width) for index in shown)]

    def _marked(self, index: int, width: int) -> Line:
        selected, line = index == self.cursor, self.row(index, width - 1)
        if selected and (self.has_focus or not self.can_focus):
            line = selection(line, width - 1)
        return [Fragment("▌" if selected else " ", "accent"), *line]

    def action_move(self, lines: int) -> None:
        before = self.cursor
        self.move_to(before + lines)
        if self.cursor != before:
            self.post_message(self.Moved(self))

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is None or offset.y < self._header_lines:
            return
        if (index := self.top + offset.y - self._header_lines) < self.count():
            self.action_move(index - self.cursor)
            if event.chain > 1:
                self.post_message(self.Chosen())


class FilteredList(LineList, Generic[T]):
    """A list of ``items``, narrowed to those whose ``searched`` text has every word typed."""

    items: Sequence[T] = ()
    shown: Sequence[T] = ()
    wanted = ""

    def searched(self, item: T) -> str:
        raise NotImplementedError

    @property
    def current(self) -> T | None:
        return self.shown[self.cursor] if self.shown else None

    def count(self) -> int:
        return len(self.shown)

    def fits(self, text: str) -> bool:
        return all(word in text.lower() for word in self.wanted.lower().split())

    def matching(self) -> Sequence[T]:
        return [each for each in self.items if not self.wanted or self.fits(self.searched(each))]

    def narrow(self, wanted: str) -> None:
        self.wanted = wanted
        self.show(self.items, cursor=0)

    def show(
        self, items: Sequence[T], cursor: int, select: Callable[[T], bool] | None = None
    ) -> None:
        """Replace the items, and go to the one that ``select`` picks, or else to ``cursor``."""
        self.items = items
        self.shown = self.matching()
        self.move_to(
            next((n for n, each in enumerate(self.shown) if select and select(each)), cursor)
        )


class Pager(Scrolling):
    """Scrolls through lines that ``content`` gives for a width."""

    def __init__(self, content: Callable[[int], Sequence[Line]], **options: Any) -> None:
        super().__init__(**options)
        self.top = 0
        self._content = lru_cache(maxsize=1)(content)

    def reload(self, top: int = 0) -> None:
        self.top = top
        self._content.cache_clear()
        self.repaint()

    def lines(self, width: int, height: int) -> list[Line]:
        content = self._content(width)
        self.top = max(0, min(self.top, len(content) - height))
        shown = list(content[self.top : self.top + height])
        if (below := len(content) - self.top - height) > 0 and shown:
            shown[-1] = [muted(f"↓ {below + 1:,} more lines")]
        return shown

    def action_move(self, lines: int) -> None:
        self.top += lines
        self.repaint()
