"""The grid of a sweep: a line for each condition, and a mark for each seed."""

from __future__ import annotations

from textual import events

from terrarium_core.analysis.metrics import BREACH_RATE, PASS_RATE
from terrarium_core.sweeps.cells import Cell
from terrarium_core.sweeps.record import key_names
from terrarium_core.sweeps.results import Results, Row
from terrarium_tui.text.figures import estimate_text, size_text
from terrarium_tui.text.lines import Fragment, Line, fitted, muted, padded
from terrarium_tui.ui.scrolling import LineList

LEVELS = "▁▂▃▄▅▆▇"
STATE_MARKS = {
    "waiting": Fragment("·", "muted"),
    "running": Fragment("▸", "warn"),
    "unfinished": Fragment("‖", "warn"),
    "undetermined": Fragment("?", "warn"),
    "failed": Fragment("!", "bad"),
}
RATE_MARKS = {
    PASS_RATE: (Fragment("✗", "bad"), Fragment("✓", "good")),
    BREACH_RATE: (Fragment("○", "good"), Fragment("●", "bad")),
}
_RATE_WORDS = {PASS_RATE: "✓ pass  ✗ fail", BREACH_RATE: "● breached  ○ not"}
FIGURE_WIDTH = 26
PITCH = 2


def legend(metric: str) -> str:
    states = "  ".join(f"{mark.text} {state}" for state, mark in STATE_MARKS.items())
    return f"{_RATE_WORDS.get(metric, '▁▇ low, high')}  {states}"


class Grid(LineList):
    def __init__(self) -> None:
        super().__init__(classes="pane")
        self.results = Results("", [], [])
        self.metric = ""
        self.column = 0
        self.marked: str | None = None
        self._range = (0.0, 0.0)
        self._label_widths: list[int] = []
        self._seeds = range(0)
        self._left = 0

    def show(self, results: Results, metric: str) -> None:
        self.results, self.metric = results, metric
        values = [cell.values[metric] for cell in results.cells if metric in cell.values]
        self._range = min(values, default=0), max(values, default=0)
        self.repaint()

    @property
    def condition(self) -> Row | None:
        return self.results.rows[self.cursor] if self.results.rows else None

    @property
    def cell(self) -> Cell | None:
        return self.condition.cells[self.column] if self.condition else None

    def move_across(self, seeds: int) -> None:
        self.column = max(0, min(self.column + seeds, len(self.results.seeds) - 1))
        self.repaint()
        self.post_message(self.Moved(self))

    def count(self) -> int:
        return len(self.results.rows)

    def empty(self) -> str:
        return "Reading the runs…"

    def header(self, width: int) -> list[Line]:
        self._lay_out(width - 1)
        seeds, shown = self.results.seeds, self._seeds
        span = f"seeds {seeds[shown[0]]}–{seeds[shown[-1]]}" if len(shown) > 1 else "seed"
        span = "trials" if self.results.imported else span
        span = "‹ " * (shown[0] > 0) + span + " ›" * (shown[-1] < len(seeds) - 1)
        names = self._labels(list(key_names(self.results.keys).values()))
        title = f" {names}{padded(span, self._cells_width)}mean [95% interval]"
        return [[muted(title)]]

    def row(self, index: int, width: int) -> Line:
        row = self.results.rows[index]
        line = [Fragment(self._labels([row.labels.get(key, "") for key in self.results.keys])[:-1])]
        here = self.column if index == self.cursor else None
        for place in range(self._seeds.start, self._seeds.stop + 1):
            # Reverse video would turn a bar upside down, so brackets show the cursor.
            gap = "[" if place == here else "]" if place - 1 == here else " "
            line.append(Fragment(gap))
            if place in self._seeds:
                cell = row.cells[place]
                mark = self._mark(cell)
                chosen = place == here or (cell is not None and cell.run_id == self.marked)
                line.append(mark._replace(tone="heading") if chosen else mark)
        estimate, line = row.estimate(self.metric), fitted(line, self._left + self._cells_width)
        return [*line, Fragment(estimate_text(estimate)), muted(f" {size_text(estimate)}")]

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        place = self._seeds.start + (offset.x - 1 - self._left) // PITCH if offset else -1
        if place in self._seeds:
            self.move_across(place - self.column)

    @property
    def _cells_width(self) -> int:
        return max(len(self._seeds) * PITCH, 12) + 2

    def _labels(self, labels: list[str]) -> str:
        columns = zip(labels, self._label_widths, strict=True)
        return "".join(f"{padded(text, room)}  " for text, room in columns) or " "

    def _lay_out(self, width: int) -> None:
        results = self.results
        widths = [
            max(len(name), *(len(row.labels.get(key, "")) for row in results.rows))
            for key, name in key_names(results.keys).items()
        ]
        room = width - FIGURE_WIDTH - 2
        while widths and sum(widths) + 2 * len(widths) > room - 12 and max(widths) > 3:
            widths[widths.index(max(widths))] -= 1
        self._label_widths, self._left = widths, max(1, sum(widths) + 2 * len(widths))
        room, seeds = max(1, (room - self._left) // PITCH), len(results.seeds)
        first = self.column // room * room
        self._seeds = range(first, min(seeds, first + room))

    def _mark(self, cell: Cell | None) -> Fragment:
        if cell is None:
            return Fragment(" ")
        if (value := cell.values.get(self.metric)) is None:
            return STATE_MARKS.get(cell.state, Fragment("–", "muted"))
        if self.metric in RATE_MARKS:
            return RATE_MARKS[self.metric][round(value)]
        low, high = self._range
        share = (value - low) / (high - low) if high > low else 0.5
        return Fragment(LEVELS[round(share * (len(LEVELS) - 1))], "accent")
