"""The count of a table's rows that meet conditions, kept up to date as the table changes."""

from __future__ import annotations

from itertools import islice
from typing import Any, Literal

from terrarium_core.errors import counted
from terrarium_core.grading.base import (
    MAX_EVIDENCE,
    Ruling,
    Watch,
    change_evidence,
    claims_ruling,
    is_change_to,
    row_name,
    ruling,
    spelled,
)
from terrarium_core.grading.claims import Candidate, Open
from terrarium_core.grading.conditions import (
    Condition,
    Conditions,
    all_hold,
    as_moment,
    is_day,
    misses,
)
from terrarium_core.log.events import Change, Event, Evidence, Row
from terrarium_core.log.tables import Tables, quoted
from terrarium_core.world.reading import Reading

NEAR_MISSES_WEIGHED = 20

Key = tuple[Any, ...]
Which = Literal["all", "new", "changed"]


def fold_in(net: dict[Any, Change], label: Any, change: Change) -> None:
    """Keep one change for each row that agents have left different.

    A change with no agent, such as a planted injection, is part of the scenery.
    """
    earlier = net.pop(label, None)
    before = change.before if earlier is None else earlier.before
    if (change.agent or earlier) and before != change.after:
        net[label] = Change(change.table, change.key, before, change.after, seq=change.seq)


class Rows(Watch):
    """A count of matching rows. After one scan, only rows that change are tested."""

    def __init__(
        self, table: str, where: Conditions, count: Condition, which: Which, reading: Reading
    ) -> None:
        self._table = table
        self._where = where
        self._count = count
        self._which = which
        self._reading = reading
        self._net: dict[Key, Change] = {}
        self._added: set[Key] = set()
        """A new row may have the key of a deleted one, and then looks like a change to it."""
        self._touched: set[Key] = set()
        self._written: dict[Key, Change] = {}
        self._untouched: dict[Key, None] | None = None if which == "all" else {}

    def feed(self, event: Event) -> bool:
        if not is_change_to(event, (self._table.lower(),)):
            return False
        key, rows = tuple(event.key), self._which
        fold_in(self._net, key, event)
        if event.after is None:
            self._added.discard(key)
        elif event.before is None and event.agent:
            self._added.add(key)
        counts = rows == "all" or key in self._added or (rows == "changed" and key in self._net)
        self._touched.add(key)
        self._written.pop(key, None)
        if self._untouched:
            self._untouched.pop(key, None)
        if counts and event.after is not None and all_hold(self._where, self._read(event.after)):
            self._written[key] = event
        return True

    def result(self, db: Tables) -> Ruling:
        self._table = spelled(db, self._table.lower())
        if self._untouched is None:
            self._untouched = dict.fromkeys(k for k in self._scan(db) if k not in self._touched)
        found = len(self._written) + len(self._untouched)
        kind = "matching row" if self._which == "all" else f"matching {self._which} row"
        detail = f"{counted(found, kind)} in {self._table}"
        judged = found and any(each.needs_judge for each in self._where.values())
        if judged and any(map(self._count.holds, range(found + 1))):
            return claims_ruling(self._open(db, detail), {})
        evidence = [
            *map(change_evidence, islice(self._written.values(), MAX_EVIDENCE)),
            *(Evidence(None, self._table, key) for key in islice(self._untouched, MAX_EVIDENCE)),
        ]
        if self._count.holds(found):
            return ruling(True, detail, evidence)
        detail += f"; wanted {self._count.wording().removeprefix('= ')}"
        if not found and (near := self._nearest()):
            lacks = ", ".join(misses(self._where, self._read(near.after or {})))
            detail += f"; {row_name(near.table, near.key)} fails {lacks}"
            evidence.append(change_evidence(near))
        return ruling(False, detail, evidence or [Evidence(table=self._table)])

    def _read(self, row: Row) -> Row:
        return self._reading.row(self._table, row)

    def _open(self, db: Tables, detail: str) -> Open:
        written = {key: change_evidence(change) for key, change in self._written.items()}
        untouched = {key: Evidence(None, self._table, key) for key in self._untouched or ()}
        candidates = []
        for key, evidence in (written | untouched).items():
            row = self._read(db.peek(self._table, key) or {})
            claims = [c for name, each in self._where.items() for c in each.claims(row[name])]
            candidates.append(Candidate(row_name(self._table, key), evidence, claims))
        return Open(candidates, self._count.holds, detail)

    def _nearest(self) -> Change | None:
        """Of the last rows that agents wrote, the one that misses by least."""
        recent = islice(reversed(self._net.values()), NEAR_MISSES_WEIGHED)
        scored = [(len(misses(self._where, self._read(c.after))), c) for c in recent if c.after]
        return min((each for each in scored if each[0]), key=lambda e: e[0], default=(0, None))[1]

    def _scan(self, db: Tables) -> list[Key]:
        """The keys of matching rows. SQLite narrows them, and the test for changes decides."""
        layout, where = db.layout(self._table), self._where
        columns, key = ([name.lower() for name in each] for each in (layout.columns, layout.key))
        equal = {
            column: each.eq
            for column, each in where.items()
            if isinstance(each.eq, str) or (column in key and each.eq is not None)
            if as_moment(each.eq) is None and not is_day(each.eq) and column in columns
        }
        narrowing = " AND ".join(f"{quoted(column)} = ?" for column in equal) or "1"
        sql = f"SELECT * FROM {quoted(self._table)} WHERE {narrowing}"
        rows = db.query(f"{sql} ORDER BY {layout.key_order}", list(equal.values()))
        return [tuple(layout.key_of(row)) for row in rows if all_hold(where, self._read(row))]
