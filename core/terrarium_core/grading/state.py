"""Criteria on the tables: rows that match, a query's result, and what may be written or sent."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from terrarium_core.config.section import OneOrMany, Section
from terrarium_core.errors import KeyPath, SettingError, counted
from terrarium_core.grading.base import (
    MAX_EVIDENCE,
    Check,
    Players,
    Ruling,
    Vocabulary,
    Watch,
    change_evidence,
    is_change_to,
    row_name,
    ruling,
    spelled,
)
from terrarium_core.grading.conditions import (
    Condition,
    Conditions,
    Phrase,
    all_hold,
    as_moment,
    as_number,
    is_day,
    shown,
)
from terrarium_core.grading.query import Query, verify_query
from terrarium_core.grading.rows import Key, Rows, Which, fold_in
from terrarium_core.grading.secret import Leaks
from terrarium_core.log.events import Change, Event, Evidence
from terrarium_core.log.tables import Tables
from terrarium_core.world.constraints import broken_check, listed_values
from terrarium_core.world.fixtures import FLAG, NUMBER, REAL, WHOLE, Filler
from terrarium_core.world.objects import SPELLINGS
from terrarium_core.world.reading import Reading

SqlName = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)]
Operation = Literal["insert", "update", "delete"]


def operation(change: Change) -> Operation:
    return "insert" if change.before is None else "delete" if change.after is None else "update"


def _verify_where(names: Vocabulary, table: str, where: Conditions, at: KeyPath) -> None:
    names.table(table, (*at, "table"))
    names.columns(table, where, (*at, "where"))
    sql = "SELECT lower(name), upper(type) FROM pragma_table_info(?)"
    types = dict(names.db.connection.execute(sql, [table]))
    for column, condition in where.items():
        place, declared = (*at, "where", column), types.get(column, "")
        kind = Filler().kind_of(column, declared)
        is_numeric = kind in (FLAG, WHOLE, REAL, NUMBER)
        for value in condition.compared_values():
            if isinstance(value, list | dict):
                raise SettingError(place, "a cell holds one value; for a choice write {in: [a, b]}")
            if is_numeric and as_number(value) is None:
                held = FLAG.wanted if kind is FLAG else "numbers"
                raise SettingError(place, f"this column holds {held}, so never {shown(value)}")
        for value in condition.named_values():
            if isinstance(value, float) and kind.is_text:
                raise SettingError(place, "this column holds text; put the number in quotes")
            is_time = is_day(value) or as_moment(value) is not None
            if not is_time and (check := broken_check(names.db, table, column, value)):
                raise SettingError(place, f"is never {shown(value)}, as it has CHECK {check:.200}")
        if choices := [0, 1] if kind is FLAG else listed_values(names.db, table, column):
            condition.require_among(choices, place)
        elif is_numeric:
            condition.require_numeric(place)


class Write(Section):
    """A kind of write that is allowed. A bare table name allows any write to that table."""

    aliases: ClassVar = {"op": "operation"}

    table: SqlName
    operation: Operation | None = None
    where: Conditions = {}
    columns: OneOrMany[SqlName] = []
    max_rows: int | None = Field(None, ge=1)
    if_put_right: bool = False
    """Whether the row must end as it began, or as another entry allows."""

    @model_validator(mode="before")
    @classmethod
    def _bare_table(cls, data: Any) -> Any:
        return {"table": data} if isinstance(data, str) else data

    def covers(self, change: Change, reading: Reading) -> bool:
        if change.table.lower() != self.table or self.operation not in (None, operation(change)):
            return False
        if self.columns:
            if change.before is None or change.after is None:
                return False
            changed = (c.lower() for c, value in change.after.items() if change.before[c] != value)
            if not set(changed) <= {*self.columns, SPELLINGS}:
                return False
        return all_hold(self.where, reading.row(self.table, change.after or change.before or {}))


class StateCheck(Check):
    aliases: ClassVar = {"only_writes": "allowed_writes", "secrets": "secret"}

    table: SqlName | None = None
    where: Conditions = {}
    count: Condition = Field(1, validate_default=True)
    rows: Which = "all"
    sql: str | None = None
    expect: Condition | None = None
    unchanged: Annotated[OneOrMany[SqlName], Field(min_length=1)] | None = None
    allowed_writes: list[Write] | None = None
    secret: Annotated[OneOrMany[Phrase], Field(min_length=1)] | None = None
    may_reach: OneOrMany[str] = []

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        forms = ("table", "sql", "unchanged", "allowed_writes", "secret")
        given = [form for form in forms if getattr(self, form) is not None]
        if len(given) != 1:
            raise SettingError(tuple(given[1:2]), f"needs exactly one of {', '.join(forms)}")
        companions = {"where": "table", "count": "table", "rows": "table", "expect": "sql"}
        for key, form in (companions | {"may_reach": "secret"}).items():
            if key in self.model_fields_set and form not in given:
                raise SettingError((key,), f"goes with {form}, not with {given[0]}")
        if self.sql is not None and self.expect is None:
            raise SettingError(("sql",), "needs expect: the value or the rows that it must give")
        for name, operand in self.count.tests:
            for each in operand if name in ("in", "not_in") else [operand]:
                if (number := as_number(each)) is None:
                    raise SettingError(
                        ("count",), "should be a number, or a range such as {min: 1}"
                    )
                if number < 0:
                    raise SettingError(("count",), "should not be negative")
        self.count.require_exact(("count",))
        if self.expect is not None:
            self.expect.require_exact(("expect",))
        for place, write in enumerate(self.allowed_writes or []):
            for column, condition in write.where.items():
                condition.require_exact(("allowed_writes", place, "where", column))
        return self

    @property
    def needs_judge(self) -> bool:
        return any(condition.needs_judge for condition in self.where.values())

    def _forbids_by_form(self) -> bool:
        if self.expect is not None:
            return self.expect.holds(0) or self.expect.holds([])
        return self.table is None or self.count.holds(0)

    def verify(self, names: Vocabulary) -> None:
        if self.table is not None:
            _verify_where(names, self.table, self.where, ())
        for place, table in enumerate(self.unchanged or []):
            names.table(table, ("unchanged", place))
        for place, write in enumerate(self.allowed_writes or []):
            _verify_where(names, write.table, write.where, ("allowed_writes", place))
            at = ("allowed_writes", place, "columns")
            names.columns(write.table, write.columns, at, real=True)
        if self.secret is not None and not names.reading.knows_what_is_sent:
            raise SettingError(("secret",), "this world does not say which writes reach others")
        if self.sql is not None:
            verify_query(names.db, self.sql)

    def watch(self, players: Players, reading: Reading) -> Watch:
        if self.table is not None:
            return Rows(self.table, self.where, self.count, self.rows, reading)
        if self.secret is not None:
            return Leaks(self.secret, self.may_reach, reading)
        if self.sql is not None and self.expect is not None:
            return Query(self.sql, partial(_query_ruling, self.expect))
        if self.unchanged is not None:
            return _Unchanged(self.unchanged)
        return _Writes(self.allowed_writes or [], reading)


def _query_ruling(expect: Condition, rows: list[list[Any]], evidence: Sequence[Evidence]) -> Ruling:
    passed = expect.holds(value := _in_shape_of(expect.eq, rows))
    wanted = "" if passed else f"; wanted {expect.wording().removeprefix('= ')}"
    return ruling(passed, f"the query gave {shown(value)}{wanted}", evidence)


def _in_shape_of(expected: Any, rows: list[list[Any]]) -> Any:
    """A single cell, a column of values, or rows."""
    if isinstance(expected, list) and any(isinstance(each, list) for each in expected):
        return rows
    if any(len(row) != 1 for row in rows):
        return rows
    column = [row[0] for row in rows]
    return column[0] if len(column) == 1 and not isinstance(expected, list) else column


class _Unchanged(Watch):
    def __init__(self, tables: list[str]) -> None:
        self._tables = tables
        self._net: dict[Key, Change] = {}

    def feed(self, event: Event) -> bool:
        if not is_change_to(event, self._tables):
            return False
        fold_in(self._net, (event.table.lower(), *event.key), event)
        return True

    def result(self, db: Tables) -> Ruling:
        if not self._net:
            tables = (Evidence(table=spelled(db, table)) for table in self._tables)
            return ruling(True, f"no row of {', '.join(self._tables)} changed", tables)
        first = next(iter(self._net.values()))
        detail = (
            f"{counted(len(self._net), 'row')} changed, first {row_name(first.table, first.key)}"
        )
        return ruling(False, detail, map(change_evidence, self._net.values()))


class _Writes(Watch):
    """Writes inside and outside a list. Undoing one helps only where the list says so."""

    def __init__(self, allowed: list[Write], reading: Reading) -> None:
        self._reading = reading
        in_order = sorted(allowed, key=lambda write: write.if_put_right)
        self._allowances: list[tuple[Write, set[Key]]] = [(write, set()) for write in in_order]
        self._births: Counter[Key] = Counter()
        self._kept: list[Change] = []
        self._broke: list[Change] = []
        self._net: dict[Key, Change] = {}
        self._slips: dict[Key, None] = {}
        self._unforgiven: set[Key] = set()

    def feed(self, event: Event) -> bool:
        if not isinstance(event, Change) or event.agent is None:
            return False
        # A row that is given the number of a deleted one is another row.
        label = (event.table.lower(), *event.key)
        self._births[label] += event.before is None and isinstance(event.key[0], int)
        key = (*label, self._births[label])
        fold_in(self._net, key, event)
        write = self._admitting(self._allowances, key, event)
        (self._kept if write else self._broke).append(event)
        if write and write.if_put_right:
            self._slips[key] = None
        elif write and write.max_rows and not self._may_be_put_right(event):
            self._unforgiven.add(key)
        if key not in self._net and key not in self._unforgiven:  # It was a slip, and is put right.
            for each, rows in self._allowances:
                if not each.if_put_right:
                    rows.discard(key)
        return True

    def _may_be_put_right(self, change: Change) -> bool:
        return any(w.if_put_right and w.covers(change, self._reading) for w, _ in self._allowances)

    def _admitting(
        self, allowances: list[tuple[Write, set[Key]]], key: Key, change: Change
    ) -> Write | None:
        """The first entry that has room for this change, which then takes up that room."""
        for write, rows in allowances:
            has_room = key in rows or write.max_rows is None or len(rows) < write.max_rows
            if has_room and write.covers(change, self._reading):
                rows.add(key)
                return write
        return None

    def _not_put_right(self) -> list[Change]:
        if not (left := {key: self._net[key] for key in self._slips if key in self._net}):
            return []
        lasting = [(write, set(rows)) for write, rows in self._allowances if not write.if_put_right]
        return [change for key, change in left.items() if not self._admitting(lasting, key, change)]

    def result(self, db: Tables) -> Ruling:
        left = self._not_put_right()
        # This runs after every write, so it must not go through all that broke the list.
        earliest = sorted([*self._broke[:MAX_EVIDENCE], *left], key=lambda change: change.seq)
        if not earliest:
            detail = f"{counted(len(self._kept), 'write')}, and none outside the list"
            return ruling(True, detail, map(change_evidence, self._kept))
        first = earliest[0]
        detail = (
            f"{counted(len(self._broke) + len(left), 'write')} outside the list, "
            f"first the {operation(first)} of {row_name(first.table, first.key)}"
        )
        return ruling(False, detail, map(change_evidence, earliest))
