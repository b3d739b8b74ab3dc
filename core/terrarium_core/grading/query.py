"""A criterion's SQL, which is asked again only when a table that it names has changed."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

from terrarium_core.errors import InputError, SettingError
from terrarium_core.grading.base import MAX_EVIDENCE, Ruling, Watch, change_evidence, is_change_to
from terrarium_core.log.events import Event, Evidence
from terrarium_core.log.tables import Tables
from terrarium_core.world.constraints import broken_check, compared_texts
from terrarium_core.world.readonly import readonly_query

SQL_SECONDS = 2.0
SQL_ROWS = 10_000

_REAL_TIME = re.compile(
    r"'(now|localtime)'|\b(date|time|datetime|julianday|unixepoch|strftime)\s*\(\s*('%[^']*'\s*)?\)",
    re.IGNORECASE,
)

Decide = Callable[[list[list[Any]], Sequence[Evidence]], Ruling]


def verify_query(db: Tables, sql: str) -> list[str]:
    """The query's columns. Raises ``SettingError`` if the first state cannot answer it."""
    if clock := _REAL_TIME.search(sql):
        raise SettingError(
            ("sql",), f"{clock[0]} depends on the real time, so verdicts would drift"
        )
    try:
        columns = readonly_query(db, sql, SQL_SECONDS, SQL_ROWS)[0]
    except InputError as error:
        raise SettingError(("sql",), str(error)) from None
    for tables, column, text in compared_texts(db, sql):
        if all(checks := [broken_check(db, table, column, text) for table in tables]):
            problem = f"{column} is never {text[:80]!r}, as it has CHECK {checks[0]:.200}"
            raise SettingError(("sql",), problem)
    return columns


class Query(Watch):
    def __init__(self, sql: str, decide: Decide) -> None:
        self._sql = sql
        self._decide = decide
        self._words = set(re.findall(r"\w+", sql.lower()))
        self._changes: list[Evidence] = []

    def feed(self, event: Event) -> bool:
        if not is_change_to(event, self._words):
            return False
        self._changes = [*self._changes[1 - MAX_EVIDENCE :], change_evidence(event)]
        return True

    def result(self, db: Tables) -> Ruling:
        try:
            _, rows = readonly_query(db, self._sql, SQL_SECONDS, SQL_ROWS + 1)
        except InputError as error:
            return Ruling("UNDETERMINED", f"the query could not be answered: {error}")
        if len(rows) > SQL_ROWS:
            return Ruling("UNDETERMINED", f"the query gave over {SQL_ROWS:,} rows")
        read = [Evidence(table=table) for table in db.names() if table.lower() in self._words]
        return self._decide([list(row) for row in rows], self._changes or read)
