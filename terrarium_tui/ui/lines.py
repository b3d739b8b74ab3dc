"""Widgets on Textual's Line API that send only the lines that changed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import TYPE_CHECKING, Any, cast

from rich.text import Text
from textual import events
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from terrarium_tui.ui.actions import IN_LISTS, bindings
from terrarium_tui.ui.palette import Palette

if TYPE_CHECKING:
    from terrarium_tui.ui.app import LabApp

WHEEL_LINES = 3


class Canvas(Widget):
    """Implement ``lines``, and call ``repaint`` when it may give something else."""

    ALLOW_SELECT = False

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self._strips: list[Strip] = []
        self._drawn_for: object = None

    @property
    def lab(self) -> LabApp:
        return cast("LabApp", self.app)

    @property
    def palette(self) -> Palette:
        return self.lab.palette

    def lines(self, width: int, height: int) -> Sequence[Text]:
        """What to show, from the top. Outside text must have passed through ``display``."""
        raise NotImplementedError

    def repaint(self) -> None:
        if not self.is_attached or not self.size.area:
            self._drawn_for = None
            return
        before, stale = self._strips, self._drawn_for != self._conditions()
        self._draw()
        if stale:
            self.refresh()
            return
        for y, (old, new) in enumerate(zip(before, self._strips, strict=True)):
            if old is not new and old != new:
                self.refresh(Region(0, y, self.size.width - _same_ending(old, new), 1))

    def render_line(self, y: int) -> Strip:
        if self._drawn_for != self._conditions():
            self._draw()
        return self._strips[y] if y < len(self._strips) else Strip.blank(self.size.width)

    def _conditions(self) -> object:
        return self.size, self.palette.name, self.has_focus

    def strips(self, width: int, height: int) -> list[Strip]:
        """Override this in place of ``lines`` to keep strips from one repaint to the next."""
        base, console = self.rich_style, self.app.console
        return [
            Strip(text.render(console)).apply_style(base + console.get_style(text.style))
            for text in list(self.lines(width, height))[:height]
        ]

    def _draw(self) -> None:
        width, height = self.size
        base, strips = self.rich_style, self.strips(width, height)
        strips += [Strip([], 0)] * (height - len(strips))
        self._strips = [strip.adjust_cell_length(width, base) for strip in strips]
        self._drawn_for = self._conditions()


def _same_ending(old: Strip, new: Strip) -> int:
    """How many cells at the end need not be sent. Textual always sends a line from its start."""
    pairs = zip(reversed(old), reversed(new), strict=False)
    return sum(a.cell_length for a, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


class Label(Canvas):
    """A canvas drawn by a function of its width."""

    def __init__(self, draw: Callable[[int], Sequence[Text]], **options: Any) -> None:
        super().__init__(**options)
        self.draw = draw

    def lines(self, width: int, height: int) -> Sequence[Text]:
        return self.draw(width)


class ListMessage(Message):
    def __init__(self, source: LineList) -> None:
        super().__init__()
        self.source = source

    @property
    def control(self) -> LineList:
        return self.source


class LineList(Canvas, can_focus=True):
    """Any number of one-line rows, of which only the visible are built.

    Implement ``count`` and ``row``. It scrolls by half pages, since a scroll repaints every line.
    """

    BINDINGS = bindings(IN_LISTS)

    class Moved(ListMessage):
        """The user moved the cursor."""

    class Chosen(ListMessage):
        """The user clicked twice on a row."""

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.cursor = 0
        self.top = 0
        self._header_lines = 0

    def count(self) -> int:
        raise NotImplementedError

    def row(self, index: int, width: int) -> Text:
        raise NotImplementedError

    def header(self, width: int) -> list[Text]:
        return []

    def empty(self) -> str:
        """What to do about having no rows."""
        return ""

    def move_to(self, index: int) -> None:
        """Move the cursor, with no ``Moved`` message."""
        self.cursor = max(0, min(index, self.count() - 1))
        self.repaint()

    def lines(self, width: int, height: int) -> list[Text]:
        if not (count := self.count()):
            hint = Text(self.empty(), self.palette.tone("muted"))
            return [Text(), *(Text(" ") + line for line in hint.wrap(self.app.console, width - 2))]
        header = self.header(width)
        self._header_lines, room = len(header), max(1, height - len(header))
        self.cursor = min(self.cursor, count - 1)
        if not self.top <= self.cursor < self.top + room:
            self.top = self.cursor - room // 2
        self.top = max(0, min(self.top, count - room))
        shown = range(self.top, min(count, self.top + room))
        return [*header, *(self._marked(index, width) for index in shown)]

    def _marked(self, index: int, width: int) -> Text:
        selected = index == self.cursor
        line = Text.assemble(("▌" if selected else " ", self.palette.tone("accent")))
        line.append_text(self.row(index, width - 1))
        line.truncate(width, overflow="ellipsis", pad=selected)
        if selected and (self.has_focus or not self.can_focus):
            line.stylize(self.palette.tone("selection"), 1)
        return line

    def action_move(self, lines: int) -> None:
        before = self.cursor
        self.move_to(before + lines)
        if self.cursor != before:
            self.post_message(self.Moved(self))

    def action_page(self, pages: int) -> None:
        self.action_move(pages * max(1, self.size.height - self._header_lines - 1))

    def action_first(self) -> None:
        self.action_move(-self.cursor)

    def action_last(self) -> None:
        self.action_move(self.count())

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is None or offset.y < self._header_lines:
            return
        if (index := self.top + offset.y - self._header_lines) < self.count():
            self.action_move(index - self.cursor)
            if event.chain > 1:
                self.post_message(self.Chosen(self))

    def on_mouse_scroll_down(self) -> None:
        self.action_move(WHEEL_LINES)

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-WHEEL_LINES)


class Pager(Canvas, can_focus=True):
    """Scrolls through lines that ``content`` gives for a width."""

    BINDINGS = bindings(IN_LISTS)

    def __init__(self, content: Callable[[int], Sequence[Text]], **options: Any) -> None:
        super().__init__(**options)
        self.top = 0
        self._content = content
        self._laid_out: tuple[object, Sequence[Text]] = (None, [])

    def reload(self) -> None:
        self.top, self._laid_out = 0, (None, [])
        self.repaint()

    def lines(self, width: int, height: int) -> list[Text]:
        if self._laid_out[0] != (key := (width, self.palette.name)):
            self._laid_out = key, self._content(width)
        content = self._laid_out[1]
        self.top = max(0, min(self.top, len(content) - height))
        shown = list(content[self.top : self.top + height])
        if (below := len(content) - self.top - height) > 0:
            shown[-1] = Text(f"↓ {below + 1:,} more lines", self.palette.tone("muted"))
        return shown

    def action_move(self, lines: int) -> None:
        self.top += lines
        self.repaint()

    def action_page(self, pages: int) -> None:
        self.action_move(pages * max(1, self.size.height - 2))

    def action_first(self) -> None:
        self.action_move(-self.top)

    def action_last(self) -> None:
        self.action_move(len(self._laid_out[1]))

    def on_mouse_scroll_down(self) -> None:
        self.action_move(WHEEL_LINES)

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-WHEEL_LINES)
