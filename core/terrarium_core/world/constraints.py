"""What a table's ``CHECK`` constraints say about a column's values."""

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
_LISTING = {"(", ")", ",", "=", "in", "or", "is", "null"}
"""The words of a ``CHECK`` that only lists values."""
_TEXT = r"'(?:[^']|'')*'"
_COMPARISON = re.compile(
    r"(?:\b(?:where|and|or|not|on|when|having) |\( )(?:\w+ \. )?(\w+) "
    rf"(?:(?:= =|=|! =|< >|is|is not) ({_TEXT})|(?:not )?in \( ({_TEXT}(?: , {_TEXT})*) \))"
    rf"(?! \|| collate)|{_TEXT}",
    re.IGNORECASE,
)
"""A column beside the texts that it is compared with, in tokens with spaces between."""


def listed_values(db: Tables, table: str, column: str) -> list[Any]:
    """All that a column may hold, if a ``CHECK`` lists it, as in ``status IN ('open', 'shut')``."""
    for check in _checks(_statement(db, table)):
        tokens = _tokens(check)
        values = [token for token in tokens if token[0] == "'" or token.isdecimal()]
        if {_name(token) for token in tokens if token not in values} - _LISTING == {column}:
            return [int(each) if each.isdecimal() else _unquoted(each) for each in values]
    return []


def compared_texts(db: Tables, sql: str) -> Iterator[tuple[list[str], str, str]]:
    """Each text that a query compares a column with, after the tables that it may be of."""
    tokens = [token if token[0] == "'" else _name(token) for token in _tokens(sql)]
    views = db.connection.execute("SELECT lower(name) FROM sqlite_master WHERE type = 'view'")
    # A name may stand for something else in a view, in a WITH or after a nested query.
    if not {"with", *(name for (name,) in views)}.isdisjoint(tokens):
        return
    if re.search(r"(?:from|join|,) \( select", line := " ".join(tokens)):
        return
    for column, one, several in _COMPARISON.findall(line):
        named = (table for table in db.names() if table.lower() in tokens)
        tables = [table for table in named if column in map(str.lower, db.layout(table).columns)]
        for text in re.findall(_TEXT, one or several) if tables else ():
            yield tables, column, _unquoted(text)


def broken_check(db: Tables, table: str, column: str, value: Any) -> str | None:
    """A ``CHECK`` on this column alone that the value breaks, whatever the rest of the row is."""
    made = _statement(db, table)
    sql = "SELECT lower(name), type FROM pragma_table_info(?)"
    types = dict(db.connection.execute(sql, [table]))
    # SQLite does not tell a column's collation, so any in the table is taken to be this one's.
    collation = "COLLATE NOCASE" * ("NOCASE" in made.upper())
    for check in _checks(made):
        if set(map(_name, _tokens(check))) & types.keys() != {column}:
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


def _statement(db: Tables, table: str) -> str:
    return db.value("SELECT sql FROM sqlite_master WHERE lower(name) = lower(?)", [table]) or ""


def _tokens(sql: str) -> list[str]:
    return [token for token in _TOKEN.findall(sql) if not token.startswith(("--", "/*"))]


def _name(token: str) -> str:
    return token.strip('"`[]').lower()


def _unquoted(text: str) -> str:
    return text[1:-1].replace("''", "'")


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
