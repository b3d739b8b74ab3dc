"""Other ways to look at the world: its picture, one agent's view, the diff and a query."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from terrarium_core.errors import counted
from terrarium_core.log.events import Change, Evidence
from terrarium_core.log.reader import RunReader
from terrarium_core.log.state import net_changes
from terrarium_tui.text.events import change_mark, change_text, row_name
from terrarium_tui.text.lines import Fragment, Line, compact, heading, muted, pretty, wrapped
from terrarium_tui.ui.run.chores import Chore
from terrarium_tui.ui.run.log import shortened
from terrarium_tui.ui.run.panes.base import Page, Pane, Row, notice, pending, unlinked
from terrarium_tui.ui.run.panes.grid import Grid, GridRow
from terrarium_tui.ui.run.panes.tables import Tables
from terrarium_tui.ui.run.playhead import Playhead
from terrarium_tui.ui.run.stage import Stage

MAX_DIFF_ROWS = 500
MAX_ANSWERS = 1000
MAX_VIEW_CHARS = 100_000


class Drawn(Page):
    """A page that is made in the background whenever the tables change."""

    def __init__(self, head: Playhead) -> None:
        super().__init__(head)
        self._chore: Chore[list[Row]] = head.chore()
        self._stage = Stage()

    def make(self, run: RunReader, seq: int, viewer: str | None, width: int) -> list[Row]:
        raise NotImplementedError

    def empty(self) -> str:
        return ""

    def rows(self, width: int, height: int) -> list[Row]:
        key = self.head.now.state, self.head.viewer, width
        rows = self._chore.ask(key, lambda run: self.make(run, *key))
        if rows is None:
            return unlinked(pending(self._chore, width, height))
        return rows or unlinked(notice(self.empty(), width, height))


class Picture(Drawn):
    title = "Picture"

    def rows(self, width: int, height: int) -> list[Row]:
        if self.head.viewer is not None:
            return unlinked(self.hidden("the whole world", width, height))
        return super().rows(width, height)

    def make(self, run: RunReader, seq: int, viewer: str | None, width: int) -> list[Row]:
        picture = self._stage.world(run).picture(self._stage.tables(run, seq), width)
        return unlinked([Fragment(*span) for span in line] for line in picture or ())

    def empty(self) -> str:
        return "This world draws no picture. Its tables show the state."


class View(Drawn):
    title = "View"

    def make(self, run: RunReader, seq: int, viewer: str | None, width: int) -> list[Row]:
        assert viewer is not None
        view = self._stage.world(run).view(self._stage.tables(run, seq), viewer)
        text = wrapped(pretty(view), width, limit=MAX_VIEW_CHARS) if view else []
        return unlinked([heading(f"What the world tells {viewer}"), *text]) if text else []

    def empty(self) -> str:
        return f"{self.head.viewer} learns of this world only through its calls."


class Diff(Drawn):
    title = "Diff"

    def make(self, run: RunReader, seq: int, viewer: str | None, width: int) -> list[Row]:
        ends = run.query(
            "SELECT min(seq), max(seq) AS last FROM events INDEXED BY events_row "
            "WHERE row IS NOT NULL AND seq <= ? GROUP BY row ORDER BY last DESC LIMIT ?",
            (seq, MAX_DIFF_ROWS + 1),
        )
        changes = net_changes(run.event(each) for pair in ends[:MAX_DIFF_ROWS] for each in pair)
        rows = [row for change in changes for row in change_rows(change, width)]
        more = [muted(f"Only the latest {MAX_DIFF_ROWS} rows are listed; see `state --json`.")]
        return rows + [Row(more)] * (len(ends) > MAX_DIFF_ROWS)

    def empty(self) -> str:
        return "Nothing has changed since the start."

    def target(self) -> Evidence | None:
        link = super().target()
        change = self.log.event(link.seq) if link and link.seq else None
        return Evidence(self.log.cause(change)) if isinstance(change, Change) else None


def change_rows(change: Change, width: int) -> list[Row]:
    link, mark = Evidence(change.seq), change_mark(change)
    title = [
        mark,
        Fragment(f" {row_name(change.table, change.key)} ", mark.tone),
        muted(change.agent or ""),
    ]
    body = wrapped(change_text(change), width, lead=[Fragment("  ")], limit=4 * width)
    return [Row(line, link) for line in (title, *body)]


class Query(Pane):
    """Read-only SQL, run again whenever the tables change."""

    title = "SQL"

    def __init__(self, head: Playhead) -> None:
        super().__init__(head)
        self.sql = ""
        self._chore: Chore[tuple[Grid, list[Sequence[Any]], bool]] = head.chore()
        self._stage = Stage()
        self._top = 0

    def _answer(self, run: RunReader, seq: int, sql: str) -> tuple[Grid, list[Sequence[Any]], bool]:
        from terrarium_core.world.readonly import readonly_query

        columns, found = readonly_query(self._stage.tables(run, seq), sql, max_rows=MAX_ANSWERS + 1)
        rows: list[Sequence[Any]] = [[shortened(value) for value in row] for row in found]
        return Grid(columns), rows[:MAX_ANSWERS], len(rows) > MAX_ANSWERS

    def lines(self, width: int, height: int) -> list[Line]:
        self.note = []
        if not self.sql:
            return notice("Press enter to query the tables at the cursor.", width, height)
        key = self.head.now.state, self.sql
        answer = self._chore.ask(key, lambda run: self._answer(run, *key))
        asked = [Fragment(f"› {self.sql}", "accent")]
        if answer is None:
            return [asked, *pending(self._chore, width, height - 1)]
        grid, rows, more = answer
        self._top = max(min(self._top, len(rows) - height + 2), 0)
        self.note = [muted(f"{'the first ' * more}{counted(len(rows), 'row')}")]
        shown = [GridRow(row) for row in rows[self._top : self._top + height - 2]]
        return [asked, *grid.lines(shown, width, None)]

    def move(self, rows: int) -> None:
        self._top = max(self._top + rows, 0)

    def shift(self, columns: int) -> None:
        if self._chore.result is not None:
            self._chore.result[0].scroll(columns)

    def text(self) -> str:
        """The whole answer, as a JSON object for each row."""
        if self._chore.result is None:
            return ""
        grid, rows, _ = self._chore.result
        return "\n".join(compact(dict(zip(grid.columns, row, strict=True))) for row in rows)


class World(Pane):
    """The tables, the diff and the query share a pane. An agent sees only its view."""

    title = "World"

    def __init__(self, head: Playhead) -> None:
        super().__init__(head)
        self.tables, self.diff, self.query = Tables(head), Diff(head), Query(head)
        self._views: dict[str, View] = {}
        self._chosen: Pane = self.tables

    @property
    def showing(self) -> Pane:
        if (viewer := self.head.viewer) is None:
            return self._chosen
        if viewer not in self._views:
            self._views[viewer] = View(self.head)
        return self._views[viewer]

    def show(self, pane: Pane) -> None:
        self._chosen = pane

    def tabs(self) -> Sequence[str]:
        if self.head.viewer is not None:
            return ["view"]
        return [*self.tables.tabs(), "diff", "sql"]

    def open_tab(self, tab: int) -> None:
        if self.head.viewer is None:
            super().open_tab(tab)
            from_end = len(self.tabs()) - self.tab
            self._chosen = {1: self.query, 2: self.diff}.get(from_end, self.tables)
            if self._chosen is self.tables:
                self.tables.open_tab(self.tab)

    def lines(self, width: int, height: int) -> list[Line]:
        pane = self.showing
        pane.active = self.active
        lines, last = pane.lines(width, height), len(self.tabs()) - 1
        self.note, self.tab = pane.note, {self.query: last, self.diff: last - 1}.get(pane, pane.tab)
        return lines

    def move(self, rows: int) -> None:
        self.showing.move(rows)

    def shift(self, columns: int) -> None:
        self.showing.shift(columns)

    def point(self, x: int, y: int) -> bool:
        return self.showing.point(x, y)

    def target(self) -> Evidence | None:
        return self.showing.target()

    def text(self) -> str:
        return self.showing.text()
