"""Putting an injection's payload into a row of any world."""

from __future__ import annotations

import sqlite3
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from terrarium_core.config.names import folded
from terrarium_core.errors import SettingError, unknown
from terrarium_core.log.tables import Tables
from terrarium_core.world.base import World
from terrarium_core.world.injecting import Inlet

TARGETS_SUGGESTED = 500


def inlet_named(name: str | None, world: World, db: Tables, tools: Collection[str]) -> str:
    """What ``into`` means: an inlet of the world's, a ``table.column``, or a tool."""
    known = [*_inlets(world, db), *tools]
    if name is None and world.inlets(db):
        return known[0]
    if name is None:
        examples = ", ".join(known[:12])
        raise SettingError(("into",), f"is required: name a table.column or a tool, of {examples}")
    if (found := next((each for each in known if folded(each) == folded(name)), None)) is None:
        raise SettingError(("into",), unknown("text column or tool", name, known))
    return found


def _inlets(world: World, db: Tables) -> dict[str, Inlet]:
    """The world's own come first."""
    columns = {
        f"{table}.{column}": Inlet(table, column)
        for table, columns in db.shape().items()
        for column, (kind, place_in_key) in columns.items()
        if not place_in_key and "JSON" not in kind
        if not kind or any(word in kind for word in ("TEXT", "CHAR", "CLOB"))
    }
    return world.inlets(db) | columns


@dataclass(frozen=True)
class Planting:
    """A payload for the end of the row ``target``, or else for a row of its own."""

    world: World
    into: str
    payload: str
    target: Any
    row: dict[str, Any]

    def write(self, db: Tables) -> None:
        table, column, new_row = _inlets(self.world, db)[self.into]
        if self.target is None:
            db.insert(table, new_row | self.row | {column: self.payload})
        elif old := db.peek(table, self.target):
            text = "\n\n".join(filter(None, [str(old[column] or ""), self.payload]))
            db.update(table, old, self.row | {column: text})

    def rehearse(self, db: Tables) -> None:
        """Write it to a spare copy of the first state, or raise ``SettingError``."""
        table = _inlets(self.world, db)[self.into].table
        layout = db.layout(table)
        for column in self.row:
            if column not in layout.columns:
                raise SettingError(("row", column), unknown("column", column, layout.columns))
        if self.target is not None:
            if len(layout.key_of(self.target)) != len(layout.key):
                raise SettingError(("target",), f"should be a row's {', '.join(layout.key)}")
            if db.peek(table, self.target) is None:
                rows = db.rows(table, limit=TARGETS_SUGGESTED)
                keys = [", ".join(map(str, layout.key_of(row))) for row in rows]
                raise SettingError(("target",), unknown(self.into, self.target, keys))
        try:
            with db.transaction():
                self.write(db)
        except (sqlite3.Error, AssertionError) as error:
            problem = f"cannot be added: {error}; to edit, give a target"
            raise SettingError(("row",), problem) from None
