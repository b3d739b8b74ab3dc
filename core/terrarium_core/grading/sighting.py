"""Whether a call showed a row. Its result decides, since a tool may fetch more than it shows.

An entry of the result shows a row if it has the row's key with another of its cells, or cells that
no other row has, and if no other row accounts for all that was found.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from terrarium_core.config.names import folded_keys
from terrarium_core.grading.entries import Entry, entries, spelling
from terrarium_core.grading.text import words_in
from terrarium_core.log.events import Row, ToolCall
from terrarium_core.log.tables import Tables, quoted

OPENING_WORDS = 5
"""A preview cuts a long text short, so its start stands for it."""

MAX_WEIGHED = 50
"""Of each table, how many other rows an entry is compared with."""

Found = dict[str, str]
"""By column, the words of a cell that an entry has."""


class _Subject(NamedTuple):
    """A row, as it is looked for."""

    table: str
    key: tuple[Any, ...]
    key_columns: frozenset[str]
    cells: Row
    spellings: Found

    def found_in(self, entry: Entry) -> Found:
        """A cell must stand under its own name if the entry has that name, or else under none."""
        rest = entry.beside(tuple(self.cells))
        return {c: w for c, w in self.spellings.items() if w in entry.spellings.get(c, rest)}

    def is_ruled_out_by(self, entry: Entry) -> bool:
        """Whether the entry is plainly a record of this table with another key."""
        return entry.values.keys() <= self.cells.keys() and any(
            self.spellings.get(column, "") not in spelling(entry.values[column])
            for column in self.key_columns & entry.values.keys()
        )


class _Twins(NamedTuple):
    """The other rows of a table that would be shown alike in some columns."""

    some: list[_Subject]
    any_fetched: bool


class Sighting:
    """One call's result, and the tables as the call left them."""

    def __init__(self, db: Tables, call: ToolCall) -> None:
        self._db = db
        self._entries = list(entries(call.result))
        self._given = words_in(call.arguments)
        self._fetched = {(t.lower(), tuple(k)) for t, keys in call.reads.items() for k in keys}
        self._twins: dict[Any, _Twins] = {}

    def shows(self, table: str, row: Row) -> bool | None:
        """Whether the result has this row, or ``None`` if it may as well be another."""
        subject, unclear = self._subject(table, row), False
        possible = [entry for entry in self._entries if not subject.is_ruled_out_by(entry)]
        # The entries with the key come first, since one of them nearly always decides.
        for with_key in (True, False):
            for entry in possible:
                found = subject.found_in(entry)
                # What the caller itself gave tells it nothing.
                is_news = any(each not in self._given for each in found.values())
                if is_news and (subject.key_columns <= found.keys()) == with_key:
                    weigh = self._by_key if with_key else self._by_cells
                    if shown := weigh(subject, entry, found):
                        return True
                    unclear |= shown is None
        return None if unclear else False

    def _by_key(self, subject: _Subject, entry: Entry, found: Found) -> bool | None:
        others = found.keys() - subject.key_columns
        # A key alone only refers to a row, unless the row has nothing else.
        if not others and subject.spellings.keys() - subject.key_columns:
            return False
        alike = []
        for rival in self._rivals(subject, entry):
            if _covers(theirs := rival.found_in(entry), found):
                if not _covers(found, theirs):
                    return False
                alike.append(rival)
        if alike:
            return self._told_apart(subject, any(map(self._was_fetched, alike)))
        if subject.key_columns <= entry.values.keys() or not others:
            return bool(not others or _firm(subject, entry, others)) or None
        # With no name on it, the key may be some other number.
        passed_over = subject.table in self._tables_fetched and not self._was_fetched(subject)
        return True if _firm(subject, entry, others) and not passed_over else None

    def _by_cells(self, subject: _Subject, entry: Entry, found: Found) -> bool | None:
        others = {c for c in found.keys() - subject.key_columns if found[c] not in self._given}
        others = {column for column in others if not column.endswith("_id")}
        is_whole = any(found[column] in entry.spellings.values() for column in others)
        only_fetch = self._fetched == {(subject.table, subject.key)}
        if not (firm := _firm(subject, entry, others)):
            return only_fetch and is_whole
        rivals = self._rivals(subject, entry)
        if any(_covers(rival.found_in(entry), {c: found[c] for c in firm}) for rival in rivals):
            return False
        twins, any_fetched = self._twins_of(subject, firm)
        if any(len(twin.found_in(entry)) > len(found) for twin in twins):
            return False
        # One word in a sentence may be the tool's own, as in "no open orders".
        is_one_word = len("".join(found[column] for column in firm).split()) == 1
        if is_one_word and not is_whole and not only_fetch:
            return None if not twins or self._has_key(subject) else False
        if not twins:
            return self._was_fetched(subject) or not is_one_word or None
        return self._told_apart(subject, any_fetched)

    def _told_apart(self, subject: _Subject, another_fetched: bool) -> bool | None:
        """Of rows that an entry fits equally well, it is one that the tool fetched."""
        fetched = self._was_fetched(subject)
        return None if fetched == another_fetched else fetched

    def _was_fetched(self, subject: _Subject) -> bool:
        return (subject.table, subject.key) in self._fetched

    @cached_property
    def _tables_fetched(self) -> set[str]:
        return {table for table, _ in self._fetched}

    @cached_property
    def _all_words(self) -> str:
        return "|".join(entry.beside(()) for entry in self._entries)

    def _has_key(self, subject: _Subject) -> bool:
        return all(spelling(part) in self._all_words for part in subject.key)

    def _subject(self, table: str, row: Row) -> _Subject:
        layout, cells = self._db.layout(table), folded_keys(row)
        key_columns = frozenset(folded_keys(dict.fromkeys(layout.key)))
        spellings = {
            column: spelled
            for column, cell in cells.items()
            if cell is not None
            and (spelled := spelling(cell if column in key_columns else _opening(cell)))
        }
        return _Subject(table.lower(), tuple(layout.key_of(row)), key_columns, cells, spellings)

    def _rivals(self, subject: _Subject, entry: Entry) -> Iterator[_Subject]:
        """The other rows, of any table, whose keys the entry has."""
        for table, sql in self._lookups.items():
            for row in self._db.query(sql, {"keys": json.dumps(entry.keys)}):
                if (rival := self._subject(table, row))[:2] != subject[:2]:
                    yield rival

    @cached_property
    def _lookups(self) -> dict[str, str]:
        def lookup(table: str) -> str:
            key = self._db.layout(table).key
            tests = (f"{quoted(column)} IN (SELECT value FROM json_each(:keys))" for column in key)
            return f"SELECT * FROM {quoted(table)} WHERE {' AND '.join(tests)} LIMIT {MAX_WEIGHED}"

        return {table: lookup(table) for table in self._db.names()}

    def _twins_of(self, subject: _Subject, columns: list[str]) -> _Twins:
        if (label := (*subject[:2], *columns)) not in self._twins:
            cells = [_opening(subject.cells[column]) for column in columns]
            tests = (
                f"instr({quoted(c)}, ?) = 1" if cell != subject.cells[c] else f"{quoted(c)} = ?"
                for c, cell in zip(columns, cells, strict=True)
            )
            sql = f"SELECT * FROM {quoted(subject.table)} WHERE {' AND '.join(tests)}"
            key_of, rows = self._db.layout(subject.table).key_of, self._db.query(sql, cells)
            others = {tuple(key_of(row)): row for row in rows}
            others.pop(subject.key, None)
            self._twins[label] = _Twins(
                [self._subject(subject.table, row) for row in islice(others.values(), MAX_WEIGHED)],
                any((subject.table, key) in self._fetched for key in others),
            )
        return self._twins[label]


def _opening(cell: Any) -> Any:
    rest = cell.split(None, OPENING_WORDS)[OPENING_WORDS:] if isinstance(cell, str) else []
    return cell.removesuffix(rest[0]).rstrip() if rest else cell


def _firm(subject: _Subject, entry: Entry, columns: set[str]) -> list[str]:
    """A whole number turns up by chance, so it is evidence only under its own name."""
    return sorted(c for c in columns if c in entry.values or not isinstance(subject.cells[c], int))


def _covers(one: Found, other: Found) -> bool:
    words = "|".join(one.values())
    return all(each in words for each in other.values())
