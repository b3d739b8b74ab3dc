"""The panes that set one run against another."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from terrarium_core.analysis.comparison import ACTIONS, Comparison, Effort, RowDifference, compare
from terrarium_core.errors import counted
from terrarium_core.log.events import Criterion
from terrarium_core.log.reader import RunReader
from terrarium_core.log.summary import Summary
from terrarium_tui.text.display import money, number
from terrarium_tui.text.events import VERDICTS, brief, cell_text, describe, fields, row_name
from terrarium_tui.text.lines import (
    Fragment,
    Line,
    faded,
    fitted,
    heading,
    muted,
    nickname,
    padded,
    plain_text,
)
from terrarium_tui.ui.run.alignment import Alignment, Rung
from terrarium_tui.ui.run.chores import Chore
from terrarium_tui.ui.run.panes.base import (
    FAR,
    Page,
    Pane,
    Row,
    pending,
    scrolled,
    selection,
    unlinked,
)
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
    return Fragment("│", effect="border") if same else Fragment("≠", "warn", effect="bold")


class Aligned(Pane):
    title = "Aligned"

    def __init__(self, head: Playhead, other: Playhead) -> None:
        super().__init__(head)
        self.other = other
        self.row = self._top = 0
        self.missed = False
        """Whether the last search for a difference found none."""

        self.pairs: Alignment | None = None
        self._chore: Chore[Alignment] = head.chores.new(head.log.path, other.log.path)
        self._built: tuple[object, Alignment | None] = None, None
        self._finder: Finder | None = self._opening_row
        self._shown: list[Line] = []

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
        if self.pairs is not None and self._chore.fresh:
            self._find(self.pairs)
        reach = len(self.pairs or ()) if self._finder else self.row
        version = self.tab, self.log.last, self.other.log.last
        rows = (reach // AHEAD + 2) * AHEAD
        self._chore.ask((version, rows), lambda a, b: self._align(a, b, version, rows))
        if self._chore.fresh and self._chore.result is not self.pairs:
            self.pairs = self._chore.result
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
            return pending(self._chore, width, height)
        first = pairs.difference(-1, 1)
        if first is not None:
            self.note = [Fragment(f"they part at event {max(pairs[first][:2]):,}", "warn")]
        else:
            self.note = (
                [Fragment("no difference", "good")] if pairs.complete or pairs.identical else []
            )
        self._top = max(min(scrolled(self._top, self.row, height), len(pairs) - height), 0)
        rows = range(self._top, min(self._top + height, len(pairs)))
        self._shown = [self._line(pairs[row], row == self.row, width) for row in rows]
        return self._shown

    def _line(self, rung: Rung, selected: bool, width: int) -> Line:
        left, right = self._half(self.head, rung.a), self._half(self.other, rung.b)
        mark = verdict_mark(rung.same)
        if rung.same and not selected:
            left, right = faded(left), faded(right)
        elif not (rung.a and rung.b):
            mark = Fragment("<" if rung.a else ">", "bad" if rung.a else "good", effect="bold")
        line = side_by_side(
            [Fragment("▶" if selected else " ", "accent"), *left], right, mark, width
        )
        return selection(line, width) if selected else line

    def _half(self, head: Playhead, seq: int) -> Line:
        if not 0 < seq <= head.log.last:
            return []
        event, digits = head.log.event(seq), len(str(head.log.last))
        who = Fragment(f"{padded(nickname(event.agent or '', 5), 5)} ", agent=event.agent)
        return [muted(f"{seq:>{digits}} "), who, *describe(event)]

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
        self._chore: Chore[list[Row]] = head.chores.new(head.log.path, other.log.path)

    def rows(self, width: int, height: int) -> list[Row]:
        key = self.log.version, self._other.log.version, width
        rows = self._chore.ask(key, lambda a, b: unlinked(_outcome(compare(a, b), width)))
        return unlinked(pending(self._chore, width, height)) if rows is None else rows


def _figures(summary: Summary, effort: Effort) -> dict[str, Any]:
    share = summary.normalized_score
    return {
        "status": summary.status,
        "played by": summary.model,
        "seed": str(summary.seed),
        "verdict": summary.verdict,
        "joint reward": summary.joint_reward,
        "normalised": None if share is None else f"{share:.0%}",
        "events": effort.events,
        "tool calls": effort.tool_calls,
        "refused": effort.refused_calls,
        "model calls": effort.model_calls,
        "tokens": effort.tokens,
        "cost": money(effort.cost) if effort.model_calls else None,
        "model seconds": effort.model_seconds if effort.model_calls else None,
    }


def _outcome(found: Comparison, width: int) -> Iterator[Line]:
    def versus(name: str, a: Line, b: Line) -> Line:
        return side_by_side(
            [muted(f" {padded(name, width // 5)} "), *a], b, verdict_mark(a == b), width
        )

    def figure(value: Any) -> Line:
        return [Fragment(number(value) if isinstance(value, int | float) else str(value or "–"))]

    def verdict(criterion: Criterion | None) -> Line:
        return [VERDICTS[criterion.verdict]] if criterion else [muted("–")]

    if found.different_hashes:
        differing = " and ".join(found.different_hashes)
        yield [Fragment(f" The {differing} differ, so these scores are not like for like.", "warn")]
    left, right = _figures(found.a, found.effort[0]), _figures(found.b, found.effort[1])
    for name, value in left.items():
        if value is not None or right[name] is not None:
            yield versus(name, figure(value), figure(right[name]))
    for pair in found.criteria:
        yield versus(pair.id, verdict(pair.a), verdict(pair.b))
    yield []
    if found.rows is None:
        yield [muted(" The worlds differ, so their rows cannot be compared.")]
        return
    yield heading(f" {counted(len(found.rows), 'row')} left different")
    for row in found.rows[:MAX_ROWS]:
        yield [Fragment(f" {row_name(row.table, row.key)}", "accent")]
        for name, a, b in _cells(row):
            yield versus(f" {name}", [Fragment(a)], [Fragment(b)])
    if len(found.rows) > MAX_ROWS:
        yield [muted(" `terrarium-tui diff --json` lists the rest.")]


def _cells(row: RowDifference) -> Iterator[tuple[str, str, str]]:
    if row.a is None or row.b is None:
        yield "row", fields(row.a) if row.a else "absent", fields(row.b) if row.b else "absent"
        return
    for column in row.columns:
        yield column, brief(cell_text(row.a.get(column))), brief(cell_text(row.b.get(column)))
