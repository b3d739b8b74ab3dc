"""The world's tables at the cursor, with what has changed marked."""

from __future__ import annotations

import sqlite3
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from terrarium_core.errors import counted
from terrarium_core.log.events import Change, Evidence, Row
from terrarium_core.log.format import row_label
from terrarium_core.log.reader import Match
from terrarium_core.log.state import CHANGES, net_changes
from terrarium_core.log.tables import Tables, quoted
from terrarium_tui.text.events import cell_text, change_mark, changed_columns
from terrarium_tui.text.lines import Fragment, Line, clip, muted, selection
from terrarium_tui.ui.actions import FAR
from terrarium_tui.ui.run.panes.base import Blank, Pane, notice
from terrarium_tui.ui.run.panes.columns import Columns, MarkedRow
from terrarium_tui.ui.run.playhead import Playhead
from terrarium_tui.ui.run.replica import Replica

Key = tuple[Any, ...]


class TablesPane(Pane):
    """The tables. Rows are found by key, so a large table costs what a small one does."""

    def __init__(self, head: Playhead) -> None:
        super().__init__(head)
        self._replica = Replica()
        self._views: dict[str, Columns] = {}
        self._followed = -1
        self._top: Key | None = None
        self._key: Key | None = None
        self._rows: dict[Key, Row] = {}
        self._drawn: tuple[object, list[Line], Line] = None, [], []

    @property
    def db(self) -> Tables:
        return self._replica.tables(self.log.run, self.head.now.state)

    @cached_property
    def _names(self) -> list[str]:
        return self.db.names()

    @property
    def table(self) -> str:
        return self._names[self.tab]

    @property
    def _view(self) -> Columns:
        if self.table not in self._views:
            self._views[self.table] = Columns(self.db.layout(self.table).columns)
        return self._views[self.table]

    def tabs(self) -> Sequence[str]:
        return self._names

    def open_tab(self, tab: int) -> None:
        super().open_tab(tab)
        self._top = self._key = None

    def reveal(self, table: str, key: Sequence[Any], column: str | None = None) -> None:
        """Select a row, and stay on it until the next write."""
        self.stay()
        if table not in self.tabs():
            return
        if table != self.table:
            self.open_tab(self._names.index(table))
        plain = not any(isinstance(part, dict | list) for part in key)
        if plain and len(key) == len(self.db.layout(table).key):
            self._key = tuple(key)
        if column in self._view.columns:
            self._view.column = self._view.columns.index(column)

    def stay(self) -> None:
        """Keep the selection where it is, though the cursor has moved."""
        self._followed = self.head.now.state

    def _follow(self) -> None:
        now, opening = self.head.now, self._followed < 0
        if self._followed == now.state:
            return
        self._followed = now.state
        coming = map(self.log.event, self.log.after([CHANGES], now.seq, 1) if opening else ())
        # A call's first row is what it was for; later ones tend to be bookkeeping.
        change = now.write[-1] if now.write else next(coming, None)
        if isinstance(change, Change):
            updated = change.before and change.after and now.write
            self.reveal(change.table, change.key, next(iter(changed_columns(change)), None))
            if not updated and self._names:
                self._view.column = 0

    def lines(self, width: int, height: int) -> list[Line]:
        if not self.tabs():
            raise Blank("This world has no tables.")
        self._follow()
        if self._drawn[0] != self._look(width, height):
            lines = self._draw(width, height)
            self._drawn = self._look(width, height), lines, self._describe_selection()
        _, lines, self.note = self._drawn
        return lines

    def _look(self, width: int, height: int) -> object:
        selected = self.tab, self._key, self._view.column, self.active
        return self.head.now.state, selected, width, height

    def _draw(self, width: int, height: int) -> list[Line]:
        rows = self._rows = self._window(max(height - 1, 1))
        if self._key not in rows:
            self._key = next(iter(rows), None)
        selected = list(rows).index(self._key) if self.active and self._key in rows else None
        lines = self._view.lines([self._marked(*each) for each in rows.items()], width, selected)
        if selected is not None:
            lines[selected + 1] = selection(lines[selected + 1], width)
        return lines if rows else lines + notice("No rows yet.", width, height - 1)

    def _fetch(self, start: Key | None, count: int, comparison: str) -> dict[Key, Row]:
        """Rows from a key on, in either direction. Those just deleted keep their place."""
        layout, backwards = self.db.layout(self.table), comparison.startswith("<")
        columns = ", ".join(map(quoted, layout.columns))
        deleted = [
            [change.before.get(column) for column in layout.columns]
            for change in self.head.now.write
            if change.table == self.table and change.before and not change.after
        ][: 900 // len(layout.columns)]
        where = "1"
        if start is not None:
            where = f"({layout.key_order}) {comparison} ({', '.join('?' * len(start))})"
        order = ", ".join(f"{quoted(key)}{' DESC' * backwards}" for key in layout.key)
        ending = f"WHERE {where} ORDER BY {order} LIMIT {count:d}"
        sql = f"SELECT {columns} FROM {quoted(self.table)} {ending}"
        ghost = f" UNION ALL SELECT {', '.join('?' * len(layout.columns))}"
        sql = f"SELECT * FROM (SELECT * FROM ({sql}){ghost * len(deleted)}) {ending}"
        values = [*(start or ()), *(value for row in deleted for value in row), *(start or ())]
        try:
            return {tuple(layout.key_of(row)): row for row in self.db.query(sql, values)}
        except (sqlite3.Error, OverflowError) as error:
            raise self.log.run.damaged(error) from error

    def _window(self, height: int) -> dict[Key, Row]:
        rows = self._fetch(self._top, height, ">=")
        if self._key is not None and self._key not in rows:
            self._top = next(reversed(self._fetch(self._key, height // 2 + 1, "<=")), None)
            rows = self._fetch(self._top, height, ">=")
        if len(rows) < height and self._top is not None:
            rows = dict(reversed(self._fetch(None, height, "<=").items()))
        self._top = next(iter(rows), None)
        return rows

    def _since_start(self, key: Key) -> Change | None:
        history, state = [Match(row=row_label(self.table, key))], self.head.now.state
        last = self.log.before(history, state, 1)
        ends = [*self.log.after(history, 0, 1), *last] if last else []
        return next(iter(net_changes(map(self.log.event, ends))), None)

    def _marked(self, key: Key, row: Row) -> MarkedRow:
        """The latest write is lit; what else differs from the start is underlined."""
        columns = list(self._view.columns)
        marked = MarkedRow(list(row.values()))
        write = (c for c in self.head.now.write if (c.table, tuple(c.key)) == (self.table, key))
        for change, effect in (
            (self._since_start(key), "underline"),
            (next(write, None), "reverse"),
        ):
            if change is not None:
                marked.mark = change_mark(change)
                whole = change.before is None or change.after is None
                look = Fragment("", marked.mark.tone, effect=effect)
                if whole and (effect == "underline" or change.after is None):
                    look = look._replace(effect="strike" * (change.after is None))
                touched = set(changed_columns(change))
                marked.looks |= {n: look for n, name in enumerate(columns) if name in touched}
        return marked

    def _describe_selection(self) -> Line:
        column = self._view.columns[self._view.column]
        change = self._since_start(self._key) if self.active and self._key is not None else None
        if change is not None and change.before and column in changed_columns(change):
            return [Fragment(f"was {clip(cell_text(change.before.get(column)), 24)}", "warn")]
        return [muted(counted(self.db.value(f"SELECT count(*) FROM {quoted(self.table)}"), "row"))]

    def move(self, rows: int) -> None:
        if not self.tabs():
            return
        if abs(rows) >= FAR:
            passed = self._fetch(None, 1, "<=" if rows > 0 else ">=")
        else:
            passed = self._fetch(self._key, abs(rows), ">" if rows > 0 else "<")
        self._key = next(reversed(passed), self._key)

    def shift(self, columns: int) -> None:
        if self.tabs():
            self._view.shift(columns)

    def point(self, x: int, y: int) -> bool:
        if not 0 < y <= len(self._rows):
            return False
        before = self._key, self._view.column
        self._key, self._view.column = list(self._rows)[y - 1], self._view.column_at(x)
        return before == (self._key, self._view.column)

    def target(self) -> Evidence | None:
        """The call that wrote the selected cell."""
        if self._key is None:
            return None
        column, until = self._view.columns[self._view.column], self.head.seq
        history = Match(row=row_label(self.table, self._key))
        while page := self.log.run.page(history, until=until, limit=100, backwards=True):
            for change in page:
                if isinstance(change, Change) and column in changed_columns(change):
                    return Evidence(self.log.cause(change))
            until = min(page[-1].seq, until) - 1
        return None

    def text(self) -> str:
        row = self._rows.get(self._key) if self._key is not None else None
        value = row[self._view.columns[self._view.column]] if row else None
        return "" if value is None else str(value)
