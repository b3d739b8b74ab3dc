"""The widget that everything is drawn on. It sends only the lines that changed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import takewhile
from typing import Any, Protocol, cast

from rich.segment import Segment
from rich.style import Style
from textual.geometry import Region
from textual.messages import Update
from textual.strip import Strip
from textual.widget import Widget

from terrarium_core.errors import TerrariumError
from terrarium_tui.text.lines import Fragment, Line, fitted
from terrarium_tui.ui.palette import Palette

KEPT_LINES = 400

_QUARTERS = (0x03, 0x18, 0x44, 0xA0)
_AS_BLOCKS = {
    0x2800 + dots: " ▘▝▀▖▌▞▛▗▚▐▜▄▙▟█"[sum(bool(dots & q) << n for n, q in enumerate(_QUARTERS))]
    for dots in range(256)
}


class Themed(Protocol):
    """All that a canvas needs of its app."""

    palette: Palette


class Painter:
    """Turns lines into strips in a theme's styles. One that it has seen costs only a lookup.

    An agent's colour comes from its place among ``agents``, so it is the same in every pane.
    """

    def __init__(self, palette: Palette, agents: Sequence[str], base: Style) -> None:
        self._palette, self._base = palette, base
        self._places = {agent: place for place, agent in enumerate(agents)}
        self._style = lru_cache(maxsize=None)(self._make_style)
        self.strip = lru_cache(maxsize=KEPT_LINES)(self._make_strip)

    def _make_style(self, tone: str, agent: str | None, effect: str) -> Style:
        palette, place = self._palette, self._places.get(agent or "")
        style = self._base + (palette.tone(tone) if place is None else palette.agent(place))
        for word in effect.split():
            themed = {"selected": "selection", "border": "border"}.get(word)
            style += palette.tone(themed) if themed else Style.parse(word)
        return style

    def _make_strip(self, line: tuple[Fragment, ...], width: int) -> Strip:
        blocks = self._palette.glyphs == "blocks"
        segments = (
            Segment(text.translate(_AS_BLOCKS) if blocks else text, self._style(*look))
            for text, *look in fitted(list(line), width)
            if text
        )
        return Strip(Segment.simplify(segments), width)


class Canvas(Widget):
    """A widget of lines, which it cleans and cuts to its width.

    Implement ``lines``, and call ``repaint`` when it may give something else.
    """

    ALLOW_SELECT = False

    def __init__(self, agents: Sequence[str] = (), **options: Any) -> None:
        super().__init__(**options)
        self.agents = agents
        self._painter: Painter | None = None
        self._strips: list[Strip] = []
        self._drawn_for: object = None

    def lines(self, width: int, height: int) -> Sequence[Line]:
        raise NotImplementedError

    def repaint(self) -> None:
        if not self.is_attached or not self.size.area:
            self._drawn_for = None
            return
        before, stale = self._strips, self._drawn_for != self._conditions()
        self._draw()
        if stale:
            self.refresh()
        for y, (old, new) in enumerate(() if stale else zip(before, self._strips, strict=True)):
            if old is not new and old != new:
                self.refresh(Region(0, y, self.size.width - _same_ending(old, new), 1))
        if self._strips != before:
            # Left to itself, each widget reports when it next idles, which splits one move of the
            # cursor over two frames.
            self.screen.post_message(Update(self))

    def render_line(self, y: int) -> Strip:
        if self._drawn_for != self._conditions():
            self._draw()
        return self._strips[y] if y < len(self._strips) else Strip.blank(self.size.width)

    def _conditions(self) -> object:
        # A new theme's background arrives a moment after its palette.
        backgrounds = self.styles.background, self.screen.styles.background
        return (
            self.size,
            cast(Themed, self.app).palette.name,
            self.has_focus,
            self.agents,
            backgrounds,
        )

    def _draw(self) -> None:
        (width, height), conditions = self.size, self._conditions()
        if self._painter is None or self._drawn_for != conditions:
            self._painter = Painter(cast(Themed, self.app).palette, self.agents, self.rich_style)
        try:
            lines = self.lines(width, height)[:height]
        except TerrariumError as error:
            lines = [[Fragment(str(error), "bad")]][:height]
        filled = (*lines, *[()] * (height - len(lines)))
        self._strips = [self._painter.strip(tuple(line), width) for line in filled]
        self._drawn_for = conditions


def _same_ending(old: Strip, new: Strip) -> int:
    """How many cells at the end need not be sent. Textual always sends a line from its start."""
    pairs = zip(reversed(old), reversed(new), strict=False)
    return sum(a.cell_length for a, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


class Label(Canvas):
    """A canvas drawn by a function of its width."""

    def __init__(self, draw: Callable[[int], Sequence[Line]], **options: Any) -> None:
        super().__init__(**options)
        self.draw = draw

    def lines(self, width: int, height: int) -> Sequence[Line]:
        return self.draw(width)
