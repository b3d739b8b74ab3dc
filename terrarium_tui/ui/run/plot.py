"""Line charts, drawn by plotext and coloured by the theme."""

from __future__ import annotations

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass

from rich.text import Text

from terrarium_core.world.picture import Tone
from terrarium_tui.text.display import number
from terrarium_tui.text.lines import Fragment, Line, clip, joined, muted, width_of

MIN_WIDTH, MIN_HEIGHT = 14, 4

_FIGURE = threading.Lock()
"""plotext has one figure, which all callers share."""


@dataclass(frozen=True)
class Series:
    """Points, joined up if ``lines``. ``marker`` is ``braille``, ``hd`` or one character."""

    name: str
    xs: Sequence[float]
    ys: Sequence[float]
    tone: Tone = "accent"
    agent: str | None = None
    marker: str = "braille"
    lines: bool = True
    captioned: bool = False
    """Whether its name is written at its first point, and not in the legend."""


@dataclass(frozen=True)
class Chart:
    """A drawn chart, a fragment to a cell. Its plot starts at column ``left``, ``rows`` high."""

    lines: list[Line]
    left: int
    rows: int


def short(value: float) -> str:
    for unit, size in (("G", 1e9), ("M", 1e6), ("k", 1e4)):
        if abs(value) >= size:
            return f"{value / (1e3 if unit == 'k' else size):.3g}{unit}"
    return number(round(value, 2 if abs(value) < 2 else 1 if abs(value) < 20 else 0))


def legend(series: Sequence[Series], width: int) -> list[Line]:
    lines: list[Line] = [[]]
    for each in series:
        if each.name and not each.captioned:
            key = each.marker if len(each.marker) == 1 else "━"
            item = [Fragment(f"{key} {each.name}", each.tone, each.agent)]
            if lines[-1] and width_of(lines[-1]) + 2 + width_of(item) > width:
                lines.append([])
            lines[-1] = joined([lines[-1], item], "  ")
    return lines


def draw_chart(
    series: Sequence[Series],
    width: int,
    height: int,
    x_ticks: Sequence[tuple[float, str]],
) -> Chart:
    """A chart from the first tick to the last. Later series are drawn over earlier ones.

    The first call imports plotext, so make it off the interface's thread.
    """
    values = [y for each in series for y in each.ys if math.isfinite(y)]
    if not values or width < MIN_WIDTH or height < MIN_HEIGHT:
        return Chart([], 0, 0)
    low, high = min(values), max(values)
    high = high if high - low > 1e-9 else low + max(1, abs(low))
    marks = min(5, (height - 1) // 2) if height > 4 else 2
    y_ticks = [low + (high - low) * n / (marks - 1) for n in range(marks)]
    labels = [short(tick) for tick in y_ticks]
    drawn = _plot(series, width, height, x_ticks, list(zip(y_ticks, labels, strict=True)))
    lines = [_cells(line, series) for line in Text.from_ansi(drawn).split()]
    return Chart(lines[:height], max(map(len, labels)) + 1, height - 2)


def _plot(
    series: Sequence[Series],
    width: int,
    height: int,
    x_ticks: Sequence[tuple[float, str]],
    y_ticks: Sequence[tuple[float, str]],
) -> str:
    import plotext

    with _FIGURE:
        figure = plotext.figure
        figure.clear()
        plotext.terminal.limit(False, False)
        figure.plot_size(width, height)
        figure.theme("colorless")
        figure.axes(False, side=1)
        for place, each in enumerate(series):
            points = [(x, y) for x, y in zip(each.xs, each.ys, strict=True) if math.isfinite(y)]
            if points:
                # The colour only carries the series' place, which becomes a tone afterwards.
                colour = plotext.pixel((place % 256, 1, 1))
                marker = plotext.marker(each.marker, colour)
                signal = figure.signal(*map(list, zip(*points, strict=True)), marker=marker)
                figure.draw(signal.lines() if each.lines else signal)
            if points and each.captioned:
                caption = plotext.colorize(f"{clip(each.name, 20)} ", colour)
                figure.draw(figure.text(*points[0], caption, alignment="left"))
        for axis, ticks in (("x", x_ticks), ("y", y_ticks)):
            figure.ruler(axis).ticks([at for at, _ in ticks], [label for _, label in ticks])
            figure.ruler(axis).lim(ticks[0][0], ticks[-1][0])
        return str(figure.build().string())


def _cells(text: Text, series: Sequence[Series]) -> Line:
    cells = list(map(muted, text.plain))
    for start, end, style in text.spans:
        if not isinstance(style, str) and style.color and style.color.triplet:
            owner = series[style.color.triplet.red]
            cells[start:end] = (Fragment(c, owner.tone, owner.agent) for c in text.plain[start:end])
    return cells
