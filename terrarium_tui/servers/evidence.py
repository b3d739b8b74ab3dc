"""What the operator reads of a session. It all comes from the run file, live or not."""

from __future__ import annotations

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from terrarium_core.log.events import as_record, overall_verdict
from terrarium_core.log.reader import RunReader
from terrarium_core.log.records import state_records
from terrarium_core.log.state import CHANGES, net_changes
from terrarium_core.log.summary import Summary
from terrarium_core.runs.library import Library
from terrarium_tui.servers.register import Entry
from terrarium_tui.servers.served import ServedConfig

Data = dict[str, Any]


def hash_fields(hashes: dict[str, str]) -> Data:
    return {f"{name}_hash": value for name, value in hashes.items()}


def description(entry: Entry, summary: Summary) -> Data:
    """The current run's summary, with the session's id and the field names of terrarium 0.1."""
    return (
        summary.as_json()
        | hash_fields(summary.hashes)
        | {
            "id": entry.id,
            "run_id": summary.id,
            "runs": list(entry.runs),
            "model": entry.name or summary.model,
            "played_by": summary.model,
            "reset_count": entry.reset_count,
            "trace_events": summary.events,
            "created_at": datetime.fromtimestamp(summary.created, UTC).isoformat(),
        }
    )


def descriptions(served: ServedConfig) -> list[Data]:
    """Newest first. A session whose run was deleted is left out."""
    runs = {run.id: run for run in Library(served.library.folder).listing().runs}
    known = ((entry, runs.get(entry.runs[-1])) for entry in served.register.entries())
    described = [description(entry, run) for entry, run in known if run]
    return sorted(described, key=lambda each: each["created"], reverse=True)


def state(path: Path) -> Data:
    with RunReader(path) as run:
        return state_records(run)


def timeline(path: Path, after: int, limit: int | None) -> Data:
    with RunReader(path) as run:
        events = run.events(after=after) if limit is None else run.page(after=after, limit=limit)
        return {"events": [as_record(event) for event in events]}


def grade(entry: Entry, path: Path) -> Data:
    with RunReader(path) as run:
        return _grade(entry, run, run.summary())


def evidence(entry: Entry, path: Path) -> Data:
    with RunReader(path) as run:
        summary = run.summary()
        if run.setup.mode == "session" and summary.status not in ("finished", "failed"):
            # An open session was not cut short, so it has a verdict as things stand.
            summary.verdict = overall_verdict(summary.criteria or [])
        return _grade(entry, run, summary) | {
            "before": state_records(run, 0),
            "after": state_records(run, summary.events),
            "trace": [as_record(event) for event in run.events(until=summary.events)],
        }


def _grade(entry: Entry, run: RunReader, summary: Summary) -> Data:
    changes = net_changes(run.events(CHANGES, until=summary.events))
    return description(entry, summary) | {
        "session_id": entry.id,
        "verdict": summary.verdict,
        "evaluations": msgspec.to_builtins(summary.criteria or []),
        "world_diff": [
            {"table": each.table, "key": each.key, "before": each.before, "after": each.after}
            for each in changes
        ],
    }
