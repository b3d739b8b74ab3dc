"""Run files far larger than a quick run gives, made by repeating a real run's events."""

from __future__ import annotations

import contextlib
import copy
import random
from collections import Counter
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path

import msgspec

from terrarium_core.engine.recorder import MIN_CHANGES_PER_CHECKPOINT, SNAPSHOT_BYTES_PER_CHANGE
from terrarium_core.engine.wording import entry_line
from terrarium_core.log.events import BoardEntry, Change, Event, Post, Sent
from terrarium_core.log.reader import RunReader
from terrarium_core.log.state import stored_tables
from terrarium_core.log.tables import Tables
from terrarium_core.log.writer import RunWriter, create_run_file

BATCH = 20_000
HUGE_POST_AT = 30


def _cycles(events: list[Event], db: Tables, rows: int) -> Iterator[Event]:
    """The run over and over, with its writes undone between one time and the next."""
    start, *body, _ = events
    writes = [event for event in body if isinstance(event, Change)]
    undoing = [Change(w.table, w.key, w.after, w.before) for w in reversed(writes)]
    turns, rng = max(event.turn or 0 for event in body), random.Random(0)
    yield start
    for cycle in count():
        for original in (*body, *undoing):
            event = copy.copy(original)
            event.turn = event.turn and event.turn + cycle * turns
            yield event
            if rows and event.kind == "tool_call":
                before = db.peek("accounts", rng.randrange(rows))
                assert before is not None
                after = before | {"balance": rng.randrange(10**6)}
                yield Change("accounts", [before["id"]], before, after, turn=event.turn)


def lengthen(source: Path, path: Path, events: int, *, rows: int = 0, post_chars: int = 0) -> Path:
    """With ``rows``, the world gains a table of that size, and every call writes to it."""
    with RunReader(source) as run:
        summary = msgspec.structs.replace(run.summary(), id=path.stem, events=events)
        setup, db, originals = run.setup, stored_tables(run), list(run.events(sent=True))
        texts = run.query("SELECT ref, text FROM texts")
    if rows:
        db.connection.execute("CREATE TABLE accounts (id INTEGER PRIMARY KEY, owner, balance)")
        accounts = ((n, f"customer {n}", n * 7 % 1000) for n in range(rows))
        db.connection.executemany("INSERT INTO accounts VALUES (?, ?, ?)", accounts)
    create_run_file(path, {"setup": setup, "summary": summary}, snapshot := db.snapshot())
    stride = max(MIN_CHANGES_PER_CHECKPOINT, len(snapshot) // SNAPSHOT_BYTES_PER_CHANGE)
    posted: Counter[int] = Counter()
    changes = count(1)
    with contextlib.closing(RunWriter(path)) as writer:
        for ref, text in texts:
            writer.text(ref, text)
        for seq, event in enumerate(islice(_cycles(originals, db, rows), events), 1):
            event.seq = seq
            if isinstance(event, BoardEntry):
                event.index = posted[event.board]
                posted[event.board] += 1
            if post_chars and isinstance(event, Post) and seq > HUGE_POST_AT:
                event.text, post_chars = "long post " * (post_chars // 10), 0
                event.sent = Sent(entry_line(event))
            writer.event(event)
            if isinstance(event, Change):
                db.apply([event])
                if next(changes) % stride == 0:
                    writer.checkpoint(seq, db.snapshot())
            if seq % BATCH == 0:
                writer.flush()
        writer.flush()
    return path
