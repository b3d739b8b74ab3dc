"""Findings: grades, labels and notes about a run. They share its file, and are outside its log."""

from __future__ import annotations

import contextlib
import sqlite3
import time
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from terrarium_core.errors import InputError
from terrarium_core.log.claim import Claim, is_claimed
from terrarium_core.log.reader import RunReader

MAX_FINDING_BYTES = 2**20


class Finding(Struct, frozen=True):
    """Something that was said of a run, or of its event ``seq``. A later one never erases it."""

    kind: str
    name: str
    value: Any
    seq: int | None = None
    time: float = 0.0


def read_findings(run: RunReader) -> list[Finding]:
    """Oldest first."""
    sql = "SELECT kind, name, value, seq, time FROM findings ORDER BY id"
    try:
        return [
            msgspec.convert(
                {"kind": kind, "name": name, "value": run.decode(value, object)}
                | {"seq": seq, "time": when},
                Finding,
            )
            for kind, name, value, seq, when in (run.query(sql) if run.format > 1 else ())
        ]
    except msgspec.ValidationError as error:
        raise run.damaged(error) from error


def add_findings(path: Path, findings: list[Finding]) -> list[Finding]:
    """Store all of them or none, and return them with their time."""
    from sqlite_utils import Database  # Slow to import, and readers never need it.

    from terrarium_core.log.copying import upgrade

    with RunReader(path) as run:
        for seq in {finding.seq for finding in findings} - {None}:
            run.event(seq or 0)
    dated = [msgspec.structs.replace(each, time=round(time.time(), 3)) for each in findings]
    rows = [msgspec.structs.asdict(each) | {"value": _stored(each)} for each in dated]
    if is_claimed(path):  # A worker replaces its file as it ends, which would lose them.
        raise InputError(f"run {path.stem} still has a worker; add this once it has ended")
    with contextlib.ExitStack() as held:
        held.callback(Claim.take(path).release)
        upgrade(path)
        try:
            db = held.enter_context(contextlib.closing(Database(path)))
            with db.atomic():
                db.table("findings").insert_all(rows)
        except sqlite3.Error as error:
            raise InputError(f"cannot write {path}: {error}") from error
    return dated


def _stored(finding: Finding) -> str:
    try:
        if len(msgspec.json.encode(finding)) > MAX_FINDING_BYTES:
            raise ValueError(f"it is larger than the limit of {MAX_FINDING_BYTES // 2**20} MiB")
    except (TypeError, ValueError) as error:
        raise InputError(f"this {finding.kind} cannot be stored: {error}") from None
    return msgspec.json.encode(finding.value).decode()
