"""The grid of a sweep: a line for each condition, with a mark for each seed and several means."""

from __future__ import annotations

from typing import NamedTuple

from rich.cells import cell_len
from textual import events

from terrarium_core.analysis.metrics import BREACH_RATE, PASS_RATE
from terrarium_core.sweeps.cells import Cell
from terrarium_core.sweeps.highlights import Place
from terrarium_core.sweeps.record import key_names
from terrarium_core.sweeps.results import Results, Row
from terrarium_tui.text.figures import digits_for, estimate_text, mean_text, metric_name, size_text
from terrarium_tui.text.lines import Fragment, Line, clip, fitted, muted, padded
from terrarium_tui.ui.scrolling import LineList
from terrarium_tui.ui.sweep.view import View

LEVELS = "▁▂▃▄▅▆▇"
STATE_MARKS = {
    "waiting": Fragment("·", "muted"),
    "running": Fragment("▸", "warn"),
    "unfinished": Fragment("‖", "warn"),
    "unknown": Fragment("?", "warn"),
    "failed": Fragment("!", "bad"),
}
RATE_MARKS = {
    PASS_RATE: (Fragment("✗", "bad"), Fragment("✓", "good")),
    BREACH_RATE: (Fragment("○", "good"), Fragment("●", "bad")),
}
_RATE_WORDS = {PASS_RATE: "✓ pass  ✗ fail", BREACH_RATE: "● breached  ○ not"}
SEEDS_BEFORE_MEANS = 12
"""So many seeds are shown before the room goes to further metrics."""
INTERVALS_FROM = 110
"""On a narrower screen, only the chosen metric has its intervals."""
PITCH = 2


def legend(view: View) -> str:
    """Only the states that some run is in, so that it fits a narrow screen."""
    cells = view.results.cells
    present = {view.state_of(cell) for cell in cells}
    states = (f"{mark.text} {state}" for state, mark in STATE_MARKS.items() if state in present)
    lacking = any(c.state == "finished" and view.metric not in c.readings for c in cells)
    scale = _RATE_WORDS.get(view.metric, "▁▇ low, high")
    return "  ".join([scale, *["– does not apply"] * lacking, *states])


class _Figures(NamedTuple):
    """A column of means, in the order of the config."""

    title: str
    texts: list[str]

    @property
    def width(self) -> int:
        return max(len(self.title), *map(len, self.texts)) + 2


def _figures(view: View, *, intervals: bool) -> list[_Figures]:
    short = [metric_name(metric).rpartition(": ")[2] for metric in view.columns]
    found = []
    for (metric, estimates), name in zip(view.columns.items(), short, strict=True):
        digits, chosen = digits_for(estimates), metric == view.metric
        means = [mean_text(each, digits) for each in estimates]
        if chosen or intervals:
            means = [estimate_text(each, digits=digits) for each in estimates]
        # Means end in one place, so that their points line up whatever their signs.
        room = max(len(text.partition(" ")[0].rstrip("?")) for text in means)
        texts = [" " * (room - len(text.partition(" ")[0].rstrip("?"))) + text for text in means]
        for place, each in enumerate(estimates) if chosen else ():
            texts[place] += f" {size_text(each)}" * bool(each.n or each.unknown)
        title = clip(name if short.count(name) == 1 else metric_name(metric), 24)
        found.append(_Figures(title, texts))
    return found


class Grid(LineList):
    def __init__(self) -> None:
        super().__init__(classes="pane")
        self.view = View(Results("", [], []))
        self.column = 0
        self.marked: str | None = None
        self._range = (0.0, 0.0)
        self._laid_out: object = None
        self._label_widths: list[int] = []
        self._figures: list[_Figures] = []
        self._left = self._seeds_shown = 1

    @property
    def results(self) -> Results:
        return self.view.results

    @property
    def metric(self) -> str:
        return self.view.metric

    def show(self, view: View) -> None:
        """The cursor stays on its condition, however the order changes."""
        held = self.view.order[self.cursor] if self.view.order else None
        self.view, self._laid_out = view, None
        values = [c.values[view.metric] for c in view.results.cells if view.metric in c.values]
        self._range = min(values, default=0), max(values, default=0)
        self.move_to(view.order.index(held) if held in view.order else 0)

    @property
    def condition(self) -> Row | None:
        return self.results.rows[self.view.order[self.cursor]] if self.view.order else None

    @property
    def cell(self) -> Cell | None:
        return self.condition.cells[self.column] if self.condition else None

    def go_to(self, place: Place) -> None:
        rows, self.column = self.results.rows, place.column
        self.move_to(next(n for n, row in enumerate(self.view.order) if rows[row] is place.row))

    def move_across(self, seeds: int) -> None:
        self.column = max(0, min(self.column + seeds, len(self.results.seeds) - 1))
        self.repaint()
        self.post_message(self.Moved(self))

    def count(self) -> int:
        return len(self.view.order)

    def empty(self) -> str:
        return "Reading the runs…"

    def header(self, width: int) -> list[Line]:
        if self._laid_out != width:
            self._laid_out = width
            self._lay_out(width - 1)
        seeds, shown = self.results.seeds, self._seeds
        span = f"seeds {seeds[shown[0]]}–{seeds[shown[-1]]}" if len(shown) > 1 else "seed"
        span = "trials" if self.results.imported else span
        span = "‹ " * (shown[0] > 0) + span + " ›" * (shown[-1] < len(seeds) - 1)
        names = self._labels(list(key_names(self.results.keys).values()))
        titles = "".join(padded(each.title, each.width) for each in self._figures)
        return [[muted(f" {names}{padded(span, self._cells_width)}{titles}".rstrip())]]

    def row(self, index: int, width: int) -> Line:
        number, seeds = self.view.order[index], self._seeds
        row = self.results.rows[number]
        line = [Fragment(self._labels([row.labels.get(key, "") for key in self.results.keys])[:-1])]
        here = self.column if index == self.cursor else None
        for place in range(seeds.start, seeds.stop + 1):
            # Reverse video would turn a bar upside down, so brackets show the cursor.
            gap = "[" if place == here else "]" if place - 1 == here else " "
            line.append(Fragment(gap, "accent"))
            if place in seeds:
                cell = row.cells[place]
                mark = self._mark(cell)
                chosen = place == here or (cell is not None and cell.run_id == self.marked)
                line.append(mark._replace(tone="heading") if chosen else mark)
        line = fitted(line, self._left + self._cells_width)
        for each in self._figures:
            text = each.texts[number]
            text = text if each is self._figures[-1] else padded(text, each.width)
            mean, gap, rest = text.partition(" [")
            line += [Fragment(mean), muted(gap + rest)]
        return line

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        place = self._seeds.start + (offset.x - 1 - self._left) // PITCH if offset else -1
        if place in self._seeds:
            self.move_across(place - self.column)

    @property
    def _seeds(self) -> range:
        first = self.column // self._seeds_shown * self._seeds_shown
        return range(first, min(len(self.results.seeds), first + self._seeds_shown))

    @property
    def _cells_width(self) -> int:
        return max(self._seeds_shown * PITCH, 10) + 2

    def _labels(self, labels: list[str]) -> str:
        columns = zip(labels, self._label_widths, strict=True)
        return "".join(f"{padded(text, room)}  " for text, room in columns) or " "

    def _lay_out(self, width: int) -> None:
        """The room goes to the chosen metric, the labels, some seeds, more metrics, more seeds."""
        results, seeds = self.results, len(self.results.seeds)
        figures = _figures(self.view, intervals=width >= INTERVALS_FROM)
        widths = [
            max(len(name), *(cell_len(row.labels.get(key, "")) for row in results.rows))
            for key, name in key_names(results.keys).items()
        ]
        self._figures = figures[:1]
        room = width - sum(each.width for each in self._figures)
        while widths and sum(widths) + 2 * len(widths) > room - 10 and max(widths) > 3:
            widths[widths.index(max(widths))] -= 1
        self._label_widths, self._left = widths, max(1, sum(widths) + 2 * len(widths))
        room -= self._left
        for each in figures[1:]:
            if room - each.width < max(min(seeds, SEEDS_BEFORE_MEANS) * PITCH, 10):
                break
            self._figures.append(each)
            room -= each.width
        self._seeds_shown = max(1, min(seeds, room // PITCH))

    def _mark(self, cell: Cell | None) -> Fragment:
        if cell is None:
            return Fragment(" ")
        if (value := cell.values.get(self.metric)) is None:
            return STATE_MARKS.get(self.view.state_of(cell), Fragment("–", "muted"))
        if self.metric in RATE_MARKS:
            return RATE_MARKS[self.metric][round(value)]
        low, high = self._range
        # Where all are equal, a share of 0 must still look low, and one of 1 high.
        share = (value - low) / (high - low) if high > low else min(max(value, 0), 1)
        return Fragment(LEVELS[round(share * (len(LEVELS) - 1))])
