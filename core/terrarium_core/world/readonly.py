"""SQL from a user or a task file: it may read the world, briefly, and do nothing else."""

from __future__ import annotations

import re
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any

from terrarium_core.errors import InputError, unknown
from terrarium_core.log.tables import Tables

MAX_RESULT_CHARS = 32 * 2**20
STEPS_BETWEEN_CLOCK_CHECKS = 100

# A single function call cannot be interrupted, so its inputs are bounded instead.
_LIMITS = {
    sqlite3.SQLITE_LIMIT_LENGTH: 2**20,
    sqlite3.SQLITE_LIMIT_SQL_LENGTH: 2**16,
    sqlite3.SQLITE_LIMIT_LIKE_PATTERN_LENGTH: 1000,
}
_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_RECURSIVE}
_BARRED_FUNCTIONS = {
    "load_extension", "fts3_tokenizer", "zeroblob", "randomblob", "random",
    "current_date", "current_time", "current_timestamp",
}  # fmt: skip
_QUOTED = re.compile(r"""'[^']*'|`[^`]*`|\[[^]]*]|--[^\n]*|/\*.*?\*/|"((?:[^"]|"")*)\"""", re.S)
_MISSING = re.compile(r"no such (table|column): (?:.*\.)?(.+)", re.S)


class QueryTimeout(InputError):
    """A query ran past its time limit."""


def readonly_query(
    db: Tables, sql: str, seconds: float = 2.0, max_rows: int = 1000
) -> tuple[list[str], list[tuple[Any, ...]]]:
    """The column names and the first ``max_rows`` rows of one ``SELECT``."""
    if len(sql) > (longest := _LIMITS[sqlite3.SQLITE_LIMIT_SQL_LENGTH]):
        raise InputError(f"a query may have at most {longest:,} characters")
    try:
        with _fenced(db.connection, seconds), closing(db.connection.cursor()) as cursor:
            if cursor.execute(_strictly_quoted(sql)).description is None:
                raise InputError("there is no query; write one SELECT statement")
            return [column[0] for column in cursor.description], _bounded(cursor, max_rows)
    except (sqlite3.Error, ValueError) as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_INTERRUPT:
            raise QueryTimeout(f"the query ran past its limit of {seconds:g} s") from None
        raise InputError(_explained(db, str(error))) from None


@contextmanager
def _fenced(connection: sqlite3.Connection, seconds: float) -> Iterator[None]:
    deadline = time.monotonic() + seconds
    before = {limit: connection.setlimit(limit, value) for limit, value in _LIMITS.items()}
    connection.set_authorizer(_authorize)
    connection.set_progress_handler(lambda: time.monotonic() > deadline, STEPS_BETWEEN_CLOCK_CHECKS)
    try:
        yield
    finally:
        connection.set_progress_handler(None, 0)
        connection.set_authorizer(None)
        for limit, value in before.items():
            connection.setlimit(limit, value)


def _authorize(action: int, _table: str | None, name: str | None, *_: str | None) -> int:
    calls = action == sqlite3.SQLITE_FUNCTION and name not in _BARRED_FUNCTIONS
    return sqlite3.SQLITE_OK if calls or action in _READING else sqlite3.SQLITE_DENY


def _strictly_quoted(sql: str) -> str:
    """SQLite takes a misspelt ``"column"`` for text, and matches nothing. In backticks it fails."""

    def requote(match: re.Match[str]) -> str:
        if match[1] is None:
            return match[0]
        return "`" + match[1].replace('""', '"').replace("`", "``") + "`"

    return _QUOTED.sub(requote, sql)


def _bounded(cursor: sqlite3.Cursor, max_rows: int) -> list[tuple[Any, ...]]:
    rows, size = [], 0
    for row in islice(cursor, max_rows):
        size += sum(len(cell) for cell in row if isinstance(cell, str | bytes))
        if size > MAX_RESULT_CHARS:
            raise InputError(f"the result is over the limit of {MAX_RESULT_CHARS // 2**20} MiB")
        rows.append(row)
    return rows


def _explained(db: Tables, message: str) -> str:
    if missing := _MISSING.fullmatch(message):
        noun, name = missing.groups()
        columns = (column for table in db.names() for column in db.layout(table).columns)
        return unknown(noun, name, db.names() if noun == "table" else columns)
    if message in ("not authorized", "authorization denied") or message.startswith("vtable"):
        return "a query may only read the world's tables, with SELECT"
    if message == "string or blob too big":
        return "a value is over the limit of 1 MiB"
    return message
