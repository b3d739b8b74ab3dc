"""What the report of a run, or of a pair, shows. It leaves out the config, and the file's path."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from terrarium_core.analysis.comparison import compare
from terrarium_core.errors import InputError
from terrarium_core.log.events import BoardEntry, Event, ModelRequest, Unknown, as_record
from terrarium_core.log.prompts import Passage, stored_prompt
from terrarium_core.log.reader import RunReader
from terrarium_core.log.summary import Summary
from terrarium_tui.text.display import place_text
from terrarium_tui.text.events import describe

MAX_EVENTS = 200_000


def replay_data(summaries: list[Summary]) -> dict[str, Any]:
    with contextlib.ExitStack() as files:
        runs = [files.enter_context(RunReader(Path(each.path))) for each in summaries]
        data: dict[str, Any] = {"runs": [_run(run) for run in runs]}
        if len(runs) == 2:
            data["pair"] = _pair(*runs)
    return data


def _run(run: RunReader) -> dict[str, Any]:
    if (last := run.last_seq()) > MAX_EVENTS:
        raise InputError(
            f"{run.path} has {last:,} events, past a report's limit of {MAX_EVENTS:,}; "
            "use replay or export, or share the run file"
        )
    summary = run.summary().as_json() | {"place": place_text(run.summary())}
    del summary["path"]
    texts: dict[str, int] = {}
    return {
        "summary": summary,
        "agents": run.setup.agents,
        "edges": run.setup.edges,
        "boards": msgspec.to_builtins(run.boards()),
        "events": [_event(run, event, texts) for event in run.events(until=last, sent=True)],
        "texts": list(texts),
    }


def _event(run: RunReader, event: Event, texts: dict[str, int]) -> dict[str, Any]:
    """``texts`` numbers each passage, so that the page holds it once."""
    stored = replace(event, sent=None)
    data = as_record(event) if isinstance(event, Unknown) else msgspec.to_builtins(stored)
    if isinstance(event, BoardEntry):
        data["sent"] = texts.setdefault(event.sent_text, len(texts))
    elif isinstance(event, ModelRequest):
        system = Passage("system", run.text(event.system) if event.system else "")
        tools = [Passage("tools", run.text(event.tools))] if event.tools else []
        prompt = stored_prompt(run, event)
        pieces = [system, *prompt.opening, *prompt.exchanges, *tools]
        data["prompt"] = [
            [piece.role, texts.setdefault(piece.text, len(texts))] for piece in pieces
        ]
    return data | {"line": [fragment[:3] for fragment in describe(event)]}


def _pair(a: RunReader, b: RunReader) -> dict[str, Any]:
    found = compare(a, b)
    rows = [{"table": r.table, "key": r.key, "before": r.a, "after": r.b} for r in found.rows or []]
    return {
        "divergence": found.divergence and found.divergence.seq,
        "action": found.first_action and found.first_action.seq,
        "rows": None if found.rows is None else rows,
    }
