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
from terrarium_tui.ui.actions import key_for
from terrarium_tui.ui.run.log import shortened
from terrarium_tui.ui.run.panes.base import Blank, Link, Page, Pane, notice
from terrarium_tui.ui.run.panes.columns import Columns, MarkedRow
from terrarium_tui.ui.run.panes.tables import TablesPane
from terrarium_tui.ui.run.playhead import Playhead
from terrarium_tui.ui.run.replica import Replica

MAX_DIFF_ROWS = 500
MAX_ANSWERS = 1000
MAX_VIEW_CHARS = 100_000


class WorldPage(Page):
    """A page that is made in the background whenever the tables change."""

    empty: str
    """What to say where ``make`` gives nothing."""

    def __init__(self, head: Playhead) -> None:
        super().__init__(head)
        self._replica = Replica()

    def make(self, run: RunReader, seq: int, viewer: str | None, width: int) -> list[Line]:
        raise NotImplementedError

    def rows(self, width: int, height: int) -> list[Line]:
        key = self.head.now.state, self.head.viewer, width
        if rows := self.fetch(key, lambda run: self.make(run, *key)):
            return rows
        raise Blank(self.empty.format(viewer=self.head.viewer))


class Picture(WorldPage):
    title = "Picture"
    empty = "This world draws no picture. Its tables show the state."

    def rows(self, width: int, height: int) -> list[Line]:
        self.hide("the whole world")
        return super().rows(width, height)

    def make(self, run: RunReader, seq: int, viewer: str | None, width: int) -> list[Line]:
        picture = self._replica.world(run).picture(self._replica.tables(run, seq), width)
        return [[Fragment(*span) for span in line] for line in picture or ()]


class View(WorldPage):
    empty = "{viewer} learns of this world only through its calls."

    def make(self, run: RunReader, seq: int, viewer: str | None, width: int) -> list[Line]:
        assert viewer is not None
        view = self._replica.world(run).view(self._replica.tables(run, seq), viewer)
        text = wrapped(pretty(view), width, limit=MAX_VIEW_CHARS) if view else []
        return [heading(f"What the world tells {viewer}"), *text] if text else []


class Diff(WorldPage):
    empty = "Nothing has changed since the start."

    def make(self, run: RunReader, seq: int, viewer: str | None, width: int) -> list[Line]:
        ends = run.query(
            "SELECT min(seq), max(seq) AS last FROM events INDEXED BY events_row "
            "WHERE row IS NOT NULL AND seq <= ? GROUP BY row ORDER BY last DESC LIMIT ?",
            (seq, MAX_DIFF_ROWS + 1),
        )
        changes = net_changes(run.event(each) for pair in ends[:MAX_DIFF_ROWS] for each in pair)
        rows = [row for change in changes for row in change_rows(change, width)]
        more = [muted(f"Only the latest {MAX_DIFF_ROWS} rows are listed; see `state --json`.")]
        return rows + [more] * (len(ends) > MAX_DIFF_ROWS)

    def target(self) -> Evidence | None:
        link = super().target()
        change = self.log.event(link.seq) if link and link.seq else None
        return Evidence(self.log.cause(change)) if isinstance(change, Change) else None


def change_rows(change: Change, width: int) -> list[Line]:
    link, mark = Evidence(change.seq), change_mark(change)
    name = Fragment(f" {row_name(change.table, change.key)} ", mark.tone)
    title = [mark, name, muted(change.agent or "")]
    body = wrapped(change_text(change), width, lead=[Fragment("  ")], limit=4 * width)
    return [Link(line, link) for line in (title, *body)]


class Query(Pane):
    """Read-only SQL, run again whenever the tables change."""

    def __init__(self, head: Playhead) -> None:
        super().__init__(head)
        self.sql = ""
        self._replica = Replica()
        self._top = 0

    def _answer(
        self, run: RunReader, seq: int, sql: str
    ) -> tuple[Columns, list[Sequence[Any]], bool]:
        from terrarium_core.world.readonly import readonly_query

        columns, found = readonly_query(
            self._replica.tables(run, seq), sql, max_rows=MAX_ANSWERS + 1
        )
        rows: list[Sequence[Any]] = [[shortened(value) for value in row] for row in found]
        return Columns(columns), rows[:MAX_ANSWERS], len(rows) > MAX_ANSWERS

    def lines(self, width: int, height: int) -> list[Line]:
        if not self.sql:
            raise Blank(f"Press {key_for('inspect')} to query the tables at the cursor.")
        key = self.head.now.state, self.sql
        answer = self.job.ask(key, lambda run: self._answer(run, *key))
        asked = [Fragment(f"› {self.sql}", "accent")]
        if answer is None:
            return [asked, *notice(self.job.error or "…", width, height - 1)]
        view, rows, more = answer
        self._top = max(min(self._top, len(rows) - height + 2), 0)
        self.note = [muted(f"{'the first ' * more}{counted(len(rows), 'row')}")]
        shown = [MarkedRow(row) for row in rows[self._top : self._top + height - 2]]
        return [asked, *view.lines(shown, width, None)]

    def move(self, rows: int) -> None:
        self._top = max(self._top + rows, 0)

    def shift(self, columns: int) -> None:
        if self.job.result is not None:
            self.job.result[0].scroll(columns)

    def text(self) -> str:
        """The whole answer, as a JSON object for each row."""
        if self.job.result is None:
            return ""
        view, rows, _ = self.job.result
        return "\n".join(compact(dict(zip(view.columns, row, strict=True))) for row in rows)


class WorldPane(Pane):
    """The pane that the tables, the diff and the query share. An agent sees only its view."""

    title = "World"

    def __init__(self, head: Playhead) -> None:
        super().__init__(head)
        self.tables, self.diff, self.query = TablesPane(head), Diff(head), Query(head)
        self._views: dict[str, View] = {}
        self.chosen: Pane = self.tables

    @property
    def showing(self) -> Pane:
        if (viewer := self.head.viewer) is None:
            return self.chosen
        if viewer not in self._views:
            self._views[viewer] = View(self.head)
        return self._views[viewer]

    def tabs(self) -> Sequence[str]:
        if self.head.viewer is not None:
            return ["view"]
        return [*self.tables.tabs(), "diff", "sql"]

    def open_tab(self, tab: int) -> None:
        if self.head.viewer is None:
            super().open_tab(tab)
            from_end = len(self.tabs()) - self.tab
            self.chosen = {1: self.query, 2: self.diff}.get(from_end, self.tables)
            if self.chosen is self.tables:
                self.tables.open_tab(self.tab)

    def lines(self, width: int, height: int) -> list[Line]:
        pane = self.showing
        pane.active = self.active
        lines, last = pane.draw(width, height), len(self.tabs()) - 1
        self.note, self.tab = pane.note, {self.query: last, self.diff: last - 1}.get(pane, pane.tab)
        return lines
