"""From lines of fragment to the theme's styles and the terminal."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.messages import Update
from textual.strip import Strip

from terrarium_core.errors import TerrariumError
from terrarium_tui.text.lines import Fragment, Line, cropped, fitted
from terrarium_tui.ui.lines import Canvas
from terrarium_tui.ui.palette import Palette

KEPT_LINES = 400

_QUARTERS = (0x03, 0x18, 0x44, 0xA0)
_AS_BLOCKS = {
    0x2800 + dots: " ▘▝▀▖▌▞▛▗▚▐▜▄▙▟█"[sum(bool(dots & q) << n for n, q in enumerate(_QUARTERS))]
    for dots in range(256)
}


class Painter:
    """An agent's colour comes from its place among ``agents``, so it is the same in every pane."""

    def __init__(self, palette: Palette, agents: Sequence[str] = (), base: Style | None = None):
        self.palette = palette
        self._places = {agent: place for place, agent in enumerate(agents)}
        self._base = base or Style.null()
        self._style = lru_cache(maxsize=None)(self._make_style)
        self.strip = lru_cache(maxsize=KEPT_LINES)(self._make_strip)

    def _make_style(self, tone: str, place: int | None, effect: str) -> Style:
        style = self._base + (
            self.palette.tone(tone) if place is None else self.palette.agent(place)
        )
        for word in effect.split():
            themed = {"selected": "selection", "border": "border"}.get(word)
            style += self.palette.tone(themed) if themed else Style.parse(word)
        return style

    def _segment(self, fragment: Fragment) -> tuple[str, Style]:
        text = (
            fragment.text.translate(_AS_BLOCKS)
            if self.palette.glyphs == "blocks"
            else fragment.text
        )
        return text, self._style(
            fragment.tone, self._places.get(fragment.agent or ""), fragment.effect
        )

    def _make_strip(self, line: tuple[Fragment, ...], width: int) -> Strip:
        segments = (
            Segment(*self._segment(fragment))
            for fragment in fitted(list(line), width)
            if fragment.text
        )
        return Strip(Segment.simplify(segments), width)

    def text(self, line: Line, width: int) -> Text:
        return Text.assemble(*map(self._segment, cropped(line, width)))


class InkCanvas(Canvas):
    """Implement ``inked``. A line that was painted before costs only a lookup."""

    def __init__(self, agents: Sequence[str], *, classes: str | None = None) -> None:
        super().__init__(classes=classes)
        self._agents = agents
        self._painter: tuple[object, Painter] | None = None

    def inked(self, width: int, height: int) -> list[Line]:
        raise NotImplementedError

    def strips(self, width: int, height: int) -> list[Strip]:
        look = self._conditions()
        if self._painter is None or self._painter[0] != look:
            self._painter = look, Painter(self.palette, self._agents, self.rich_style)
        try:
            lines = self.inked(width, height)
        except TerrariumError as error:
            lines = [[Fragment(str(error), "bad")]]
        return [self._painter[1].strip(tuple(line), width) for line in lines[:height]]

    def repaint(self) -> None:
        before = self._strips
        super().repaint()
        if self._strips != before:
            # Left to itself, each widget reports when it next idles, which splits one move of the
            # cursor over two frames.
            self.screen.post_message(Update(self))

    def _conditions(self) -> object:
        # A new theme's background arrives a moment after its palette.
        return super()._conditions(), self.styles.background, self.screen.styles.background
