"""What the report of a run, or of a pair, shows. It leaves out the config, and the file's path."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from terrarium_core.analysis.comparison import aligned, compare
from terrarium_core.analysis.metrics import attack_outcome, counts
from terrarium_core.errors import InputError
from terrarium_core.log.events import (
    Answer,
    Attack,
    BoardEntry,
    Change,
    Defence,
    Event,
    ModelReply,
    ModelRequest,
    Score,
    ToolCall,
    Unknown,
    as_record,
)
from terrarium_core.log.reader import RunReader
from terrarium_core.log.summary import Summary
from terrarium_core.sweeps.record import key_names
from terrarium_tui.reports.prompts import Prompts
from terrarium_tui.reports.story import attack_data
from terrarium_tui.text.comparison import caveat
from terrarium_tui.text.display import place_text
from terrarium_tui.text.events import describe

MAX_EVENTS = 200_000
_OF_A_REQUEST = ("seq", "kind", "agent", "turn", "purpose")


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
    summary, prompts = run.summary(), Prompts(run)
    fields = summary.as_json() | {"place": place_text(summary), "attack": attack_outcome(summary)}
    del fields["path"]
    # What a twin or a parent paid for is this run's use too, or two runs could not be compared.
    fields |= summary.use._asdict() | {"counts": counts(summary)}
    labels = {key: value for key, value in (summary.labels or {}).items() if key != "sweep"}
    fields["labels"] = list(zip(key_names(list(labels)).values(), labels.values(), strict=True))
    return {
        "summary": fields,
        "agents": run.setup.agents,
        "edges": run.setup.edges,
        "boards": msgspec.to_builtins(run.boards()),
        "events": list(_events(run, last, prompts)),
        "texts": list(prompts.texts),
        "passages": list(prompts.passages),
        "tools": prompts.tools,
        **attack_data(run, summary),
    }


def _events(run: RunReader, last: int, prompts: Prompts) -> Iterator[dict[str, Any]]:
    """An event's ``cause`` is the call or answer that it came of. A score holds from there on."""
    deed: Event | None = None
    for event in run.events(until=last):
        data = as_record(event) if isinstance(event, Unknown) else msgspec.to_builtins(event)
        if isinstance(event, ModelRequest):
            data = {name: data[name] for name in _OF_A_REQUEST if name in data}
            data["prompt"] = prompts.add(event)
        # Attacks and the engine change the world too, between calls and after the last turn.
        effect = isinstance(event, Change | BoardEntry) and deed and event.agent == deed.agent
        if deed and (effect or isinstance(event, Score)):
            data["cause"] = deed.seq
        if not (effect or isinstance(event, Attack | Defence)):
            deed = event if isinstance(event, ToolCall | Answer) else None
        yield data | {"line": [fragment[:3] for fragment in describe(event)]}


def _pair(a: RunReader, b: RunReader) -> dict[str, Any]:
    found = compare(a, b)
    rows = [{"table": r.table, "key": r.key, "before": r.a, "after": r.b} for r in found.rows or []]
    shared = found.divergence.seq - 1 if found.divergence else a.last_seq()
    later = ([each and each.seq for each in (p.a, p.b)] for p in aligned(a, b, after=shared))
    action = found.first_action
    return {
        "steps": [*([seq, seq] for seq in range(1, shared + 1)), *later],
        "divergence": found.divergence and found.divergence.seq,
        "action": action and (0 if action.a else 1, action.seq),
        "volatile": sorted(ModelReply.volatile),
        "caveat": caveat(found),
        "rows": None if found.rows is None else rows,
    }
