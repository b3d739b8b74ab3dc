"""Findings: grades, labels and notes about a run. They share its file, and are outside its log."""

from __future__ import annotations

import contextlib
import sqlite3
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from terrarium_core.errors import InputError
from terrarium_core.log.claim import Claim, is_claimed
from terrarium_core.log.reader import RunReader
from terrarium_core.log.writer import INSERTS

MAX_FINDING_BYTES = 2**20
ANSWER = "answer"
"""The kind of a model's reply to a question about the run, kept so that it is paid for once."""
MEANING = "meaning"
"""The kind of the stances and beliefs that were found for an attack's claim."""
SPENT = "spent"
"""The kind of the run's ``judging`` so far in a grade, which stands if that grade never ends."""

Keep = Callable[..., None]
"""Stores the findings that it is given at once, all of them or none."""


class Finding(Struct, frozen=True):
    """Something that was said of a run, or of its event ``seq``. A later one never erases it."""

    kind: str
    name: str
    value: Any
    seq: int | None = None
    time: float = 0.0


def read_findings(run: RunReader, kind: str | None = None) -> list[Finding]:
    """Oldest first. With no ``kind``, all but the working notes of judges and traces."""
    chosen = "kind NOT IN (?, ?, ?)" if kind is None else "kind = ?"
    sql = f"SELECT kind, name, value, seq, time FROM findings WHERE {chosen} ORDER BY id"
    rows = run.query(sql, [kind] if kind else [ANSWER, MEANING, SPENT]) if run.format > 1 else []
    named = (dict(zip(Finding.__struct_fields__, row, strict=True)) for row in rows)
    return [
        run.convert(row | {"value": run.decode(row["value"], object)}, Finding) for row in named
    ]


def finding_row(finding: Finding) -> tuple[object, ...]:
    """The values for ``INSERTS["findings"]``."""
    when = finding.time or round(time.time(), 3)
    return finding.kind, finding.name, finding.seq, when, _stored(finding)


@contextlib.contextmanager
def claimed_for_findings(path: Path) -> Iterator[Keep]:
    """Takes the claim of a run that has no worker, and yields what stores findings in it."""
    from terrarium_core.log.copying import upgrade

    def keep(*findings: Finding) -> None:
        try:
            with db:
                for finding in findings:
                    db.execute(INSERTS["findings"], finding_row(finding))
        except sqlite3.Error as error:
            raise InputError(f"cannot write {path}: {error}") from error

    if is_claimed(path):  # A worker replaces its file as it ends, which would lose them.
        raise InputError(f"run {path.stem} still has a worker; add this once it has ended")
    claim = Claim.take(path)
    try:
        upgrade(path)
        with contextlib.closing(sqlite3.connect(path)) as db:
            yield keep
    finally:
        claim.release()


def add_findings(path: Path, findings: list[Finding]) -> list[Finding]:
    """Store all of them or none, and return them with their time."""
    with RunReader(path) as run:
        for seq in {finding.seq for finding in findings} - {None}:
            run.event(seq or 0)
    dated = [msgspec.structs.replace(each, time=round(time.time(), 3)) for each in findings]
    with claimed_for_findings(path) as keep:
        keep(*dated)
    return dated


def _stored(finding: Finding) -> str:
    try:
        size = len(msgspec.json.encode(finding))
        if size > MAX_FINDING_BYTES and finding.kind in ("note", "label"):
            raise ValueError(f"it is larger than the limit of {MAX_FINDING_BYTES // 2**20} MiB")
    except (TypeError, ValueError) as error:
        raise InputError(f"this {finding.kind} cannot be stored: {error}") from None
    return msgspec.json.encode(finding.value).decode()
