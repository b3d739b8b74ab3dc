"""A sweep's chart in the terminal: means with their intervals, and the arms side by side."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from rich.cells import cell_len

from terrarium_core.analysis.estimates import Estimate
from terrarium_core.numerals import fixed
from terrarium_core.sweeps.charts import Chart
from terrarium_core.sweeps.record import ARM, key_names, short_key
from terrarium_tui.text.figures import digits_for, mean_text, metric_name
from terrarium_tui.text.lines import (
    Fragment,
    Line,
    bold,
    clip,
    fitted,
    joined,
    merged,
    muted,
    width_of,
)
from terrarium_tui.ui.actions import key_for
from terrarium_tui.ui.canvas import Canvas
from terrarium_tui.ui.run.frame import Box
from terrarium_tui.ui.run.panes.base import notice
from terrarium_tui.ui.sweep.view import View

SYMBOLS = "●■◆▲▼○□◇"
MAX_STEP = 9
"""The most columns between the series of one value, so that they read as a group."""
MAX_TICKS = 6
NEARLY = 0.85
GROUP_GAP = 4


@dataclass(frozen=True)
class Axis:
    """Round values up the side, each of which falls exactly on a line."""

    low: float
    step: float
    steps: int
    lines_per_step: int

    @classmethod
    def over(cls, low: float, high: float, lines: int) -> Axis:
        """Of the axes that fit, one that spreads the values widely and has many ticks."""
        high = high if high - low > 1e-9 else low + max(1, abs(low))
        size = 10 ** math.floor(math.log10(high - low))
        fitting = []
        for step in (size * each for each in (0.1, 0.2, 0.25, 0.5, 1, 2, 2.5, 5, 10, 20)):
            first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
            if 0 < (steps := last - first) < min(lines, MAX_TICKS):
                fitting.append(cls(first * step, step, steps, (lines - 1) // steps))
        finest = max(axis.lines_per_step / axis.step for axis in fitting)
        fine = (axis for axis in fitting if axis.lines_per_step / axis.step >= NEARLY * finest)
        return max(fine, key=lambda axis: axis.steps)

    @property
    def top(self) -> int:
        return self.steps * self.lines_per_step

    def line(self, value: float) -> int:
        """Counted from the top."""
        return self.top - round((value - self.low) / self.step * self.lines_per_step)

    def ticks(self) -> dict[int, str]:
        decimals = len(f"{self.step:.12f}".rstrip("0").partition(".")[2])
        values = (self.low + n * self.step for n in range(self.steps + 1))
        return {self.line(value): fixed(value, decimals, grouped=True) for value in values}


def _mark(series: Sequence[str], name: str, text: str) -> Fragment:
    return Fragment(text, agent=name) if len(series) > 1 else Fragment(text, "heading")


def panel_lines(
    points: dict[tuple[str, str], Estimate],
    values: Sequence[str],
    series: Sequence[str],
    width: int,
    height: int,
) -> list[Line] | None:
    """``points`` go by value and series. ``None`` means that there is no room for them all."""
    drawn = [name for name in series if any(name == each for _, each in points)]
    ends = [x for e in points.values() for x in (e.value, e.low, e.high) if x is not None]
    if height < 5 or not ends or len(series) > len(SYMBOLS):
        return None
    axis = Axis.over(min(ends), max(ends), height - 2)
    ticks = axis.ticks()
    left = max(map(len, ticks.values())) + 2
    room = width - left - 1
    slot = room // len(values)
    if slot < max(len(drawn) + 1, min(4, *map(cell_len, values))):
        return None
    digits = digits_for(points.values())
    figures = {place: mean_text(estimate, digits) for place, estimate in points.items()}
    needed = max(map(len, figures.values())) + 3
    labelled = needed * len(drawn) + GROUP_GAP <= slot
    even = slot // (len(drawn) + 1)
    step = max(needed, min(MAX_STEP, even)) if labelled else min(3, even)
    centres = [slot * n + slot // 2 for n in range(len(values))]
    cells = [[Fragment(" ")] * room for _ in range(axis.top + 1)]
    for (value, name), estimate in points.items():
        # A lone point stands on its tick. In a group, the last figure counts towards the width.
        on_tick = len(drawn) == 1 and 2 * needed <= slot
        group = step * (len(drawn) - 1) + (needed - 2) * (labelled and not on_tick)
        x = centres[values.index(value)] - group // 2 + step * drawn.index(name)
        for y, glyph in _whisker(axis, estimate, SYMBOLS[series.index(name)]).items():
            cells[y][x] = _mark(series, name, glyph)
        if labelled and estimate.value is not None:
            figure = [_mark(series, name, glyph) for glyph in figures[value, name]]
            cells[axis.line(estimate.value)][x + 2 : x + 2 + len(figure)] = figure
    rule = "".join("┬" if x in centres else "─" for x in range(room))
    names = (clip(value, slot - 1) for value in values)
    under = "".join(_centred(name, slot) for name in names)
    return [
        *[Line()] * (height - 3 - axis.top),
        *(
            [muted(f"{ticks.get(y, ''):>{left - 1}} {'┤' if y in ticks else '│'}"), *merged(row)]
            for y, row in enumerate(cells)
        ),
        [muted(f"{'':{left}}└{rule}")],
        [Fragment(f"{'':{left + 1}}{under}")],
    ]


def _centred(name: str, slot: int) -> str:
    before = slot // 2 - cell_len(name) // 2
    return " " * before + name + " " * (slot - before - cell_len(name))


def _whisker(axis: Axis, estimate: Estimate, symbol: str) -> dict[int, str]:
    glyphs = {}
    if estimate.low is not None and estimate.high is not None:
        top, bottom = axis.line(estimate.high), axis.line(estimate.low)
        glyphs = dict.fromkeys(range(top, bottom), "│") | {top: "┬", bottom: "┴"}
    return glyphs | ({} if estimate.value is None else {axis.line(estimate.value): symbol})


class Charts(Canvas, can_focus=True):
    """A panel for each metric of the view's chart."""

    view: View | None = None

    def show(self, view: View) -> None:
        self.view, rows = view, view.results.rows
        overlay = view.chart.overlay if view.chart else ""
        # Series take the colours of agents, by their place in the config.
        self.agents = list(dict.fromkeys(row.labels.get(overlay, "") for row in rows))
        self.repaint()

    def lines(self, width: int, height: int) -> list[Line]:
        if self.view is None or (chart := self.view.chart) is None:
            why = self.view.no_chart if self.view else ""
            return self._boxed("Chart", notice(why, width - 2, height - 2), [], width, height)
        each = width // len(chart.metrics)
        widths = [each + width % each, *[each] * (len(chart.metrics) - 1)] if each > 8 else []
        panels = [
            self._panel(chart, *pair, height) for pair in zip(chart.metrics, widths, strict=False)
        ]
        return [list(chain(*row)) for row in zip(*panels, strict=True)]

    def _panel(self, chart: Chart, metric: str, width: int, height: int) -> list[Line]:
        assert self.view is not None
        results, series = self.view.results, self.agents
        points = {
            (
                point.labels.get(chart.by, "all runs"),
                point.labels.get(chart.overlay, ""),
            ): point.estimate
            for point in chart.points
            if point.metric == metric
        }
        given = (row.labels.get(chart.by, "all runs") for row in results.rows)
        charted = {value for value, _ in points}
        values = [value for value in dict.fromkeys(given) if value in charted]
        body = panel_lines(points, values, series, width - 2, height - 2)
        if body is None:
            why = f"There is no room to chart it. {key_for('differences')} lists the means."
            body = notice(why if points else "No run has this yet.", width - 2, height - 2)
        present = {name for _, name in points}
        keys = [
            [_mark(series, name, f"{symbol} {clip(name, 28)}")]
            for symbol, name in zip(SYMBOLS, series, strict=False)
            if name and name in present
        ]
        if keys and chart.overlay != ARM:
            keys.insert(0, [muted(key_names(results.keys)[chart.overlay])])
        explained = [*keys, [muted("95% intervals")]]
        if metric == chart.metrics[0] and width_of(joined(explained, "  ")) <= width - 4:
            keys = explained
        by = key_names(results.keys).get(chart.by)
        title = " by ".join(filter(None, [metric_name(metric), by]))
        if averaged := ", ".join(map(short_key, chart.averaged)):
            title += f", averaged over {averaged}"
        return self._boxed(title, body, joined(keys, "  "), width, height)

    def _boxed(
        self, title: str, body: list[Line], note: Line, width: int, height: int
    ) -> list[Line]:
        box, space = Box(width, self.has_focus), Fragment(" ")
        name = bold(f" {title} ", "accent") if self.has_focus else muted(f" {title} ")
        bottom = box.edge([], [space, *note, space] * bool(note), bottom=True)
        lines = [box.edge([box.rule, name], []), *box.around(body, height - 2), bottom]
        return [fitted(line, width) for line in lines]
