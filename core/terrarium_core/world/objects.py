"""State that lives in Python objects, kept in tables so that replay, forks and criteria work."""

from __future__ import annotations

import json
import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any, Generic, TypeVar, get_args, get_origin

from terrarium_core.config.hints import bare, branches
from terrarium_core.errors import RunError
from terrarium_core.log.events import Row
from terrarium_core.log.tables import Tables, quoted
from terrarium_core.world import records
from terrarium_core.world.records import LISTS, MAPPINGS, encoded, fields_of

StateT = TypeVar("StateT")
Path = tuple[str, ...]

KEY, ORDER, VALUE = "_key", "_order", "value"
SPELLINGS = "_decimals"
"""A ``Decimal`` is a number in its own column. This one has its exact digits, such as 10.50."""
ROOT_TABLE = "state"
_CONTAINERS = (*LISTS, *MAPPINGS, tuple, set, frozenset, Any, object)


class Objects(Generic[StateT]):
    """The tables of a class of state, and the way between them and its objects.

    Each list or mapping in the state, or in a record that the state holds, is a table with a row
    for each item. The other attributes of each such record are a table of one row. What lies
    deeper is JSON in a cell. Attributes that ``skip`` names by dotted path are not kept, and come
    back empty.
    """

    def __init__(self, kind: type[StateT], skip: Collection[str] = ()) -> None:
        self._kind, self._skip = kind, {tuple(path.split(".")) for path in skip}
        if not fields_of(kind):
            raise TypeError(f"{kind.__name__} declares no attributes; give them type hints")
        self._tables = {table.path: table for table in self._tables_of(kind, ())}

    @cached_property
    def schema(self) -> str:
        return "\n".join(table.definition for table in self._tables.values())

    def load(self, db: Tables) -> StateT:
        """Fresh objects. Changing them changes no table."""
        return self._loaded(db, {})

    def save(self, db: Tables, state: StateT) -> None:
        """Make the tables hold this state, changing as few rows as will do."""
        self._save(db, state, {})

    @contextmanager
    def editing(self, db: Tables) -> Iterator[StateT]:
        """The objects, whose changes are saved if the block ends well."""
        origins: dict[int, tuple[Any, Path, Any]] = {}
        yield (state := self._loaded(db, origins))
        self._save(db, state, origins)

    def _tables_of(self, kind: type, path: Path) -> Iterator[_Table]:
        own = {}
        for name, hint in fields_of(kind).items():
            here, shape = (*path, name), get_origin(hint := bare(hint)) or hint
            if here in self._skip:
                continue
            if fields_of(shape):
                yield from self._tables_of(shape, here)
            elif shape in (*LISTS, *MAPPINGS):
                *keys, item = get_args(hint) or ([Any] if shape in LISTS else [str, Any])
                record = bare(item) if fields_of(bare(item)) else None
                yield _Table(
                    here, fields_of(record) or {VALUE: item}, record, next(iter(keys), None)
                )
            else:
                own[name] = hint
        if own:
            yield _Table(path, own, single=True)

    def _loaded(self, db: Tables, origins: dict[int, tuple[Any, Path, Any]]) -> StateT:
        def record(kind: type, path: Path) -> Any:
            own = self._tables.get(path)
            values = own.values(own.rows(db)[0]) if own else {}
            for name, hint in fields_of(kind).items():
                here, shape = (*path, name), get_origin(bare(hint)) or bare(hint)
                if here in self._skip:
                    values[name] = [] if shape in LISTS else {} if shape in MAPPINGS else None
                elif fields_of(shape):
                    values[name] = record(shape, here)
                elif here in self._tables:
                    values[name] = collection(self._tables[here])
            return records.built(kind, {name: values[name] for name in fields_of(kind)})

        def collection(table: _Table) -> Any:
            items = {row[KEY]: table.item(row) for row in table.rows(db)}
            if table.keys is not None:
                return {records.key_from(table.keys, str(key)): items[key] for key in items}
            if table.record is not None:  # The item is kept too, or its id could be used again.
                origins.update({id(item): (item, table.path, key) for key, item in items.items()})
            return list(items.values())

        state: StateT = record(self._kind, ())
        return state

    def _save(self, db: Tables, state: StateT, origins: dict[int, tuple[Any, Path, Any]]) -> None:
        for path, table in self._tables.items():
            value: Any = state
            for name in path:
                value = records.attributes(value)[name]
            old = {row[KEY]: row for row in table.rows(db)}
            items = [value] if table.single else list(value.values() if table.keys else value)
            cells = list(map(table.cells, items))
            if table.single or table.keys:
                keys = [1] if table.single else [table.key_of(key) for key in value]
            else:
                found = (origins.get(id(item), (None, None, None)) for item in items)
                keys = _matched(old, cells, [key if at == path else None for _, at, key in found])
            for key in sorted(old.keys() - set(keys)):
                db.delete(table.name, key)
            orders = _orders([old[key].get(ORDER) if key in old else None for key in keys])
            for item, key, order, own in zip(items, keys, orders, cells, strict=True):
                row = own if table.single else {ORDER: order} | own
                if key not in old:
                    table.require_whole(item, db.insert(table.name, {KEY: key} | row))
                elif {KEY: key} | row != old[key]:
                    table.require_whole(item, db.update(table.name, key, row))


@dataclass(frozen=True)
class _Table:
    """A list, a mapping with ``keys`` of some type, or the ``single`` row of a record."""

    path: Path
    columns: dict[str, Any]
    record: type | None = None
    """The class of its items, unless each is one value."""
    keys: Any = None
    single: bool = False

    @cached_property
    def name(self) -> str:
        return "_".join(self.path) or ROOT_TABLE

    @cached_property
    def _types(self) -> dict[str, str]:
        return {name: _column_type(hint) for name, hint in self.columns.items()}

    @cached_property
    def _decimals(self) -> list[str]:
        return [name for name, kind in self._types.items() if kind == _DECIMAL]

    @cached_property
    def _has_text_keys(self) -> bool:
        return self.keys is not None and _column_type(self.keys) != "INTEGER"

    @property
    def definition(self) -> str:
        key = f"{KEY} {'TEXT' if self._has_text_keys else 'INTEGER'} NOT NULL PRIMARY KEY"
        own = [f"{quoted(name)} {kind}" for name, kind in self._types.items()]
        own += [f"{SPELLINGS} {_JSON}"] * bool(self._decimals)
        order = [] if self.single else [f"{ORDER} NUMERIC"]
        return f"CREATE TABLE {quoted(self.name)} ({', '.join([key, *own, *order])});"

    def rows(self, db: Tables) -> list[Row]:
        """A row that something else added has no place yet, and comes last."""
        order = KEY if self.single else f"{ORDER} NULLS LAST, {KEY}"
        return db.query(f"SELECT * FROM {quoted(self.name)} ORDER BY {order}")

    def key_of(self, key: Any) -> Any:
        return str(encoded(key)) if self._has_text_keys else encoded(key)

    def _parts(self, item: Any) -> dict[str, Any]:
        if self.record is not None and type(item) is not self.record:
            raise self._lost(VALUE, item)
        return records.attributes(item) if self.record or self.single else {VALUE: item}

    def cells(self, item: Any) -> Row:
        parts = self._parts(item)
        cells = {name: encoded(parts[name]) for name in self.columns}
        for name, kind in self._types.items():
            if kind == _JSON and cells[name] is not None:
                cells[name] = json.dumps(cells[name], ensure_ascii=False)
            elif isinstance(cells[name], list | dict):
                raise self._lost(name, parts[name])
        exact = {name: cells[name] for name in self._decimals if isinstance(parts[name], Decimal)}
        cells |= {name: _number(digits) for name, digits in exact.items()}
        exact = {name: digits for name, digits in exact.items() if digits != str(cells[name])}
        return cells | ({SPELLINGS: json.dumps(exact) if exact else None} if self._decimals else {})

    @cached_property
    def _decoders(self) -> list[tuple[str, bool, records.Decode]]:
        return [(n, self._types[n] == _JSON, records.decoder(h)) for n, h in self.columns.items()]

    def values(self, row: Row) -> dict[str, Any]:
        exact = json.loads(row[SPELLINGS]) if row.get(SPELLINGS) else {}
        for name in self._decimals:
            # A fixture may have changed the number since its digits were noted.
            fits = name in exact and _number(exact[name]) == row[name]
            row = (
                row if row[name] is None else row | {name: exact[name] if fits else str(row[name])}
            )
        return {
            name: decode(json.loads(row[name]) if is_json and row[name] else row[name])
            for name, is_json, decode in self._decoders
        }

    def item(self, row: Row) -> Any:
        values = self.values(row)
        return values[VALUE] if self.record is None else records.built(self.record, values)

    def require_whole(self, item: Any, stored: Row) -> None:
        """A value that came back as another would change the world in silence."""
        parts = self._parts(item)
        for name, value in self.values(stored).items():
            if not records.same(parts[name], value):
                raise self._lost(name, parts[name])

    def _lost(self, column: str, value: Any) -> RunError:
        return RunError(
            f"{self.name}.{column} holds a {type(value).__name__} that its type hint does not "
            "describe, so it would not come back as it is"
        )


_JSON = "JSON TEXT"
_DECIMAL = "DECIMAL"


def _number(digits: str) -> int | float:
    value = Decimal(digits)
    if not value.is_finite() or not math.isfinite(value):
        raise OverflowError(f"{digits} is not a finite number")
    near = float(value)
    whole = int(value) if value == int(value) else int(near) if near.is_integer() else None
    return whole if whole is not None and abs(whole) < 2**63 else near


def _column_type(hint: Any) -> str:
    def of(kind: Any) -> str:
        if fields_of(kind) or kind in _CONTAINERS or not isinstance(kind, type):
            return _JSON
        if issubclass(kind, dict | tuple):
            return _JSON
        if issubclass(kind, Decimal):
            return _DECIMAL
        members = [encoded(member) for member in getattr(kind, "__members__", {}).values()]
        kinds = set(map(type, members)) or {kind}
        if all(issubclass(each, int) for each in kinds):
            return "INTEGER"
        return "REAL" if kinds == {float} else "TEXT" if len(kinds) == 1 else _JSON

    types = set(map(of, branches(hint)))
    return "NUMERIC" if types == {"INTEGER", "REAL"} else types.pop() if len(types) == 1 else _JSON


def _matched(old: dict[Any, Row], cells: list[Row], known: list[Any]) -> list[Any]:
    """The row of each item of a list: its own, one with its ``id`` or its content, or a new one.

    With no ``id``, a row in the same place will also do if most of it is the same. Were rows
    numbered by place, taking one item out would look like a change to all after it.
    """
    free = dict(old)
    keys = [key if free.pop(key, None) else None for key in known]
    last = max(old, default=0)

    def mark(row: Row) -> Any:
        return row["id"] if "id" in row else tuple(row[name] for name in cells[0])

    alike: dict[Any, list[Any]] = {}
    for key, row in free.items() if None in keys else ():
        alike.setdefault(mark(row), []).append(key)
    for place, row in enumerate(cells):
        if keys[place] is None and (same := alike.get(mark(row))):
            del free[same[0]]
            keys[place] = same.pop(0)
    for place, (key, row) in enumerate(zip(old, cells, strict=False)):
        if keys[place] is None and key in free and "id" not in row:
            mostly_alike = 2 * sum(old[key][name] == row[name] for name in row) > len(row)
            keys[place] = key if mostly_alike else None
    return [(last := last + 1) if key is None else key for key in keys]


def _orders(old: list[float | None]) -> list[float]:
    """Rising numbers, which keep those that rows have wherever they still rise."""
    following: list[float | None] = [None]
    for order in reversed(old[1:]):
        following.append(following[-1] if order is None else order)
    orders: list[float] = []
    for order, coming in zip(old, reversed(following), strict=False):
        last = orders[-1] if orders else min(0 if coming is None else coming - 2, (order or 1) - 1)
        if order is None or order <= last:
            between = last if coming is None else (last + coming) / 2
            order = between if last < between < last + 1 else last + 1
        orders.append(order)
    return orders
