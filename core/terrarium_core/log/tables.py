"""A world's SQLite tables, with every read and write accounted for."""

from __future__ import annotations

import re
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

from terrarium_core.errors import RunError
from terrarium_core.log.events import Change, Row
from terrarium_core.log.references import References
from terrarium_core.log.sqlite import require_sqlite
from terrarium_core.seeding import content_hash

Values = Sequence[Any] | Mapping[str, Any]

_ABORT = "OR ABORT"
_UNCOUNT = "UPDATE sqlite_sequence SET seq = seq - 1 WHERE lower(name) = ? AND seq = ?"
_SETTLES = re.compile(r"\bconflict\s+(?:replace|ignore)\b", re.IGNORECASE)


def quoted(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'


@dataclass(frozen=True)
class Layout:
    columns: tuple[str, ...]
    key: tuple[str, ...]
    key_order: str
    key_match: str

    def key_of(self, key: Any) -> list[Any]:
        """A key from a row, a tuple or a single value."""
        if isinstance(key, Mapping):
            return [key[column] for column in self.key]
        return list(key) if isinstance(key, tuple | list) else [key]


@dataclass
class Effects:
    reads: dict[str, list[list[Any]]] = field(default_factory=dict)
    changes: list[Change] = field(default_factory=list)


class Tables:
    """Every table needs a primary key, and holds text, numbers and nulls.

    Inside a tool call, ``rows`` and ``get`` are logged as reads and the three writing methods as
    changes. ``query`` and ``value`` are for lookups that the agent is not shown.

    ``REFERENCES`` is enforced inside a transaction. Outside one, rows are put in place as given:
    a first state in any order, and a log's changes as they were, cascades among them.
    """

    def __init__(self) -> None:
        self.connection = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        self._layouts: dict[str, Layout] = {}
        self._effects: Effects | None = None
        self._written = 0
        """What SQLite's count of written rows would be if each were among the noted changes."""

    def __del__(self) -> None:
        # A connection refers to itself, so its memory would wait for a full garbage collection.
        self.connection.close()

    @classmethod
    def create(cls, schema: str) -> Tables:
        require_sqlite()
        return cls.from_snapshot(_empty_image(schema))

    @classmethod
    def from_snapshot(cls, snapshot: bytes) -> Tables:
        tables = cls()
        tables.connection.deserialize(snapshot)
        return tables

    @property
    def effects(self) -> Effects:
        """What the open transaction has read and changed so far."""
        assert self._effects is not None, "no transaction is open"
        return self._effects

    @cached_property
    def references(self) -> References:
        return References(self.connection)

    def snapshot(self) -> bytes:
        return self.connection.serialize()

    def clone(self) -> Tables:
        twin = Tables.from_snapshot(self.snapshot())
        twin._layouts = self._layouts
        return twin

    def names(self) -> list[str]:
        sql = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"
        return [name for (name,) in self.connection.execute(sql)]

    def layout(self, table: str) -> Layout:
        if table not in self._layouts:
            columns = self.connection.execute(f"PRAGMA table_info({quoted(table)})")
            info = [(name, place) for _, name, *_, place in columns]
            key = tuple(name for name, place in sorted(info, key=lambda c: c[1]) if place)
            if not key:
                raise RunError(f"the world has no table {table!r} with a primary key")
            self._layouts[table] = Layout(
                columns=tuple(name for name, _ in info),
                key=key,
                key_order=", ".join(map(quoted, key)),
                key_match=" AND ".join(f"{quoted(column)} = ?" for column in key),
            )
        return self._layouts[table]

    def shape(self) -> dict[str, dict[str, tuple[str, int]]]:
        """Each table's columns, with their types and their places in its key."""
        sql = "SELECT name, upper(type), pk FROM pragma_table_info(?)"
        return {
            table: {
                name: (kind, place) for name, kind, place in self.connection.execute(sql, [table])
            }
            for table in self.names()
        }

    def dump(self) -> dict[str, list[Row]]:
        return {table: self.rows(table) for table in self.names()}

    def content_hash(self) -> str:
        """The same for the same rows, whatever order they were inserted in."""
        return content_hash(self.dump())

    def query(self, sql: str, values: Values = ()) -> list[Row]:
        cursor = self.connection.execute(sql, values)
        columns = [column[0] for column in cursor.description or ()]
        return [dict(zip(columns, row)) for row in cursor]  # noqa: B905  Checking is slow.

    def value(self, sql: str, values: Values = ()) -> Any:
        """The first column of the first row, or ``None``."""
        row = self.connection.execute(sql, values).fetchone()
        return None if row is None else row[0]

    def rows(
        self,
        table: str,
        where: str = "1",
        values: Values = (),
        *,
        order: str | None = None,
        limit: int = -1,
        offset: int = 0,
    ) -> list[Row]:
        """Rows in key order, unless ``order`` is given. Pass outside text only in ``values``."""
        layout = self.layout(table)
        found = self.query(
            f"SELECT * FROM {quoted(table)} WHERE {where} "
            f"ORDER BY {order or layout.key_order} LIMIT {limit:d} OFFSET {offset:d}",
            values,
        )
        if self._effects is not None and found:
            self._effects.reads.setdefault(table, []).extend(map(layout.key_of, found))
        return found

    def get(self, table: str, key: Any) -> Row | None:
        layout = self.layout(table)
        return next(iter(self.rows(table, layout.key_match, layout.key_of(key))), None)

    def peek(self, table: str, key: Any) -> Row | None:
        """Like ``get``, but not logged as a read."""
        layout = self.layout(table)
        sql = f"SELECT * FROM {quoted(table)} WHERE {layout.key_match}"
        return next(iter(self.query(sql, layout.key_of(key))), None)

    def insert(self, table: str, row: Mapping[str, Any]) -> Row:
        """Add a row, and return it with its defaults and any generated key.

        One that ``ON CONFLICT IGNORE`` drops comes back as it was given.
        """
        layout = self.layout(table)
        with self._noting_clashes(table) as clause:
            cursor = self._write(table, _insert_sql(table, row, clause), row.values(), row)
            if not cursor.rowcount:
                return dict.fromkeys(layout.columns) | dict(row)
            given = all(row.get(column) is not None for column in layout.key)
            after = self.peek(table, row if given else cursor.lastrowid)
            assert after is not None, f"a row of {table} needs its whole key"
            self._note(table, None, after)
        return after

    def insert_many(self, table: str, rows: Iterable[Mapping[str, Any]]) -> None:
        for row in rows:
            if self._effects is None:
                self.connection.execute(_insert_sql(table, row), tuple(row.values()))
            else:
                self.insert(table, row)

    def update(self, table: str, key: Any, values: Mapping[str, Any]) -> Row:
        """Change columns other than the key of an existing row, and return it."""
        layout = self.layout(table)
        if (before := self.peek(table, key)) is None:
            raise KeyError(f"{table} has no row {key!r}")
        if all(before[column] == value for column, value in values.items()):
            return before
        with self._noting_clashes(table) as clause, self._noting_cascades(table, before, values):
            sql = _update_sql(table, values, layout, clause)
            self._write(table, sql, (*values.values(), *layout.key_of(key)), values)
            after = self.peek(table, key)
            assert after is not None, "a key cannot be updated; delete the row and insert another"
            self._note(table, before, after)
        return after

    def delete(self, table: str, key: Any) -> None:
        layout = self.layout(table)
        if (before := self.peek(table, key)) is not None:
            sql = f"DELETE FROM {quoted(table)} WHERE {layout.key_match}"
            with self._noting_cascades(table, before, layout.columns):
                self._write(table, sql, layout.key_of(key), {})
                self._note(table, before, None)

    def _write(
        self, table: str, sql: str, values: Iterable[Any], given: Mapping[str, Any]
    ) -> sqlite3.Cursor:
        try:
            return self.connection.execute(sql, tuple(values))
        except sqlite3.IntegrityError as error:
            if "FOREIGN KEY" not in str(error):
                raise
            # SQLite says only that some reference failed, which an agent cannot act on.
            raise sqlite3.IntegrityError(self.references.refusal(table, given)) from None

    @cached_property
    def _settling(self) -> set[str]:
        """The tables that settle a clash by dropping the old row or the new one."""
        made = self.connection.execute("SELECT lower(name), sql FROM sqlite_master")
        return {name for name, sql in made if _SETTLES.search(sql or "")}

    @contextmanager
    def _noting_clashes(self, table: str) -> Iterator[str]:
        """Gives the write's conflict clause. Outside a transaction a clash is always an error."""
        if self._effects is None or table.lower() not in self._settling:
            yield _ABORT
            return
        table = next(name for name in self.names() if name.lower() == table.lower())
        reached = [table, *self.references.cascades(table, self.layout(table).columns)]
        before = {name: self._by_key(name) for name in reached}
        changes, unnoted = self._effects.changes, self.connection.total_changes - self._written
        start = len(changes)
        try:
            yield ""
        finally:
            # SQLite does not say which rows gave way, so the tables are compared.
            del changes[start:]
            for name, old in before.items():
                new = self._by_key(name)
                for key in sorted(old | new, key=new.__contains__):  # Deletions make room first.
                    if old.get(key) != new.get(key):
                        self._note(name, old.get(key), new.get(key))
            self._written = self.connection.total_changes - unnoted

    @contextmanager
    def _noting_cascades(self, table: str, row: Row, columns: Iterable[str]) -> Iterator[None]:
        """Note the rows that ``ON DELETE`` and ``ON UPDATE`` change along with this one."""
        reached = self.references.cascades(table, columns) if self._effects else []
        before = {name: self._by_key(name) for name in reached}
        unnoted = self.connection.total_changes - self._written
        yield
        for name, old in before.items():
            new = self._by_key(name)
            own = tuple(self.layout(table).key_of(row)) if name == table else None
            for key in old | new:
                if key != own and old.get(key) != new.get(key):
                    self._note(name, old.get(key), new.get(key))
            # A row that two references lead to is written twice, and noted once.
            self._written = self.connection.total_changes - unnoted

    def _by_key(self, table: str) -> dict[tuple[Any, ...], Row]:
        layout = self.layout(table)
        rows = self.query(f"SELECT * FROM {quoted(table)} ORDER BY {layout.key_order}")
        return {tuple(layout.key_of(row)): row for row in rows}

    def _note(self, table: str, before: Row | None, after: Row | None) -> None:
        if self._effects is not None:
            key = self.layout(table).key_of(before or after)
            self._written += 1
            self._effects.changes.append(Change(table, key, before, after and dict(after)))

    @contextmanager
    def transaction(self, *, keep: bool = True) -> Iterator[Effects]:
        """Collect what the block reads and changes. Unless it ends well and is kept, undo it."""
        effects = self._effects = Effects()
        self._written = self.connection.total_changes
        self._enforce_references(True)
        self.connection.execute("BEGIN")
        try:
            yield effects
            if self.connection.total_changes != self._written:
                raise RunError("the world wrote rows by raw SQL; use insert, update or delete")
            if keep:
                self.connection.commit()
        finally:
            self.connection.rollback()
            self._enforce_references(False)
            self._effects = None

    def _enforce_references(self, on: bool) -> None:
        if self.references.links:  # The switch makes SQLite compile every statement again.
            self.connection.execute(f"PRAGMA foreign_keys = {on:d}")

    @cached_property
    def _counts_keys(self) -> bool:
        """Whether some table has ``AUTOINCREMENT``."""
        return bool(self.value("SELECT 1 FROM sqlite_master WHERE name = 'sqlite_sequence'"))

    def apply(self, changes: Sequence[Change], *, backwards: bool = False) -> None:
        """Redo logged changes, or undo them from last to first."""
        for change in reversed(changes) if backwards else changes:
            old, new = (change.after, change.before) if backwards else (change.before, change.after)
            if new is None:
                self.delete(change.table, change.key)
                if backwards and self._counts_keys:  # The next row gets that number again.
                    self.connection.execute(_UNCOUNT, (change.table.lower(), change.key[0]))
            elif old is None:
                self.connection.execute(_insert_sql(change.table, new), tuple(new.values()))
            else:
                sql = _update_sql(change.table, new, self.layout(change.table))
                self.connection.execute(sql, (*new.values(), *change.key))


@lru_cache(maxsize=16)
def _empty_image(schema: str) -> bytes:
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript(schema)
        return db.serialize()


def _insert_sql(table: str, row: Mapping[str, Any], clause: str = _ABORT) -> str:
    columns = ", ".join(map(quoted, row))
    return f"INSERT {clause} INTO {quoted(table)} ({columns}) VALUES ({', '.join('?' * len(row))})"


def _update_sql(table: str, values: Mapping[str, Any], layout: Layout, clause: str = _ABORT) -> str:
    assignments = ", ".join(f"{quoted(column)} = ?" for column in values)
    return f"UPDATE {clause} {quoted(table)} SET {assignments} WHERE {layout.key_match}"
