"""Rows that a config lays over a world's first state, from a file or from the config itself."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec
from pydantic import BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError

from terrarium_core.config.documents import Document
from terrarium_core.config.names import folded, slug
from terrarium_core.config.section import OneOrMany, Section, as_written
from terrarium_core.errors import InputError, SettingError, under, unknown
from terrarium_core.log.events import Row
from terrarium_core.log.tables import Tables, quoted
from terrarium_core.paths import typed_path
from terrarium_core.world import data_files

_LENIENT = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True)


class FirstState(Section):
    """The ``world`` section. The world's own rows come first, then ``fixture``, then ``rows``."""

    fixture: str | None = None
    tables: OneOrMany[str] = []
    """The tables to take from the fixture. By default, all."""

    rows: dict[str, Any] = {}

    def read(self, folder: Path) -> data_files.DataFile | None:
        if self.fixture is None:
            if self.tables:
                raise SettingError(("world", "tables"), "goes with a fixture")
            return None
        try:
            with under("world", "tables"):
                return data_files.read(folder / typed_path(self.fixture), self.tables)
        except InputError as error:
            raise SettingError(("world", "fixture"), str(error)) from None


class Kind(NamedTuple):
    """What a column holds: in words, and as a check that converts a value to it."""

    wanted: str
    adapter: TypeAdapter[Any]
    is_text: bool = False

    @classmethod
    def of(cls, wanted: str, hint: Any, *, is_text: bool = False) -> Kind:
        return cls(wanted, TypeAdapter(hint, config=_LENIENT), is_text)


_Whole = Annotated[int, Field(ge=-(2**63), lt=2**63)]
_FLAGS = BeforeValidator(lambda v: {"true": 1, "false": 0}.get(folded(v), v))
_Text = Annotated[str, BeforeValidator(as_written)]

TEXT = Kind.of("text, in quotes", _Text, is_text=True)
FLAG = Kind.of("true or false", bool)
WHOLE = Kind.of("a whole number", Annotated[_Whole, _FLAGS])
REAL = Kind.of("a number", float)
NUMBER = Kind.of("a number", _Whole | float)
ANYTHING = Kind.of("text or a number", str | _Whole | float)

_BY_DECLARED_TYPE = {
    "INT": WHOLE, "CHAR": TEXT, "CLOB": TEXT, "TEXT": TEXT, "REAL": REAL, "FLOA": REAL,
    "DOUB": REAL, "BOOL": FLAG, "NUM": NUMBER, "DEC": NUMBER, "MONEY": NUMBER,
}  # fmt: skip


class Filler:
    """How rows enter a world's tables. A world may know more of its columns than their types."""

    closed: Collection[str] = ()
    """The tables that no fixture may fill."""

    def kind_of(self, column: str, declared: str) -> Kind:
        kinds = (kind for word, kind in _BY_DECLARED_TYPE.items() if word in declared.upper())
        return next(kinds, ANYTHING)

    def compared(self, table: str, key: tuple[Any, ...]) -> Any:
        """What is equal in two keys that mean the same row."""
        return key

    def lay(self, db: Tables, file: Document | None, rows: dict[str, Any]) -> None:
        """Add a fixture and then the config's own rows. Either may refer to rows of the other."""
        if file is None and not rows:
            return
        with _references_deferred(db):
            if file is not None:
                with file.locating():
                    self.fill(db, file.data)
                if isinstance(file, data_files.DataFile):
                    _count_on_from(db, file.counters)
            with under("world", "rows"):
                self.fill(db, rows)

    def fill(self, db: Tables, fixture: Any) -> None:
        """Add the rows. One whose key an earlier fixture used changes that row instead."""
        if not isinstance(fixture, dict):
            raise SettingError((), "a fixture should be a mapping of table names to lists of rows")
        tables = {folded(name): name for name in db.names() if name not in self.closed}
        for name, rows in fixture.items():
            if (table := tables.get(folded(name))) is None:
                raise SettingError((name,), unknown("table", name, tables.values()))
            if not isinstance(rows, list | Iterator | None):
                raise SettingError((name,), "should be a list of rows")
            with under(name):
                self._fill_table(db, table, rows or [])

    def _fill_table(self, db: Tables, table: str, rows: Iterable[Any]) -> None:
        key, tidy = db.layout(table).key, self._tidier(db, table)
        numbers_itself = len(key) == 1 and db.shape()[table][key[0]][0] == "INTEGER"

        def label(row: Row) -> Any:
            return self.compared(table, tuple(row[column] for column in key))

        earlier = {label(row): {c: row[c] for c in key} for row in db.rows(table)}
        taken: set[Any] = set()
        unkeyed: list[tuple[int, Row]] = []

        def put(place: int, row: Row, old_key: Row | None = None) -> None:
            try:
                if old_key is None:
                    db.insert_many(table, [row])
                else:
                    db.update(table, old_key, row | old_key)
            except sqlite3.IntegrityError as error:
                raise SettingError((place,), f"the table cannot hold this row: {error}") from None

        for place, given in enumerate(rows):
            row = tidy(place, given)
            if lacking := next((column for column in key if row.get(column) is None), None):
                if not numbers_itself:
                    raise SettingError((place,), f"needs a {lacking}")
                unkeyed.append((place, row | {lacking: None}))
            elif (own := label(row)) in taken:
                twice = f"{', '.join(key)} {_shown(row[c] for c in key)}"
                raise SettingError((place, key[0]), f"an earlier row also has the {twice}")
            else:
                taken.add(own)
                put(place, row, earlier.get(own))
        # These come last, or one of them could be given a number that a later row has.
        for place, row in unkeyed:
            put(place, row)

    def _tidier(self, db: Tables, table: str) -> Callable[[int, Any], Row]:
        sql = 'SELECT name, type, "notnull" AND NOT pk, dflt_value FROM pragma_table_info(?)'
        info = db.connection.execute(sql, [table]).fetchall()
        kinds = {column: self.kind_of(column, declared) for column, declared, *_ in info}
        required = {column: default for column, _, not_null, default in info if not_null}
        spellings = {slug(column): column for column in kinds}

        def tidy(place: int, given: Any) -> Row:
            if not isinstance(given, dict):
                raise SettingError((place,), "a row should be a mapping of columns to values")
            row: Row = {}
            for name, value in given.items():
                if (column := name if name in kinds else spellings.get(slug(name))) is None:
                    raise SettingError((place, name), unknown(f"{table} column", name, kinds))
                if column in row:
                    raise SettingError((place, name), "this column is given twice; keep one")
                kind = kinds[column]
                if value is None and column not in required:
                    row[column] = None
                elif value is None:
                    # Left to its default, an empty amount would be a 0 that nobody wrote.
                    if kind in (WHOLE, REAL, NUMBER):
                        raise SettingError((place, name), f"is empty; write {kind.wanted}")
                    row |= {} if required[column] else {column: ""}
                elif kind.is_text and type(value) is str:
                    row[column] = value
                else:
                    try:
                        row[column] = kind.adapter.validate_python(value)
                    except ValidationError:
                        problem = f"should be {kind.wanted}, not {_shown([value])}"
                        raise SettingError((place, name), problem) from None
            return row

        return tidy


def _count_on_from(db: Tables, counters: dict[str, int]) -> None:
    """New rows get the keys that the app would give them, and never those of its deleted rows."""
    sql = (
        "SELECT name FROM sqlite_master WHERE lower(name) = lower(?) AND sql LIKE '%AUTOINCREMENT%'"
    )
    for name, last in counters.items():
        if table := db.value(sql, [name]):
            last = max(last, data_files.counters(db.connection).get(table, 0))
            db.connection.execute("DELETE FROM sqlite_sequence WHERE name = ?", [table])
            db.connection.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", [table, last])


def _shown(values: Iterable[Any]) -> str:
    return ", ".join(msgspec.json.encode(value).decode() for value in values)[:60]


@contextmanager
def _references_deferred(db: Tables) -> Iterator[None]:
    """Tables come in any order, so references are checked once all the rows are in."""
    connection = db.connection
    connection.execute("SAVEPOINT fixtures")
    connection.execute("PRAGMA defer_foreign_keys = ON")
    yield
    try:
        broken = connection.execute("PRAGMA foreign_key_check").fetchone()
    except sqlite3.OperationalError as error:
        raise SettingError(("world",), f"the schema has a faulty reference: {error}") from None
    if broken:
        table, number, parent, _ = broken
        sql = f"SELECT {db.layout(table).key_order} FROM {quoted(table)} WHERE rowid = ?"
        key = number and connection.execute(sql, [number]).fetchone()
        row = f"the row {_shown(key)}" if key else "a row"
        raise SettingError(("world",), f"{row} of {table} refers to a row that {parent} lacks")
    connection.execute("RELEASE fixtures")
