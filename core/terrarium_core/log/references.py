"""A schema's ``REFERENCES``: which tables they tie together, and what breaks them, in words."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

# Names are matched as SQLite does, in any case. With no column, a reference means the key.
_LINKS = """
SELECT child.name, link.id, link."from", coalesce(parent.name, link."table"),
    coalesce(link."to", (SELECT name FROM pragma_table_info(parent.name) WHERE pk = link.seq + 1)),
    link.on_delete NOT IN ('NO ACTION', 'RESTRICT') OR link.on_update NOT IN ('NO ACTION', 'RESTRICT')
FROM sqlite_master AS child JOIN pragma_foreign_key_list(child.name) AS link
LEFT JOIN sqlite_master AS parent ON parent.type = 'table' AND parent.name = link."table" COLLATE NOCASE
WHERE child.type = 'table' AND child.sql LIKE '%REFERENCES%'
"""  # noqa: E501


class Link(NamedTuple):
    """One column of a reference. ``acts`` is whether a change of the parent changes the child."""

    child: str
    number: int
    column: str
    parent: str
    parent_column: str | None
    acts: bool

    def __str__(self) -> str:
        return f"{self.child}.{self.column} must name a row of {self.parent}"


class References:
    """The references among the tables of one connection."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self.links = [Link(*row) for row in connection.execute(_LINKS)]

    def cascades(self, table: str, columns: Iterable[str]) -> list[str]:
        """The tables in which SQLite may change rows when these columns of a row change or go."""
        acting = [link for link in self.links if link.acts]
        reached = [link.child for link in self._to(table, columns) if link.acts]
        for name in reached:
            reached += [x.child for x in acting if x.parent == name and x.child not in reached]
        return list(dict.fromkeys(reached))

    def refusal(self, table: str, written: Mapping[str, Any]) -> str:
        """Why a write may have broken a reference. A deletion has no ``written`` values."""
        own = (x for x in self.links if x.child == table and written.get(x.column) is not None)
        reasons = [f"{link} (it is {written[link.column]!r:.80})" for link in own]
        pointing = self._to(table, written or None) if not reasons else []
        reasons += [f"{link.child}.{link.column} still names this row" for link in pointing]
        return ", or ".join(reasons) or f"a reference of {table} names no row"

    def first_broken(self) -> str | None:
        """A reference that no table could satisfy, or that some row does not."""
        if not self.links:
            return None
        try:
            broken = self._connection.execute("PRAGMA foreign_key_check").fetchall()
        except sqlite3.OperationalError as error:
            return f"{error}; REFERENCES must name a primary key or a UNIQUE column"
        if not broken:
            return None
        child, _, _, number = broken[0]
        rows = sum((each[0], each[3]) == (child, number) for each in broken)
        link = next(x for x in self.links if (x.child, x.number) == (child, number))
        return f"{link}, and in {rows:,} of its rows it does not"

    def _to(self, table: str, columns: Iterable[str] | None) -> list[Link]:
        links = [link for link in self.links if link.parent == table]
        if columns is None or not links:
            return links
        named = {column.lower() for column in columns}
        return [link for link in links if str(link.parent_column).lower() in named]
