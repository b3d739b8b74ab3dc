"""Filling the tables from a mapping of table names to rows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError

from terrarium_core.config.names import folded
from terrarium_core.errors import SettingError, unknown
from terrarium_core.grading.base import under
from terrarium_core.grading.conditions import ExactText, shown
from terrarium_core.log.events import Row
from terrarium_core.log.tables import Tables
from terrarium_worlds.office.chat import bare
from terrarium_worlds.office.clock import OptionalTime
from terrarium_worlds.office.fields import joined
from terrarium_worlds.office.schema import APP_TABLES

TEXT = "text, in quotes"
_SPECIAL = {"read": "FLAG", "readable": "FLAG", "start": "TIME", "end": "TIME", "date": "TIME"}

_LENIENT = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True)
_KINDS: dict[str, tuple[str, TypeAdapter[Any]]] = {
    "TEXT": (TEXT, TypeAdapter(Annotated[ExactText, BeforeValidator(joined)], config=_LENIENT)),
    "REAL": ("a number", TypeAdapter(float, config=_LENIENT)),
    "TIME": ("a time like 2026-07-24T16:00:00Z", TypeAdapter(OptionalTime, config=_LENIENT)),
    "FLAG": ("true or false", TypeAdapter(bool, config=_LENIENT)),
    "INTEGER": (
        "a whole number",
        TypeAdapter(Annotated[int, Field(gt=-(2**53), lt=2**53)], config=_LENIENT),
    ),
}


def fill(db: Tables, fixture: Any) -> None:
    """Add the rows. One whose key an earlier fixture used changes that row instead."""
    if not isinstance(fixture, dict):
        raise SettingError((), "a fixture should be a mapping of table names to lists of rows")
    for name, rows in fixture.items():
        if (table := folded(name)) not in APP_TABLES:
            raise SettingError((name,), unknown("table", name, APP_TABLES))
        if not isinstance(rows, list | None):
            raise SettingError((name,), "should be a list of rows")
        _fill_table(db, table, name, rows or [])


def _fill_table(db: Tables, table: str, spelled: str, rows: list[Any]) -> None:
    [key], tidy = db.layout(table).key, _tidier(db, table)
    earlier = {_row_key(table, row[key]): row for row in db.query(f"SELECT {key} FROM {table}")}
    keyed: dict[Any, Row] = {}
    unkeyed: list[Row] = []
    for place, given in enumerate(rows):
        with under(spelled, place):
            row = tidy(given)
            if key not in row and key != "id":
                raise SettingError((), f"needs a {key}")
            if key not in row:
                unkeyed.append(row or {key: None})
            elif keyed.setdefault(_row_key(table, row[key]), row) is not row:
                raise SettingError((key,), f"an earlier row also has the {key} {shown(row[key])}")
    for known in earlier.keys() & keyed.keys():
        db.update(table, earlier[known], keyed.pop(known) | earlier[known])
    db.insert_many(table, [*keyed.values(), *unkeyed])


def _row_key(table: str, key: Any) -> Any:
    return bare(key) if table == "chat_channels" else key.lower() if table == "staff" else key


def _tidier(db: Tables, table: str) -> Callable[[Any], Row]:
    info = db.connection.execute("SELECT name, type FROM pragma_table_info(?)", [table])
    kinds = {column: _KINDS[_SPECIAL.get(column, kind)] for column, kind in info}

    def tidy(given: Any) -> Row:
        if not isinstance(given, dict):
            raise SettingError((), "a row should be a mapping of columns to values")
        row: Row = {}
        for name, value in given.items():
            column = name if name in kinds else folded(name)
            if column not in kinds:
                raise SettingError((name,), unknown(f"{table} column", name, kinds))
            if column in row:
                raise SettingError((name,), "this column is given twice; keep one")
            wanted, adapter = kinds[column]
            try:
                if value is not None:
                    plain = wanted is TEXT and type(value) is str
                    row[column] = value if plain else adapter.validate_python(value)
            except ValidationError:
                raise SettingError((name,), f"should be {wanted}, not {shown(value)}") from None
        return row

    return tidy
