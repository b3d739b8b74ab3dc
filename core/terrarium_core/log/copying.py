"""Copying a run's history into a new file: for a fork, or to bring it to the newest format."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from terrarium_core.errors import RunError
from terrarium_core.log.events import ModelRequest
from terrarium_core.log.format import FORMAT_VERSION, checksum
from terrarium_core.log.intact import first_flaw
from terrarium_core.log.reader import Match, RunReader
from terrarium_core.log.tally import Tally
from terrarium_core.log.writer import Rows, create_run_file, fold_journal


def history(run: RunReader, until: int, keeps: Callable[[int, int], bool]) -> Rows:
    """The events up to ``until`` with their texts, and the recordings that ``keeps`` chooses."""

    def texts() -> Iterator[tuple[str, str]]:
        requests = run.events(Match(kinds=("model_request",)), until=until, sent=True)
        refs = {ref for each in requests if isinstance(each, ModelRequest) for ref in each.refs}
        return ((ref, run.text(ref)) for ref in sorted(refs))

    def events() -> Iterator[tuple[Any, ...]]:
        for row in run.rows(until):
            if row[-1] != checksum(*row[-3:-1]):
                raise run.damaged(f"event {row[0]} was changed")
            yield row

    # A copy gives format 1 its checksums, which must not vouch for a damaged file.
    if run.format == 1 and (flaw := first_flaw(run, Tally())):
        raise run.damaged(flaw)
    return {
        "events": events(),
        "texts": texts(),
        "recordings": (row for row in run.query("SELECT * FROM recordings") if keeps(*row[:2])),
        "checkpoints": run.query("SELECT * FROM checkpoints WHERE seq BETWEEN 1 AND ?", (until,)),
    }


def upgrade(path: Path) -> None:
    """Rewrite a file of an earlier format, before anything is added to it. Hold its ``Claim``."""
    with RunReader(path) as run:
        if run.format == FORMAT_VERSION:
            return
    # What a killed worker left beside the old file must not be applied to the new one.
    fold_journal(path)
    with RunReader(path) as run:
        rows = dict(history(run, run.last_seq(), lambda turn, call: True))
        rows["texts"] = [*rows["texts"], *run.query("SELECT * FROM texts")]
        rows["meta"] = run.query("SELECT * FROM meta")
        try:
            create_run_file(path.resolve(), {}, run.snapshot(), rows)
        except OSError as error:
            raise RunError(f"cannot write {path}: {error.strerror}") from error
