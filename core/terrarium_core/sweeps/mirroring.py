"""Keeping a copy of a run file up to date from another machine, by sending its new rows.

The copy is always a state that the original was in, so it resumes as a killed run does.
"""

from __future__ import annotations

import contextlib
import sqlite3
from pathlib import Path
from typing import Any

from terrarium_core.errors import RunError

_TABLES = ("meta", "texts", "recordings", "findings", "events", "checkpoints")

Rows = dict[str, list[tuple[Any, ...]]]
"""By table."""


class Original:
    """A run file whose copy holds all that it holds now. A replaced row gets a new rowid."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with contextlib.closing(sqlite3.connect(path)) as db:
            tops = {table: f"SELECT ifnull(max(rowid), -1) FROM {table}" for table in _TABLES}
            self._sent = {table: db.execute(sql).fetchone()[0] for table, sql in tops.items()}

    def news(self) -> Rows:
        """The rows that were written since the last call."""
        found = {}
        with contextlib.closing(sqlite3.connect(self._path)) as db:
            for table, sent in self._sent.items():
                sql = f"SELECT rowid, * FROM {table} WHERE rowid > ? ORDER BY rowid"
                if rows := db.execute(sql, (sent,)).fetchall():
                    self._sent[table] = rows[-1][0]
                    found[table] = [row[1:] for row in rows]
        return found


def add_rows(path: Path, parts: list[Rows]) -> None:
    """Bring the copy up to date. Hold its ``Claim``."""
    try:
        with contextlib.closing(sqlite3.connect(path)) as db, db:
            for part in parts:
                for table in (each for each in _TABLES if each in part):
                    places = ", ".join("?" * len(part[table][0]))
                    db.executemany(f"INSERT OR REPLACE INTO {table} VALUES ({places})", part[table])
    except sqlite3.Error as error:
        raise RunError(f"cannot write {path}: {error}") from error
