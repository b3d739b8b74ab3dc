"""The panes that set one run against another."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from terrarium_core.analysis.comparison import ACTIONS, Comparison, compare
from terrarium_core.log.reader import RunReader
from terrarium_tui.text import comparison as wording
from terrarium_tui.text.events import describe, row_name
from terrarium_tui.text.lines import (
    Fragment,
    Line,
    bold,
    faded,
    fitted,
    flowed,
    muted,
    name_column,
    padded,
    plain_text,
    scrolled,
    selection,
)
from terrarium_tui.ui.actions import FAR
from terrarium_tui.ui.run.alignment import Alignment, SeqPair
from terrarium_tui.ui.run.panes.base import Blank, Page, Pane
from terrarium_tui.ui.run.playhead import Playhead

TABS = {"events": (), "actions": ACTIONS}
AHEAD = 400
MAX_ROWS = 300

Finder = Callable[[Alignment], int | None]
"""Gives the row to go to, or ``None`` if that is not among the rows worked out so far."""


def side_by_side(left: Line, right: Line, mark: Fragment, width: int) -> Line:
    half = (width - 3) // 2
    return [*fitted(left, half), Fragment(" "), mark, Fragment(" "), *right]


def verdict_mark(same: bool) -> Fragment:
    return Fragment("│", effect="border") if same else bold("≠", "warn")


class Aligned(Pane):
    title = "Aligned"

    def __init__(self, head: Playhead, other: Playhead) -> None:
        super().__init__(head)
        self.other = other
        self.row = self._top = 0
        self.missed = False
        """Whether the last search for a difference found none."""

        self.pairs: Alignment | None = None
        self.job = head.jobs.new(head.log, other.log)
        self._built: tuple[object, Alignment | None] = None, None
        self._finder: Finder | None = self._opening_row
        self._shown: list[Line] = []

    @property
    def selected(self) -> SeqPair | None:
        return self.pairs[self.row] if self.pairs and self.row < len(self.pairs) else None

    def tabs(self) -> Sequence[str]:
        return list(TABS)

    def open_tab(self, tab: int) -> None:
        super().open_tab(tab)
        self.pairs = None
        self.to_divergence()

    def _opening_row(self, pairs: Alignment) -> int | None:
        a, b = self.log.summary, self.other.log.summary
        forks = [run.forked_at for run, kin in ((a, b), (b, a)) if run.parent == kin.id]
        if forks and forks[0]:
            return row if (row := pairs.row_of(forks[0])) < len(pairs) else None
        return 0 if pairs.identical else pairs.difference(-1, 1)

    def to_event(self, seq: int) -> None:
        """Go to an event of the first run."""
        self._finder = lambda pairs: next(
            (row for row in range(pairs.row_of(seq), len(pairs)) if pairs[row].a >= seq), None
        )

    def to_divergence(self) -> None:
        self._finder = lambda pairs: pairs.difference(-1, 1)

    def to_difference(self, direction: int) -> None:
        row = self.row
        if direction > 0:
            self._finder = lambda pairs: pairs.difference(row, 1)
        elif self.pairs is not None:
            earlier = self.pairs.difference(row, -1)
            self.row, self.missed = row if earlier is None else earlier, earlier is None

    def _align(self, a: RunReader, b: RunReader, version: tuple[int, ...], rows: int) -> Alignment:
        built, pairs = self._built
        if pairs is None or built != version:
            pairs = Alignment(a, b, list(TABS.values())[version[0]])
            self._built = version, pairs
        pairs.extend(rows)
        return pairs

    def settle(self) -> None:
        """Ask for the rows that are needed, and take both cursors to the selected one."""
        if self.pairs is not None and self.job.fresh:
            self._find(self.pairs)
        reach = len(self.pairs or ()) if self._finder else self.row
        version = self.tab, self.log.last, self.other.log.last
        rows = (reach // AHEAD + 2) * AHEAD
        self.job.ask((version, rows), lambda a, b: self._align(a, b, version, rows))
        if self.job.fresh and self.job.result is not self.pairs:
            self.pairs = self.job.result
            self.settle()
        if self.pairs:
            self.row = min(self.row, len(self.pairs) - 1)
            for side, head in enumerate((self.head, self.other)):
                head.seek(self.pairs.reached(self.row, side))

    def _find(self, pairs: Alignment) -> None:
        if self._finder is None:
            return
        if (row := self._finder(pairs)) is not None:
            self.row, self._finder = row, None
        elif pairs.complete and not (self.log.summary.live or self.other.log.summary.live):
            self.missed, self._finder = True, None

    def lines(self, width: int, height: int) -> list[Line]:
        if (pairs := self.pairs) is None:
            raise Blank(self.job.error or "…")
        first = pairs.difference(-1, 1)
        if first is not None:
            self.note = [Fragment(f"they part at event {max(pairs[first][:2]):,}", "warn")]
        elif pairs.complete or pairs.identical:
            self.note = [Fragment("no difference", "good")]
        self._top = scrolled(self._top, self.row, height, len(pairs))
        rows = range(self._top, min(self._top + height, len(pairs)))
        self._shown = [self._line(pairs[row], row == self.row, width) for row in rows]
        return self._shown

    def _line(self, pair: SeqPair, selected: bool, width: int) -> Line:
        left, right = self._half(self.head, pair.a), self._half(self.other, pair.b)
        mark = verdict_mark(pair.same)
        if pair.same and not selected:
            left, right = faded(left), faded(right)
        elif not (pair.a and pair.b):
            mark = Fragment("<" if pair.a else ">", "bad" if pair.a else "good", effect="bold")
        line = side_by_side(
            [Fragment("▶" if selected else " ", "accent"), *left], right, mark, width
        )
        return selection(line, width) if selected else line

    def _half(self, head: Playhead, seq: int) -> Line:
        if not 0 < seq <= head.log.last:
            return []
        event, digits = head.log.event(seq), len(str(head.log.last))
        return [
            muted(f"{seq:>{digits}} "),
            name_column(event.agent, 5),
            Fragment(" "),
            *describe(event),
        ]

    def move(self, rows: int) -> None:
        self._finder = None
        if rows >= FAR:
            self._finder = lambda pairs: max(len(pairs) - 1, 0) if pairs.complete else None
        else:
            self.row = max(self.row + rows, 0)

    def point(self, x: int, y: int) -> bool:
        again, self.row, self._finder = self.row == self._top + y, self._top + y, None
        return again

    def text(self) -> str:
        return plain_text(self._shown)


class Outcome(Page):
    title = "Outcome"

    def __init__(self, head: Playhead, other: Playhead) -> None:
        super().__init__(head)
        self._other = other
        self.job = head.jobs.new(head.log, other.log)

    def rows(self, width: int, height: int) -> list[Line]:
        key = self.log.version, self._other.log.version, width
        return self.fetch(key, lambda a, b: list(_outcome(self._compare(a, b), width)))

    def _compare(self, a: RunReader, b: RunReader) -> Comparison:
        """With the summaries that the headings show, so that both name the same conditions."""
        return replace(compare(a, b), a=self.log.summary, b=self._other.log.summary)


def _outcome(found: Comparison, width: int) -> Iterator[Line]:
    def versus(each: wording.Versus, indent: str = "") -> Line:
        name = muted(f" {padded(indent + each.name, width // 5)} ")
        return [name, *side_by_side([each.a], [each.b], verdict_mark(each.same), width * 4 // 5)]

    if caveat := wording.caveat(found):
        yield from flowed([Fragment(f" {caveat}", "warn")], width, hang=1)
    yield from map(versus, [*wording.figures(found), *map(wording.verdicts, found.criteria)])
    yield from ([], [Fragment(" "), wording.rows_title(found)])
    for row in (found.rows or [])[:MAX_ROWS]:
        yield [Fragment(f" {row_name(row.table, row.key)}", "accent")]
        yield from (versus(cell, " ") for cell in wording.cells(row))
    if len(found.rows or ()) > MAX_ROWS:
        yield [muted(" `terrarium-tui diff --all` lists the rest.")]
