"""Taking a run back to just before the service failed it, so that it can go on from there."""

from __future__ import annotations

import shutil
import sqlite3
from pathlib import Path

from msgspec.structs import replace

from terrarium_core.engine.engine import NO_ANSWER
from terrarium_core.engine.scenario import Scenario
from terrarium_core.errors import RunError
from terrarium_core.log.events import Fault, ModelReply
from terrarium_core.log.faults import may_pass
from terrarium_core.log.reader import Match, RunReader
from terrarium_core.log.summary import Summary
from terrarium_core.log.writer import create_run_file, fold_journal
from terrarium_core.runs.history import shared_history

SUPERSEDED = "superseded"
"""The folder, beside the runs, that keeps the files of runs that were played again."""
_OUTCOME = (
    "reason", "joint_reward", "agent_rewards", "complete", "filled", "details", "regret",
    "normalized_score", "verdict", "criteria", "faults", "limits", "attacks", "defences",
    "survey",
)  # fmt: skip


def never_answered(run: Summary) -> bool:
    return run.status == "failed" and (run.reason or "").startswith(NO_ANSWER)


def was_broken(run: Summary) -> bool:
    """Whether the run met a fault that may have passed."""
    return any(map(may_pass, run.faults or {})) or never_answered(run)


def superseded_path(path: Path) -> Path:
    folder = path.parent / SUPERSEDED
    folder.mkdir(exist_ok=True)
    names = (folder / f"{path.stem}-{number}{path.suffix}" for number in range(1, 2**31))
    return next(name for name in names if not name.exists())


def rewind(path: Path, scenario: Scenario) -> None:
    """Drop the first such fault and all that followed it. Hold the run's ``Claim``.

    What came before stays, so that a run which was going badly is not given a fresh start.
    """
    fold_journal(path)
    with RunReader(path) as run:
        summary = run.summary_as_played()
        if not was_broken(summary):
            return
        faults = (each for each in run.events(Match(kinds=("error",))) if isinstance(each, Fault))
        fault = next(each for each in faults if may_pass(each.code) or never_answered(summary))
        last = fault.seq - 1 - isinstance(run.event(fault.seq - 1), ModelReply)
        fill_history = shared_history(run, scenario, last, paid_until=last)

        def fill(db: sqlite3.Connection) -> None:
            fill_history(db)
            db.execute("INSERT OR IGNORE INTO meta SELECT * FROM old.meta")
            if run.format > 1:
                kept = "SELECT * FROM old.findings WHERE seq <= ? OR kind = 'tag'"
                db.execute(f"INSERT INTO findings {kept}", [last])
            # Later replies are paid for, and are used again if the same is asked.
            db.execute(
                "INSERT OR IGNORE INTO recordings SELECT * FROM old.recordings "
                "WHERE json_type(data, '$.asked') NOT NULL AND json_type(data, '$.fault') IS NULL"
            )

        again = replace(summary.for_storage(), status="interrupted", events=0, digest="")
        again = replace(again, **dict.fromkeys(_OUTCOME))
        try:
            shutil.copy2(path, superseded_path(path))
            create_run_file(path, {"summary": again}, run.snapshot(), fill)
        except OSError as error:
            raise RunError(f"cannot write beside {path}: {error.strerror}") from error
