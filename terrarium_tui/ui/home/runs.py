"""The list of runs: its columns, its cursor, and what is selected in it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from terrarium_core.errors import counted
from terrarium_core.log.summary import Status
from terrarium_core.sweeps.record import key_names
from terrarium_tui.text.events import STATUSES, VERDICTS
from terrarium_tui.text.lines import Fragment, Line, bold, fitted, joined, muted
from terrarium_tui.text.listing import TITLE, Listed, started_text
from terrarium_tui.text.names import run_title
from terrarium_tui.ui.actions import key_for
from terrarium_tui.ui.home.tree import Group, Item, Row, View, rows_of
from terrarium_tui.ui.scrolling import LineList

MAX_INDENT = 4
MAX_TITLE_CELLS = 64
_COLUMNS = [
    *[("status", 13, 0), ("score", 0, 0), ("model", 21, 105), ("started", 8, 85)],
    *[("tokens", 9, 125), ("cost", 8, 150), ("id", 22, 150)],
]
"""Each field after the title, with its width, and the width of the list from which it is shown."""


class RunList(LineList):
    items: Sequence[Item] | None = None
    """Null until the runs have been listed."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.view = View()
        self.rows: list[Row] = []
        self.selected: set[str] = set()
        """The paths of runs and of sweeps."""
        self.score_cells = 0

    @property
    def current(self) -> Row | None:
        return self.rows[min(self.cursor, len(self.rows) - 1)] if self.rows else None

    @property
    def wanted(self) -> str:
        return self.view.where

    def count(self) -> int:
        return len(self.rows)

    def show(self, items: Sequence[Item], rows: list[Row] | None = None) -> None:
        # The cursor stays on its row, so a key never acts on one that slid beneath it.
        held = self.current if self.has_focus or self.cursor else None
        self.items, self.rows = items, rows_of(items, self.view) if rows is None else rows
        self.go_to(held.key if held else "")

    def go_to(self, key: str) -> None:
        self.move_to(next((n for n, row in enumerate(self.rows) if row.key == key), self.cursor))

    def look(self, **changes: Any) -> None:
        self.view = replace(self.view, **changes)
        if self.items is not None:
            self.show(self.items)

    def narrow(self, wanted: str) -> None:
        self.look(where=wanted, opened={})
        self.move_to(0)

    def set_open(self, is_open: bool) -> None:
        """Open or close the group at the cursor, or the one that the cursor is in."""
        if (row := self.current) and isinstance(group := row.within or row.item, Group):
            self.go_to(row.key if is_open else group.key)
            self.look(opened={**self.view.opened, group.key: is_open})

    # What the keys act on.

    def paths_of(self, row: Row) -> list[str]:
        """A sweep stands for itself, unless the filter has picked among its runs."""
        group = row.item if isinstance(row.item, Group) else None
        if group and group.sweep and (not self.wanted or len(row.runs) == len(group.members)):
            return [group.sweep.path]
        return [each.run.path for each in row.runs]

    def select(self, rows: Sequence[Row]) -> None:
        """Select these rows, or if they all are selected, let them go."""
        paths = {path for row in rows for path in self.paths_of(row)}
        self.selected = self.selected - paths if paths <= self.selected else self.selected | paths
        self.repaint()

    def targets(self) -> list[Path]:
        """What is selected, or else the row at the cursor."""
        row = self.current
        return list(map(Path, sorted(self.selected) or (self.paths_of(row) if row else [])))

    def runs_among(self, paths: Sequence[Path]) -> list[Listed]:
        """Each run once, with those of the sweeps."""
        wanted, found = set(map(str, paths)), dict[str, Listed]()
        for item in self.items or ():
            whole = isinstance(item, Group) and item.key in wanted
            for each in item.members if isinstance(item, Group) else (item,):
                if whole or each.run.path in wanted:
                    found.setdefault(each.run.path, each)
        return list(found.values())

    def in_scope(self) -> list[Listed]:
        """The runs that are selected, or else all that fit the filter."""
        if self.selected:
            return self.runs_among(self.targets())
        return list({e.run.path: e for row in self.rows for e in row.runs}.values())

    # Drawing.

    def empty(self) -> str:
        if self.items is None:
            return ""
        if self.wanted:
            return f"No run matches. Press {key_for('back')} to clear the filter."
        if self.items:
            return "Every run is archived. Filter by the word archived to see them."
        start = key_for("start")
        return f"No runs yet. Press {start} on the demo or a recording above: neither needs a key."

    def _columns(self, width: int) -> dict[str, int]:
        columns = {name: cells for name, cells, shown_from in _COLUMNS if width >= shown_from}
        columns["score"] = max(8, self.score_cells)
        if (by := self.view.sort.removeprefix("-")) not in ("", TITLE, *columns):
            columns = {by: 12} | columns
        left = width - sum(columns.values()) - len(columns)
        return {TITLE: max(12, min(MAX_TITLE_CELLS, left))} | columns

    def header(self, width: int) -> list[Line]:
        sort, titles = self.view.sort, []
        for name, cells in self._columns(width - 1).items():
            title = {"model": "played by", TITLE: "  run"}.get(name, name)
            arrow = "↓" if sort == f"-{name}" else "↑" * (sort == name)
            shown = Fragment(title[: cells - 1] + arrow, "accent") if arrow else muted(title)
            titles.append(fitted([shown], cells))
        return [[Fragment(" "), *joined(titles, " ")]]

    def row(self, index: int, width: int) -> Line:
        row, columns = self.rows[index], self._columns(width)
        if isinstance(row.item, Group):
            cells = _group_cells(row, row.item)
        else:
            cells = _run_cells(row.item, row.within, list(columns))
        if self.selected and self._is_selected(row):
            cells[TITLE][0] = bold("◆ ", "accent")
        return joined((fitted(cells.get(name, []), room) for name, room in columns.items()), " ")

    def _is_selected(self, row: Row) -> bool:
        with_its_sweep = row.within is not None and row.within.key in self.selected
        return with_its_sweep or self.selected.issuperset(self.paths_of(row))


def _status(status: Status, done: int, total: int, live: bool) -> Line:
    said = STATUSES[status]
    progress = f" {min(done * 100 // total, 99)}%" if live and total else ""
    return [Fragment(said.text + progress, "accent" if status == "running" else said.tone)]


def _tags(tags: Sequence[str] | None) -> Fragment:
    return Fragment("".join(f" #{tag}" for tag in tags or ()), "accent")


def _group_cells(row: Row, group: Group) -> dict[str, Line]:
    sweep, shown, total = group.sweep, len(row.runs), len(group.members)
    size = f"{shown:,} of " * (shown < total) + counted(total, "run")
    if sweep is None and shown == total:
        size = counted(total - 1, "fork")
    about = f"  {group.kind}, {size}" if sweep else f"  {size}"
    if sweep and (keys := key_names(list(next((c.labels for c in sweep.conditions), {})))):
        about += f" by {', '.join(keys.values())}" * (not group.tags)
    title = [muted("▾ " if row.is_open else "▸ "), bold(group.title), muted(about)]
    cells = {TITLE: [*title, _tags(group.tags)], "started": [muted(started_text(group.created))]}
    cells["model"] = [muted(group.model)]
    if sweep is not None:
        cells["status"] = _status(sweep.status, sweep.done, sweep.total, sweep.live)
        if sweep.failed and sweep.status == "finished":
            cells["status"] = [Fragment(f"! {sweep.failed:,} failed", "bad")]
        cells["id"] = [muted(sweep.id)]
    elif any(each.run.live for each in row.runs):
        cells["status"] = _status("running", 0, 0, True)
    return cells


def _run_cells(each: Listed, within: Group | None, names: list[str]) -> dict[str, Line]:
    run = each.run
    cells = {name: [muted(each[name].text)] for name in names}
    depth = min(within.depths.get(run.path, 0), MAX_INDENT) if within else 0
    title = [Fragment("  "), muted("  " * max(depth, within is not None) + "└ " * bool(depth))]
    title.append(Fragment(run_title(run, each.labels, named=within is None)))
    title += [Fragment(" ✎" * bool(run.annotated), "muted"), _tags(run.tags)]
    # Lone runs of one config often differ only in who played.
    asides = [each["labels"].text, run.model * (within is None and "model" not in names)]
    cells[TITLE] = [*title, *(muted(f"  {aside}") for aside in asides if aside)]
    cells["status"] = _status(run.status, run.turns, run.max_turns, run.live)
    tone = VERDICTS[run.verdict].tone if run.verdict else "plain"
    cells["score"] = [Fragment(each["score"].text, "bad" if run.breached else tone)]
    return cells
