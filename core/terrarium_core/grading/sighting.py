"""Whether a call showed a row. Its result decides, since a tool may fetch more than it shows."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import msgspec

from terrarium_core.config.names import folded_keys
from terrarium_core.grading.conditions import same
from terrarium_core.grading.text import words, words_in
from terrarium_core.log.events import Row, ToolCall
from terrarium_core.log.tables import Tables, quoted

OPENING_WORDS = 5
"""A preview cuts a long text short, so its start stands for it."""


class Sighting:
    """One call's result, and the tables as the call left them."""

    def __init__(self, db: Tables, call: ToolCall) -> None:
        self._db, self._call = db, call
        self._columns = {t: {c.lower() for c in db.layout(t).columns} for t in db.names()}
        self._parts = list(_parts(call.result))
        self._given = words_in(call.arguments)
        self._fetches = {t: set(map(tuple, keys)) for t, keys in folded_keys(call.reads).items()}

    def shows(self, table: str, row: Row) -> bool | None:
        """Whether the result has cells that are this row's and no other's, or ``None`` if unclear.

        A key alone only refers to a row, and what the caller itself gave tells it nothing.
        """
        layout = self._db.layout(table)
        key, fetches = {c.lower() for c in layout.key}, self._fetches.get(table.lower(), set())
        fetched = tuple(layout.key_of(row)) in fetches
        cells = {c: v for c, v in folded_keys(row).items() if v not in (None, "")}
        news = {c for c in cells.keys() - key if words(str(cells[c])) not in self._given}
        news = news if cells.keys() - key else key
        if any(self._has_own_text(cells[column]) for column in news):
            return True
        if fetched and len(fetches) == 1:
            bare = (value for value in self._unnamed if not isinstance(value, bool))
            if any(same(value, cells[column]) for value in bare for column in news):
                return True
        found = [
            *(self._by_name(table, record, cells, key, news, fetched) for record in self._records),
            *(self._in_line(table, line, cells, key, news) for line in self._lines),
        ]
        return True if True in found else None if None in found else False

    @cached_property
    def _records(self) -> list[Row]:
        return [part for part in self._parts if isinstance(part, dict)]

    @cached_property
    def _unnamed(self) -> list[Any]:
        """The values that do not stand under the name of any column."""
        known = set().union(*self._columns.values())
        others = [v for record in self._records for k, v in record.items() if k not in known]
        return [*others, *(v for part in self._parts if isinstance(part, list) for v in part)]

    @cached_property
    def _lines(self) -> list[str]:
        """Each line of unnamed text, and each record or list that has some, as words."""
        known, lines = set().union(*self._columns.values()), []
        for part in self._parts:
            values = [part[k] for k in part if k not in known] if isinstance(part, dict) else part
            lines += " ".join(map(str, values)).splitlines()
        return list(dict.fromkeys(map(words, lines)))

    @cached_property
    def _texts(self) -> set[str]:
        values = (v for p in self._parts for v in (p.values() if isinstance(p, dict) else p))
        return {words(value) for value in values if isinstance(value, str)}

    def _has_own_text(self, cell: Any) -> bool:
        """Whether the result has a text that no other row of the world has."""
        if not isinstance(cell, str) or len(words(cell).strip()) < 3:
            return False
        parts = cell.split()
        if len(parts) == 1:  # Inside a sentence, one word may be the tool's own.
            return words(cell) in self._texts and self._holders(cell) <= 1
        opening = cell.strip().removesuffix(
            "".join(cell.strip().split(None, OPENING_WORDS)[OPENING_WORDS:])
        )
        return any(
            any(words(each) in text for text in self._texts) and self._holders(each.strip()) <= 1
            for each in dict.fromkeys([cell, opening])
        )

    def _holders(self, text: str) -> int:
        def holding(table: str) -> int:
            tests = (f"instr(lower({quoted(c)}), lower(:text))" for c in self._columns[table])
            sql = f"SELECT 1 FROM {quoted(table)} WHERE {' OR '.join(tests)} LIMIT 2"
            return len(self._db.query(sql, {"text": text}))

        return sum(map(holding, self._columns))

    def _by_name(
        self, table: str, record: Row, cells: Row, key: set[str], news: set[str], fetched: bool
    ) -> bool | None:
        named = record.keys() & cells.keys()
        agreeing = {column for column in named if same(record[column], cells[column])}
        if not agreeing & news or 2 * len(agreeing) <= len(named) or (named - agreeing) & key:
            return False
        # A row of another table may have the same id and status.
        own = record.keys() & self._columns[table]
        others = (record.keys() & columns for columns in self._columns.values())
        if own != self._columns[table] and any(own < shared for shared in others):
            return False
        if key <= agreeing:
            return True
        alone = len(self._alike(table, cells, agreeing)) <= 1
        return True if alone and (fetched or len(agreeing) > 1) else None

    def _in_line(
        self, table: str, line: str, cells: Row, key: set[str], news: set[str]
    ) -> bool | None:
        found = _cells_in(line, cells)
        # A number turns up by chance, and then needs the whole key beside it.
        if not any(isinstance(cells[c], str) or key <= found for c in found & news):
            return False
        rivals = [
            len(_cells_in(line, row))
            for row in self._alike(table, cells, found - key or found)
            if any(row[column] != cells.get(column) for column in key)
        ]
        if max(rivals, default=0) > len(found):
            return False
        is_clear = len(found) > max([1, *rivals])
        return True if is_clear and any(isinstance(cells[c], str) for c in found) else None

    def _alike(self, table: str, cells: Row, columns: set[str]) -> list[Row]:
        """The rows that have the same in these columns."""
        tests = " AND ".join(f"{quoted(column)} = ?" for column in columns)
        sql = f"SELECT * FROM {quoted(table)} WHERE {tests}"
        return list(map(folded_keys, self._db.query(sql, [cells[c] for c in columns])))


def _cells_in(line: str, row: Row) -> set[str]:
    def spelling(cell: Any) -> str:
        return words(str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell))

    return {
        c for c, cell in row.items() if cell is not None and (w := spelling(cell)) and w in line
    }


def _parts(value: Any) -> Iterator[Row | list[Any]]:
    """The plain values of each mapping and list in a result, even in one that is JSON text."""
    if not isinstance(value := _decoded(value), dict | list):
        yield [value]
        return
    named = folded_keys(value).items() if isinstance(value, dict) else enumerate(value)
    items = {name: _decoded(each) for name, each in named}
    flat = {name: each for name, each in items.items() if not isinstance(each, dict | list)}
    if isinstance(value, dict):
        yield {str(name): each for name, each in flat.items()}
    elif all(isinstance(each, str) for each in flat.values()):
        yield from ([each] for each in flat.values())
    else:
        yield list(flat.values())
    for name in items.keys() - flat.keys():
        yield from _parts(items[name])


def _decoded(value: Any) -> Any:
    if not isinstance(value, str) or not value.startswith(("[", "{")):
        return value
    try:
        return msgspec.json.decode(value)
    except (msgspec.DecodeError, RecursionError):
        return value
