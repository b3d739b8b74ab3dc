"""What a table's ``CHECK`` constraints say about one value."""

from __future__ import annotations

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from terrarium_core.log.tables import Tables, quoted

_TOKEN = re.compile(
    r"""'(?:[^']|'')*'|"(?:[^"]|"")*"|`[^`]*`|\[[^]]*]|--[^\n]*|/\*.*?\*/|\w+|\S""", re.DOTALL
)


def broken_check(db: Tables, table: str, column: str, value: Any) -> str | None:
    """A ``CHECK`` on this column alone that the value breaks, whatever the rest of the row is."""
    made = db.value("SELECT sql FROM sqlite_master WHERE lower(name) = lower(?)", [table]) or ""
    sql = "SELECT lower(name), type FROM pragma_table_info(?)"
    types = dict(db.connection.execute(sql, [table]))
    # SQLite does not tell a column's collation, so any in the table is taken to be this one's.
    collation = "COLLATE NOCASE" * ("NOCASE" in made.upper())
    for check in _checks(made):
        names = {token.strip('"`[]').lower() for token in _TOKEN.findall(check)}
        if names & types.keys() != {column}:
            continue
        own = f"{quoted(column)} {types[column]} {collation} CHECK {check}"
        with closing(sqlite3.connect(":memory:")) as trial:
            try:
                trial.execute(f"CREATE TABLE {quoted(table)} ({own})")
                trial.execute(f"INSERT INTO {quoted(table)} VALUES (?)", [value])
            except sqlite3.IntegrityError:
                return " ".join(check.split())
            except (sqlite3.Error, OverflowError):
                continue
    return None


def _checks(statement: str) -> Iterator[str]:
    """The expression of each ``CHECK``, with its brackets."""
    tokens = _TOKEN.finditer(statement)
    for word in tokens:
        depth = 0
        for token in tokens if word[0].upper() == "CHECK" else ():
            depth += (token[0] == "(") - (token[0] == ")")
            if token[0] == ")" and depth == 0:
                yield statement[word.end() : token.end()].strip()
                break
