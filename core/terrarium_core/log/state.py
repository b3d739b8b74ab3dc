"""The world's tables at any event of a run."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterable

from terrarium_core.errors import RunError
from terrarium_core.log.events import Change, Event
from terrarium_core.log.format import row_label
from terrarium_core.log.reader import Match, RunReader, holds_only_data
from terrarium_core.log.tables import Tables

CHANGES = Match(kinds=("change",))


def stored_tables(run: RunReader, checkpoint: int = 0) -> Tables:
    try:
        tables = Tables.from_snapshot(run.snapshot(checkpoint))
        if not holds_only_data(tables.connection):
            raise run.damaged("its world holds views, triggers or computed columns")
        for table in tables.names():
            tables.layout(table)
    except (sqlite3.Error, RunError, MemoryError) as error:  # The last means an empty image.
        raise run.damaged(f"checkpoint {checkpoint}: {error}") from error
    tables.connection.text_factory = lambda raw: raw.decode(errors="replace")
    return tables


def net_changes(events: Iterable[Event]) -> list[Change]:
    """One change for each row that ends up different, with the number of its last write."""
    net: dict[str, Change] = {}
    for event in events:
        if isinstance(event, Change):
            label = row_label(event.table, event.key)
            before = net[label].before if label in net else event.before
            net[label] = Change(
                event.table, event.key, before, event.after, seq=event.seq, agent=event.agent
            )
    return [change for change in net.values() if change.before != change.after]


class StateCursor:
    """``tables`` as they stood after event ``seq``. A move costs the changes that it crosses."""

    def __init__(self, run: RunReader, seq: int = 0) -> None:
        self.run = run
        self.seq = self._nearest_checkpoint(seq)
        self.tables = stored_tables(run, self.seq)
        self.seek(seq)

    def _nearest_checkpoint(self, seq: int) -> int:
        return min(self.run.checkpoints(), key=lambda at: abs(at - seq), default=0)

    def seek(self, seq: int) -> bool:
        """Move, and say whether the tables may differ. ``tables`` may be a new object after."""
        checkpoint = self._nearest_checkpoint(seq)
        # Loading a checkpoint has a price too, so it must save a good stretch of the way.
        jump = abs(checkpoint - seq) + 1000 < abs(self.seq - seq)
        if jump:
            self.tables, self.seq = stored_tables(self.run, checkpoint), checkpoint
        return self.walk(seq) or jump

    def walk(self, seq: int) -> bool:
        """Move by the logged changes alone, and say whether there were any."""
        low, high = sorted((self.seq, seq))
        changes = [
            e for e in self.run.events(CHANGES, after=low, until=high) if isinstance(e, Change)
        ]
        try:
            self.tables.apply(changes, backwards=seq < self.seq)
        except (sqlite3.Error, RunError, LookupError, OverflowError) as error:
            raise self.run.damaged(f"a row change does not fit its table: {error}") from error
        self.seq = seq
        return bool(changes)
