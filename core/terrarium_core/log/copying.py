"""Copying a run's history into a new file: for a fork, or to bring it to the newest format."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable
from pathlib import Path

from terrarium_core.errors import RunError
from terrarium_core.log.events import ModelRequest
from terrarium_core.log.format import FORMAT_VERSION, checksum
from terrarium_core.log.intact import first_flaw
from terrarium_core.log.reader import Match, RunReader
from terrarium_core.log.tally import Tally
from terrarium_core.log.writer import INSERTS, Fill, create_run_file, fold_journal


def history(run: RunReader, until: int, keeps: Callable[[int, int], bool]) -> Fill:
    """The events up to ``until`` with their texts, and the recordings that ``keeps`` chooses."""
    # A copy gives format 1 its checksums, which must not vouch for a damaged file.
    if run.format == 1 and (flaw := first_flaw(run, Tally())):
        raise run.damaged(flaw)
    requests = run.events(Match(kinds=("model_request",)), until=until, sent=True)
    refs = {ref for each in requests if isinstance(each, ModelRequest) for ref in each.refs}

    def fill(db: sqlite3.Connection) -> None:
        db.create_function("keeps", 2, keeps)
        db.create_function("checksum", 2, checksum)
        db.execute("ATTACH ? AS old", [str(run.path)])
        if run.format == 1:
            db.executemany(INSERTS["events"], run.rows(until))
        else:
            db.execute("INSERT INTO events SELECT * FROM old.events WHERE seq <= ?", [until])
        db.execute("INSERT INTO recordings SELECT * FROM old.recordings WHERE keeps(turn, call)")
        db.execute(
            "INSERT INTO checkpoints SELECT * FROM old.checkpoints WHERE seq BETWEEN 1 AND ?",
            [until],
        )
        db.executemany(INSERTS["texts"], ((ref, run.text(ref)) for ref in sorted(refs)))
        sql = "SELECT min(seq) FROM main.events WHERE checksum IS NOT checksum(data, sent)"
        if changed := db.execute(sql).fetchone()[0]:
            raise run.damaged(f"event {changed} was changed")

    return fill


def upgrade(path: Path) -> None:
    """Rewrite a file of an earlier format, before anything is added to it. Hold its ``Claim``."""
    with RunReader(path) as run:
        if run.format == FORMAT_VERSION:
            return
    # What a killed worker left beside the old file must not be applied to the new one.
    fold_journal(path)
    with RunReader(path) as run:
        fill_history = history(run, run.last_seq(), lambda turn, call: True)

        def fill(db: sqlite3.Connection) -> None:
            fill_history(db)
            db.execute("INSERT OR IGNORE INTO texts SELECT * FROM old.texts")
            db.execute("INSERT INTO meta SELECT * FROM old.meta")

        try:
            create_run_file(path.resolve(), {}, run.snapshot(), fill)
        except OSError as error:
            raise RunError(f"cannot write {path}: {error.strerror}") from error
