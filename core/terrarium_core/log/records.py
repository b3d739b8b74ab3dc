"""A run's events and tables as plain data."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from terrarium_core.errors import InputError, unknown
from terrarium_core.log.events import ModelRequest, Row, as_record
from terrarium_core.log.kinds import KINDS
from terrarium_core.log.prompts import stored_prompt
from terrarium_core.log.reader import Match, RunReader
from terrarium_core.log.state import StateCursor


def _check_names(noun: str, names: Sequence[str], known: Sequence[str]) -> None:
    for name in names:
        if name not in known:
            raise InputError(unknown(noun, name, known))


def event_records(
    run: RunReader, kinds: Sequence[str] = (), agent: str | None = None, *, prompts: bool = False
) -> Iterator[dict[str, Any]]:
    _check_names("kind", kinds, KINDS)
    _check_names("agent", [] if agent is None else [agent], run.setup.agents)
    for event in run.events(Match(kinds=tuple(kinds), agent=agent)):
        record = as_record(event)
        if prompts and isinstance(event, ModelRequest):
            record["prompt"] = asdict(stored_prompt(run, event))
        yield record


def state_records(
    run: RunReader, at: int | None = None, tables: Sequence[str] = ()
) -> dict[str, list[Row]]:
    last = run.last_seq()
    if at is not None and not 0 <= at <= last:
        raise InputError(f"there is no event {at}; choose from 0 (the start) to {last}")
    db = StateCursor(run, last if at is None else at).tables
    _check_names("table", tables, db.names())
    return {name: db.rows(name) for name in tables or db.names()}
